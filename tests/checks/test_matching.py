import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.sources import diff_of
from twinrun.checks.matching import already_in_base, finding_ids
from twinrun.model.finding import Observation

FILLER = "".join(f"filler_{number}\n" for number in range(8))


def lint(files):
    """A linter that objects to every line that says "bad"."""
    return [
        Observation(path=path, line=number, column=3, rule="B1", message=f"bad at line {number}")
        for path, text in files.items()
        for number, line in enumerate(text.splitlines(), start=1)
        if "bad" in line
    ]


def introduced(old, new):
    head = lint(new)
    matched = already_in_base(head, lint(old), diff_of(old, new))
    return [
        (each.path, each.line) for each, is_old in zip(head, matched, strict=True) if not is_old
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        pytest.param({"a": "bad\n"}, {"a": "x\ny\nbad\n"}, [], id="shifted"),
        pytest.param({"a": "x\nbad\n"}, {"a": "bad\nx\nbad\n"}, [("a", 1)], id="copied"),
        pytest.param({"a": "x\nbad(1)\n"}, {"a": "x\nbad(2)\n"}, [], id="edited"),
        pytest.param({"a": f"bad\n{FILLER}"}, {"a": f"{FILLER}  bad\n"}, [], id="moved"),
        pytest.param({"a": f"bad\n{FILLER}"}, {"b": f"x\nbad\n{FILLER}"}, [], id="renamed"),
        pytest.param({"a": "bad\nx\n"}, {"a": "x\n", "b": "y\nbad\n"}, [], id="moved out"),
        pytest.param({"a": "bad\n"}, {"a": "bad\n", "b": "bad\n"}, [("b", 1)], id="copied out"),
        pytest.param(
            {"a": f"bad(1)\n{FILLER}"}, {"a": f"{FILLER}bad(2)\n"}, [("a", 9)], id="one for another"
        ),
    ],
)
def test_only_a_new_fault_is_introduced(old, new, expected):
    assert introduced(old, new) == expected


def test_a_message_may_name_a_renamed_module():
    diff = diff_of({"pkg/old.py": FILLER, "use.py": "x\n"}, {"pkg/new.py": FILLER, "use.py": "x\n"})
    base, head = (
        [Observation(path="use.py", line=1, message=f'"pkg.{name}.Thing" has no "size"')]
        for name in ("old", "new")
    )
    assert already_in_base(head, base, diff) == [True]


def test_a_test_is_old_only_if_it_failed_the_same_way():
    def failure(signature, line):
        return Observation(
            path="t.py", line=line, symbol="t.py::t", message="", signature=signature
        )

    diff, base = diff_of({}, {}), [failure("KeyError", 3)]
    assert already_in_base([failure("KeyError", 9)], base, diff, by_line=False) == [True]
    assert already_in_base([failure("TypeError", 3)], base, diff, by_line=False) == [False]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from(["bad", "bad()", "x", "y", ""]))))
def test_inserted_lines_bring_exactly_their_own_faults(lines):
    old = {"a": "".join(f"{text}\n" for is_new, text in lines if not is_new)}
    new = {"a": "".join(f"{text}\n" for _, text in lines)}
    assert len(introduced(old, new)) == sum(is_new and "bad" in text for is_new, text in lines)


def test_ids_survive_line_shifts_and_tell_copies_apart():
    before = finding_ids("lint", ".", lint({"a": "bad\nbad\n"}))
    assert finding_ids("lint", ".", lint({"a": "x\nbad\ny\nbad\n"})) == before
    assert len(set(before)) == 2
