"""New values: near an old one, at a boundary that the change names, or fit for an annotation."""

import ast
import contextlib
import math
import re
from dataclasses import dataclass
from random import Random
from typing import Any

from twinrun.checks.behavior.mutate.call_index import CallIndex
from twinrun.checks.behavior.program import Fragment, statement
from twinrun.checks.behavior.targets import Target
from twinrun.checks.behavior.wire import Parameter, PublicCallable, Shape

_INTEGERS = (0, 1, -1, 2, 3, 5, 7, 10, 12, 31, 60, 99, 100, 255, 256, 999, 1000, 1024, 10**6, -100)
_FLOATS = (0.0, 0.5, 1.0, -0.5, 1.5, 2.5, 0.1, 99.99, 999.5, 1e-07, 1e6)
_TEXTS = ("", "a", "ab", "Ab c", " ", "0", "1", "-1", "1.5", "a b c", "a\nb", "é", "a-b_c", "A")
MARKS = (*" \n\t.,:;-_/\\=+*#%&'\"()[]{}<>@!?0aZ", "é", "ß", "İ", "名", "٣", "😀", "\r\n", "\0")
_PLAIN = ("0", "1", "2", "-1", "''", "'a'", "[]", "[1, 2, 3]", "{}", "True", "False", "1.5")
_SEQUENCES = {"list", "Sequence", "MutableSequence", "Iterable", "Collection", "Container", "Sized"}
_WRAPPED = {
    "tuple": "tuple",
    "set": "set",
    "Set": "set",
    "frozenset": "frozenset",
    "Iterator": "iter",
}
_STANDARD = {
    "Decimal": ("decimal", "Decimal('0')", "Decimal('1.50')", "Decimal('-2.675')"),
    "Fraction": ("fractions", "Fraction(0)", "Fraction(1, 3)"),
    "datetime": ("datetime", "datetime(2020, 2, 29, 23, 59, 59)", "datetime(2021, 1, 1, 0, 0)"),
    "date": ("datetime", "date(2020, 2, 29)", "date(2021, 12, 31)"),
    "time": ("datetime", "time(0, 0)", "time(12, 30, 15)"),
    "timedelta": ("datetime", "timedelta(seconds=0)", "timedelta(days=1, seconds=90)"),
    "Path": ("pathlib", "Path('a')", "Path('a/b.txt')"),
    "UUID": ("uuid", "UUID(int=1)"),
    "TextIO": ("io", "StringIO('a\\nb\\n')"),
    "BinaryIO": ("io", "BytesIO(b'a\\nb\\n')"),
    "ndarray": ("numpy", "array([1.0, 2.0, 3.0])", "array([[1, 2], [3, 4]])"),
}
FUNCTIONS = ("lambda *args: args[0]", "lambda *args: True", "lambda *args: None", "str")
_LONGEST_TEXT = 5000


def source(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)


def read(text: str) -> Any:
    """Return the value of a simple literal, or `...`."""
    with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
        return ast.literal_eval(statement(text).node.value)  # type: ignore[attr-defined]
    return ...


