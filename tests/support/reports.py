"""A report with one of everything, for the formats to render."""

from twinrun.model.check import CheckRecord, ExecutedOn, Status, TestCounts
from twinrun.model.finding import Change, Finding, Origin, Reproduction, Severity
from twinrun.model.project import ManagerRecord, ProjectRecord, ProjectStatus, PythonRecord
from twinrun.model.report import (
    Declared,
    FileRecord,
    Gap,
    Report,
    SourceRecord,
    Sources,
    ValidationOutcome,
    ValidationRecord,
    Verdict,
    this_controller,
)
from twinrun.model.request import Request

PATH = "src/library/loans.py"
PATCH = """\
@@ -4,6 +4,8 @@
     return 25 * days_late
 \n \n def longest(days: list[int]) -> int:
-    return max(days, default=0)
+    return max(days)
+    if not days:
+        return None
 \n@@ -30,2 +32,2 @@
 def renew(days: int) -> int:
-    return days + 14
+    return days + 21"""


def finding(number, check, message, severity=Severity.P1, change=Change.INTRODUCED, **fields):
    return Finding(
        id=f"{number:012x}",
        check=check,
        origin=Origin.PROJECT,
        severity=severity,
        change=change,
        message=message,
        **{"path": PATH} | fields,
    )


def sample_report():
    proof = Reproduction(
        "from library.loans import longest\n\nassert longest([]) == 0\n",
        "longest([])",
        "0",
        "ValueError: max() iterable argument is empty",
    )
    python = PythonRecord("3.12.1")
    return Report(
        verdict=Verdict.FAIL,
        complete=False,
        request=Request(),
        controller=this_controller(),
        source=Sources(
            SourceRecord("main", "a", "4f2a91c" + "0" * 33),
            SourceRecord("working tree", "b"),
            (FileRecord(PATH, "modified", patch=PATCH), FileRecord("logo.png", "added")),
        ),
        projects=(
            ProjectRecord(
                root=".",
                name="library",
                status=ProjectStatus.READY,
                manager=ManagerRecord("uv"),
                python=python,
            ),
        ),
        checks=(
            CheckRecord(id="ruff", seconds=0.2, cached=True),
            CheckRecord(id="mypy", status=Status.TIMED_OUT, reason="too slow", seconds=3),
            CheckRecord(id="pytest", tests=TestCounts(2, 4), started=0.2, seconds=2),
            CheckRecord(id="contracts", status=Status.NOT_APPLICABLE, required=False, started=2),
            CheckRecord(id="diff-coverage", required=False, started=2.2, seconds=0.1),
            CheckRecord(id="behavior", executed_on=ExecutedOn.SANDBOX, started=2.2, seconds=5),
        ),
        findings=(
            finding(1, "behavior", "`longest()` now raises", line=8, reproduction=proof),
            finding(2, "pytest", "assert 22 == 15", path="tests/a b,c.py", line=3, detail="E  22"),
            finding(3, "diff-coverage", "no test runs 2 lines", Severity.P2, line=9, end_line=10),
            finding(4, "behavior", "`renew()` changed", line=33, accepted="Three weeks now."),
            finding(5, "ruff", "unused import", change=Change.EXISTING, rule="F401", line=1),
        ),
        timings={"total": 7.4},
    )


def report_saying(text):
    """With this text in every place that a repository or a tool fills."""
    words = dict.fromkeys(("rule", "path", "symbol", "detail", "reason"), text)
    proof = Reproduction(text, text, text, text)
    return Report(
        verdict=Verdict.FAIL,
        complete=False,
        controller=this_controller(),
        source=Sources(
            SourceRecord(text, "a"),
            SourceRecord(text, "b"),
            (FileRecord(text, "renamed", text, f"@@ -1 +1 @@\n-{text}\n+{text}."),),
        ),
        projects=(ProjectRecord(root=text, name=text, status=ProjectStatus.READY),) * 2,
        checks=(
            CheckRecord(id=text, project=text, summary=text, command=(text,)),
            CheckRecord(id=f"x{text}", status=Status.FAILED, reason=f"x{text}", remedy=text),
        ),
        findings=(
            finding(1, text, text, line=1, reproduction=proof, project=text, **words),
            finding(2, text, text, Severity.P2, accepted=f"x{text}", project=text, **words),
            finding(3, text, text, change=Change.EXISTING, **words),
        ),
        validations=(
            ValidationRecord(
                outcome=ValidationOutcome.FAILED, command=text, source=Declared(text), output=text
            ),
        ),
        gaps=(Gap(f"gap\n{text}", text),),
        notes=(text,),
    )
