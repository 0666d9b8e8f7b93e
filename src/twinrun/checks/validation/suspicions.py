"""The caller's own findings, each put to the test on both sides."""

import ast
import posixpath
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.validation.supplied import NOT_ISOLATED
from twinrun.checks.validation.trial import Ending, Trial, try_script, try_test
from twinrun.guest.run_scripts import names_a_path
from twinrun.model.check import Disproved, ExecutedOn, Outcome
from twinrun.model.finding import (
    Change,
    Confidence,
    Finding,
    Observation,
    Reproduction,
    ValidationState,
)
from twinrun.model.suspicion import Suspicion
from twinrun.runtime.script import Watched
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.python.nodes import DEFINITIONS, FUNCTIONS
from twinrun.system import userfiles
from twinrun.system.errors import InputError

MOST_SUSPICIONS = 200
_WORDS = {Ending.PASSED: "disproved", Ending.FAILED: "confirmed", Ending.INCONCLUSIVE: "open"}
_SHAPE = (
    'Write a list such as [{"path": "src/a.py", "line": 3, "severity": "P1", "message": "…", '
    '"script": "…"}]. The severity is P0, P1 or P2.'
)


class Suspicions(PairCheck):
    usual_seconds = 5

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        return examine(task.suspicions, base, head)

    def test_of(self, finding: Finding) -> str | None:
        return finding.symbol


def read_suspicions(path: Path) -> tuple[Suspicion, ...]:
    document = userfiles.parse_json(userfiles.read_bytes(path), str(path))
    if isinstance(document, list) and len(document) > MOST_SUSPICIONS:
        raise InputError(
            f"{path} holds more than {MOST_SUSPICIONS} suspicions", "Send them in several reviews."
        )
    try:
        suspicions = userfiles.convert(document, tuple[Suspicion, ...], str(path))
    except InputError as error:
        is_typo = error.remedy.startswith("Did you mean")
        raise InputError(error.message, error.remedy if is_typo else _SHAPE) from None
    for each in suspicions:
        if ".." in _normalized(each.path).split("/"):
            raise InputError(
                f"{path}: {each.path} is outside the repository",
                "Give it from the repository's top.",
            )
    return suspicions


def examine(suspicions: Sequence[Suspicion], base: Side | None, head: Side) -> Outcome:
    """Run each suspicion, and observe those that the run did not disprove."""
    observations, disproved = [], []
    trials: list[Trial] = []
    tally: Counter[str] = Counter()
    for suspicion in suspicions:
        after = _attempt(suspicion, head, _watched(suspicion, head))
        is_open = after and (after.ending is Ending.FAILED or after.unless_base_passes)
        before = _attempt(suspicion, base) if base and is_open else None
        after = after and after.beside(before)
        tally[_WORDS[after.ending] if after else "reasoned"] += 1
        trials += filter(None, [after])
        if after and after.ending is Ending.PASSED:
            disproved.append(Disproved(_path(suspicion, head), suspicion.line, suspicion.message))
        else:
            observations.append(_observation(suspicion, before, after, head))
    executed_on = next((trial.executed_on for trial in trials if trial.executed_on), None)
    return Outcome(
        observations=tuple(observations),
        summary=", ".join(f"{count} {word}" for word, count in sorted(tally.items())),
        explored=dict(tally),
        disproved=tuple(disproved),
        executed_on=executed_on,
        reason=NOT_ISOLATED if executed_on is ExecutedOn.TRUSTED_HOST else None,
        remedy=next((trial.remedy for trial in trials if trial.remedy), None),
        repeatable=False,
    )


def _attempt(suspicion: Suspicion, side: Side, watched: Watched | None = None) -> Trial | None:
    if test := (suspicion.test or "").strip():
        return try_test(side, test, watched=watched)
    script = suspicion.script or ""
    return try_script(side, script, watched=watched) if script.strip() else None


def _watched(suspicion: Suspicion, head: Side) -> Watched:
    """Return the lines of which one must run, for a pass to disprove a suspicion."""
    path = _path(suspicion, head)
    # The project may run from an installed copy, whose path has only this end in common.
    roots = (root for root in head.import_roots if path.startswith(f"{root}/"))
    ending = path.removeprefix(f"{max(roots, key=len, default='')}/")
    module, line = syntax.parse(head.source.read(path) or b""), suspicion.line
    statements = [node for node in ast.walk(module.tree) if isinstance(node, ast.stmt)]
    holding = [
        node for node in statements if line and node.lineno <= line <= (node.end_lineno or 0)
    ]
    innermost = max(holding, key=lambda node: (node.lineno, node.col_offset), default=None)
    if innermost and not isinstance(innermost, DEFINITIONS):
        return Watched(ending, tuple(range(innermost.lineno, (innermost.end_lineno or 0) + 1)))
    # A heading runs on import, so what counts is the code inside.
    functions = [n for n in ast.walk(innermost or module.tree) if isinstance(n, FUNCTIONS)]
    lines = (n for f in functions for n in range(f.body[0].lineno, (f.end_lineno or 0) + 1))
    return Watched(ending, tuple(lines) or tuple(node.lineno for node in statements))


def _path(suspicion: Suspicion, head: Side) -> str:
    return _normalized(suspicion.path).removeprefix(f"{head.source.repository.root.as_posix()}/")


def _observation(
    suspicion: Suspicion, before: Trial | None, after: Trial | None, head: Side
) -> Observation:
    notes: list[str | None] = []
    if after is None:
        validation, confidence = ValidationState.REASONED, suspicion.confidence
    elif after.ending is Ending.FAILED:
        validation, confidence = ValidationState.RUNTIME_CONFIRMED, Confidence.CONFIRMED
    else:
        validation = ValidationState.ATTEMPTED_INCONCLUSIVE
        confidence = Confidence.RUNTIME_VALIDATION_UNAVAILABLE
        notes = [after.said]
    if after and after.executed_on is ExecutedOn.TRUSTED_HOST:
        notes.append(NOT_ISOLATED)
    is_old = after and before and after.fails_like(before)
    return Observation(
        path=_path(suspicion, head),
        line=suspicion.line,
        symbol=suspicion.test or None,
        severity=suspicion.severity,
        message=suspicion.message,
        validation=validation,
        confidence=confidence or Confidence.CREDIBLE,
        change=Change.EXISTING if is_old else Change.INTRODUCED,
        reason="; ".join(filter(None, notes)) or None,
        reproduction=_reproduction(suspicion, before, after) if after else None,
    )


def _reproduction(suspicion: Suspicion, before: Trial | None, after: Trial) -> Reproduction:
    script = suspicion.script or ""
    if test := (suspicion.test or "").strip():
        runner = "pytest" if names_a_path(test) else "unittest"
        argv = f'[sys.executable, "-m", "{runner}", {test!r}]'
        script = f"import subprocess\nimport sys\n\nassert subprocess.run({argv}).returncode == 0\n"
    if after.ending is not Ending.FAILED:
        return Reproduction(script)
    on_base = (before.said or "passes") if before else None
    return Reproduction(script, before=on_base, after=after.said)


def _normalized(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


CHECK = Suspicions()
