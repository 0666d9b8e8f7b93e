"""Write a difference as a script that passes on base and fails on head, and prove that it does."""

import contextlib
import re
import textwrap
from collections.abc import Sequence
from functools import partial

import msgspec

from twinrun.checks.behavior.claims import claim, common_start
from twinrun.checks.behavior.difference import MISSING, STREAMS, WARNINGS, Difference, Effect
from twinrun.checks.behavior.program import statement
from twinrun.checks.behavior.seen import kind_of
from twinrun.checks.behavior.wire import Raised, Seen
from twinrun.checks.behavior.workers import Worker, WorkerPair
from twinrun.guest.behavior.observe import VALUE
from twinrun.model.finding import Reproduction
from twinrun.source import python as syntax
from twinrun.system.process.overlap import side_by_side
from twinrun.system.scrub import mask_locations

_SECONDS_TO_HANG = 2
_ENDLESS = "does not end"
_MOST_LINES_SHOWN = 6
_HELPERS = ("asyncio", "contextlib", "faulthandler", "io", "itertools", "warnings")
_COLLECT = "async def collect(items):\n    return [item async for item in items]"
# Each fresh process has its own hash seed, and its own date: a year, a month, a day... later.
_ROUNDS = range(1, 4)
_ROUNDS_FOR_AN_ORDER = range(4, 12)
_CLOCK_STEP = 34_394_461
# Nor may a script lean on the variables that the sandbox happens to set, or to lack.
_SURROUNDINGS: tuple[dict[str, str | None], ...] = (
    {},
    dict.fromkeys(("USER", "HOME", "LANG", "VIRTUAL_ENV", "TZ")),
    {"USER": "other", "LOGNAME": "other", "HOME": "/tmp", "TZ": "ABC-9:30", "SHELL": "/bin/sh"},
)


def write(difference: Difference) -> Reproduction:
    program, index = difference.program, difference.index
    lines = [
        _block("with contextlib.suppress(Exception)", line)
        if isinstance(step.values.get(VALUE), Raised)
        else line
        for line, step in zip(program.lines[:index], difference.base.steps, strict=False)
    ]
    subject = difference.variable or program.lines[index]
    if difference.variable and lines and lines[-1].startswith(f"{subject} = "):
        value = lines[-1].partition(" = ")[2]
        if len(value) < 70 and statement(value).is_expression:
            subject, lines = value, lines[:-1]
    shown = [*program.lines[: len(lines)], _probed(difference.probe, subject)]
    if len(subject) > 60 and difference.probe not in (VALUE, *STREAMS):
        name = program.fresh_name("result")
        lines.append(f"{name} = {subject}")
        subject = name
    lines += _ending(difference, _probed(difference.probe, subject))
    is_silent = not statement(subject).is_expression and difference.before == "None"
    return Reproduction(
        _script(lines),
        _shown_input(shown),
        *_contrasted(
            "no error" if is_silent else _described(difference.before, difference.effect),
            _ENDLESS
            if difference.effect is Effect.HANGS
            else _described(difference.after, difference.effect),
        ),
    )


def confirmed(
    workers: WorkerPair, differences: Sequence[Difference], scripts: Sequence[str]
) -> set[str]:
    """Return the scripts that pass on base and fail on head in each of several processes."""
    alive = set(scripts)
    # Two items in hash order come out the same way in half of all processes.
    orders = {s for s, each in zip(scripts, differences, strict=True) if _may_be_an_order(each)}
    for round_ in (*_ROUNDS, *_ROUNDS_FOR_AN_ORDER):
        if batch := sorted(alive if round_ in _ROUNDS else alive & orders):
            on_base, on_head = side_by_side(
                partial(_passing, workers.base, batch, round_),
                partial(_passing, workers.head, batch, round_),
            )
            for script, old, new in zip(batch, on_base, on_head, strict=False):
                if not old or new:
                    alive.discard(script)
    return alive


def _passing(worker: Worker, scripts: list[str], round_: int) -> list[bool | None]:
    turn = (round_ - 1) % 3
    setup = {
        "scripts": scripts,
        "seconds": 8,
        "clock_shift": turn * _CLOCK_STEP,
        "variables": _SURROUNDINGS[turn],
    }
    answer = worker.run_once("confirm", setup, timeout=60 + 30 * len(scripts), hash_seed=round_)
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.json.decode(answer, type=list[bool | None])
    return [worker.role == "head"] * len(scripts)


