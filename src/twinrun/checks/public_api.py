"""`public-api`: public names that a change removes or renames, and signatures that it breaks."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from twinrun.checks.protocol import PairCheck, Task
from twinrun.errors import UnavailableError
from twinrun.model.check import ExecutedOn, Outcome, Status
from twinrun.model.finding import Confidence, Observation, Reproduction, Severity, ValidationState
from twinrun.runtime.session import Work
from twinrun.runtime.side import Side

if TYPE_CHECKING:
    from twinrun.publicapi.compare import Loss
    from twinrun.publicapi.library import Library

# A release that drops fifty names needs a list of them, not fifty scripts.
_MOST_REPRODUCTIONS = 3
_PACKAGED = re.compile(rb"^\[(project|build-system|tool\.poetry)\]", re.MULTILINE)
_NOT_PACKAGED = re.compile(rb"^package(-mode)?\s*=\s*false", re.MULTILINE)


class _Trial(NamedTuple):
    """How a loss's script failed on each side. None is a pass."""

    before: str | None
    after: str | None


class PublicApi(PairCheck):
    default_timeout = 120

    def inputs(self, side: Side, task: Task) -> object | None:
        return (side.source.identity, side.config, task.request.checks) if _has_code(task) else None

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if base is None:
            return _not_applicable("no base", "there is no base to compare with")
        if not _has_code(task):
            return _not_applicable("no code changed", "no Python file changed")
        if task.id not in task.request.checks and not _is_package(base):
            return _not_applicable("not a package", "nothing installs this project to import it")
        from twinrun.publicapi import selection
        from twinrun.publicapi.compare import Comparison
        from twinrun.publicapi.library import Library
        from twinrun.publicapi.rank import ranked

        old = Library(base.source, base.import_roots, head.record.name)
        new = Library(head.source, head.import_roots, head.record.name)
        changed = selection.changed_modules(old, task.focus)
        if not changed:
            return _not_applicable("no module changed", "no module that base ships has changed")
        for module in sorted(changed & new.paths.keys()):
            if (error := new.parsed(module).error) and old.parsed(module).ok:
                reason = f"{new.paths[module]} does not parse: {error}"
                return Outcome(status=Status.FAILED, reason=reason, remedy="Correct that file.")
        modules = selection.affected_modules(old, new, changed)
        losses = ranked(Comparison(old, new).losses(modules), task.diff)
        scripts = [loss.proof for loss, _ in losses]
        trials, executed_on = self._try(scripts, base, head, task)
        observations: list[Observation] = []
        for (loss, intent), trial in zip(losses, trials, strict=True):
            if _stands(loss, trial):
                shown = sum(each.reproduction is not None for each in observations)
                place = _place(loss, old, new, task)
                observations.append(
                    _observe(loss, intent, trial, place, shown < _MOST_REPRODUCTIONS)
                )
        return Outcome(
            observations=tuple(observations),
            explored={"modules": len(modules | changed)},
            executed_on=executed_on,
            repeatable=None not in trials,
        )

    def _try(
        self, scripts: list[str], base: Side, head: Side, task: Task
    ) -> tuple[list[_Trial | None], ExecutedOn | None]:
        """With no sandbox or no environment, what was read stands by itself."""
        from twinrun.runtime.guests import ask_guest

        failures, executed_on = [], None
        try:
            for side in (base, head) if scripts else ():
                with side.session(Work.GENERATED) as session:
                    roots = [session.root / root for root in side.import_roots]
                    request = {"scripts": scripts, "fallbacks": roots}
                    failures.append(
                        ask_guest(
                            session,
                            "run_proofs.py",
                            request,
                            list[str | None],
                            doing="importing the project",
                            timeout=self.timeout(task),
                        )
                    )
                    executed_on = session.executed_on
        except UnavailableError:
            return [None] * len(scripts), None
        return [_Trial(*pair) for pair in zip(*failures, strict=True)], executed_on


def _has_code(task: Task) -> bool:
    return any(path.endswith(".py") for path in task.focus.paths)


def _is_package(side: Side) -> bool:
    manifest = side.read("pyproject.toml") or b""
    if _NOT_PACKAGED.search(manifest):
        return False
    legacy = side.read("setup.py") or b"[metadata]" in (side.read("setup.cfg") or b"")
    return bool(legacy or _PACKAGED.search(manifest))


def _stands(loss: Loss, trial: _Trial | None) -> bool:
    # A module that needs a package which is not installed cannot be tried.
    if trial is None or (trial.before or "").startswith("ModuleNotFoundError"):
        return not loss.needs_run
    return trial.before is None and trial.after is not None


def _place(loss: Loss, old: Library, new: Library, task: Task) -> tuple[str, int | None]:
    if loss.new:
        return new.paths[loss.new.module], loss.new.line
    path = old.paths[loss.old.module]
    change = task.diff.by_old_path.get(path)
    return (change.path, change.line_near(loss.old.line)) if change else (path, loss.old.line)


def _observe(
    loss: Loss,
    intent: str | None,
    trial: _Trial | None,
    place: tuple[str, int | None],
    with_script: bool,
) -> Observation:
    is_shown = trial is not None and trial.before is None
    can_run = trial is None or is_shown
    return Observation(
        rule=loss.rule,
        message=loss.message,
        symbol=loss.symbol,
        severity=Severity.P2,
        path=place[0],
        line=place[1],
        reason=intent and f"probably meant: {intent}",
        confidence=Confidence.CONFIRMED if is_shown else Confidence.CREDIBLE,
        validation=ValidationState.RUNTIME_CONFIRMED if is_shown else ValidationState.REASONED,
        reproduction=Reproduction(loss.proof, after=trial.after if trial else None)
        if with_script and can_run
        else None,
    )


def _not_applicable(summary: str, reason: str) -> Outcome:
    return Outcome(status=Status.NOT_APPLICABLE, summary=summary, reason=reason)


CHECK = PublicApi()
