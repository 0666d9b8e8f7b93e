import pytest

from support.projects import LOANS
from twinrun import api

pytestmark = pytest.mark.usefixtures("in_the_users_shell")


def test_a_review_is_a_typed_report(library, tmp_path):
    library.replace(LOANS, "25 *", "20 *")
    report = api.review(
        library.root, checks=["pytest"], config={"checks": {"pytest": {"timeout": 300}}}
    )
    assert report.verdict == "fail"
    assert [f.symbol for f in report.findings if f.blocks] == ["tests/test_library.py::test_fine"]
    (tmp_path / "report.json").write_text(api.render(report, "json"), encoding="utf-8")
    assert api.read_report(tmp_path / "report.json") == report
    with pytest.raises(api.InputError, match="scope"):
        api.review(library.root, scope="everything")


def test_inspect_prepare_and_run(library):
    plan = api.inspect_project(library.root)
    assert (plan.record.status, plan.record.manager.name) == ("planned", "uv")
    program = "from library.loans import fine; print(fine(4))"
    with api.prepare_project(plan) as project:
        assert project.run(api.Command(["python", "-c", program]), timeout=300).stdout == "100\n"


def test_a_failed_preparation_keeps_its_cause(library):
    with api.prepare_project(api.inspect_project(library.root, {"python": "3.99"})) as project:
        assert project.record.failure.capability == "interpreter"
        with pytest.raises(api.UnavailableError, match=r"3\.99"):
            project.run(api.Command(["python", "-V"]))
