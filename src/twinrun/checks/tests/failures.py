"""Turn a failure into an observation, with a signature that says how the test fails."""

import re

from twinrun.checks.tests.events import Failed
from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.source.git import Source
from twinrun.system import store
from twinrun.system.redact import redact

ORDER_DEPENDENT = "order-dependent"
RULES = {
    "start": "start-error",
    "collect": "collection-error",
    "setup": "setup-error",
    "call": "failed",
    "teardown": "teardown-error",
    "crash": "crash",
    "session": "exit-status",
    "coverage": "coverage-threshold",
}

_LOADING = ("start", "collect")
_DETAIL_LINES = 25
# What differs between two runs that fail in the same way.
_INCIDENTAL = re.compile(
    # Objects, as pytest shortens them too: "<shop.Cart...x7f3a2c>".
    r"(?<=at )0x[0-9a-f.]+|\.\.\.[\w ]*[0-9a-f]{4}(?=>)|(?<=id=')\d+"
    r"|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    # Temporary folders, and paths that pytest has cut the middle from.
    r"|(?:/private)?(?:/tmp|/var/folders|[A-Z]:\\[^\s'\"]*?\\Temp)[/\\][^\s'\"]*"
    r"|(?<=['\"])/[^\s'\"]*\.\.\.[^\s'\"]*|pytest-\d+|popen-gw\d+"
    r"|\b\d\d?:\d\d:\d\d[.,\d]*|\b\d+\.\d+ ?(?:m?s|sec\w*)\b|\b1[5-9]\d{8}\.\d+"
    r"|(?<=line )\d+|(?<=\.py:)\d+|(?<=\.py\", )\d+|(?<=pid[ =:])\d+"
    r"|(?<=localhost:)\d{5}|(?<=127\.0\.0\.1:)\d{5}"
)


def signature(failure: Failed, source: Source, *, loose: bool = False) -> str:
    """A loose one is for a failure whose wording changes from run to run."""
    if failure.phase not in ("call", "teardown"):
        return failure.phase
    kind = re.match(r"[\w.]+(?=:|$)", failure.message)
    parts = [kind[0] if kind else "AssertionError", _statement(failure, source)]
    return store.digest(parts if loose else [*parts, _INCIDENTAL.sub("#", failure.message)])[:16]


def observe(
    failure: Failed, source: Source, *, loose: bool = False, rule: str | None = None
) -> Observation:
    is_loading = failure.phase in _LOADING
    gist = next(iter(redact(failure.message).strip().splitlines()), "failed")[:300]
    lead = {
        "start": "the tests cannot start: ",
        "collect": "these tests cannot be loaded: ",
        "setup": "its set-up fails: ",
        "teardown": "its teardown fails: ",
    }
    return Observation(
        message=lead.get(failure.phase, "") + gist,
        severity=Severity.P0 if is_loading else Severity.P1,
        rule=rule or RULES.get(failure.phase, "failed"),
        path=failure.file if failure.file in source.tree else None,
        line=failure.line if failure.file in source.tree else None,
        symbol=failure.test or None,
        detail=_shortened(failure.detail) or None,
        confidence=Confidence.CONFIRMED,
        signature=signature(failure, source, loose=loose),
        prevented_run=is_loading or failure.phase == "setup",
    )


def _statement(failure: Failed, source: Source) -> str:
    """The test's own line that failed, whatever a formatter has done to it."""
    lines = (source.read(failure.file) or b"").splitlines() if failure.file else []
    if not failure.line or failure.line > len(lines):
        return ""
    code = lines[failure.line - 1].decode(errors="replace").partition("  #")[0]
    return " ".join(re.findall(r"\w+", code))


def _shortened(detail: str) -> str:
    lines = [line[:400] for line in redact(detail).strip().splitlines()]
    if len(lines) > _DETAIL_LINES:
        lines[5 : 6 - _DETAIL_LINES] = ["..."]
    return "\n".join(lines)
