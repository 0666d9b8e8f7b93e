"""What to change in the environment, when a check fails for a cause older than the change."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from twinrun.model.check import Outcome
from twinrun.project.files import ProjectFiles, normalise
from twinrun.project.manifest import name_of
from twinrun.runtime import managers
from twinrun.runtime.plan import Selection
from twinrun.runtime.side import Side

_MISSING = re.compile(r"(?:No module named|Failed to import filter module) '(\w+)'")


def environment_remedy(outcome: Outcome, base: Side, head: Side) -> str | None:
    if head.plan.selection is None:
        return None
    missing = _MISSING.search(outcome.reason or "")
    if missing and (options := _selecting(missing[1], head, head.plan.selection)):
        return f"The project declares {missing[1]} outside what was installed: pass `{options}`."
    is_fixed = head.plan.selection.lock or head.plan.existing
    has_own_environment = outcome.tool and outcome.tool.environment == "tool"
    if head.config.as_of or (is_fixed and not has_own_environment):
        return None
    if not (head.plan.selection.lock or managers.load(head.plan.selection.manager).can_date):
        return None
    return _as_of(base)


def _selecting(module: str, side: Side, selection: Selection) -> str | None:
    """Options that add the smallest extra or group with the module to what is selected now."""
    manager = managers.load(selection.manager)
    if manager.names_environments:  # Its environments fix their own.
        return None
    manifest = manager.manifest(ProjectFiles(side.source, side.project))
    selected = [("extra", name) for name in selection.extras]
    parts = {("extra", name): lines for name, lines in manifest.extras.items()}
    # Naming a group ends the search for test needs, which may have found more than groups.
    if not (selection.further or selection.requirement_files):
        selected += [("group", name) for name in selection.groups]
        parts |= {("group", name): lines for name, lines in manifest.groups.items()}
    holders = [part for part, lines in parts.items() if _provides(manifest.expand(lines), module)]
    if not holders or set(holders).intersection(selected):
        return None
    added = min(holders, key=lambda part: len(parts[part]))
    return " ".join(f"--{kind} {name}" for kind, name in (*selected, added))


def _provides(requirements: Iterable[str], module: str) -> bool:
    """Tell whether a package seems named after a module, as pyyaml and python-dateutil are."""
    pattern = re.compile(rf"(py|python-)?{normalise(module)}(-python|-binary|py)?")
    return any(pattern.fullmatch(name_of(line) or "") for line in requirements)


def _as_of(base: Side) -> str | None:
    commit, repository = base.source.history, base.source.repository
    seconds = commit and repository.ask("log", "-1", "--no-show-signature", "--format=%ct", commit)
    if not (commit and seconds):
        return None
    day = datetime.fromtimestamp(int(seconds), UTC).date()
    if day >= datetime.now(UTC).date():
        return None
    return (
        "What the project does not pin was installed in its newest release. For the releases of "
        f"the day of commit {commit[:7]}, pass `--as-of {day}`."
    )
