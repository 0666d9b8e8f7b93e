"""Regressions that only the project's own tests, with their fixtures, can show."""

import pytest

from support.applications import REPORTS, TICKETS, commit_application, rooms
from support.postgres import postgres
from support.sandbox import NO_SANDBOX

pytestmark = pytest.mark.usefixtures("sandbox")

API, VIEWS, CLI = "tickets/api.py", "rooms/views.py", "reports/cli.py"
SQLITE = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}


def review(repo, *checks, **options):
    result = repo.review(f"--check={','.join(checks)}", depth="standard", **options)
    assert result.findings(checks[0]) == []
    return result


def said(result, check="behavior"):
    return sorted(
        each["message"].removeprefix("behavior changed: ") for each in result.findings(check)
    )


@pytest.fixture
def tickets(repo):
    return commit_application(repo, TICKETS, "fastapi", "httpx", "pytest")


def test_each_handlers_regression_is_shown_at_its_own_line(tickets):
    tickets.replace(API, "page * 2 - 2", "page - 1")
    tickets.replace(API, "if row[0] != x_user:", "if not x_user:")
    tickets.replace(API, ' where id = ?", [number])\n        database', '")\n        database')
    result = review(tickets, "pytest", "behavior")
    assert said(result) == [
        "GET /tickets/2 is now served, with 200 where it got 403",
        "GET /tickets?page=2 differs in `body.rows[0][0]`",
        "POST /tickets/1/close differs in `ticket row 2.open`",
    ]
    assert (result.code, result.findings("behavior")[0]["rule"]) == (0, "now-served")


def test_a_new_server_error_blocks_and_its_saved_test_shows_the_fix(tickets):
    tickets.replace(API, "if row is None:", "if number < 0:")
    [finding] = review(tickets, "pytest", "behavior").findings("behavior")
    assert (finding["severity"], finding["reproduction"]["standalone"]) == ("P1", False)
    assert finding["message"].endswith("now gets 500 where it got 404")
    tickets.twinrun("reproduce", finding["id"], "--save", "tests/test_saved.py")
    run = ("runtime", "exec", "--", "pytest", "tests/test_saved.py")
    assert tickets.twinrun(*run).code == 1
    tickets.git("restore", API)
    assert tickets.twinrun(*run).code == 0


def test_times_keys_and_other_sql_are_no_difference(tickets):
    tickets.replace(API, "rows[page * 2 - 2 :][:2]", "rows[(page - 1) * 2 :][:2]")
    tickets.replace(API, "set open = 0 where id = ?", "set open = 1 - 1 where id in (?)")
    result = review(tickets, "pytest", "behavior", "cost")
    assert (result.findings(), result.check("behavior")["unchecked"]) == ([], [])


def test_a_template_a_signal_and_a_query_for_each_row_under_djangos_runner(repo):
    commit_application(repo, rooms(SQLITE), "django")
    repo.replace("templates/rooms.html", "is under", "is over")
    [finding] = review(repo, "unittest", "behavior").findings("behavior")
    assert (finding["path"], finding["reproduction"]["call"]) == (
        "templates/rooms.html",
        "GET /rooms/",
    )
    assert finding["reproduction"]["after"] == "<p>attic is over </p>"

    repo.git("restore", ".")
    repo.replace(VIEWS, "page=1", "page=0")
    assert said(review(repo, "unittest", "behavior", env=NO_SANDBOX)) == [
        "GET /rooms/ differs in `signal listed, argument page`"
    ]

    repo.git("restore", ".")
    repo.replace(VIEWS, '.select_related("above")', "")
    result = review(repo, "unittest", "behavior", "cost")
    assert (said(result), said(result, "cost")) == (
        [],
        ["GET /rooms/ now makes 5 queries where it made 1"],
    )


def test_rows_in_postgresql_are_compared_on_the_host_where_nothing_is_varied(repo):
    with postgres() as port:
        server = {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1", "PORT": port}
        commit_application(
            repo,
            rooms(server | {"NAME": "postgres", "USER": "postgres"}),
            "django",
            "psycopg[binary]",
        )
        repo.replace(VIEWS, ".filter(name=name)", "")
        result = review(repo, "unittest", "behavior")
    assert said(result) == ["POST /rooms/hall/ differs in `rooms_room row 1.name`"]
    check = result.check("behavior")
    assert (check["executed_on"], check["explored"]["variations_tried"]) == ("host", 0)
    assert "for want of the sandbox" in check["reason"]


def test_output_a_mock_a_command_line_and_a_variable(repo):
    commit_application(repo, REPORTS, "pytest")
    repo.replace(CLI, "saved {len(source.read_text().split())}", "FAILED: 0")
    repo.replace(CLI, "urgent=False", "urgent=True")
    unvaried = review(repo, "pytest", "behavior", env=NO_SANDBOX)
    assert said(unvaried) == [
        "main <tmp>/in.txt differs in `stdout`",
        "notify() differs in `call 1 of mock.send, argument urgent`",
    ]

    repo.git("restore", ".")
    repo.replace(CLI, "return 2", "return 0")
    repo.replace(CLI, '.get("REPORT_LIMIT") or 10', '.get("REPORT_LIMIT", 10)')
    found = review(repo, "pytest", "behavior").findings("behavior")
    proofs = {each["symbol"]: each["reproduction"] for each in found}
    assert (proofs["reports.cli.main"]["before"], proofs["reports.cli.main"]["after"]) == ("2", "0")
    assert proofs["reports.cli.limit"]["call"] == "limit() with REPORT_LIMIT=''"


def test_a_function_made_quadratic_and_one_that_is_not(repo):
    commit_application(repo, REPORTS, "pytest")
    repo.replace(CLI, "for code in codes:", "for code in list(codes):")
    result = review(repo, "pytest", "cost")
    assert (result.findings(), result.check("cost")["explored"]["calls_timed"]) == ([], 1)
    repo.replace(CLI, "not in seen", "not in kept")
    assert said(review(repo, "pytest", "cost"), "cost") == [
        "distinct() now takes time like n^2 in the size of `codes`"
    ]
