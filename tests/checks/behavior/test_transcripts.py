"""What counts as a difference between two events, and how an event's input is varied."""

import ast
import io
import json
from collections import Counter

import pytest

from twinrun.checks.behavior.replay import script
from twinrun.checks.behavior.replay.differences import changed_fields
from twinrun.checks.behavior.replay.transcripts import Event, Scenario
from twinrun.checks.behavior.replay.variations import Hints, variations
from twinrun.guest.suite.twinrun_replay import journal
from twinrun.guest.suite.twinrun_replay.fields import flatten
from twinrun.guest.suite.twinrun_replay.requests import Exchange


def event(**values):
    fields = {}
    for name, value in values.items():
        flatten(value, name, fields)
    return Event("call #1", "call()", fields=fields)


def names(base, head):
    return [each.name for each in changed_fields(base, head)]


def test_only_the_words_that_vary_between_runs_are_masked():
    base = [event(text=f"token {n}\nsaved 3 rows", key=n) for n in ("a1", "b2")]
    same = [event(text=f"token {n}\nsaved 3 rows", key=n) for n in ("c3", "d4")]
    other = [event(text=f"token {n}\nsaved 0 rows", key=n) for n in ("c3", "d4")]
    assert names(base, same) == []
    [change] = changed_fields(base, other)
    assert (change.name, change.first_lines) == ("text", ("saved 3 rows'", "saved 0 rows'"))


def test_a_temporary_path_hides_nothing_beside_it(tmp_path):
    old, new = (
        f"{word} to {tmp_path}/{n}/out" for word, n in (("saved 3", "a"), ("FAILED 0", "b"))
    )
    assert names([event(out=old)], [event(out=new)]) == ["out"]
    assert names([event(out=old)], [event(out=old.replace("/a/", "/b/"))]) == []


def test_an_argument_that_a_mock_now_gets_by_keyword_is_the_same():
    by_position = Event("a", "a", fields={"call 1 of send, argument 1": "5"})
    assert (
        names([by_position], [Event("a", "a", fields={"call 1 of send, argument to": "5"})]) == []
    )
    assert names([by_position], [Event("a", "a", fields={"call 1 of send, argument to": "6"})])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a", "b"),
        ("a\nb\nc", "a\nc"),
        ("a\nc", "a\nb\nc"),
        ("a\nb", "b\na"),
        ("a\nb\nb\nc", "a\nb\nc"),
        (None, "a"),
    ],
)
def test_an_expectation_holds_for_base_alone(before, after):
    old, new = (event(**({"text": text} if text else {})) for text in (before, after))
    [change] = changed_fields([old], [new])
    statement = script.expectation(change)
    exec(statement, {"self": __import__("unittest").TestCase(), "seen": old.fields})
    with pytest.raises(AssertionError):
        exec(statement, {"self": __import__("unittest").TestCase(), "seen": new.fields})


def test_a_request_is_varied_in_its_identity_its_path_its_query_and_its_body():
    headers = {"authorization": "Token a", "content-type": "application/json"}
    request = Event(
        "POST #1", "POST", {"<request>": ("request", ["/notes/7", "", headers, '{"size": 3}'])}
    )
    hints = Hints([10, "page"], [], {"authorization": ["Token a", "Token b"], "size": [77]})
    changes = [json.loads(each.change) for each in variations(Scenario("test"), request, hints)]
    for wanted in (
        {"headers": {"authorization": None}},
        {"headers": {"authorization": "Token b"}},
        {"segments": {"2": "8"}},
        {"body": '{"size": 77}', "headers": {}},
        {"query": "page=2"},
        {"body": "{}", "headers": {}},
        {"body": '{"size": 11}', "headers": {}},
    ):
        assert {"event": "POST #1", **wanted} in changes

    parent = Scenario("test", json.dumps({"event": "POST #1", "headers": {"x-user": "b"}}))
    further = [json.loads(each.change) for each in variations(parent, request, hints)]
    assert {"event": "POST #1", "headers": {"x-user": "b", "authorization": None}} in further


def test_no_two_of_the_recorders_modules_define_one_name():
    definitions = (
        each for each in script._statements() if not each[0].startswith(("import ", "from "))
    )
    assert Counter(name for _, binds, _ in definitions for name in binds).most_common(1)[0][1] == 1
    imports, texts = script._recorder_for({"replayed", "play_alone", "Requests"})
    assert "Rows" not in {getattr(ast.parse(text).body[0], "name", "") for text in texts}
    exec("\n".join(["from __future__ import annotations", *imports, *texts]), {})


def test_what_was_written_to_a_text_buffer_is_compared():
    assert names([event(out=io.StringIO("a"))], [event(out=io.StringIO("b"))]) == ["out"]


def test_a_cookie_differs_if_it_outlasts_the_session_and_not_by_how_long():
    def flags(cookie):
        seen = journal.Event("GET / #1", None)
        Exchange(seen, "GET", "/", "", {}, b"").note_response(200, [("Set-Cookie", cookie)], b"")
        return seen.fields["cookie id"]

    assert flags("id=1; Max-Age=5") == flags("id=2; Max-Age=9") != flags("id=1")


def test_a_parameter_that_one_side_lacks_is_no_difference():
    old = event(**{"argument rows": [1], "argument strict": False})
    assert names([old], [event(**{"argument rows": [2]})]) == ["argument rows[0]"]
