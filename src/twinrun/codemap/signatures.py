"""A definition's header and purpose, each on one line, without values that could be secret."""

import ast
import re

from twinrun.source.python import Definition, Parameter, dotted, unparse

_STARS = {"var-positional": "*", "var-keyword": "**"}
_HARMLESS_DEFAULT = re.compile(r"-?[\d.]{1,5}|[A-Za-z_][\w.]*|''|\(\)|\[\]|\{\}")


def signature_of(definition: Definition) -> str:
    node = definition.node
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(filter(None, map(dotted, node.bases)))
        return f"class {node.name}({bases})" if bases else f"class {node.name}"
    keyword = "async def" if definition.is_async else "def"
    mark = "@property " if any(d.endswith("property") for d in definition.decorators) else ""
    returns = f" -> {_type(node.returns)}" if node.returns else ""
    return f"{mark}{keyword} {node.name}({', '.join(_parameters(definition, node.args))}){returns}"


def first_line(docstring: str | None) -> str:
    return (docstring or "").strip().partition("\n")[0].strip()


def _parameters(definition: Definition, args: ast.arguments) -> list[str]:
    nodes = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    annotations = {each.arg: each.annotation for each in nodes if each}
    shown = [_parameter(each, annotations[each.name]) for each in definition.parameters]
    if args.kwonlyargs and not args.vararg:
        shown.insert(len(args.posonlyargs) + len(args.args), "*")
    if args.posonlyargs:
        shown.insert(len(args.posonlyargs), "/")
    return shown


def _parameter(parameter: Parameter, annotation: ast.expr | None) -> str:
    shown = _STARS.get(parameter.kind, "") + parameter.name
    if annotation:
        shown += f": {_type(annotation)}"
    if parameter.default is None:
        return shown
    default = parameter.default if _HARMLESS_DEFAULT.fullmatch(parameter.default) else "..."
    return f"{shown} = {default}" if annotation else f"{shown}={default}"


def _type(node: ast.expr) -> str:
    """Return an annotation without the quotes of a forward reference, or `Annotated`'s values."""
    match node:
        case ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=ast.Tuple(elts=[kind, *_])) if dotted(node).endswith("Annotated"):
            return _type(kind)
    return "..." if any(isinstance(each, ast.Call) for each in ast.walk(node)) else unparse(node)
