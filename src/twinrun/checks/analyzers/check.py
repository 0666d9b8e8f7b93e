"""Run an analyzer as the project does, and believe only a run that demonstrably finished."""

import contextlib
import os
import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace
from packaging.version import Version

from twinrun.checks.analyzers.installation import (
    Installation,
    Needs,
    Wanted,
    identify,
    install,
    is_pinned,
)
from twinrun.checks.analyzers.launch import Launch, NothingChecked, Stopped, VersionRefused
from twinrun.checks.analyzers.setup import Setup, read_setup
from twinrun.checks.analyzers.tally import Tally
from twinrun.checks.protocol import SnapshotCheck, Task
from twinrun.model.check import Outcome, Status, Tool
from twinrun.model.finding import Observation, Severity
from twinrun.project.discovery import Invocation
from twinrun.project.discovery.arguments import without
from twinrun.project.discovery.settings import nearest_section, sections_of
from twinrun.project.discovery.targets import selected_files
from twinrun.project.files import join, relative
from twinrun.runtime.side import Side
from twinrun.source.git.diff import is_under
from twinrun.system import store
from twinrun.system.process import Command, Completed, lasting_environment

_MOST_OUTPUT = 256 * 2**20
_LONGEST_COMMAND = 24_000 if os.name == "nt" else 200_000
_MOST_TARGETS_SHOWN = 10
_SETTINGS = (".toml", ".ini", ".cfg", ".json", "rc", ".flake8")
_PLAIN_OUTPUT = {"NO_COLOR": "1", "PYTHONIOENCODING": "utf-8"} | dict.fromkeys(
    ("FORCE_COLOR", "CLICOLOR_FORCE")
)


class _Step(NamedTuple):
    invocation: Invocation
    launch: Launch
    command: Command


