"""`contracts`: a call that breaks the icontract contracts of a changed function."""

from collections import Counter

from msgspec.structs import replace

from twinrun.checks.contracts import crosshair, findings
from twinrun.checks.contracts.crosshair import Analysis, Examined
from twinrun.checks.contracts.findings import is_side_effect
from twinrun.checks.contracts.targets import SUPPORTED, Target, find_targets
from twinrun.checks.protocol import PairCheck, Task
from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Observation
from twinrun.runtime.guests import NoAnswerError
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.system.errors import TwinrunError
from twinrun.system.once import once
from twinrun.system.process import lasting_environment


class Contracts(PairCheck):
    default_timeout = 600

    def inputs(self, side: Side, task: Task) -> object | None:
        if not any(target.mechanism == SUPPORTED for target in _targets(side, task)):
            return None
        return (
            side.source.identity,
            side.environment.identity(),
            lasting_environment(),
            side.config,
            task.request.checks,
        )

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        try:
            outcome = self._run(base, head, task)
        except NoAnswerError as error:
            outcome = error.outcome
        except TwinrunError as error:
            outcome = Outcome(status=Status.UNAVAILABLE, reason=error.message, remedy=error.remedy)
        return replace(outcome, makes_required=outcome.status is not Status.NOT_APPLICABLE)

    def _run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        options = crosshair.read_options(task.settings.args or (), task.request.depth)
        targets = [each for each in _targets(head, task) if each.mechanism == SUPPORTED]
        others = [each for each in _targets(head, task) if each.mechanism != SUPPORTED]
        if others and (task.id in task.request.checks or task.settings.required):
            return Outcome(
                status=Status.UNAVAILABLE,
                reason=f"{others[0].symbol} has {others[0].mechanism} contracts, "
                "and only icontract's are checked",
                remedy="Run their own checker as a [checks.NAME] command.",
            )
        if not targets:
            reason = "no changed function has an icontract contract"
            return Outcome(status=Status.NOT_APPLICABLE, summary="none", reason=reason)
        questions = [crosshair.Question(each.module, each.definition.name) for each in targets]
        answers, executed_on = crosshair.examine(head, questions, options, self.timeout(task))
        examined = list(zip(targets, answers, strict=True))
        found = [(t, result) for t, answer in examined for result in findings.violations(t, answer)]
        states = Counter(result.state for answer in answers for result in answer.results)
        conditions = sum(len({result.condition for result in each.results}) for each in answers)
        outcome = Outcome(
            observations=tuple(self._against_base(found, base, options, task)),
            summary=f"{states['confirmed']} of {conditions} proved",
            explored={
                "functions": len(targets),
                "conditions": conditions,
                "proved": states["confirmed"],
                "never reached": states["pre_unsat"],
            },
            tool=crosshair.tool(head),
            executed_on=executed_on,
        )
        return _with_trouble(outcome, examined)

    def _against_base(
        self,
        found: list[tuple[Target, Analysis]],
        base: Side | None,
        options: dict[str, float],
        task: Task,
    ) -> list[Observation]:
        questions = {}
        for index, (target, result) in enumerate(found):
            old, name = target.change, target.definition.name
            # A base with no icontract has no contract to break.
            if (
                base
                and old.old_path
                and syntax.parse(old.old).definition(name)
                and _has_icontract(base)
            ):
                module = syntax.module_name(old.old_path, base.import_roots) or target.module
                calls = [result.call] if result.call and findings.is_replayable(result) else []
                questions[index] = crosshair.Question(module, name, not calls, calls)
        answers: dict[int, Examined] = {}
        if base and questions:
            try:
                said, _ = crosshair.examine(
                    base, [*questions.values()], options, self.timeout(task)
                )
            except TwinrunError as error:
                said = [crosshair.Examined(failure=error.message)] * len(questions)
            answers = dict(zip(questions, said, strict=True))
        return [
            findings.observe(target, result, answers.get(index))
            for index, (target, result) in enumerate(found)
        ]


def _has_icontract(side: Side) -> bool:
    try:
        return SUPPORTED in side.environment.packages()
    except TwinrunError:  # Examining it will say why, and leave the finding unknown.
        return True


@once
def _targets(side: Side, task: Task) -> list[Target]:
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    has_icontract = any(SUPPORTED.encode() in (side.read(name) or b"") for name in manifests)
    return find_targets(task.focus, side.import_roots, may_inherit=has_icontract)


def _with_trouble(outcome: Outcome, examined: list[tuple[Target, Examined]]) -> Outcome:
    """Return the outcome, made incomplete if a contract could not be examined."""
    opt_out = "Put `# crosshair: off` in that function, or set `required = false` for the check."
    for target, answer in examined:
        if answer.failure:
            remedy = "Make the module importable in the project's environment, with no side effect."
            return replace(outcome, status=Status.FAILED, reason=answer.failure, remedy=remedy)
        for result in answer.results:
            if is_side_effect(result):
                reason = f"{target.symbol} has a side effect, which CrossHair does not allow"
                return replace(outcome, status=Status.UNAVAILABLE, reason=reason, remedy=opt_out)
            if result.state in ("syntax_err", "import_err"):
                reason = f"CrossHair cannot read {target.symbol}: {result.text}"
                return replace(outcome, status=Status.FAILED, reason=reason, remedy=opt_out)
    return outcome


CHECK = Contracts()
