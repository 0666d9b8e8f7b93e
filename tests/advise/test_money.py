import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.repo import TWINRUN
from twinrun.advise import AdviceRequest, Preferences
from twinrun.advise.providers.protocol import Auth
from twinrun.advise.reviewer import choose_reviewer
from twinrun.system.errors import InputError

OPERATOR = 'provider = "claude"\nauth = "api"\nreserve_usd = 0.5\n'


@pytest.fixture
def paid(change):
    change.repo.env["ANTHROPIC_API_KEY"] = "made-up-key"
    return "--operator-config", change.file("operator.toml", OPERATOR)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] in ("", "Z")


def start(change, *args):
    argv = [TWINRUN, "advise", "--no-checks", "--rubrics", "scope", *map(str, args)]
    return subprocess.Popen(
        argv, cwd=change.repo.root, env=change.repo.env, stderr=subprocess.PIPE, text=True
    )


def test_the_budget_and_the_daily_cap_defer_what_they_cannot_reserve(change, programs, paid):
    first = change.advise(*paid, "--budget-usd", "1")
    assert (first.code, list(first.result["verdicts"])) == (3, ["correctness", "reuse", "scope"])
    assert "the budget of $1.00 has $0.25 left" in first.rubric("attribution")["reason"]
    assert [call["argv"][-1] for call in programs.calls] == ["1.0000", "0.7500", "0.5000"]
    assert "not a billing limit" in first.stdout
    assert "not a billing limit" in first.read("advisory.md")

    capped = ("--daily-cap-usd", "1.5")
    shadow = change.advise(*paid, *capped, "--shadow", "b", "--shadow-budget-usd", "9")
    assert "daily cap of $1.50" in shadow.rubric("scope")["reason"]
    assert change.advise(*paid, *capped, "--budget-usd", "9").result["spending"]["run_usd"] == 0

    rest = change.advise(*paid, "--budget-usd", "9")
    assert (rest.code, rest.result["spending"]["run_usd"]) == (0, 1.75)
    costs = change.repo.twinrun("advise", "--costs", "--json").json
    assert [(row["arm"], row["calls"], row["usd"]) for row in costs] == [
        ("b", 2, 0.5),
        ("main", 10, 2.5),
    ]
    assert "$3.00 in all" in change.repo.twinrun("advise", "--costs").stdout


def test_failed_attempts_are_charged_and_a_damaged_ledger_stops_spending(change, programs, paid):
    programs.plan(stdout=[], exit=1, stderr="noise\nError: broke with made-up-key\nnoise")
    run = change.advise(*paid, "--budget-usd", "5", "--rubrics", "scope")
    assert [(entry["outcome"], entry["usd"]) for entry in change.ledger()] == [("failed", 0.5)] * 2
    assert run.rubric("scope")["judgement"]["summary"].endswith("Error: broke with ***")

    entry = next(change.storage.glob("ledger/*/*"))
    newer = json.dumps(json.loads(entry.read_text()) | {"schema_version": 2})
    for text, said in (("{", "is damaged"), (newer, "another version")):
        entry.write_text(text)
        assert said in change.advise(*paid, "--budget-usd", "5").stderr
    assert len(programs.calls) == 2


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_ended_run_loses_no_spending_and_frees_the_next(change, programs, paid, how):
    programs.plan(hang=True)
    with start(change, *paid, "--budget-usd", "5") as first:
        wait_for(lambda: programs.calls)
        programs.plan()
        with start(change, *paid, "--budget-usd", "5") as second:
            said = second.stderr.readline()
            calls = programs.calls
            first.send_signal(how)
            second.communicate()
    assert (said, len(calls)) == ("waiting for another run on this repository\n", 1)
    wait_for(lambda: has_ended(calls[0]["child"]))
    assert second.returncode == 0
    outcomes = [(entry["outcome"], entry["usd"]) for entry in change.ledger()]
    assert sorted(outcomes) == [("answered", 0.25), ("unfinished", 0.5)]
    assert os.listdir(change.temporary) == []
    assert not Path(calls[0]["env"]["HOME"]).exists()


def test_a_provider_that_does_not_answer_is_ended(change, programs, paid):
    programs.plan(hang=True)
    change.file("operator.toml", f"{OPERATOR}timeout_minutes = 0.02\nstorage = 'elsewhere'\n")
    run = change.advise(*paid, "--budget-usd", "5", "--rubrics", "scope")
    assert "no answer within" in run.rubric("scope")["judgement"]["summary"]
    assert (run.code, len(list(change.scratch.glob("elsewhere/ledger/*/*")))) == (3, 1)
    wait_for(lambda: all(has_ended(call["child"]) for call in programs.calls))


def test_one_providers_address_is_not_used_for_another():
    standing = Preferences(provider="local", base_url="http://127.0.0.1:1/v1", budget_usd=2)
    assert Preferences(provider="claude").over(standing) == Preferences(
        provider="claude", budget_usd=2
    )


def test_a_remote_server_with_a_key_needs_a_price():
    remote = Preferences(provider="local", model="m", base_url="https://m.invalid", auth=Auth.API)
    with pytest.raises(InputError, match="price of `m` is not known"):
        choose_reviewer(AdviceRequest(preferences=remote))


def test_an_interruption_ends_calls_that_run_side_by_side(change, programs, paid):
    programs.plan(hang_on=["naming", "tests"])
    with start(change, *paid, "--budget-usd", "5", "--rubrics", "naming,tests") as run:
        wait_for(lambda: len(programs.calls) == 3)
        run.terminate()
        run.communicate()
    assert run.returncode == 130
    for call in programs.calls[1:]:
        wait_for(lambda call=call: has_ended(call["child"]))
        assert not Path(call["env"]["HOME"]).exists()
    assert sorted(entry["usd"] for entry in change.ledger()) == [0.25, 0.5, 0.5]
