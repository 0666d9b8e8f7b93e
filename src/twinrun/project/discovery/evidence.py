"""All that one project says about its tools, gathered once."""

from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from twinrun.project.discovery.declaration import Mention
from twinrun.project.discovery.dependencies import Group, groups_of
from twinrun.project.discovery.hatch import with_hatch_checks
from twinrun.project.discovery.nox import nox_mentions
from twinrun.project.discovery.precommit import hook_mentions
from twinrun.project.discovery.tasks import recipe_mentions, script_mentions
from twinrun.project.discovery.tools import ANALYZERS, TOOLS
from twinrun.project.discovery.tox import tox_mentions
from twinrun.project.discovery.workflows import workflow_steps
from twinrun.project.files import ProjectFiles, join
from twinrun.project.manifest import MANIFESTS
from twinrun.system.errors import InputError

# Fetched from Git in one call.
_USUAL_FILES = {
    *(place.name for facts in TOOLS.values() for place in facts.places),
    *(
        ".pre-commit-config.yaml",
        "prek.toml",
        "tox.toml",
        "hatch.toml",
        "noxfile.py",
        "setup.py",
        "Makefile",
    ),
}


class Evidence:
    def __init__(self, files: ProjectFiles, selected: Collection[str]) -> None:
        self.files = files
        # The packages that the project's environment is declared to hold.
        self.selected = selected
        self.problem: InputError | None = None
        paths = (join(folder, name) for folder in files.folders for name in _USUAL_FILES)
        files.source.prefetch(path for path in paths if path in files.source.tree)
        self.steps = list(workflow_steps(files))
        in_ci = [m for step in self.steps for m in step.mentions() if m.folder in files.folders]
        # What CI itself runs decides. Then tox and Hatch, which say what to install for a tool.
        self.commands = [each for each in in_ci if each.tool in ANALYZERS]
        for above in files.above():
            found = (tox_mentions(above), script_mentions(above), nox_mentions(above))
            for mention in chain.from_iterable(map(self._readable, found)):
                # An outer project's tests are its own, but its analyzers may reach in here.
                if above is files or mention.tool in ANALYZERS:
                    self.commands.append(mention)
        self.commands += self._readable(hook_mentions(files))
        has_usual = any(each.is_usual and each.tool == "pytest" for each in self.commands)
        self.commands += (
            replace(each, is_usual=not has_usual and each.folder == files.project)
            for each in in_ci
            if each.tool not in ANALYZERS
        )
        self.commands = with_hatch_checks(files, self.commands)

    def _readable(self, mentions: Iterable[Mention]) -> list[Mention]:
        """Return the mentions of one file. A broken file has none, and becomes the `problem`."""
        try:
            return list(mentions)
        except InputError as error:
            # A broken manifest is reported when the environment is prepared.
            if not any(name in error.message for name in MANIFESTS):
                self.problem = error
            return []

    @cached_property
    def recipes(self) -> list[Mention]:
        return list(recipe_mentions(self.files))

    @cached_property
    def groups(self) -> list[Group]:
        return groups_of(self.files)

    def groups_with(self, package: str) -> list[Group]:
        return [group for group in self.groups if package in group.requirements]
