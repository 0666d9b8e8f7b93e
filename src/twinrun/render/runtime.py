"""A project's runtime and twinrun's stored environments, for the terminal."""

import textwrap
import time
from collections.abc import Sequence

from twinrun.model.project import EnvironmentKind, ProjectRecord, ProjectStatus
from twinrun.render.text import columns, counted, dotted, one_line, plain
from twinrun.runtime.inventory import DAY, Kept


def project(record: ProjectRecord) -> str:
    parts = [record.name if record.root == "." else record.root]
    if manager := record.manager:
        borrowed = " (from a tool environment)" if manager.from_tool_environment else ""
        parts.append(f"{manager.name} {manager.version or ''}".strip() + borrowed)
    parts += [f"Python {record.python.version}" if record.python else None, record.status]
    rows = [(choice.subject, choice.value, choice.reason) for choice in record.choices]
    if record.python and record.python.executable:
        rows.append(("interpreter", record.python.executable, ""))
    if (environment := record.environment) and environment.kind is EnvironmentKind.PREPARED:
        is_ready = record.status is ProjectStatus.READY
        rows.append(
            ("installed", f"in {environment.path}" if is_ready else "outside the repository", "")
        )
    if record.inputs:
        rows.append(("inputs", ", ".join(record.inputs), ""))
    rows.sort(key=lambda row: row[0] == "check")
    lines = [dotted(parts), *(f"  {row}" for row in columns(rows, 40))]
    if failure := record.failure:
        if failure.detail:
            lines += ["", textwrap.indent(plain(failure.detail), "  | ", lambda _: True)]
        lines += ["", one_line(f"{failure.capability}: {failure.message}")]
        if failure.candidates:
            lines.append(f"  candidates: {one_line(', '.join(failure.candidates))}")
        lines.append(f"  {one_line(failure.remedy)}")
    return "\n".join(lines)


def inventory(sized: Sequence[tuple[Kept, int]]) -> str:
    if not sized:
        return "twinrun keeps no environment or snapshot."
    rows = [
        (kept.kind, kept.title[:40], kept.python or "", size(total), _age(kept.last_used))
        for kept, total in sized
    ]
    summary = f"{counted(len(rows), 'item')}, {size(sum(total for _, total in sized))}"
    return "\n".join([*columns([("kind", "of", "Python", "size", "used"), *rows]), summary])


def size(total: int) -> str:
    return f"{total / 1e9:.1f} GB" if total >= 1e9 else f"{total / 1e6:.1f} MB"


def _age(moment: float) -> str:
    days = int((time.time() - moment) // DAY)
    return f"{counted(days, 'day')} ago" if days > 0 else "today"
