"""Which rubrics are asked, given the case files and the model's answers."""

from twinrun.advise import AdviceRequest, Mode, Verdict, storage
from twinrun.advise.cases import CaseFiles, Round
from twinrun.advise.ledger import OverBudgetError
from twinrun.advise.result import Judgement
from twinrun.advise.schedule import RubricSchedule


class Asker:
    def __init__(self, cases, answers):
        self.cases, self.answers = cases, answers

    def at_a_time(self, rubric):
        return 2

    def by_this_model(self, earlier):
        return True

    def ask(self, rubrics):
        return [self.answer(rubric) for rubric in rubrics]

    def answer(self, rubric):
        if (verdict := self.answers.get(rubric, Verdict.APPROVE)) is None:
            return OverBudgetError("no money")
        same = dict.fromkeys(("run", "head", "basis", "provider", "model"), "x")
        judgement = Judgement(verdict=verdict)
        new = Round(at=storage.now(), checked=True, judgement=judgement, cost_usd=1, **same)
        self.cases.add(rubric, new)
        return new


def states(cases, answers, **request):
    results = RubricSchedule(AdviceRequest(**request), cases).run(Asker(cases, answers))
    return [result.state for result in results[:4]]


def test_a_block_holds_the_later_rubrics_until_a_reply_clears_it():
    cases = CaseFiles(None, "x", "x")
    assert states(cases, {"reuse": Verdict.BLOCK}) == ["asked", "asked", "asked", "held"]
    assert states(cases, {}) == ["carried", "carried", "carried", "held"]
    reply = {"mode": Mode.REPLY, "replies": {"reuse": "It differs."}}
    assert states(cases, {}, **reply) == ["carried", "asked", "carried", "asked"]


def test_what_the_budget_defers_is_asked_next_time():
    cases = CaseFiles(None, "x", "x")
    assert states(cases, {"scope": None}) == ["asked", "asked", "deferred", "deferred"]
    assert states(cases, {}) == ["carried", "carried", "asked", "asked"]
