"""Show the changed lines that no test runs, as ranges. There is no threshold."""

import ast
import posixpath
from itertools import groupby

from twinrun.checks.protocol import Task
from twinrun.checks.tests.selection.traces import TraceIndex
from twinrun.checks.tests.shared_run import (
    LineWatcher,
    changed_code,
    changed_lines,
    watched_run,
    why_not_watched,
)
from twinrun.checks.tests.statements import Statement, lines_run, statements_of
from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.git import FileChange
from twinrun.source.python.roles import FileRoles


class DiffCoverage(LineWatcher):
    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if summary := why_not_watched(base, head, task):
            return Outcome(status=Status.NOT_APPLICABLE, summary=summary)
        result, index = watched_run(head, task)
        observations: list[Observation] = []
        unseen, changed, ran = [], 0, 0
        for change in changed_code(head, task):
            is_loaded, seen = change.path in index.outlines, lines_run(result, change.path)
            if not is_loaded and not _is_beside_tested_code(change.path, index, head):
                continue
            if seen is None:
                unseen.append(change.path)
                continue
            module = syntax.parse(change.new)
            statements = [each for each in statements_of(module) if _is_visible(each, head)]
            lines = changed_lines(change)
            new = [each for each in statements if not lines.isdisjoint(each.lines)]
            missed = {each.node for each in new if not each.ran(seen)}
            changed, ran = changed + len(new), ran + len(new) - len(missed)
            for is_missed, group in groupby(statements, lambda each: each.node in missed):  # noqa: B023
                if is_missed:
                    observations.append(_observe(change, module, list(group), head, index))
        if not changed and not unseen:
            return Outcome(status=Status.NOT_APPLICABLE, summary="no tested code changed")
        return Outcome(
            status=Status.UNAVAILABLE if unseen else Status.COMPLETED,
            reason=f"another tool was tracing, and did not measure {unseen[0]}" if unseen else None,
            remedy="Let coverage.py measure it, or use Python 3.12 or later." if unseen else None,
            summary=f"{ran} of {changed} statements",
            executed_on=result.run.executed_on if result.run else None,
            explored={"changed statements": changed, "statements run": ran},
            observations=tuple(observations),
            repeatable=result.repeatable,
        )


def _is_beside_tested_code(path: str, index: TraceIndex, head: Side) -> bool:
    """Tell a module that no test imports from a script, or an installed copy's source."""
    name = syntax.module_name(path, head.import_roots) or ""
    if name.partition(".")[0] in index.elsewhere or "." not in name:
        return False
    roles = FileRoles(head.source)
    folders = {posixpath.dirname(p) for p in index.outlines if not roles.belongs_to_tests(p)}
    return any(path.startswith(f"{folder}/") for folder in folders - {head.project})


def _is_visible(statement: Statement, head: Side) -> bool:
    """Tell whether a statement shows in a trace. Before Python 3.10, a jump may not."""
    python = head.environment.record.python
    is_old = python is not None and python.version.startswith(("3.8", "3.9"))
    return not (is_old and isinstance(statement.node, ast.Continue | ast.Break))


def _observe(
    change: FileChange,
    module: syntax.Module,
    statements: list[Statement],
    head: Side,
    index: TraceIndex,
) -> Observation:
    lines = changed_lines(change).intersection(line for each in statements for line in each.lines)
    first, last = min(lines), max(lines)
    definition = module.definition_at(first)
    names = (
        syntax.module_name(change.path, head.import_roots),
        definition.name if definition else None,
    )
    which = f"changed line {first}" if first == last else f"changed lines {first}-{last}"
    is_blind = bool(index.opaque)
    return Observation(
        message=f"no test runs {which}{' (subprocesses are not followed)' if is_blind else ''}",
        severity=Severity.P2,
        rule="not-run",
        path=change.path,
        line=first,
        end_line=last,
        symbol=".".join(filter(None, names)) or None,
        confidence=Confidence.CREDIBLE if is_blind else Confidence.CONFIRMED,
        signature=module.text.split("\n")[first - 1].strip(),
    )


CHECK = DiffCoverage()
