"""Read what a new Alembic revision drops or narrows."""

import ast
import re
from collections.abc import Iterator

from twinrun.source import python as syntax

_DESTRUCTIVE_SQL = re.compile(
    r"\b(drop\s+(table|column)|truncate|delete\s+from)\s+\w+", re.IGNORECASE
)
_NARROW_TO_WIDE = ("smallint", "integer", "bigint", "numeric", "float", "varchar", "text")
_SPELLINGS = {
    "smallinteger": "smallint",
    "biginteger": "bigint",
    "string": "varchar",
    "unicode": "varchar",
}


def losses_in(revision: bytes) -> Iterator[tuple[str, str, int]]:
    """Yield the rule, the message and the line of each such operation in `upgrade`."""
    module = syntax.parse(revision)
    upgrades = (each.node for each in module.definitions if each.name.startswith("upgrade"))
    for call in (
        node for each in upgrades for node in ast.walk(each) if isinstance(node, ast.Call)
    ):
        operation = syntax.dotted(call).rpartition(".")[2]
        texts = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
        name = ".".join(texts[:2])
        if operation in ("drop_table", "drop_column"):
            yield "drops-data", f"it drops {name} with its data", call.lineno
        elif operation in ("execute", "text") and (
            found := _DESTRUCTIVE_SQL.search(" ".join(texts))
        ):
            yield "drops-data", f"it runs `{found[0]}`", call.lineno
        elif operation == "alter_column" and (
            how := _narrowing({k.arg: k.value for k in call.keywords})
        ):
            yield "narrows-data", f"it narrows {name}: {how}", call.lineno


def _narrowing(options: dict[str | None, ast.expr]) -> str | None:
    old, new = options.get("existing_type"), options.get("type_")
    if old and new and _is_narrower(new, old):
        return f"{syntax.unparse(old)} becomes {syntax.unparse(new)}"
    nullable = options.get("nullable")
    is_required = isinstance(nullable, ast.Constant) and nullable.value is False
    return "it can no longer be null" if is_required else None


def _is_narrower(new: ast.expr, old: ast.expr) -> bool:
    names = (syntax.dotted(each).rpartition(".")[2].lower() for each in (new, old))
    now, was = (_SPELLINGS.get(name, name) for name in names)
    if now != was:
        return was in _NARROW_TO_WIDE and now in _NARROW_TO_WIDE[: _NARROW_TO_WIDE.index(was)]
    after, before = (
        [int(n) for n in re.findall(r"\b\d+\b", syntax.unparse(e))] for e in (new, old)
    )
    return any(a < b for a, b in zip(after, before, strict=False))
