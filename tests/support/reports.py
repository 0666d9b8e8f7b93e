"""Reports made from values, for the formats to render."""

from msgspec.structs import replace

from twinrun.model.check import (
    CheckRecord,
    Declared,
    ExecutedOn,
    Status,
    TestCounts,
    ValidationOutcome,
    ValidationRecord,
)
from twinrun.model.finding import Change, Finding, Origin, Reproduction, Severity
from twinrun.model.project import (
    Capability,
    Failure,
    ManagerRecord,
    ProjectRecord,
    ProjectStatus,
    PythonRecord,
)
from twinrun.model.report import (
    FileRecord,
    Gap,
    Impact,
    Report,
    SourceRecord,
    Sources,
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


def report_of(verdict, *checks, findings=(), **fields):
    """Return a review of the sample's change, with these checks and findings."""
    fields = {"complete": verdict is not Verdict.INCOMPLETE} | fields
    return replace(sample_report(), verdict=verdict, checks=checks, findings=findings, **fields)


def passing_report():
    return report_of(
        Verdict.PASS,
        CheckRecord(id="ruff", cached=True),
        CheckRecord(id="mypy"),
        CheckRecord(id="pytest", tests=TestCounts(214, 214)),
        CheckRecord(id="contracts", status=Status.NOT_APPLICABLE, required=False),
        findings=(finding(1, "ruff", "unused import", change=Change.EXISTING, rule="F401"),),
        impact=Impact((PATH, "tests/test_loans.py"), ("tests/test_loans.py",), ("Loans",)),
    )


def failing_report():
    test = {"path": "tests/test_loans.py", "symbol": "tests/test_loans.py::test_fine", "line": 6}
    detail = "    assert fine(10) == 250\nE   assert 200 == 250"
    style = (finding(10 + n, "ruff", "line too long", rule="E501", line=n) for n in range(1, 23))
    return report_of(
        Verdict.FAIL,
        CheckRecord(id="ruff"),
        CheckRecord(id="mypy"),
        CheckRecord(id="pytest", tests=TestCounts(214, 214)),
        findings=(
            finding(1, "pytest", "assert 200 == 250", rule="failed", detail=detail, **test),
            *style,
        ),
        validations=(
            ValidationRecord(
                outcome=ValidationOutcome.FAILED,
                command="make check",
                source=Declared("CONTRIBUTING.md"),
                executed_on=ExecutedOn.SANDBOX,
                output="make: *** [check] Error 1",
            ),
        ),
    )


def incomplete_report():
    failure = Failure(
        capability=Capability.LOCK,
        message="uv.lock is out of date",
        remedy="Run `uv lock`, and commit the result.",
        detail="error: The lockfile needs to be updated",
    )
    stopped = {"status": Status.UNAVAILABLE, "reason": failure.message}
    reason = "the rules of ruff differ between base and head"
    return report_of(
        Verdict.INCOMPLETE,
        CheckRecord(id="ruff"),
        CheckRecord(id="mypy", **stopped),
        CheckRecord(id="pytest", **stopped),
        CheckRecord(id="behavior", required=False, **stopped),
        findings=(finding(1, "ruff", "bare except", change=Change.UNKNOWN, reason=reason),),
        projects=(replace(sample_report().projects[0], failure=failure),),
    )


def behavior_report():
    crash, _, uncovered, accepted, _ = sample_report().findings
    proof = Reproduction("assert fine(4) == 100\n", "fine(days_late=4)", "100", "80")
    changed = finding(6, "behavior", "`fine()` returns another value", Severity.P2, line=4)
    sandbox = {"executed_on": ExecutedOn.SANDBOX}
    return report_of(
        Verdict.FAIL,
        CheckRecord(id="ruff"),
        CheckRecord(id="pytest", tests=TestCounts(214, 214)),
        CheckRecord(id="diff-coverage", summary="3 of 5 lines"),
        CheckRecord(id="behavior", summary="3 of 3 functions reached", **sandbox),
        findings=(crash, replace(changed, reproduction=proof), uncovered, accepted),
    )


def monorepo_report():
    roots = ("libs/core", "services/api")
    checks = [CheckRecord(id=name, project=root) for root in roots for name in ("ruff", "mypy")]
    where = {"path": "services/api/app.py", "line": 12, "project": roots[1]}
    return report_of(
        Verdict.FAIL,
        *checks,
        findings=(finding(1, "mypy", 'Too many arguments for "fine"', rule="call-arg", **where),),
        projects=tuple(replace(sample_report().projects[0], root=root) for root in roots),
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
