"""Make a program as short as it can be while it shows the same difference."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from twinrun.checks.behavior.causes import Case, removed_by
from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.difference import Difference
from twinrun.checks.behavior.mutate.sites import constant, sites
from twinrun.checks.behavior.program import Program, Statement, statement
from twinrun.checks.behavior.rank import difference_score
from twinrun.checks.behavior.seeds.flatten import SEEN
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.wire import Raised
from twinrun.checks.behavior.workers import WorkerPair
from twinrun.source import python as syntax
from twinrun.source.python.nodes import children

_MOST_ROUNDS = 24
_PER_ROUND = 10
# A shorter text reads better as it is than cut to a stump.
_SHORT_TEXT = 12


def shrink(
    cases: list[Case], workers: WorkerPair, comparer: Comparer, targets: Targets
) -> list[Case]:
    """Shrink all the cases at once, so that they share each round trip to the workers."""
    best = list(cases)
    tried: list[set[object]] = [set() for _ in cases]
    for _ in range(_MOST_ROUNDS):
        attempts = [
            (number, change, program)
            for number, case in enumerate(best)
            for change, program in islice(_untried(case.difference, tried[number]), _PER_ROUND)
        ]
        improved: dict[int, tuple[object, Difference]] = {}
        runs = workers.run([program for _, _, program in attempts])
        for (number, change, program), pair in zip(attempts, runs, strict=True):
            alike = (
                d for d in comparer.differences(program, *pair) if _keeps(cases[number], d, targets)
            )
            if found := next(alike, None):
                if number not in improved or program.size < improved[number][1].program.size:
                    improved[number] = change, found
            else:
                tried[number].add(change)
        for number, (change, found) in improved.items():
            # It must not turn into the difference that the tests ask for.
            revert = best[number].judgement.revert
            if not revert or removed_by([found], workers.head, comparer, revert):
                best[number] = replace(best[number], difference=found)
            else:
                tried[number].add(change)
        if not attempts:
            break
    return best


def _keeps(case: Case, found: Difference, targets: Targets) -> bool:
    original = case.difference
    return (
        _appearance(found) == _appearance(original)
        and found.fit >= original.fit
        and difference_score(found) >= difference_score(original)
        and (
            replace(case, difference=found).runs(case.spot, targets)
            or not case.runs(case.spot, targets)
        )
    )


def _appearance(difference: Difference) -> tuple[object, ...]:
    """Return what shrinking must keep. For an error, base's result is no part of it."""
    symptom = difference.symptom
    return symptom[:1] + symptom[2:] if isinstance(difference.after, Raised) else symptom


def _untried(difference: Difference, failed: set[object]) -> Iterator[tuple[object, Program]]:
    """Yield each smaller program with the change that makes it, unless that change has failed."""
    old = difference.program
    offered = set()
    for program in _smaller(difference):
        program = program.without_unused_imports()
        change = (
            frozenset(old.lines) ^ frozenset(program.lines),
            len(old.lines) - len(program.lines),
        )
        is_sound = program.lines and all(statement(line).text == line for line in program.lines)
        if is_sound and program.size < old.size and change not in failed and change not in offered:
            offered.add(change)
            yield change, program


def _smaller(difference: Difference) -> Iterator[Program]:
    program = difference.program
    last = min(difference.index, len(program.lines) - 1)
    if difference.variable:
        users = (
            i for i, s in enumerate(program.statements) if difference.variable in s.binds | s.reads
        )
        last = max(users, default=last)
    also = [difference.variable] if difference.variable else []
    yield program.slice(last, keep_calls=False, also=also)
    yield program.slice(last, also=also)
    statements = list(enumerate(program.statements))
    if isinstance(node := statements[last][1].node, ast.Assign):
        yield program.spliced(last, len(statements), [statements[last][1].source(node.value)])
    for index, each in reversed(statements):
        is_needed = any(each.binds & later.reads for _, later in statements[index + 1 :])
        if not each.is_import and (not is_needed or each.binds <= _bound_before(program, index)):
            yield program.spliced(index, index + 1, [])
    for reduce in (_without_parts, _with_simpler_values):
        for index, each in reversed(statements):
            for text in sorted(reduce(each), key=len):
                yield program.spliced(index, index + 1, [re.sub(r"\n{3,}", "\n\n", text).rstrip()])
        yield from _inlined(program)
    yield from _with_short_names(program)


