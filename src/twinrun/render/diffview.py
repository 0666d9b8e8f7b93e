"""A report's diff as rows, with its findings and uncovered lines in place."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from msgspec import Struct

from twinrun.model.finding import Finding
from twinrun.model.report import FileRecord

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_KINDS = {"+": "added", "-": "removed", " ": "context"}


class DiffRow(Struct):
    kind: str
    old: int | None
    new: int | None
    # The text before, in and after the part that differs from the line's counterpart.
    parts: tuple[str, str, str]
    uncovered: bool = False
    findings: list[Finding] = []


class FileView(Struct):
    record: FileRecord
    rows: list[DiffRow]
    # Those on lines that the diff does not show.
    elsewhere: list[Finding]

    def count(self, kind: str) -> int:
        return sum(row.kind == kind for row in self.rows)

    @property
    def findings(self) -> int:
        return len(self.elsewhere) + sum(len(row.findings) for row in self.rows)


def file_views(files: Sequence[FileRecord], findings: Sequence[Finding]) -> list[FileView]:
    """Return a view of each file: those with findings first, then the rest of the change."""
    by_path = defaultdict(list)
    for finding in findings:
        by_path[finding.path or ""].append(finding)
    records = {path: FileRecord(path, "unchanged") for path in by_path}
    records |= {record.path: record for record in files}
    return [_view(record, by_path[path]) for path, record in records.items()]


def _view(record: FileRecord, findings: list[Finding]) -> FileView:
    view = FileView(record, list(_rows(record.patch or "")), [])
    _mark_differences(view.rows)
    by_line = {row.new: row for row in view.rows if row.new}
    for finding in findings:
        lines = range(finding.line or 0, (finding.end_line or finding.line or 0) + 1)
        row = by_line.get(lines.start)
        if finding.check == "diff-coverage":
            for each in [each for line, each in by_line.items() if line in lines]:
                each.uncovered, row = True, each
        (row.findings if row else view.elsewhere).append(finding)
    return view


def _rows(patch: str) -> Iterator[DiffRow]:
    old = new = 0
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            if max(old, new) > 1:
                yield DiffRow("gap", None, None, ("", "", ""))
        elif kind := _KINDS.get(line[:1]):
            in_old, in_new = kind != "added", kind != "removed"
            yield DiffRow(
                kind, old if in_old else None, new if in_new else None, (line[1:], "", "")
            )
            old, new = old + in_old, new + in_new


def _mark_differences(rows: list[DiffRow]) -> None:
    runs = (list(run) for _, run in groupby(rows, lambda row: row.kind))
    for removed, added in pairwise(runs):
        if (removed[0].kind, added[0].kind) == ("removed", "added"):
            for pair in zip(removed, added, strict=False):
                _mark_pair(pair)


def _mark_pair(pair: tuple[DiffRow, DiffRow]) -> None:
    old, new = (re.findall(r"\w+|\W", row.parts[0]) for row in pair)
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    kept = "".join(old[:start] + old[len(old) - end :]).strip()
    # Lines that have little in common are different lines, not one that was edited.
    if 2 * len(kept) >= min(len(row.parts[0].strip()) for row in pair):
        for row, words in zip(pair, (old, new), strict=True):
            stop = len(words) - end
            row.parts = "".join(words[:start]), "".join(words[start:stop]), "".join(words[stop:])


def _shared(first: list[str], second: list[str]) -> int:
    return len([*takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))])
