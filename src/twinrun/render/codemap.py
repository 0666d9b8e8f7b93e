"""The map's results, for a terminal."""

from collections import Counter
from collections.abc import Iterable

from twinrun.codemap.audit import Audit
from twinrun.codemap.reaffirm import Reaffirmation
from twinrun.codemap.status import MapStatus, Verification
from twinrun.model.report import Impact
from twinrun.render.text import counted, one_line, plain

_MOST_SHOWN = 15


def status(found: MapStatus, *, with_gaps: bool = False) -> str:
    kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(found.claims.items()))
    claims = counted(sum(found.claims.values()), "claim") + (f" ({kinds})" if kinds else "")
    state = "fresh" if found.fresh else "STALE: run `twinrun map update`"
    apart = " (a separate Git worktree)" if found.write_mode == "worktree" else ""
    lines = [
        one_line(found.folder) + apart,
        f"{counted(found.files, 'file')} · {claims} · {counted(len(found.gaps), 'gap')} · {state}",
        *_section("Source changes", found.changes.describe()),
        *_section("Edited by hand", (f"{name} {what}" for name, what in found.edits.items())),
        *_section(
            "Edited files were replaced; copies are in", filter(None, [found.edits_saved_in])
        ),
        *_section("Claims in doubt", (f"{d.id} is {d.status}: {d.reason}" for d in found.in_doubt)),
        *_section(
            "Tasks" + (f" on {found.focus}" if found.focus else "") + ", in _meta/tasks/",
            (f"{task.id}  {counted(task.files, 'file')}" for task in found.tasks),
        ),
    ]
    waiting = Counter(task.role for task in found.backlog)
    when = "once the tasks are done" if found.tasks else "now"
    lines += _section(
        f"Backlog, which `twinrun map update` takes up {when}",
        (f"{role}: {counted(count, 'task')}" for role, count in waiting.items()),
    )
    if with_gaps:
        lines += _section(
            "Gaps, all listed in gaps.md",
            (
                (f"{gap.path}: " if gap.path else "")
                + gap.summary
                + (f" ({counted(gap.files, 'file')})" if gap.files else "")
                for gap in found.gaps
            ),
        )
    return "\n".join(lines)


def verification(found: Verification) -> str:
    doubts = _section("Claims in doubt", (f"{d.id}: {d.reason}" for d in found.in_doubt))
    if found.ok:
        return "\n".join(["The map is fresh and unedited.", *doubts])
    problems = _section("Problems", found.problems)
    return "\n".join(["The map is not current.", *problems, *doubts, "", found.remedy])


def reaffirmation(found: Reaffirmation) -> str:
    lines = []
    for path, diff in found.changes.items():
        lines += ["", f"{one_line(path)} changed"]
        shown = plain(diff).splitlines() or ["The text that was cited is not in Git, so no diff."]
        lines += (f"  {line}" for line in shown)
    lines += _section("Reaffirmed" if found.written else "Would reaffirm", found.reaffirmed, None)
    lines += _section("Passed over", (f"{name}: {why}" for name, why in found.passed_over.items()))
    lines += _section(
        "Refused, so answer their reconciler task",
        (f"{name}: {why}" for name, why in found.refused.items()),
    )
    lines += _section("Still in doubt", (n for n in found.still_in_doubt if n not in found.refused))
    return "\n".join(lines).lstrip("\n") or "No claim is stale."


def impact(found: Impact) -> str:
    tests = set(found.tests)
    reach = f"{counted(len(found.files), 'file')}, with {counted(len(tests), 'test file')}"
    return "\n".join(
        [
            f"The change can reach {reach}.",
            *_section("Files, nearest first", (f for f in found.files if f not in tests), None),
            *_section("Tests", found.tests, None),
            *_section("Concepts", found.concepts, None),
        ]
    )


def audit(found: Audit) -> str:
    if not found.files:
        return "There is no agent instruction file, such as AGENTS.md or CLAUDE.md."
    lines = []
    for each in found.observations:
        lines.append(f"{one_line(each.path)}:{each.line}  {each.kind}  {one_line(each.message)}")
        lines.append(f"    {one_line(each.recommendation)}")
    total = counted(len(found.observations), "observation")
    return "\n".join([*lines, f"{total} in {counted(len(found.files), 'instruction file')}"])


def _section(heading: str, items: Iterable[str], most: int | None = _MOST_SHOWN) -> list[str]:
    every = list(items)
    shown = [f"  {one_line(item)}" for item in every[:most]]
    if len(shown) < len(every):
        shown.append(f"  and {len(every) - len(shown):,} more")
    return ["", one_line(heading), *shown] if shown else []