def _with_short_names(program: Program) -> Iterator[Program]:
    """Yield the program with `from a.b import c`, for each `a.b.c` that it uses."""
    for module in re.findall(r"(?m)^import (\w+\.[\w.]+)$", "\n".join(program.lines)):
        pattern = re.compile(rf"(?<![\w.'\"]){re.escape(module)}\.(\w+)")
        names = sorted(set(pattern.findall("\n".join(program.lines))))
        if all(program.fresh_name(name) == name for name in names):
            kept = [
                pattern.sub(r"\1", line) for line in program.lines if line != f"import {module}"
            ]
            yield program.with_lines([*(f"from {module} import {n}" for n in names), *kept])


def _bound_before(program: Program, index: int) -> set[str]:
    return {name for each in program.statements[:index] for name in each.binds}


def _inlined(program: Program) -> Iterator[Program]:
    """Yield the program with each variable that is used once replaced by its value."""
    statements = program.statements
    for index, each in enumerate(statements):
        if not isinstance(each.node, ast.Assign) or len(each.binds) != 1 or len(each.text) > 70:
            continue
        # What is put into a container is lost if that has no name.
        if any(f"{name}.append(" in line for name in each.binds for line in program.lines):
            continue
        uses = [
            (place, later, node)
            for place, later in enumerate(statements[index + 1 :], index + 1)
            for node in ast.walk(later.node)
            if isinstance(node, ast.Name) and node.id in each.binds
        ]
        if len(uses) == 1 and len(uses[0][1].text) + len(each.text) < 110:
            place, later, node = uses[0]
            line = later.with_replaced(node, f"({each.source(each.node.value)})")
            tidy = syntax.unparse(statement(line).node)
            yield program.spliced(place, place + 1, [tidy]).spliced(index, index + 1, [])


def _without_parts(each: Statement) -> Iterator[str]:
    lines = each.text.split("\n")
    if isinstance(each.node, ast.For | ast.With | ast.If):
        yield from map(syntax.unparse, each.node.body)
    if each.text.startswith(f"{SEEN}.append("):
        yield each.text.removeprefix(f"{SEEN}.append(")[:-1]
    for node in ast.walk(each.node):
        inner = (
            [*children(node), *getattr(node, "decorator_list", ())]
            if isinstance(node, ast.stmt)
            else []
        )
        for part in inner:
            first = syntax.span(part).start
            before, after = lines[: first - 1], lines[part.end_lineno :]
            yield "\n".join(before + after)
            if isinstance(part, ast.stmt):
                yield "\n".join([*before, " " * part.col_offset + "pass", *after])
    for call in sites(each).calls:
        given = [*map(each.source, call.args), *map(each.source, call.keywords)]
        for place in range(max(len(call.args) - 1, 0), len(given)):
            rest = ", ".join(given[:place] + given[place + 1 :])
            yield each.with_replaced(call, f"{each.source(call.func)}({rest})")


def _with_simpler_values(each: Statement) -> Iterator[str]:
    for site in sites(each).values:
        node, value = site.node, constant(site.node)
        if isinstance(value, str | bytes) and len(value) > _SHORT_TEXT:
            yield from (each.with_replaced(node, repr(text)) for text in _shorter(value))
        elif isinstance(value, int) and abs(value) > 9:
            yield from (each.with_replaced(node, str(n)) for n in (1, int(value / 10)))
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            for kept in _fewer(len(node.elts)):
                smaller = type(node)([node.elts[place] for place in kept])
                yield each.with_replaced(node, syntax.unparse(smaller))
        elif isinstance(node, ast.Dict):
            for kept in _fewer(len(node.keys)):
                entries = ast.Dict([node.keys[i] for i in kept], [node.values[i] for i in kept])
                yield each.with_replaced(node, syntax.unparse(entries))


def _fewer(count: int) -> Iterator[list[int]]:
    places = list(range(count))
    if count > 2:
        yield from (places[: count // 2], places[count // 2 :])
    for place in places if count <= 8 else (0, count - 1):
        yield places[:place] + places[place + 1 :]


def _shorter(value: str | bytes) -> Iterator[str | bytes]:
    text = value if isinstance(value, str) else value.decode("latin-1")
    pieces = text.splitlines(keepends=True)
    if len(pieces) < 3:
        pieces = re.findall(r"\w+\s*|\W", text)
    forms = ["".join(pieces[place] for place in kept) for kept in _fewer(len(pieces))]
    forms += [text[: len(text) // 2], text[: -len(text) // 8], text[len(text) // 4 :]]
    return (form if isinstance(value, str) else form.encode("latin-1") for form in forms)
