from msgspec.structs import replace

from support.reports import report_saying
from twinrun.model.finding import Change, Finding, Intent, Origin, Reproduction, Severity
from twinrun.render import agent


def difference(number, intent, severity=Severity.P2):
    return Finding(
        id=f"{number:012}",
        check="behavior",
        origin=Origin.SUPPLEMENTAL,
        severity=severity,
        change=Change.INTRODUCED,
        intent=intent,
        path="a.py",
        line=number,
        message="f() gives another result",
        reproduction=Reproduction("", f"f({number})", "1", "2"),
    )


def rendered(*findings):
    return agent.render(replace(report_saying("x"), findings=findings))


def test_only_what_needs_a_decision_is_given_with_its_input():
    text = rendered(
        difference(1, Intent.ANNOUNCED, Severity.P1),
        difference(2, Intent.UNEXPLAINED),
        difference(3, Intent.ANNOUNCED),
        difference(4, Intent.INTENDED),
    )
    assert "1 blocking, 1 unexplained, 1 announced, 1 intended" in text.splitlines()[0]
    assert [f"f({number})" in text for number in (1, 2, 3, 4)] == [True, True, True, False]


def test_a_long_report_stays_short_and_counts_the_rest():
    text = rendered(*(difference(number, Intent.UNEXPLAINED) for number in range(1, 201)))
    assert ("And 182 more" in text, len(text) < 4000) == (True, True)


def test_a_repositorys_text_cannot_reach_the_screen_as_a_command():
    assert "\x1b" not in agent.render(report_saying("\x1b]0;title\x07"))


def test_the_cases_of_one_test_are_told_as_one():
    cases = [
        replace(difference(n, None, Severity.P1), rule="failed", symbol=f"t.py::test_f[{n}]")
        for n in (1, 2, 3)
    ]
    text = rendered(*cases)
    assert (text.count("test_f"), "2 more cases" in text) == (1, True)
