"""Find the commands with which a repository says that it is checked. None is ever made up."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import takewhile

from msgspec import Struct

from twinrun.project.recipes import Recipes
from twinrun.project.shell import ShellCommand, commands_in, joined_lines
from twinrun.source.markdown import code_blocks

# In order of authority.
INSTRUCTIONS = (
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    *(
        f"{folder}{name}{suffix}"
        for folder, name in (
            ("", "CONTRIBUTING"),
            (".github/", "CONTRIBUTING"),
            ("docs/", "CONTRIBUTING"),
            ("docs/", "contributing"),
            ("", "README"),
        )
        for suffix in (".md", ".rst", ".txt", "")
    ),
)

_TESTS = re.compile(
    r"(?:pytest|py\.test|unittest|nose2|trial|stestr|(?:python )?\S*manage\.py test)(?: |$)"
)
_LINTS = re.compile(
    r"(?:ruff|mypy|(?:based)?pyright|ty check|pyrefly check|flake8|pylint|bandit|lint-imports"
    r"|pre-commit run|(?:black|isort) .*--check\S*)(?: |$)"
)
# Programs whose first operand names a task or a script.
_RUNNERS = {"make", "just", "poe", "task", "invoke", "hatch", "pdm", "python", "sh", "bash"}
_TEST_NAME = re.compile(r"(?:^|[^a-z])(?:run|unit)?tests?(?:[^a-z]|$)")
_CHECK_NAME = re.compile(r"(?:^|[^a-z])(?:(?:type)?checks?|lint|validate|verify|ci|qa)(?:[^a-z]|$)")
_TASK_NAMES = ("test", "tests", "check", "lint", "validate", "verify", "typecheck")
_RUNS_SESSIONS = {"run", "r", "run-parallel", "p", "auto"}
_RUNS_NO_SESSION = {
    "list",
    "l",
    "config",
    "c",
    "devenv",
    "d",
    "-l",
    "-a",
    "-av",
    "--list",
    "--notest",
}
_SETUP = re.compile(
    r"(?:cd|export|source|\.|git|pip[\d.]*|pipx|venv|virtualenv|conda|brew|apt\S*|echo|cp|mkdir"
    r"|twinrun|tox|nox|>|\S+ (?:install|sync|venv|shell|add|pip|tool|lock))(?: |$)"
)
_ASKS_TO_CHECK = re.compile(
    r"\brun\b.*\b(?:tests?|checks?|lint\w*|validation|suite)\b"
    r"|\bto (?:test|lint|validate|verify)\b",
    re.IGNORECASE,
)
_INTRODUCES = re.compile(
    r"\b(?:run|runs|running|execute|with|via|using)\b|[:|][*\s]*$|^\s*[-*]\s*$"
)
_WARNS = re.compile(r"\b(?:never|not|avoid|instead of|rather than|no longer)\b|n['’]t\b")
_PLACEHOLDER = re.compile(r"<[\w ./:-]+>|\.\.\.(?!\S)|…|\bpath/to\b|\s\[[\w .-]+\]|\{\w+\}")
_DIRECTIVE = re.compile(r"\.\. (?:code|code-block|sourcecode)::\s*(\S*)")
_SHELLS = {"", "sh", "bash", "zsh", "shell", "console", "shell-session", "text", "terminal"}
_LONGEST_LINE = 2000


class Kind(IntEnum):
    """What a command does, in order of preference."""

    TEST = 0
    LINT = 1
    # An unknown program that the text tells the reader to run as a check.
    OTHER = 2


class Declaration(Struct, frozen=True):
    command: str
    path: str
    line: int | None
    kind: Kind


def declarations(recipes: Recipes) -> list[Declaration]:
    """Return the commands of the first file that has any, the best first."""
    for path in INSTRUCTIONS:
        if found := list(_in_prose(recipes.text(path), path)):
            return sorted(found, key=lambda declaration: declaration.kind)
    return [
        Declaration(command, recipe.path, recipe.line, Kind.TEST if "test" in name else Kind.LINT)
        for name in _TASK_NAMES
        for command, recipe in recipes.named.items()
        if command.endswith(f" {name}")
    ]


def _in_prose(text: str, path: str) -> Iterator[Declaration]:
    for number, code, lead in _code_in(text):
        command = re.sub(r"\s+#\s[^'\"]*$", "", code.strip()).removeprefix("$ ").strip()
        if _WARNS.search(lead.lower()) or _PLACEHOLDER.search(re.sub(r"\$\{\w+\}", "", command)):
            continue
        calls = list(commands_in(command))
        kinds = [kind for call in calls if (kind := _kind(call)) is not None]
        is_asked_for = _ASKS_TO_CHECK.search(lead) and not path.startswith("README")
        if kinds:
            yield Declaration(command, path, number, min(kinds))
        elif is_asked_for and any(call.args and not _SETUP.match(str(call)) for call in calls):
            yield Declaration(command, path, number, Kind.OTHER)


def _kind(call: ShellCommand) -> Kind | None:
    if {"--help", "-h", "--version", "=", "=="} & set(call.args):
        return None
    if call.program in ("tox", "nox"):
        return _kind_of_sessions(call)
    if _TESTS.match(str(call)):
        return Kind.TEST
    if _LINTS.match(str(call)):
        return Kind.LINT
    if call.program in _RUNNERS and "-c" not in call.args:
        name = call.operands[0] if call.operands else ""
    else:
        is_script = call.path.startswith(("./", "scripts/", "bin/", "tools/"))
        name = call.program if is_script or "run" in call.prefix else ""
    name = name.rpartition("/")[2]
    return Kind.TEST if _TEST_NAME.search(name) else Kind.LINT if _CHECK_NAME.search(name) else None


def _kind_of_sessions(call: ShellCommand) -> Kind | None:
    """Judge a call of tox or nox by the environments that it names. With none, it runs all."""
    own = list(takewhile(lambda word: word != "--", call.args))
    if _RUNS_NO_SESSION.intersection(own):
        return None
    names = " ".join(
        w for w in own if w not in _RUNS_SESSIONS and not re.fullmatch(r"-.|--[\w-]+", w)
    )
    if not names or _TEST_NAME.search(names) or re.search(r"(?:\b|^-e)(?:py|3\.\d)", names):
        return Kind.TEST
    return Kind.LINT if _CHECK_NAME.search(names) or _LINTS.search(f"{names} ") else None


def _code_in(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each line of shell in Markdown or reStructuredText, with the words before it."""
    language, lead, prompted, indent = "", "", False, 0
    after_blank = in_block = False
    text = re.sub(r"<!--(?:.{0,2000}?)-->", lambda c: "\n" * c[0].count("\n"), text, flags=re.S)
    # reStructuredText underlines a title with what Markdown takes for a fence.
    blocks = code_blocks(re.sub(r"(?m)(?<=\S\n)~{4,}$", "", text))
    fenced = {number: block for block in blocks for number in block.lines}
    for number, line in joined_lines(text):
        stripped, block = line.strip()[:_LONGEST_LINE], fenced.get(number)
        depth = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        if block and number not in block.code_lines:
            language, lead = (block.language, lead) if number == block.lines.start else ("", "")
            prompted = False
        elif stripped:
            in_block = depth >= indent + 2 and (in_block or after_blank) and stripped[0] not in "-*"
            if block or (in_block and "`" not in stripped):
                # After a prompt, a line without one is output.
                prompted |= stripped.startswith("$ ")
                if language in _SHELLS and prompted == stripped.startswith("$ "):
                    yield number, stripped, lead
            elif directive := _DIRECTIVE.fullmatch(stripped):
                language, indent = directive[1], depth
            else:
                yield from ((number, code, words) for code, words in _inline_code(stripped))
                language, lead, prompted, indent = "", _last_sentence(stripped), False, depth
        after_blank = not stripped


def _inline_code(line: str) -> Iterator[tuple[str, str]]:
    for found in re.finditer(r"(``?)([^`]+)\1(?!_)", line):
        before = _last_sentence(line[: found.start()])
        # A tool's bare name is a command only where the reader is told to run it.
        is_told = re.search(r"\b(?:run|execute)\b|[:|][*\s]*$", before.lower())
        if _INTRODUCES.search(before.lower()) and (is_told or " " in found[2]):
            yield found[2], before


def _last_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?;])\s+(?=\S)", text)[-1]