class Analyzer(SnapshotCheck, ABC):
    program: ClassVar[tuple[str, ...]]
    # What it reads, beside its settings.
    suffixes: ClassVar[tuple[str, ...]] = (".py", ".pyi")
    variables: ClassVar[tuple[str, ...]] = ()
    # Settings and options by which a project can make it read files of any other name.
    widening: ClassVar[str | None] = None
    # The project's options that would rewrite files or change the form of the answer.
    dropped: ClassVar[str] = ""
    # The exit statuses of a run that finished.
    finished: ClassVar[Sequence[int]] = (0, 1)
    # The arguments by which it takes the file "{}" from its input, if it can.
    from_stdin: ClassVar[tuple[str, ...]] = ()
    # For a linter, the comment that turns off the rules "{}", and whether it holds for a file.
    silencing: ClassVar[tuple[str, bool] | None] = None

    @abstractmethod
    def arguments(self, launch: Launch) -> list[str]:
        """Return the arguments that follow the project's own options."""

    @abstractmethod
    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        """Yield the tool's findings, then raise Stopped or NothingChecked if either applies."""

    def fixing(self, launch: Launch) -> list[str] | None:
        """Return the arguments with which it prints its input corrected, if it can."""
        return None

    def reads_dependencies(self, side: Side, task: Task) -> bool:
        return self.needs(read_setup(side, task)) is not Needs.SOURCE

    def needs(self, setup: Setup) -> Needs:
        return Needs.SOURCE

    def extras(self, side: Side, setup: Setup) -> str:
        return ""

    def environment(self, launch: Launch) -> Mapping[str, str | None]:
        return {}

    def default_targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        """Return the paths, from the repository root, for a command that names none."""
        return [setup.files.project]

    def expand(self, setup: Setup, folder: str) -> list[str]:
        """Return what to name in place of a command's whole folder."""
        return [folder]

    def batches(self, launch: Launch, targets: list[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        length = 0
        for target in targets:
            if batch and length + len(target) > _LONGEST_COMMAND:
                yield batch
                batch, length = [], 0
            batch.append(target)
            length += len(target.encode(errors="replace")) + 9  # With its pointer and its end.
        yield batch

    def inputs(self, side: Side, task: Task) -> object | None:
        setup = read_setup(side, task)
        wanted = self._wanted(side, setup)
        whole_repository = wanted.needs is not Needs.SOURCE
        ignored = side.environment.ignored_files()
        # A tool that imports the project runs its code, which can read anything.
        anything = side.source.identity, ignored, store.digest(lasting_environment())
        return (
            anything if wanted.needs is Needs.IMPORTS else None,
            side.source.digest(setup.files_read(self.suffixes, self.widening, whole_repository)),
            [each for each in ignored if each[0].endswith((*self.suffixes, *_SETTINGS))],
            setup.digest,
            setup.declaration,
            setup.declaration.is_enforced or task.id in task.request.checks,
            setup.invocations,
            side.import_roots,
            identify(side, wanted),
            store.digest([os.environ.get(name) for name in self.variables]),
        )

    def run(self, side: Side, task: Task) -> Outcome:
        setup = read_setup(side, task)
        if not any(path.endswith((".py", ".pyi", ".ipynb")) for path in setup.files.paths):
            return Outcome(status=Status.NOT_APPLICABLE, reason="the project has no Python file")
        wanted = self._wanted(side, setup)
        installation = install(side, wanted)
        version = installation.packages.get(wanted.package)
        with self.launches(side, setup, installation) as launches:
            # Scratch files are written before any of the project's code can run.
            steps = [
                _Step(invocation, launch, self._command(launch, setup, task, batch))
                for launch, invocation in zip(launches, setup.invocations, strict=True)
                for batch in self.batches(launch, self._targets(setup, invocation))
            ]
            outcome = self._run_steps(steps, setup, task)
        if not (
            setup.declaration.is_enforced
            or task.id in task.request.checks
            or task.id in side.config.checks
        ):
            outcome = replace(outcome, observations=tuple(map(_to_read, outcome.observations)))
        plugins = {
            name: installation.packages[name] for name in setup.plugins(installation.packages)
        }
        environment = "tool" if installation.requirements else "project"
        return replace(
            outcome,
            tool=Tool(wanted.package, version, environment, is_pinned(side, wanted, installation)),
            command=_shown(steps[0]),
            configuration=setup.paths,
            executed_on=launches[0].session.executed_on,
            rules=store.digest([version, plugins, setup.digest]),
        )

    @contextlib.contextmanager
    def launches(
        self, side: Side, setup: Setup, installation: Installation
    ) -> Iterator[list[Launch]]:
        """Open the tool's session, and yield a launch for each of the project's commands."""
        version = installation.packages.get(setup.package)
        interpreter = side.environment.interpreter
        with contextlib.ExitStack() as stack:
            session = stack.enter_context(installation.open(side))
            project = session
            if installation.is_beside_project:
                project = stack.enter_context(side.session())
            yield [
                Launch(
                    session=session,
                    files=setup.files,
                    folder=each.folder,
                    options=without(each.options, self.dropped.split()),
                    section=nearest_section(setup.files, setup.tool, each.folder),
                    sections=sections_of(setup.files, setup.tool, [each]),
                    defaults=setup.defaults,
                    filters_targets=each.selection is not None or setup.is_inherited,
                    version=Version(version or "0"),
                    packages=installation.packages,
                    python=project.python,
                    python_version=interpreter.minor if interpreter else None,
                )
                for each in setup.invocations
            ]

    def tidy(self, side: Side, task: Task, path: str, text: str) -> tuple[str, list[Observation]]:
        """Return a new file's text with the tool's fixes, and what it still finds there.

        The text goes through the tool's input, so no file is written. Raises Stopped.
        """
        setup = read_setup(side, task)
        with self.launches(side, setup, install(side, self._wanted(side, setup))) as launches:
            launch = next((e for e in launches if is_under(path, (e.folder,))), launches[0])
            targets = [word.format(relative(path, launch.folder)) for word in self.from_stdin]
            checking = self._command(launch, setup, task, targets)

            def run(command: Command) -> Completed:
                piped = replace(command, stdin=text.encode(errors="replace"))
                return launch.session.run(piped, timeout=self.timeout(task))

            if (fixing := self.fixing(launch)) is not None:
                argv = [*self.program, *launch.options, *fixing, *targets]
                if not (fixed := run(replace(checking, argv=argv))).ok:
                    raise _last_words(launch, fixed)
                text = fixed.stdout or text
            with contextlib.suppress(NothingChecked):
                return text, list(self.read(launch, run(checking))) if self.silencing else []
        return text, []

    def _run_steps(self, steps: list[_Step], setup: Setup, task: Task) -> Outcome:
        tally = Tally(task.id, setup.files, may_be_excluded=setup.is_inherited)
        timeout = self.timeout(task)
        deadline = time.monotonic() + timeout
        stops: list[tuple[_Step, Stopped]] = []
        finished = set()
        for step in steps:
            left = max(deadline - time.monotonic(), 0.01)
            completed = step.launch.session.run(step.command, timeout=left)
            if completed.timed_out:
                remedy = f"Raise `timeout` under [checks.{task.id}]."
                tally.stop(Status.TIMED_OUT, f"stopped after {timeout:g} s", remedy)
                break
            try:
                self._record(tally, step.launch, completed)
                finished.add(_for_any_python(step.invocation))
            except Stopped as stop:
                stops.append((step, stop if str(stop) else _last_words(step.launch, completed)))
        for step, reason in stops:
            # A project may repeat one command for each Python, and outlive the tool's support.
            if isinstance(reason, VersionRefused) and _for_any_python(step.invocation) in finished:
                tally.refused.append(reason.python)
                continue
            usual = (
                f"Run `{shlex.join((*self.program, *step.launch.options))}` to see why. Its `args` "
                f"can be set, or `enabled = false`, under [checks.{task.id}]."
            )
            tally.stop(Status.FAILED, f"{task.id} did not finish: {reason}", reason.remedy or usual)
        return tally.outcome()

    def _wanted(self, side: Side, setup: Setup) -> Wanted:
        return Wanted(setup.package, setup.declaration, self.needs(setup), self.extras(side, setup))

    def _targets(self, setup: Setup, invocation: Invocation) -> list[str]:
        folder = invocation.folder
        paths = [join(folder, name) for name in invocation.targets]
        if not paths and invocation.selection is None:
            paths = self.default_targets(setup, invocation)
        paths = [
            each
            for path in paths
            for each in (self.expand(setup, path) if path == folder else [path])
        ]
        names = [relative(path, folder) for path in paths] + selected_files(setup.files, invocation)
        return [
            f"./{name}" if name.startswith(("-", "@")) else name for name in dict.fromkeys(names)
        ]

    def _command(self, launch: Launch, setup: Setup, task: Task, targets: list[str]) -> Command:
        # A user's personal settings are not the project's.
        personal = {"XDG_CONFIG_HOME": str(launch.session.scratch)}
        own = setup.declaration.env | (task.settings.env or {})
        return Command(
            [*self.program, *launch.options, *self.arguments(launch), *targets],
            cwd=launch.session.root / launch.folder,
            env={**own, **_PLAIN_OUTPUT, **personal, **self.environment(launch)},
            output_limit=_MOST_OUTPUT,
        )

    def _record(self, tally: Tally, launch: Launch, completed: Completed) -> None:
        seen: list[Observation] = []
        try:
            if completed.truncated:
                raise Stopped(f"it printed more than {_MOST_OUTPUT >> 20} MiB")
            for observation in self.read(launch, completed):
                seen.append(observation)
            if completed.exit_code not in self.finished or not (completed.ok or seen):
                raise Stopped
            tally.checked_a_file = True
        except NothingChecked:
            pass
        finally:
            tally.add(seen, tool_passed=completed.ok)


def _to_read(seen: Observation) -> Observation:
    reason = "no command of the project's runs this formatter"
    return (
        replace(seen, severity=Severity.P2, reason=reason) if seen.severity is Severity.P1 else seen
    )


def _for_any_python(invocation: Invocation) -> Invocation:
    return replace(invocation, options=without(invocation.options, ["--python-version"]))


def _last_words(launch: Launch, completed: Completed) -> Stopped:
    words = Completed(0, "", completed.stderr[-4000:].strip() or completed.stdout[-4000:])
    excerpt = " ".join(launch.without_places(words.excerpt(3)).split())
    return Stopped(f"{excerpt or 'it printed nothing'} (exit status {completed.exit_code})")


def _shown(step: _Step) -> tuple[str, ...]:
    """Return the command without this run's folders, and with a long list of files cut short."""
    session = step.launch.session
    words = [
        word.replace(str(session.scratch), "$TMP").replace(str(session.cache), "$CACHE")
        for word in step.command.argv
    ]
    last_option = max((i for i, word in enumerate(words) if word.startswith("-")), default=0)
    kept = last_option + _MOST_TARGETS_SHOWN
    return (*words[:kept], f"… and {len(words) - kept} more") if words[kept:] else tuple(words)
