"""A few of Ruff's security rules, each of which is seldom wrong, on what the change introduced."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from twinrun.checks.analyzers.tools.ruff import Diagnostic
from twinrun.checks.matching import already_in_base
from twinrun.checks.protocol import PairCheck, Task
from twinrun.model.check import Outcome, Status, Tool
from twinrun.model.finding import Observation, Severity
from twinrun.runtime.side import Side
from twinrun.source import python as syntax
from twinrun.source.git import FileChange, Source
from twinrun.system.process import Command

# Bounded, since a new series may widen a rule.
_REQUIREMENTS = ("ruff>=0.12,<0.18",)
_RULES = (
    *("S102", "S307"),  # exec, eval
    *("S301", "S302", "S506"),  # pickle, marshal, yaml.load
    *("S602", "S605"),  # a shell
    "S608",  # SQL built from strings
    *("S323", "S501", "S502", "S507"),  # TLS and SSH without verification
    *("S304", "S305", "S505"),  # broken ciphers, short keys
    *("S103", "S202", "S306"),  # world-writable files, tar extraction, mktemp
    "S201",  # Flask's debugger
)
# These are harmless where all that goes in is fixed in the source.
_INJECTIONS = ("S102", "S307", "S602", "S605", "S608")
_NOT_SHIPPED = re.compile(
    r"(^|/)((tests?|testing|docs|benchmarks)/|(tests?|test_[^/]*|[^/]*_test|conftest|setup)\.py$)"
)
_MOST_OUTPUT = 64 * 2**20


class Security(PairCheck):
    default_timeout = 300

    def inputs(self, side: Side, task: Task) -> object | None:
        names = [(change.old_path, change.new_path) for change in _changes(task)]
        return names, side.source.digest(name for pair in names for name in pair if name)

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        changes = _changes(task)
        if not any(change.new_path for change in changes):
            return Outcome(status=Status.NOT_APPLICABLE, reason="no shipped Python file changed")
        argv = (
            *("ruff", "check", "--isolated", "--no-cache", "--no-respect-gitignore"),
            *("--output-format=json", f"--select={','.join(_RULES)}", "."),
        )
        with head.tool_session(_REQUIREMENTS) as session:
            # Both versions side by side, under names that no default exclusion matches.
            for prefix, (source, paths) in _versions(changes).items():
                for path, data in source.read_many(paths):
                    (session.scratch / f"{prefix}_{paths[path]}.py").write_bytes(data)
            command = Command(
                argv, session.scratch, {"RUFF_OUTPUT_FILE": None}, output_limit=_MOST_OUTPUT
            )
            completed = session.run(command, timeout=self.timeout(task))
            outcome = Outcome(
                tool=Tool(
                    "ruff", head.environment.tool_packages(_REQUIREMENTS).get("ruff"), "tool"
                ),
                command=argv,
                executed_on=session.executed_on,
            )
        try:
            diagnostics = msgspec.json.decode(completed.stdout, type=list[Diagnostic])
        except (msgspec.DecodeError, RecursionError):
            return msgspec.structs.replace(
                outcome,
                status=Status.TIMED_OUT if completed.timed_out else Status.FAILED,
                reason=f"ruff did not finish: {completed.excerpt(2)}",
                remedy="Run `twinrun runtime clean`, then review again.",
            )
        old, new = (list(_observe(diagnostics, changes, side)) for side in ("old", "new"))
        matched = already_in_base(new, old, task.diff)
        introduced = tuple(each for each, is_old in zip(new, matched, strict=True) if not is_old)
        return msgspec.structs.replace(outcome, observations=introduced)


def _changes(task: Task) -> list[FileChange]:
    """Return the changed files that ship, deleted ones too, since their code may have moved."""
    return [c for c in task.focus if c.path.endswith(".py") and not _NOT_SHIPPED.search(c.path)]


def _versions(changes: list[FileChange]) -> dict[str, tuple[Source, dict[str, int]]]:
    """Return, for each side, the number of the change that each of its files belongs to."""
    old = {each.old_path: number for number, each in enumerate(changes) if each.old_path}
    new = {each.new_path: number for number, each in enumerate(changes) if each.new_path}
    base, head = changes[0].base, changes[0].head
    return {"new": (head, new)} | ({"old": (base, old)} if base else {})


def _observe(
    found: list[Diagnostic], changes: list[FileChange], side: str
) -> Iterator[Observation]:
    for each in found:
        prefix, _, number = Path(each.filename).stem.partition("_")
        if prefix != side or each.code not in _RULES or not each.location:
            continue
        change, line = changes[int(number)], each.location.row
        module = syntax.parse(change.old if side == "old" else change.new)
        if any("nosec" in comment.text for comment in module.comments if comment.line == line):
            continue
        if each.code in _INJECTIONS and _is_fixed(module, line, each.code):
            continue
        yield Observation(
            message=each.message,
            severity=Severity.P2,
            rule=each.code,
            path=change.old_path if side == "old" else change.new_path,
            line=line,
            end_line=each.end_location.row if each.end_location else None,
            column=each.location.column,
        )


def _is_fixed(module: syntax.Module, line: int, code: str) -> bool:
    """Return whether the command or query on a line is made of literals and CONSTANTS alone."""
    here = [n for n in ast.walk(module.tree) if isinstance(n, ast.expr) and n.lineno == line]
    if code == "S608":
        texts: list[ast.expr] = [n for n in here if isinstance(n, ast.JoinedStr | ast.BinOp)]
        texts += [n for n in here if isinstance(n, ast.Call) and _is_format(n)]
    else:
        texts = [argument for n in here if isinstance(n, ast.Call) for argument in n.args[:1]]
    names = (n.id for text in texts for n in ast.walk(text) if isinstance(n, ast.Name))
    return bool(texts) and all(name.isupper() for name in names)


def _is_format(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and call.func.attr == "format"


CHECK = Security()
