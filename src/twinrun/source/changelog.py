"""What a change adds to the project's changelogs."""

import re

from twinrun.source.git import Diff

_CHANGELOG = re.compile(r"change|history|news|release|versions|upgrad|migrat", re.IGNORECASE)


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path)) and not path.endswith((".py", ".yml", ".yaml", ".sql"))


def added_notes(diff: Diff) -> dict[str, str]:
    """Return the added lines of each changelog, by its path."""
    return {
        change.path: b"\n".join(
            line
            for number, line in enumerate(change.new.splitlines(), 1)
            if number in change.added_lines
        ).decode(errors="replace")
        for change in diff
        if is_changelog(change.path)
    }
