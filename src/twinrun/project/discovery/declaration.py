"""What discovery knows about one check."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

from twinrun.project.files import join


class Selection(Struct, frozen=True):
    """The files that a pre-commit hook is handed, by their paths from the hook's folder."""

    suffixes: tuple[str, ...] = (".py",)
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def admits(self, path: str) -> bool:
        return all(re.search(pattern, path) for pattern in self.include) and not any(
            re.search(pattern, path) for pattern in self.exclude
        )


class Invocation(Struct, frozen=True, kw_only=True):
    """One way in which the project calls a tool."""

    options: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    # The targets as written, whichever files this version has for them.
    patterns: tuple[str, ...] = ()
    selection: Selection | None = None
    # Where it runs, from the repository root.
    folder: str = "."


class HatchUse(Struct, frozen=True):
    """What a Ruff that Hatch runs takes from Hatch, and not from the project."""

    version: bool = False
    rules: bool = False


class Declaration(Struct, frozen=True, kw_only=True):
    # The file that declares the check, from the repository root.
    source: str
    reason: str
    # The hook, environment or script that runs it, if one does.
    place: str | None = None
    invocations: tuple[Invocation, ...] = ()
    # A specifier such as "==0.6.9", or "" where the project names none.
    version: str = ""
    # Plugins and stubs that the project installs beside the tool.
    companions: tuple[str, ...] = ()
    # True for a hook that pre-commit runs in an environment of its own.
    isolated: bool = False
    # False for a formatter that the project has, but leaves out where it runs its other checks.
    is_enforced: bool = True
    env: dict[str, str] = {}
    # For `unittest`, the words between `python` and the arguments.
    program: tuple[str, ...] = ()
    hatch: HatchUse = HatchUse()

    @property
    def args(self) -> tuple[str, ...]:
        """Return the arguments of the first invocation. A test runner has no other."""
        return next((each.options + each.targets for each in self.invocations), ())


class OtherStep(Struct, frozen=True, kw_only=True):
    """A command of CI's that looks like a check."""

    # The check that it is, or a name for one that would run it.
    name: str
    argv: tuple[str, ...]
    source: str
    line: int | None
    folder: str


class ToolRun(Struct, frozen=True):
    """A command, as far as it concerns the tool that it runs."""

    tool: str
    words: tuple[str, ...]
    # For `unittest`, the words between `python` and the arguments.
    program: tuple[str, ...] = ()
    # What is installed for the command, as requirement lines.
    requirements: tuple[str, ...] = ()
    env: dict[str, str] = {}
    # Where its launcher takes it, from the folder of the command.
    directory: str = "."

    def mention(
        self,
        source: str,
        place: str,
        folder: str,
        requirements: Iterable[str] = (),
        env: Mapping[str, str] = {},
        is_usual: bool = False,
    ) -> "Mention":
        """Return this command with the place where it stands, and what that place gives it."""
        return Mention(
            self.tool,
            self.words,
            self.program,
            (*self.requirements, *requirements),
            {**env, **self.env},
            source=source,
            place=place,
            folder=join(folder, self.directory),
            is_usual=is_usual,
        )


class Mention(ToolRun, frozen=True, kw_only=True):
    """A command of the project's that runs a tool, and where it stands."""

    source: str
    # The hook, environment or script, as a reader would look for it.
    place: str
    folder: str
    selection: Selection | None = None
    hatch: HatchUse = HatchUse()
    # Whether it is how the project usually runs its tests.
    is_usual: bool = False
    is_hook: bool = False
    isolated: bool = False
