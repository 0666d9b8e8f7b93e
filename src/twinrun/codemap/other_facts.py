"""Entry points in Python manifests, and candidates in languages that twinrun does not parse."""

import re
from collections.abc import Iterator

from twinrun.codemap import paths
from twinrun.codemap.facts import Fact, FactKind
from twinrun.system import userfiles

_LONGEST_LINE = 500
_MODIFIERS = r"(?:(?:export|default|public|pub|abstract|final|sealed|static|async|data|open) +)*"
_KEYWORDS = "class|interface|struct|enum|trait|type|module|message|service|function|fun|fn|def|func"
_PATTERNS: tuple[tuple[FactKind, re.Pattern[str]], ...] = (
    ("entry-point", re.compile(r"^\s*(?:(?:public |static )+void|func|fn|fun|int) +([mM]ain) *\(")),
    ("route", re.compile(r"""\.(?i:get|post|put|patch|delete|HandleFunc)\( *["'`](/[^"'`]*)""")),
    ("route", re.compile(r"""@(?:Get|Post|Put|Patch|Delete|Request)Mapping\( *"([^"]+)""")),
    ("setting", re.compile(r"""(?:process\.env\.|(?:[gG]etenv|env::var)\( *"|ENV\[["'])(\w+)""")),
    ("symbol", re.compile(rf"^ {{0,4}}{_MODIFIERS}(?:{_KEYWORDS}) +(?:\([^)]*\) *)?([A-Za-z]\w*)")),
    ("symbol", re.compile(r"^export +(?:const|let|var) +([A-Za-z]\w*)")),
    ("symbol", re.compile(r"(?i)^create +(?:table|view) +(?:if not exists +)?\W?([\w.]+)")),
)
_TEST = re.compile(r"""\b(?:it|test)\( *["'`]([^"'`]+)|\b(?:func|void|fun|def) +([tT]est\w+)""")
_CONTAINER_START = re.compile(r"^(CMD|ENTRYPOINT)\b")
_SCRIPT = re.compile(r"""(?:^\s*|["'])([\w.-]+) *= *([A-Za-z_][\w.]*:[A-Za-z_][\w.]*)""")


def candidates(path: str, text: str) -> list[Fact] | None:
    """Return the facts that patterns find, or None if none applies to this kind of file."""
    name = paths.name_of(path)
    is_container = name.startswith(("Dockerfile", "Containerfile"))
    if not (is_container or name == "setup.cfg" or paths.language_of(path)):
        return None
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        if len(line) <= _LONGEST_LINE
    ]
    if is_container:
        return [
            Fact("entry-point", m[1], n, "container") for n, m in _find(_CONTAINER_START, lines)
        ]
    if name in ("setup.cfg", "setup.py"):
        return [Fact("entry-point", m[1], n, m[2]) for n, m in _find(_SCRIPT, lines)]
    if paths.is_test(path):
        return [Fact("test", m[1] or m[2], n) for n, m in _find(_TEST, lines)]
    found = (Fact(kind, m[1], n) for kind, pattern in _PATTERNS for n, m in _find(pattern, lines))
    return sorted(found, key=lambda fact: fact.line)


def declared_scripts(path: str, data: bytes) -> list[Fact]:
    """Return the entry points of a pyproject.toml. Raise InputError if it is not TOML."""
    document = userfiles.parse_toml(data, path)
    tables = [
        _table(document, "project", "scripts"),
        _table(document, "project", "gui-scripts"),
        _table(document, "tool", "poetry", "scripts"),
        *(
            _table(document, "project", "entry-points", group)
            for group in _table(document, "project", "entry-points")
        ),
    ]
    lines = userfiles.decode(data, path).split("\n")
    return [
        Fact("entry-point", name, _line_with(lines, name, target), target)
        for table in tables
        for name, target in table.items()
        if isinstance(target, str)
    ]


def _table(document: object, *keys: str) -> dict[str, object]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _line_with(lines: list[str], name: str, target: str) -> int:
    return next((n for n, line in enumerate(lines, 1) if target in line and name in line), 1)


def _find(
    pattern: re.Pattern[str], lines: list[tuple[int, str]]
) -> Iterator[tuple[int, re.Match[str]]]:
    return ((number, match) for number, line in lines if (match := pattern.search(line)))
