"""Turn a counterexample on head into an observation, by what the same call does on base."""

import ast
import re

from twinrun.checks.contracts.crosshair import Analysis, Examined, Replay
from twinrun.checks.contracts.targets import Target
from twinrun.model.finding import (
    Change,
    Confidence,
    Observation,
    Reproduction,
    Severity,
    ValidationState,
)
from twinrun.source import python as syntax


def violations(target: Target, head: Examined) -> list[Analysis]:
    """Return one counterexample for each cause."""
    # With no annotation CrossHair passes any object at all, and a crash then shows nothing.
    parameters = target.definition.parameters
    if target.definition.kind == "method" and "staticmethod" not in target.definition.decorators:
        parameters = parameters[1:]
    is_typed = all(parameter.annotation for parameter in parameters)
    found = {
        _cause(each): each
        for each in head.results
        if each.is_violation
        and not is_side_effect(each)
        and (is_typed or each.state == "post_fail")
    }
    return list(found.values())


def is_side_effect(result: Analysis) -> bool:
    return result.text.startswith("SideEffectDetected")


def is_replayable(result: Analysis) -> bool:
    return bool(result.replay and result.replay.error and not result.replay.unusable)


def observe(target: Target, found: Analysis, base: Examined | None) -> Observation:
    """Turn a counterexample into an observation. `base` is None if it lacks the function."""
    on_base = base.replays[0] if base and base.replays else None
    replay = found.replay if is_replayable(found) else None
    change, reason = _place(found, on_base, base)
    call = found.call or f"{target.definition.name}(…)"
    if found.state == "post_fail":
        rule, outcome = "postcondition", f"breaks `{' '.join(found.condition.split())}`"
        outcome = f"returns {found.returns}, which {outcome}" if found.returns else outcome
    else:
        raised = found.text.partition(" when calling")[0].strip(": ")
        rule, outcome = "exception", f"raises {raised}"
    reproduction = None
    if replay and on_base and on_base.error is None:
        after = found.returns or replay.error
        reproduction = Reproduction(_script(target, call), call, on_base.value, after)
    # The contracts say nothing against an exception that the function raises on purpose.
    is_meant = replay is not None and replay.deliberate
    # CrossHair's model of a value, such as a float, can differ from the value.
    is_doubtful = found.replay is not None and found.replay.error is None
    if is_doubtful:
        reason = reason or "CrossHair found it, but the call succeeds with real values"
    return Observation(
        rule=rule,
        message=f"{call} {outcome}",
        signature=_cause(found),
        severity=Severity.P2 if is_meant or is_doubtful else Severity.P1,
        path=target.change.path,
        line=target.definition.line,
        symbol=target.symbol,
        confidence=Confidence.CONFIRMED if replay else Confidence.CREDIBLE,
        validation=ValidationState.RUNTIME_CONFIRMED if replay else ValidationState.REASONED,
        reproduction=reproduction,
        change=change,
        reason=reason,
    )


def _place(
    found: Analysis, on_base: Replay | None, base: Examined | None
) -> tuple[Change, str | None]:
    if base is None:
        return Change.INTRODUCED, None
    if base.failure:
        return Change.UNKNOWN, f"on base, {base.failure}"
    if on_base and found.replay:
        is_old = _manner(on_base) == _manner(found.replay)
    else:
        is_old = any(each.is_violation and _cause(each) == _cause(found) for each in base.results)
    return Change.EXISTING if is_old else Change.INTRODUCED, None


def _cause(result: Analysis) -> str:
    return result.condition if result.state == "post_fail" else result.text.partition(":")[0]


def _manner(replay: Replay) -> tuple[str | None, str]:
    """Return a call's error, and the condition that it broke.

    icontract's message has the file and line, then the condition, then the values.
    """
    lines = re.sub(r"^File .*:\n", "", replay.text).splitlines()
    is_contract = replay.error == "ViolationError" and lines
    return replay.error, lines[0].partition(":")[0] if is_contract else ""


def _script(target: Target, call: str) -> str:
    module = syntax.parse(target.change.new)
    bound = {each.binds for each in module.imports} | {each.name for each in module.definitions}
    used = {n.id for n in ast.walk(syntax.parse(call.encode()).tree) if isinstance(n, ast.Name)}
    return f"from {target.module} import {', '.join(sorted(used & bound))}\n\n{call}\n"
