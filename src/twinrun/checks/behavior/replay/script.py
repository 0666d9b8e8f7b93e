"""Write a test that plays one scenario under the project's own runner, with no need of twinrun."""

import ast
import pprint
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from json import loads
from pathlib import Path

import twinrun.guest
from twinrun.checks.behavior.replay.differences import ERROR, VARIES, FieldChange, pattern_of
from twinrun.checks.behavior.replay.transcripts import Event, Scenario
from twinrun.checks.tests.suite import Suite
from twinrun.source import python as syntax
from twinrun.system.escaping import printable

_RECORDER = Path(twinrun.guest.__file__).parent / "suite" / "twinrun_replay"
_MODULES = (
    "fields",
    "journal",
    "inputs",
    "calls",
    "commands",
    "requests",
    "rows",
    "effects",
    "runners",
    "alone",
)
# By the start of a field's name.
_CHANNELS = {
    r"file ": "Files",
    r"std(out|err)": "Output",
    r"call \d": "Mocks",
    r"signal ": "Signals",
    r"\S+ (new )?row \d": "Rows",
}
_TEST = """\
{about}
#
# It runs the test below under the project's own runner and fixtures, from the project's folder.
# The code after the first class only records what that test sees.

from __future__ import annotations

{imports}

SCENARIO = {scenario}


class TestReproduction(unittest.TestCase):
    def test_it_is_as_before(self):
        seen = replayed(__file__, SCENARIO)
{assertion}


{recorder}


if __name__ == "__main__":
    if ANSWER_VARIABLE in os.environ:
        play_alone(SCENARIO, [{channels}])
    else:
        TestReproduction().test_it_is_as_before()
"""


def expectation(change: FieldChange) -> str:
    """Return a statement that holds for base's value of a field, and not for head's."""
    value, (before, after) = f"seen.get({change.name!r})", change.first_lines
    if change.before is None or (before == change.before and VARIES not in change.before):
        return f"self.assertEqual({value}, {change.before!r})"
    lines = [
        line for line in (before, after) if line is not None and line in change.before.split("\n")
    ]
    if before is not None and after in lines:
        return f"self.assertRegex({value} or '', {pattern_of(change.before)!r})"
    method, line = (
        ("assertRegex", before) if before is not None else ("assertNotRegex", after or "")
    )
    return f"self.{method}({value} or '', {f'(?m)^{pattern_of(line)}$'!r})"


def write_test(
    about: str, suite: Suite, scenario: Scenario, event: Event, field: str, assertion: str
) -> str:
    """Return a test that plays a scenario, and makes an assertion about one field of an event."""
    module, is_call, function = event.key.rpartition(" #")[0].partition(":")
    is_call = "" if event.is_request else is_call
    channels = ["Calls"] if is_call else ["Requests"] if event.is_request else []
    channels += ["Commands"] if "<words>" in event.inputs else []
    channels += [
        name for start, name in _CHANNELS.items() if field != ERROR and re.match(start, field)
    ]
    described = {
        "test": scenario.test,
        "event": event.key,
        "change": loads(scenario.change),
        "watched": {module: [[function], []]} if is_call else {},
        "command": _command(suite, scenario.test),
        "env": dict(suite.env),
    }
    imports, definitions = _recorder_for({"replayed", "play_alone", *channels})
    return _TEST.format(
        about="\n".join(f"# {line}" for line in textwrap.wrap(printable(about), 96)),
        imports="\n".join(
            sorted({"import re", "import unittest", *imports}, key=lambda i: (i[0] == "f", i))
        ),
        scenario=pprint.pformat(described, width=88, sort_dicts=False).replace(
            "\n", "\n" + " " * 11
        ),
        assertion=textwrap.indent(assertion, " " * 8),
        recorder="\n\n\n".join(definitions),
        channels=", ".join(channels),
    )


def _command(suite: Suite, test: str) -> list[str]:
    """Return the words after `python` that run one test."""
    words = [word for word in suite.arguments if word != "--keepdb"]
    if suite.runner == "unittest":
        return words if words[:2] == ["-m", "unittest"] else [*words, "--noinput", "--parallel=1"]
    options = [
        word
        for previous, word in zip(["", *words], words, strict=False)
        if word.startswith("-")
        or (previous.startswith("-") and not suite.side.source.files(suite.side.path(word)))
    ]
    packages = {} if suite.borrows_runner else suite.side.environment.packages()
    plugins = {"pytest-xdist": "-n0", "pytest-cov": "--no-cov"}
    return [
        *options,
        test.partition("::")[0],
        *(plugins[name] for name in plugins if name in packages),
    ]


def _recorder_for(names: set[str]) -> tuple[list[str], list[str]]:
    """Return the imports and the definitions that some of the recorder's names depend on."""
    statements = list(_statements())
    needed: set[int] = set()
    while more := {n for n, (_, binds, _) in enumerate(statements) if binds & names} - needed:
        needed |= more
        names = names.union(*(statements[n][2] for n in more))
    texts = [statements[n][0] for n in sorted(needed)]
    imports = [text for text in texts if text.startswith(("import ", "from "))]
    return imports, [text for text in texts if text not in imports]


@cache
def _statements() -> list[tuple[str, set[str], set[str]]]:
    """Return the text of each statement of the recorder, with the names that it binds and reads."""
    return [
        each
        for name in _MODULES
        for each in _statements_in((_RECORDER / f"{name}.py").read_text("utf-8"))
    ]


def _statements_in(source: str) -> Iterator[tuple[str, set[str], set[str]]]:
    lines = source.split("\n")
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            for alias in node.names if not node.level and node.module != "__future__" else ():
                yield f"from {node.module} import {alias.name}", {alias.name}, set()
            continue
        span = syntax.span(node)
        reads = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        binds = {node.name} if hasattr(node, "name") else set(syntax.names_in([node])[0])
        yield "\n".join(lines[span.start - 1 : span.stop - 1]), binds, reads
