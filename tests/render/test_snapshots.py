"""The whole of what a reader sees, so that a change of wording shows in review."""

import pytest
from click import unstyle

from support import reports
from support.snapshots import assert_snapshot
from twinrun.render import markdown, terminal

REPORTS = {
    "pass": reports.passing_report(),
    "fail": reports.failing_report(),
    "incomplete": reports.incomplete_report(),
    "behavior": reports.behavior_report(),
    "monorepo": reports.monorepo_report(),
}


@pytest.mark.parametrize("name", REPORTS)
def test_terminal(name):
    text = terminal.render(REPORTS[name])
    assert_snapshot(__file__, f"{name}.txt", text)
    assert text == unstyle(terminal.render(REPORTS[name], colour=True))


@pytest.mark.parametrize("name", REPORTS)
def test_markdown(name):
    assert_snapshot(__file__, f"{name}.md", markdown.render(REPORTS[name]))


@pytest.mark.parametrize(("name", "width"), [("narrow", 50), ("wide", 200)])
def test_the_terminals_width(name, width):
    assert_snapshot(__file__, f"{name}.txt", terminal.render(reports.sample_report(), width=width))


def test_old_findings_and_timings():
    text = terminal.render(reports.sample_report(), show_existing=True, timings=True)
    assert_snapshot(__file__, "everything.txt", text)