@dataclass(frozen=True)
class ValueMaker:
    random: Random
    calls: CallIndex
    target: Target

    def near(self, value: object) -> object:
        """Return another value of the same type."""
        if isinstance(value, bool):
            return not value
        if isinstance(value, int | float):
            return self._number(value)
        if isinstance(value, bytes):
            return self._text(value.decode("latin-1")).encode("latin-1", "replace")
        return self._text(value) if isinstance(value, str) else self.hint(str | int, 0)

    def hint(self, kind: Any, otherwise: Any) -> Any:
        """Return a literal of this type from the changed code."""
        found = [each for each in self.target.literals if isinstance(each, kind)]
        return self.random.choice(found) if found else otherwise

    def token(self) -> str:
        hint = self.hint(str | bytes, "") if self.random.random() < 0.55 else ""
        text = hint.decode("latin-1") if isinstance(hint, bytes) else hint
        if len(text) > 1 and self.random.random() < 0.4:
            # It may be a pattern, or a set of characters.
            text = self.random.choice(re.findall(r"\w+|\W", text))
        return text or self.random.choice(MARKS)

    def for_parameter(self, parameter: Parameter, owner: str, depth: int = 0) -> Fragment:
        choice, chance = self.random.choice, self.random.random()
        examples = self.calls.examples(f"{owner}:{parameter.name}")
        if not examples or chance < 0.2:
            examples = self.calls.examples(parameter.name)
        if examples and chance < (0.5 if parameter.shape.kind != "any" else 0.8):
            return choice(examples)
        # With nothing else to go by, it may take what its neighbours do.
        neighbours = (
            [] if examples or parameter.shape.kind != "any" else self.calls.examples(f"{owner}:")
        )
        if neighbours and chance < 0.4:
            return choice(neighbours)
        default = read(parameter.default or "None")
        if parameter.shape.kind == "any" and isinstance(default, int | float | str | bytes):
            return Fragment(source(self.near(default)))
        return self.of_shape(parameter.shape, depth)

    def call(self, entry: PublicCallable, depth: int = 0, optional: float = 0.25) -> Fragment:
        """Return the arguments of one call."""
        given: list[Fragment] = []
        for each in entry.parameters:
            if each.kind == "var_positional":
                count = self.random.randrange(3)
                if any("=" in earlier.text for earlier in given):
                    continue
                given += [self.for_parameter(each, entry.name, depth) for _ in range(count)]
            elif each.kind != "var_keyword" and (each.required or self.random.random() < optional):
                text, imports = self.for_parameter(each, entry.name, depth)
                by_name = each.is_nameable and not (each.required and each.is_positional)
                given.append(Fragment(f"{each.name}={text}" if by_name else text, imports))
        return _joined("{}", given)

    def instance(self, name: str, depth: int = 0) -> Fragment | None:
        examples, entry = self.calls.examples(f"{name}()"), self.calls.classes.get(name)
        if examples and (not entry or self.random.random() < 0.7):
            return self.random.choice(examples)
        if not entry or depth > 2:
            return None
        if all(entry is not each for each in self.calls.concrete_classes):
            concrete = self.calls.concrete_classes
            entry = self.random.choice([e for e in concrete if name in e.bases] or [entry])
        name, (text, imports) = entry.name, self.call(entry, depth + 1)
        return Fragment(f"{name}({text})", (f"from {entry.module} import {name}", *imports))

    def of_shape(self, shape: Shape, depth: int = 0) -> Fragment:
        choice = self.random.choice
        if shape.kind == "union" and shape.items:
            return self.of_shape(choice(shape.items), depth)
        if shape.kind == "literal" and shape.options:
            imports = (f"import {shape.module}",) if shape.module else ()
            return Fragment(choice(shape.options), imports)
        if shape.kind == "tuple":
            return _joined("({},)", [self.of_shape(each, depth + 1) for each in shape.items])
        found = self.of_class(shape, depth) if shape.kind == "class" and depth < 4 else None
        return found or Fragment(choice([*_PLAIN, source(self.hint(object, 0))]))

    def of_class(self, shape: Shape, depth: int) -> Fragment | None:
        choice, name = self.random.choice, shape.name
        scalars: dict[str, tuple[Any, ...]] = {
            "int": _INTEGERS[:8],
            "float": _FLOATS,
            "str": _TEXTS,
            "bytes": (b"", b"a", b"ab c"),
            "bool": (True, False),
        }
        if name in scalars:
            value = choice(scalars[name])
            value = choice([value, self.hint(type(value), value), self.near(value)])
            return Fragment(source(value))
        if name in _STANDARD:
            module, *forms = _STANDARD[name]
            return Fragment(f"{module}.{choice(forms)}", (f"import {module}",))
        if name == "Callable":
            return Fragment(choice(FUNCTIONS))
        key, item = (*shape.items, Shape(), Shape())[:2]
        count = choice((0, 1, 1, 2, 3, 4))
        if name in _SEQUENCES or name in _WRAPPED:
            form = f"{_WRAPPED[name]}([{{}}])" if name in _WRAPPED else "[{}]"
            return _joined(form, [self.of_shape(key, depth + 1) for _ in range(count)])
        if name in ("dict", "Mapping", "MutableMapping"):
            pairs = ([self.of_shape(s, depth + 1) for s in (key, item)] for _ in range(count))
            return _joined("{{{}}}", [_joined("{}", pair, ": ") for pair in pairs])
        return self.instance(name, depth)

    def _number(self, value: int | float) -> int | float:
        choice = self.random.choice
        edge = self.hint(int | float, choice(_INTEGERS))
        if isinstance(value, float):
            # Only code that speaks of them is held to what it does with these.
            is_aware = self.target.words & {"isnan", "isinf", "isfinite", "nan", "inf"}
            odd = (math.nan, math.inf, -math.inf) if is_aware else ()
            return float(choice([choice(_FLOATS), edge, edge - 0.01, edge + 0.5, -value, *odd]))
        edge, other = int(edge), int(self.hint(int, 2))
        return choice(
            [
                *(edge, edge, edge - 1, edge + 1, -edge, edge * other, edge * other - 1),
                *(value - 1, value + 1, value * 2, value // 2, -value, value + edge),
                *(0, choice(_INTEGERS), choice(_INTEGERS), self.random.randrange(40)),
            ]
        )

    def _text(self, text: str) -> str:
        random, token = self.random, self.token()
        marks = [m.start() for m in re.finditer(r"[^\w ]|\b", text[:400])] or [0]
        at = random.choice(marks) if random.random() < 0.7 else random.randint(0, len(text))
        end = at + random.choice((1, 1, 1, 2, 3, 8))
        before, middle, after = text[:at], text[at:end], text[end:]
        roll = random.random()
        if roll < 0.1:
            return self._with_other_word(text, token)
        if roll < 0.17:
            length = min(int(abs(self.hint(int, 80))) + random.choice((-1, 0, 1)), _LONGEST_TEXT)
            return stretched(text, length)
        return random.choice(
            [
                *(before + token + middle + after, before + token + after),
                *(text + token, text + token, token + text, token + text + token, text + token * 2),
                *(before + after, before + after, before, middle + after, text[:-1], text[1:]),
                *(before + middle * 2 + after, before + text[at : at + 1] + middle + after),
                *(f"{text} {text}", text + token + text, text.upper(), text.swapcase()),
                *(token, self.hint(str, ""), "", random.choice(_TEXTS)),
            ]
        )[:_LONGEST_TEXT]

    def _with_other_word(self, text: str, token: str) -> str:
        found = list(re.finditer(r"[0-9]{1,18}|[^\W\d]+", text[:400]))
        if not found:
            return token
        word = self.random.choice(found)
        is_number = word[0].isascii() and word[0].isdigit()
        other = str(self._number(int(word[0]))) if is_number else token
        return text[: word.start()] + other + text[word.end() :]


def stretched(text: str, length: int) -> str:
    """Return the text at a given length. Its last letter or digit repeats, to keep its form."""
    last = max((i for i, each in enumerate(text) if each.isalnum()), default=None)
    if last is None or length <= len(text):
        return text.ljust(length, "a")[: max(length, 0)]
    return text[:last] + text[last] * (length - len(text)) + text[last:]


def _joined(form: str, parts: list[Fragment], separator: str = ", ") -> Fragment:
    imports = tuple(line for part in parts for line in part.imports)
    return Fragment(form.format(separator.join(part.text for part in parts)), imports)
