"""Turn a reproduction into a pytest test."""

import ast
import re
import textwrap

from twinrun.checks.validation.trial import defines_tests
from twinrun.model.finding import Finding
from twinrun.source import python as syntax
from twinrun.system.errors import InputError
from twinrun.system.escaping import printable

# These mean something else inside a function, or are not allowed there.
_NEEDS_A_MODULE = re.compile(
    r"\b(?:__\w+__|globals?|exit|SystemExit|class|eval|exec|pickle)\b|import \*|\"\"\"|'''|\\\n|\t"
)
_IMPORTS = (ast.Import, ast.ImportFrom)
_AS_A_SCRIPT = """\
import runpy

SCRIPT = {literal}


def {name}(tmp_path, monkeypatch):
    \"""Run the script as a program.\"""
    script = tmp_path / "reproduction.py"
    script.write_text(SCRIPT, encoding="utf-8")
    monkeypatch.setattr("sys.argv", [str(script)])
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
"""


def as_test(script: str, name: str, about: str) -> str:
    """Return a module of tests that passes exactly when the script does."""
    script = script.replace("\r\n", "\n").strip("\n") + "\n"
    comment = "".join(f"# {line}\n" for line in textwrap.wrap(about, 77))
    heading = f'"""A regression test."""\n\n{comment}\n'
    if defines_tests(script):
        return f"{comment}\n{script}"
    module = syntax.parse(script.encode(errors="replace"))
    if not (module.ok and module.tree.body) or _NEEDS_A_MODULE.search(script):
        return heading + _AS_A_SCRIPT.format(literal=_literal(script), name=name)
    # Where it only imports, that is what it tests.
    first = next((n for n in module.tree.body if not isinstance(n, _IMPORTS)), module.tree.body[0])
    lines = script.splitlines(keepends=True)
    start = 0 if first.col_offset else syntax.span(first).start - 1
    imports, body = "".join(lines[:start]).strip(), textwrap.indent("".join(lines[start:]), "    ")
    test = f'def {name}() -> None:\n    """Hold the behavior that base had."""\n{body}'
    return f"{heading}{imports}\n\n\n{test}" if imports else f"{heading}\n{test}"


def _literal(text: str) -> str:
    return '"""\\\n' + text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"') + '"""'


def module_for(finding: Finding) -> str:
    """Return the finding's reproduction as a module of tests."""
    if not finding.reproduction:
        raise InputError(f"this finding is a test already: {finding.symbol}", "Leave out --save.")
    about = f"{finding.path}: {finding.message}" if finding.path else finding.message
    # One that does not stand alone is a test already, for pytest and unittest alike.
    if not finding.reproduction.standalone:
        return finding.reproduction.script
    return as_test(finding.reproduction.script, f"test_reproduction_{finding.id}", printable(about))
