"""Step each value of a program to its boundaries, and put the changed code's words into it."""

import ast
import re
from collections.abc import Iterator, Sequence

from twinrun.checks.behavior.mutate.draft import Draft
from twinrun.checks.behavior.mutate.sites import Site, constant
from twinrun.checks.behavior.mutate.values import MARKS, source
from twinrun.checks.behavior.program import Fragment, Program
from twinrun.checks.behavior.wire import Shape
from twinrun.system.turns import in_turn

_MOST_SITES = 8
_MOST_WORDS = 40
_MOST_NUMBERS = 6
_MOST_PIECES = 12
_PIECE = re.compile(r"\d+|[^\W\d]+|\s+|\W")


def boundaries(draft: Draft) -> Iterator[Program]:
    numbers, guarded = _numbers(draft), list(_guarded_types(draft))

    def steps(index: int, site: Site) -> Iterator[Program]:
        own = _others(site.node, draft.source(index, site.node), numbers)
        odd = [Fragment("None"), *guarded] if site.call else []
        for other in in_turn([map(Fragment, own), odd]):
            yield draft.replaced(index, site.node, other)

    return in_turn(steps(*each) for each in last_sites(draft))


def words(draft: Draft) -> Iterator[Program]:
    """Place the texts, names and patterns of the change inside real inputs."""
    target = draft.values.target
    literals = (e.decode("latin-1") if isinstance(e, bytes) else e for e in target.literals)
    own = [each for each in dict.fromkeys(literals) if isinstance(each, str) and each]
    tokens = [*own[:_MOST_WORDS], *sorted(target.edit.words)[:4], *MARKS]

    def steps(index: int, site: Site) -> Iterator[Program]:
        value = constant(site.node)
        if isinstance(value, str | bytes):
            text = value if isinstance(value, str) else value.decode("latin-1")
            for other in in_turn(_placed(token, text) for token in tokens):
                new = other if isinstance(value, str) else other.encode("latin-1", "replace")
                yield draft.replaced(index, site.node, repr(new))

    return in_turn(steps(*each) for each in last_sites(draft))


def last_sites(draft: Draft) -> list[tuple[int, Site]]:
    """Return the values nearest to a program's end, first those that the change names."""
    named, keys = draft.values.target.words, draft.values.calls.keys
    found = sorted(draft.all_sites(), key=lambda e: (named.isdisjoint(keys(e[1])), -e[0]))
    return found[:_MOST_SITES]


def _placed(token: str, text: str) -> Iterator[str]:
    pieces = list(_PIECE.finditer(text[:400]))
    inner = [each for each in pieces if each[0].isalnum()]
    yield from (text + token, token, token + text)
    for piece in dict.fromkeys([*inner[-1:], *inner[:1], *inner[len(inner) // 2 :][:1]]):
        yield text[: piece.end()] + token + text[piece.end() :]
        yield text[: piece.start()] + token + text[piece.end() :]
    yield f"{text} {token}"


def _with_other_pieces(text: str) -> Iterator[str]:
    """Yield a text without one word, number or mark, without two of them, and with one doubled."""
    pieces = _PIECE.findall(text)
    for place in range(0, len(pieces), len(pieces) // _MOST_PIECES + 1):
        start = "".join(pieces[:place])
        yield from (start + "".join(pieces[place + count :]) for count in (2, 1))
        yield start + pieces[place] + "".join(pieces[place:])


def _numbers(draft: Draft) -> list[float]:
    """Return the numbers of the change, and the values and lengths of the program's arguments."""
    found = [each for each in draft.values.target.literals if type(each) in (int, float)][:12]
    for _, site in draft.all_sites():
        value = constant(site.node)
        items = value if isinstance(value, str | bytes) else getattr(site.node, "elts", None)
        found += [value] if type(value) is int else [len(items)] if items else []
    return list(dict.fromkeys(found))[:_MOST_NUMBERS]


def _guarded_types(draft: Draft) -> Iterator[Fragment]:
    """Yield a value of each type that the changed lines name, which may set off their guard."""
    for name in sorted(draft.values.target.edit.words):
        for _ in range(2):
            if found := draft.values.of_class(Shape("class", name), 0):
                yield found


def _others(node: ast.expr, text: str, numbers: Sequence[float]) -> Sequence[str]:
    value = constant(node)
    if isinstance(value, bool):
        return [repr(not value)]
    if isinstance(value, int | float):
        near = (each + step for step in (0, 1, -1) for each in numbers)
        plain = [source(type(value)(each)) for each in (0, -value, 1, -1, *near)]
        far = ["10**20", "-10**20", f"{value}.5"] if type(value) is int else ["1e300", "1e-300"]
        return list(dict.fromkeys([*plain, *far]))
    if isinstance(value, str):
        texts = ["", f" {value} ", value.upper(), value.lower(), value * 2, value[:1], value[:-1]]
        for digits in ("0", "00", "-1", "1.5", "9" * 12):
            texts += [re.sub(r"\d+", digits, value, count=1), re.sub(r"\d+(?=\D*$)", digits, value)]
        steps = in_turn([texts, _with_other_pieces(value)])
        return [repr(each) for each in dict.fromkeys(steps) if each != value]
    if isinstance(value, bytes):
        return [repr(each) for each in (b"", value[:1], value[:-1], value * 2, value + b"\xff")]
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        items = [ast.unparse(each) for each in node.elts]
        start, end = ("(", ",)") if isinstance(node, ast.Tuple) else (text[0], text[-1])
        lists = (items[:1], items[::-1], items + items[:1], items[:-1], [*items, "None"])
        shapes = [start + ", ".join(each) + end for each in lists if each]
        return ["()" if isinstance(node, ast.Tuple) else "[]", *shapes, f"[{text}]"]
    if isinstance(node, ast.Dict):
        pairs = list(zip(node.keys, node.values, strict=True))
        fewer = (pairs[:n] + pairs[n + 1 :] for n in range(min(len(pairs), 4)))
        kept = ([], pairs[::-1], *fewer)
        return [ast.unparse(ast.Dict([k for k, _ in e], [v for _, v in e])) for e in kept]
    return ["0", "''", "[]", "{}", "False"]
