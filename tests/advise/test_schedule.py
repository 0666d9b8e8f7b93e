"""Which rubrics are asked, given the case files and the model's answers."""

from twinrun.advise import AdviceRequest, Mode, Verdict, storage
from twinrun.advise.cases import CaseFiles, Round
from twinrun.advise.ledger import OverBudgetError
from twinrun.advise.result import Judgement
from twinrun.advise.schedule import RubricSchedule


def states(cases, answers, **request):
    def ask(rubric):
        if (verdict := answers.get(rubric, Verdict.APPROVE)) is None:
            raise OverBudgetError("no money")
        same = dict.fromkeys(("run", "head", "basis", "provider", "model"), "x")
        judgement = Judgement(verdict=verdict)
        new = Round(at=storage.now(), checked=True, judgement=judgement, cost_usd=1, **same)
        cases.add(rubric, new)
        return new

    results = RubricSchedule(AdviceRequest(**request), cases).run(ask, lambda _: True)
    return [result.state for result in results[:3]]


def test_a_block_holds_the_later_rubrics_until_a_reply_clears_it():
    cases = CaseFiles(None, "x", "x")
    assert states(cases, {"reuse": Verdict.BLOCK}) == ["asked", "asked", "held"]
    assert states(cases, {}) == ["carried", "carried", "held"]
    reply = {"mode": Mode.REPLY, "replies": {"reuse": "It differs."}}
    assert states(cases, {}, **reply) == ["carried", "asked", "asked"]


def test_what_the_budget_defers_is_asked_next_time():
    cases = CaseFiles(None, "x", "x")
    assert states(cases, {"reuse": None}) == ["asked", "deferred", "deferred"]
    assert states(cases, {}) == ["carried", "asked", "asked"]
