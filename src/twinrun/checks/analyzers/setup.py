"""How one side wants an analyzer run: what discovery found, under what the user configured."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.analyzers.hatch import hatch_defaults
from twinrun.checks.protocol import Task
from twinrun.project.discovery import Declaration, Invocation
from twinrun.project.discovery.arguments import split_arguments
from twinrun.project.discovery.declaration import HatchUse
from twinrun.project.discovery.settings import (
    Section,
    digest_of,
    flattened,
    nearest_section,
    sections_of,
)
from twinrun.project.discovery.targets import is_script, product_code
from twinrun.project.discovery.tools import TOOLS
from twinrun.project.files import ProjectFiles, join, relative, table
from twinrun.runtime.side import Side
from twinrun.source.git.tree import SYMLINK
from twinrun.system import store
from twinrun.system.once import once

# They decide which files a tool finds, or how it resolves their imports.
_ALWAYS_READ = (".gitignore", ".ignore", "py.typed", ".editorconfig")


class Setup(Struct, frozen=True, dict=True):
    tool: str
    files: ProjectFiles
    declaration: Declaration
    invocations: tuple[Invocation, ...]
    import_roots: tuple[str, ...]
    # Settings that lie under the project's own, where its task runner supplies some.
    defaults: str | None = None

    @property
    def package(self) -> str:
        return TOOLS[self.tool].package

    @property
    def is_inherited(self) -> bool:
        """Return whether the tool runs from a folder above the project, as in a monorepo."""
        return all(each.folder in self.files.folders[1:] for each in self.invocations)

    @cached_property
    def sections(self) -> list[Section]:
        return sections_of(self.files, self.tool, self.invocations)

    @property
    def paths(self) -> tuple[str, ...]:
        """Return the files that say how the tool runs."""
        paths = (*(section.path for section in self.sections), self.declaration.source)
        return tuple(dict.fromkeys(filter(None, paths)))

    @cached_property
    def digest(self) -> str:
        """Return a digest of the rules that the project set for this tool."""
        project = self.files.project
        runs = [
            replace(each, targets=(), folder=relative(each.folder, project))
            for each in self.invocations
        ]
        return store.digest([digest_of(self.sections, project), runs, self.defaults])

    def sets(self, pattern: str) -> bool:
        """Return whether any setting or option has a name that matches."""
        keys = (key for each in self.sections for key, _ in flattened(each.values))
        options = (word for each in self.invocations for word in each.options if word[:2] == "--")
        names = (*(k.rpartition(".")[2] for k in keys), *(o[2:].partition("=")[0] for o in options))
        return any(re.fullmatch(pattern, name.replace("_", "-")) for name in names)

    def product_code(self) -> list[str]:
        return product_code(self.files, self.import_roots)

    def plugins(self, packages: Iterable[str]) -> list[str]:
        """Return the installed packages that add rules. Stubs are part of what is checked."""
        pattern = TOOLS[self.tool].plugins if self.tool in ("flake8", "pylint") else None
        return [name for name in packages if pattern and re.fullmatch(pattern, name)]

    def files_read(
        self, suffixes: tuple[str, ...], widening: str | None, whole_repository: bool
    ) -> Iterator[str]:
        """Yield the source files that can change a result, beside the settings themselves."""
        files, tree = self.files, self.files.source.tree
        is_local = not whole_repository and all(i.folder == files.project for i in self.invocations)
        is_wide = widening is not None and self.sets(widening)
        endings = suffixes + _ALWAYS_READ
        by_name = any(each.selection for each in self.invocations)
        for path in files.paths if is_local else tree:
            is_named = is_wide or path.endswith(endings)
            if is_named or tree[path].mode == SYMLINK or (by_name and is_script(files, path)):
                yield path
        for folder in files.folders:
            yield from (join(folder, name) for name in _ALWAYS_READ)
            # Tools take their target version from `requires-python`.
            yield join(folder, "pyproject.toml")
        for each in self.invocations:
            words = (word.rpartition("=")[2] for word in (*each.options, *each.targets))
            yield from (join(each.folder, word) for word in words)
        # Settings name further files, such as a baseline or a word list.
        for section in self.sections:
            values = (value.strip("'\"") for _, value in flattened(section.values))
            yield from (join(section.folder, value) for value in values)


@once
def read_setup(side: Side, task: Task) -> Setup:
    files, settings = side.discovery.files, task.settings
    # A stranger's change chooses neither what is installed nor what it is told.
    declaration = side.authority.discovery.declaration(task.id)
    section = nearest_section(files, task.id)
    usual = Invocation(folder=section.folder if section else side.project)
    invocations = declaration.invocations or (usual,)
    if settings.args is not None:
        given = split_arguments(files, task.id, settings.args, side.path(settings.cwd or "."))
        first = invocations[0]
        keeps_paths = not given.targets and first.folder == given.folder
        invocations = (replace(first, options=given.options) if keeps_paths else given,)
    elif settings.cwd:
        invocations = (Invocation(options=invocations[0].options, folder=side.path(settings.cwd)),)
    setup = Setup(task.id, files, declaration, invocations, side.import_roots)
    return _through_hatch(setup, side) if declaration.hatch != HatchUse() else setup


def _through_hatch(setup: Setup, side: Side) -> Setup:
    settings = setup.sections[0].values if setup.sections else {}
    options = setup.invocations[0].options
    preview = bool(table(settings, "lint").get("preview")) or "--preview" in options
    found, declaration = hatch_defaults(side.authority, preview=preview), setup.declaration
    if declaration.hatch.version:
        declaration = replace(declaration, version=found.version)
    rules = found.rules if declaration.hatch.rules and "extend" not in settings else None
    return replace(setup, declaration=declaration, defaults=rules)