def _may_be_an_order(difference: Difference) -> bool:
    before, after = difference.before, difference.after
    if isinstance(before, str) and isinstance(after, str) and sorted(before) == sorted(after):
        return True
    return any(
        re.search(r"\b(frozen)?set\(|\{[^:{}]+,[^:{}]+\}", s) for s in difference.program.lines
    )


def _probed(probe: str, subject: str) -> str:
    if probe in (VALUE, *STREAMS):
        return subject
    return syntax.unparse(statement(probe.replace(VALUE, f"({subject})")).node)


def _ending(difference: Difference, action: str) -> list[str]:
    before, after = difference.before, difference.after
    if difference.effect is Effect.HANGS:
        return [
            f"faulthandler.dump_traceback_later({_SECONDS_TO_HANG}, exit=True)",
            action,
            "faulthandler.cancel_dump_traceback_later()",
        ]
    if isinstance(before, Raised):
        is_built_in = before.module == "builtins"
        origin = [] if is_built_in else [f"from {before.module} import {before.name}"]
        attempt = [
            _block("try", action),
            _block(f"except {before.name}", "pass"),
            _block("else", f"raise AssertionError('expected {before.name}')"),
        ]
        return [*origin, "\n".join(attempt)]
    if isinstance(after, Raised) or after == MISSING:
        return [action]
    if difference.probe in STREAMS:
        if isinstance(difference.base.steps[difference.index].values[VALUE], Raised):
            action = _block("with contextlib.suppress(BaseException)", action)
        if difference.probe == WARNINGS:
            return _warning_claim(action, before, after)
        capture = f"with contextlib.redirect_{difference.probe[1:-1]}(io.StringIO()) as output"
        return [_block(capture, action), f"assert {claim('output.getvalue()', before, after)}"]
    return [f"assert {claim(action, before, after)}"]


def _warning_claim(action: str, before: str, after: str) -> list[str]:
    old, new = (set(each.strip("'").split()) for each in (before, after))
    name = min(old ^ new)
    relation = "in" if name in old else "not in"
    return [
        _block(
            "with warnings.catch_warnings(record=True) as caught",
            f"warnings.simplefilter('always')\n{action}",
        ),
        f"assert {name!r} {relation} [each.category.__name__ for each in caught]",
    ]


def _block(heading: str, body: str) -> str:
    return f"{heading}:\n{textwrap.indent(body, '    ')}"


def _script(lines: list[str]) -> str:
    if any("asyncio.run(collect(" in line for line in lines):
        lines = [_COLLECT, *lines]
    statements = [statement(line) for line in lines]
    bound = {name for each in statements for name in each.binds}
    helpers = [m for m in _HELPERS if m not in bound and any(m in s.reads for s in statements)]
    imports = {
        *(f"import {name}" for name in helpers),
        *(s.text for s in statements if s.is_import),
    }
    paragraphs = ["\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line))), ""]
    for line, each in zip(lines, statements, strict=True):
        if hasattr(each.node, "decorator_list"):
            paragraphs += [line, ""]
        elif not each.is_import:
            paragraphs[-1] += f"{line}\n"
    return "\n\n".join(part.strip("\n") for part in paragraphs if part) + "\n"


def _described(seen: Seen, effect: Effect) -> str:
    if effect is Effect.WARNS:
        return str(seen).strip("'") or "no warning"
    if isinstance(seen, Raised):
        message = mask_locations(seen.message.partition(" (/")[0])
        return f"{seen.classes[0]}: {message}".removesuffix(": ")
    if seen == MISSING:
        return "no such attribute"
    return f"<{kind_of(seen) or 'object'}>" if seen.startswith("<") else seen


def _contrasted(before: str, after: str) -> tuple[str, str]:
    """Return both values, with long ones cut to the part where they start to differ."""
    if (same := common_start(before, after)) > 60:
        before, after = (f"…{text[same - 30 :]}" for text in (before, after))
    return _clipped(before, 120), _clipped(after, 120)


def _shown_input(statements: list[str]) -> str:
    """Return the statements that make an input. Of a long one, the outline of each is left."""
    own = [each for each in statements if not statement(each).is_import]
    lines = [line for each in own for line in each.split("\n") if line.strip()]
    if len(lines) > _MOST_LINES_SHOWN:
        lines = [re.sub(r"(?s)^(?:@.*?\n)*([^@\n][^\n]*)\n.*", r"\1 …", each) for each in own]
    if len(lines) > _MOST_LINES_SHOWN:
        lines = ["…", *lines[1 - _MOST_LINES_SHOWN :]]
    return "\n".join(_clipped(line, 160) for line in lines)


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
