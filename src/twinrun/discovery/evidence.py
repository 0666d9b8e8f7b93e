"""All that one project says about its tools, gathered once."""

from collections.abc import Collection
from functools import cached_property

from twinrun.discovery.declaration import Mention
from twinrun.discovery.dependencies import Group, groups_of
from twinrun.discovery.files import Files
from twinrun.discovery.precommit import hook_mentions
from twinrun.discovery.tasks import recipe_mentions, script_mentions, workflow_mentions
from twinrun.discovery.tox import tox_mentions
from twinrun.errors import InputError


class Evidence:
    def __init__(self, files: Files, selected: Collection[str]) -> None:
        self.files = files
        # The packages that the project's environment is declared to hold.
        self.selected = selected
        self.problem: InputError | None = None
        try:
            hooks = list(hook_mentions(files))
        except InputError as error:
            hooks, self.problem = [], error
        # The most exact first: tox and Hatch say what to check and what to install for it.
        self.commands: list[Mention] = [
            *tox_mentions(files),
            *script_mentions(files),
            *hooks,
            *workflow_mentions(files),
        ]

    @cached_property
    def recipes(self) -> list[Mention]:
        return list(recipe_mentions(self.files))

    @cached_property
    def groups(self) -> list[Group]:
        return groups_of(self.files)

    def groups_with(self, package: str) -> list[Group]:
        return [group for group in self.groups if group.get(package)]
