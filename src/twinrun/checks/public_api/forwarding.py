"""Work out which keywords a function's `**keywords` really takes, where it passes them on."""

import ast

from twinrun.checks.public_api.library import Library, is_class
from twinrun.checks.public_api.namespace import Binding
from twinrun.source import python as syntax
from twinrun.source.python import Parameter

_DEEPEST = 10


def forwarding_call(function: Binding) -> ast.Call | None:
    """Return the call to which a function passes on its `*` or `**` parameter, if there is one."""
    if not (definition := function.definition):
        return None
    gathered = {each.name for each in definition.parameters if each.kind.startswith("var-")}
    for call in (node for node in ast.walk(definition.node) if isinstance(node, ast.Call)):
        spread = [each.value for each in call.keywords if each.arg is None]
        spread += [each.value for each in call.args if isinstance(each, ast.Starred)]
        if any(isinstance(each, ast.Name) and each.id in gathered for each in spread):
            return call
    return None


def with_forwarded(
    parameters: tuple[Parameter, ...], function: Binding, library: Library, depth: int = 0
) -> tuple[Parameter, ...]:
    """Return parameters with `**keywords` replaced by those of the function that gets them."""
    call = forwarding_call(function)
    if not call or depth > _DEEPEST or not parameters or parameters[-1].kind != "var-keyword":
        return parameters
    target = _callee(call, function, library)
    if not target or not target.definition or target.definition.decorators:
        return parameters
    theirs = with_forwarded(target.definition.parameters, target, library, depth + 1)
    filled = len(call.args) + (target.definition.kind == "method")
    taken = {each.name for each in parameters} | {each.arg for each in call.keywords}
    passed_on = (
        each if each.kind == "var-keyword" else Parameter(each.name, "keyword-only", None, "...")
        for position, each in enumerate(theirs)
        if each.kind == "var-keyword"
        or (each.name not in taken and each.kind == "keyword-only")
        or (each.name not in taken and each.kind == "positional" and position >= filled)
    )
    return (*parameters[:-1], *passed_on)


def _callee(call: ast.Call, function: Binding, library: Library) -> Binding | None:
    owner = library.lookup(function.module, function.name.rpartition(".")[0])
    match call.func:
        case ast.Attribute(ast.Call(ast.Name("super")), name) if owner and is_class(owner):
            ancestors = library.members(owner).lineage[1:]
            inherited = (library.members(each).bindings.get(name) for each in ancestors)
            return next(filter(None, inherited), None)
        case ast.Attribute(ast.Name("self"), name) if owner and is_class(owner):
            return library.members(owner).bindings.get(name)
    found = library.lookup(function.module, syntax.dotted(call.func))
    found = found and library.origin(found)
    return library.members(found).bindings.get("__init__") if found and is_class(found) else found
