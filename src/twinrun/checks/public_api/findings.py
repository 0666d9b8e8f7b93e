"""Which losses stand once their scripts have run, and how they are reported."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from twinrun.checks.public_api.library import Library
from twinrun.checks.public_api.loss import Loss
from twinrun.checks.public_api.rank import is_variable
from twinrun.model.finding import (
    Confidence,
    Intent,
    Observation,
    Reproduction,
    Severity,
    ValidationState,
)
from twinrun.source.git import Diff

# A release that drops fifty names needs a list of them, not fifty scripts.
_MOST_REPRODUCTIONS = 3
_MOST_VARIABLES = 3
# How a script says that base never had it. Any other failure kept the module from loading.
_REFUTATIONS = ("ImportError: cannot import", "AssertionError", "AttributeError", "TypeError")


class Trial(NamedTuple):
    """How a loss's script failed on each side. None is a pass."""

    before: str | None
    after: str | None


class Standing(NamedTuple):
    loss: Loss
    # The sign that it was meant.
    intent: str | None
    trial: Trial | None


def stands(loss: Loss, trial: Trial | None) -> bool:
    if trial is None or (trial.before and not trial.before.startswith(_REFUTATIONS)):
        return not loss.needs_run
    return trial.before is None and trial.after is not None


def observations(
    standing: Sequence[Standing], base: Library, head: Library, diff: Diff
) -> Iterator[Observation]:
    scripts = 0
    for (loss, intent, trial), detail in _folded(standing):
        is_shown = trial is not None and trial.before is None and not loss.is_unproven
        may_show = is_shown or (trial is None and not loss.is_unproven)
        has_script = may_show and scripts < _MOST_REPRODUCTIONS
        reproduction, validation = None, ValidationState.REASONED
        if has_script:
            scripts += 1
            reproduction = Reproduction(loss.proof, after=trial.after if trial else None)
            if is_shown:
                validation = ValidationState.RUNTIME_CONFIRMED
        path, line = _place(loss, base, head, diff)
        yield Observation(
            rule=loss.rule,
            message=loss.message,
            detail=detail,
            symbol=loss.symbol,
            severity=Severity.P2,
            path=path,
            line=line,
            intent=Intent.ANNOUNCED if intent else None,
            subjects=(loss.symbol.removesuffix(".__init__").rpartition(".")[2],),
            reason=intent,
            confidence=Confidence.CONFIRMED if is_shown else Confidence.CREDIBLE,
            validation=validation,
            reproduction=reproduction,
        )


def _folded(standing: Sequence[Standing]) -> Iterator[tuple[Standing, str | None]]:
    """Yield each loss, but just one for a module that loses many variables."""
    variables = defaultdict(list)
    for each in standing:
        if is_variable(each.loss):
            variables[each.loss.old.module].append(each)
    for each in standing:
        group = variables[each.loss.old.module] if is_variable(each.loss) else []
        if len(group) <= _MOST_VARIABLES:
            yield each, None
        elif each is group[0]:
            yield each, f"So were {', '.join(other.loss.old.name for other in group[1:])}"


def _place(loss: Loss, base: Library, head: Library, diff: Diff) -> tuple[str, int | None]:
    if loss.new:
        return head.paths[loss.new.module], loss.new.line
    path = base.paths[loss.old.module]
    change = diff.by_old_path.get(path)
    return (change.path, change.line_near(loss.old.line)) if change else (path, loss.old.line)
