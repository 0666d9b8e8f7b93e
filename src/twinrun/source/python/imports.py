"""What a module imports."""

import ast
import re
from typing import NamedTuple

from twinrun.source.python import nodes

# Comments and strings are matched only to pass over them.
_IMPORT_OR_TEXT = re.compile(
    r"""
    \#[^\n]*
    | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\"  | "(?:[^"\\\n]++|\\.)*+"
    | \'\'\'(?:[^'\\]++|\\.|'(?!''))*+\'\'\'  | '(?:[^'\\\n]++|\\.)*+'
    | [\n;:][ \t\f]*+(?:lazy[ \t]++)?
      (?:from\b(?P<module>(?:[\w. \t]|\\\n){1,500}?))?\bimport\b[ \t]*+(?:\\\n\s*+)?
      (?P<names>\((?:[\w\s,]++|\#[^\n]*+)*+|(?:[\w.,* \t]++|\\\n)++)
    """,
    re.VERBOSE | re.DOTALL,
)


class Import(NamedTuple):
    """One imported name.

    `from ..a import b as c` has module "a", name "b", alias "c" and level 2.
    """

    module: str
    name: str | None
    alias: str | None
    level: int
    line: int
    in_function: bool = False
    type_checking: bool = False

    @property
    def binds(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    def absolute(self, importer: str, *, is_package: bool = False) -> str:
        """Return the imported module's full name, given that of the importing one."""
        if not self.level:
            return self.module
        parts = importer.split(".")
        steps_up = self.level - 1 if is_package else self.level
        package = parts[: max(0, len(parts) - steps_up)]
        return ".".join(filter(None, [*package, self.module]))


def find_imports(tree: ast.Module) -> list[Import]:
    found = []
    pending = [(tree.body, False, False)]
    while pending:
        body, in_function, type_checking = pending.pop()
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                found += _imports_of(node, in_function, type_checking)
            elif isinstance(node, nodes.FUNCTIONS):
                pending.append((node.body, True, type_checking))
            elif isinstance(node, ast.If):
                guarded = nodes.dotted(node.test).endswith("TYPE_CHECKING")
                pending.append((node.body, in_function, type_checking or guarded))
                pending.append((node.orelse, in_function, type_checking))
            elif hasattr(node, "body") or hasattr(node, "cases"):
                pending.append((nodes.children(node), in_function, type_checking))
    return sorted(found, key=lambda each: each.line)


def scan_imports(text: str) -> list[Import]:
    """Find imports by pattern, without their scope.

    This is many times quicker than a parse, and reads a broken file too.
    """
    text = "\n" + text.replace("\r\n", "\n")
    last = text.rfind("import")
    found, line, position = [], 0, 0
    for match in _IMPORT_OR_TEXT.finditer(text):
        if match.start() > last:
            break
        if not match["names"]:
            continue
        line += text.count("\n", position, match.start() + 1)
        position = match.start() + 1
        written = re.sub(r"[\s\\]", "", match["module"] or "")
        module = written.lstrip(".")
        for words in map(str.split, re.sub(r"#.*|[(\\]", "", match["names"]).split(",")):
            alias = words[2] if len(words) == 3 else None
            if words and written:
                found.append(Import(module, words[0], alias, len(written) - len(module), line))
            elif words:
                found.append(Import(words[0], None, alias, 0, line))
    return found


def _imports_of(
    node: ast.Import | ast.ImportFrom, in_function: bool, type_checking: bool
) -> list[Import]:
    place = (node.lineno, in_function, type_checking)
    if isinstance(node, ast.Import):
        return [Import(each.name, None, each.asname, 0, *place) for each in node.names]
    module = node.module or ""
    return [Import(module, each.name, each.asname, node.level, *place) for each in node.names]
