"""Turn a failure into an observation, with a signature that says how the test fails."""

import re

from twinrun.checks.tests.events import Failed
from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.source.git import Source
from twinrun.system import store
from twinrun.system.redact import redact
from twinrun.system.scrub import ANYTHING, IN_TEST_IDS, scrub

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


def signature(
    failure: Failed, source: Source, *, loose: bool = False, masking: str = ANYTHING
) -> str:
    """Return a digest of how a test fails. A loose one leaves out a message that varies."""
    if failure.phase not in ("call", "teardown"):
        return failure.phase
    kind = re.match(r"[\w.]+(?=:|$)", failure.message)
    parts = [kind[0] if kind else "AssertionError", _statement(failure, source)]
    return store.digest(parts if loose else [*parts, scrub(failure.message, masking)])[:16]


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
        id_signature=signature(failure, source, loose=loose, masking=IN_TEST_IDS),
        prevented_run=is_loading or failure.phase == "setup",
    )


def _statement(failure: Failed, source: Source) -> str:
    """Return the test's own line that failed, whatever a formatter has done to it."""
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
