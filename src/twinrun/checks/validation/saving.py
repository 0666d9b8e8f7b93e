"""Turn a reproduction into a pytest test."""

import re
import textwrap
from pathlib import Path

from twinrun.checks.validation.trial import defines_tests
from twinrun.model.finding import Finding
from twinrun.source import python as syntax
from twinrun.system.errors import InputError
from twinrun.system.escaping import printable

# These mean something else inside a function, or are not allowed there.
_NEEDS_A_MODULE = re.compile(
    r"\b(?:__\w+__|globals?|exit|SystemExit|class|eval|exec|pickle)\b|import \*|\"\"\"|'''|\\\n|\t"
)
_AS_A_SCRIPT = """\
import runpy

SCRIPT = {literal}


def {name}(tmp_path, monkeypatch):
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
    heading = "".join(f"# {line}\n" for line in textwrap.wrap(about, 86)) + "\n"
    if defines_tests(script):
        return heading + script
    module = syntax.parse(script.encode(errors="replace"))
    if not (module.ok and module.tree.body) or _NEEDS_A_MODULE.search(script):
        return heading + _AS_A_SCRIPT.format(literal=_literal(script), name=name)
    # Imports stay inside too: one that fails is then a failed test, and not an error in collection.
    return f"{heading}\ndef {name}():\n{textwrap.indent(script, '    ')}"


def _literal(text: str) -> str:
    return '"""\\\n' + text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"') + '"""'


def save_as_test(finding: Finding, path: Path) -> None:
    """Write the finding's reproduction to a new file."""
    if not finding.reproduction:
        raise InputError(f"this finding is a test already: {finding.symbol}", "Leave out --save.")
    about = f"{finding.path}: {finding.message}" if finding.path else finding.message
    # One that does not stand alone is a test already, for pytest and unittest alike.
    test = finding.reproduction.script
    if finding.reproduction.standalone:
        test = as_test(test, f"test_reproduction_{finding.id}", printable(about))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(test)
    except FileExistsError:
        raise InputError(f"{path} exists, and is left as it is", "Name a new file.") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Check the path.") from None
