"""The comments and calls by which Python source switches a check off."""

import ast
import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from twinrun.checks.suppressions.hints import may_have_code_marks, may_have_comment_marks
from twinrun.source import python as syntax
from twinrun.source.notebooks import line_in_notebook

# A new directive needs its first word in `hints.py` too.
_CODES = r"(?P<codes>[\w.-]+(?:\s*,\s*[\w.-]+)*)"
_BRACKETED = r"(?:\s*\[(?P<codes>[^]]*)\])?"
_LINT_CODES = r"(?P<codes>[A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*)"
# By rule. Each follows a `#`, anywhere in a comment.
_DIRECTIVES = [
    (rule, re.compile(rf"#\s*(?P<kind>{kind}){rest}"))
    for rule, kind, rest in (
        ("noqa", r"(?:(?:ruff|flake8)\s*[:=]\s*)?(?i:noqa)\b", rf"(?:\s*:\s*{_LINT_CODES})?"),
        ("noqa", r"ruff:\s*(?:disable|ignore|file-ignore)\b", _BRACKETED),
        ("type-ignore", r"(?:type|(?:based)?pyright|ty|pyrefly|zuban):\s*ignore\b", _BRACKETED),
        ("type-ignore", r"pyre-(?:ignore|fixme|unsafe)\b", _BRACKETED),
        ("type-ignore", r"pytype:\s*(?:disable|skip-file)", rf"(?:={_CODES})?"),
        (
            "type-ignore",
            r"mypy:",
            r"\s*(?=.*(?:\b(?:ignore|disable|allow|no[-_])|=\s*[Ff]alse))(?P<codes>[^#]+)",
        ),
        (
            "type-ignore",
            r"pyright:",
            r"\s*(?=.*(?:basic|standard|=\s*(?:false|none|warning|information)))(?P<codes>[^#]+)",
        ),
        ("pylint-disable", r"pylint\s*:\s*(?:disable[\w-]*|skip-file)", rf"(?:\s*=\s*{_CODES})?"),
        ("nosec", r"nosec\b|nosemgrep\b", rf"(?::?\s*{_LINT_CODES})?"),
        ("no-format", r"fmt:\s*(?:off|skip)\b|yapf:\s*disable\b", ""),
        ("no-format", r"(?:ruff:\s*)?isort:\s*(?:off|skip_file|skip)\b", ""),
        ("no-cover", r"(?i:pragma[:\s]?\s*no\s*(?:cover|branch|mutate))\b", ""),
    )
]
_SKIPS = re.compile(
    r"pytest\.(mark\.(skip|skipif|xfail|flaky|no_cover)|skip|xfail|importorskip)"
    r"|(unittest2?|django\.test|twisted\.trial\.unittest)\.(case\.)?"
    r"(skip\w*|expectedFailure|SkipTest)|(self|cls)\.skipTest"
)
_HIDES_TESTS = ("collect_ignore", "collect_ignore_glob")


class Mark(NamedTuple):
    rule: str
    # As written, to be shown.
    text: str
    line: int | None
    # What it is and what it silences, however spelt. No codes means all of them.
    kind: str
    codes: frozenset[str]
    # What it applies to: a comment's code, or the name of a test.
    subject: str
    is_comment: bool = True


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def marks_in(path: str, data: bytes) -> list[Mark]:
    if path.endswith(".ipynb"):
        return list(_notebook_marks(data))
    found: list[Mark] = []
    if may_have_comment_marks(data):
        found += _comment_marks(syntax.parse(data))
    if may_have_code_marks(data):
        found += _code_marks(syntax.parse(data))
    return found


def _notebook_marks(data: bytes) -> Iterator[Mark]:
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        for number, cell in enumerate(msgspec.json.decode(data, type=_Notebook).cells, 1):
            if cell.cell_type == "code":
                for mark in _comment_marks(syntax.parse("".join(cell.source).encode())):
                    yield mark._replace(line=line_in_notebook(data, number, mark.line or 1))


def _comment_marks(module: syntax.Module) -> Iterator[Mark]:
    lines = module.text.split("\n")
    for comment in module.comments:
        code = lines[comment.line - 1][: comment.column]
        for rule, pattern in _DIRECTIVES:
            for match in pattern.finditer(comment.text):
                codes = re.findall(r"[\w.=-]+", match.groupdict().get("codes") or "")
                yield Mark(
                    rule,
                    match[0].strip(),
                    comment.line,
                    squeezed(match["kind"]).lower(),
                    frozenset(codes),
                    squeezed(code),
                )


def _code_marks(module: syntax.Module) -> Iterator[Mark]:
    names = {
        each.binds: f"{each.module}.{each.name}" if each.name else each.module
        for each in module.imports
        if each.name or each.alias
    }
    for each in syntax.statements(module.tree.body):
        # As in `needs_network = pytest.mark.skipif(...)`.
        if isinstance(each, ast.Assign) and ".mark." in (full := _resolved(each.value, names)):
            names |= {syntax.dotted(target): full for target in each.targets}
    calls = {id(node.func): node for node in ast.walk(module.tree) if isinstance(node, ast.Call)}
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            found = _skip(calls.get(id(node), node), _resolved(node, names))
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.Call):
            found = _hiding(node)
        else:
            continue
        if found:
            rule, text, kind, codes = found
            owner = module.definition_at(node.lineno)
            yield Mark(rule, text, node.lineno, kind, codes, owner.name if owner else "", False)


_Found = tuple[str, str, str, frozenset[str]] | None


def _skip(node: ast.expr, name: str) -> _Found:
    written = syntax.dotted(node)
    if name in ("typing.no_type_check", "typing_extensions.no_type_check"):
        return "type-ignore", written, "no_type_check", frozenset()
    if not _SKIPS.fullmatch(name):
        return None
    kind = name.rpartition(".")[2]
    conditions = []
    if isinstance(node, ast.Call) and kind not in ("skip", "skipTest", "SkipTest"):
        given = [*node.args[:1], *(each.value for each in node.keywords if each.arg == "condition")]
        is_reason = name == "pytest.xfail"
        conditions = [syntax.unparse(each) for each in given if not is_reason]
    rule = {"xfail": "xfail", "expectedFailure": "xfail", "flaky": "flaky", "no_cover": "no-cover"}
    text = f"{written}({conditions[0][:80]})" if conditions else written
    return rule.get(kind, "skip"), text, kind, frozenset(conditions)


def _hiding(node: ast.Assign | ast.AugAssign | ast.Call) -> _Found:
    """Return the mark for a `__test__` or a `collect_ignore` that hides tests from pytest."""
    if isinstance(node, ast.Call):
        name, values = syntax.dotted(node).rpartition(".")[0], node.args
    else:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        name, values = syntax.dotted(target), [node.value]
    constants = [n.value for v in values for n in ast.walk(v) if isinstance(n, ast.Constant)]
    if name.rpartition(".")[2] == "__test__" and constants == [False]:
        return "skip", f"{name} = False", name, frozenset()
    if name in _HIDES_TESTS and constants:
        return "skip", name, name, frozenset(map(str, constants))
    return None


def _resolved(node: ast.expr, names: dict[str, str]) -> str:
    first, dot, rest = syntax.dotted(node).partition(".")
    return names.get(first, first) + dot + rest


def squeezed(code: str) -> str:
    """Return code without the spacing and quoting that a formatter may change."""
    return "".join(code.split()).replace("'", '"')
