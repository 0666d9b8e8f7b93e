"""See the calls of some of the project's functions, by rewriting their bodies as they are loaded.

A wrapper would change a function's signature, globals and place on the stack. This does not.
"""

from __future__ import annotations

import ast
import builtins
import os
import sys
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from typing import Any, Iterator

from .fields import steady
from .inputs import describe, varied
from .journal import Channel, Event, Journal, processor_time

HOOK, CALL = "__twinrun__", "__twinrun_call__"
FOR_PICKLE = ("__reduce", "__getstate", "__setstate", "__getnewargs")


class Call:
    """One call of a watched function. It has an event only if the test itself made it."""

    def __init__(self, name: str, event: Event | None) -> None:
        self._name, self._event = name, event
        self._arguments: dict[str, Any] = {}
        self._shown: list[str] = []
        self._started = 0.0
        self._result: Any = None

    def argument(self, name: str, value: Any) -> Any:
        if event := self._event:
            if how := event.change.get("arguments", {}).get(name):
                value = varied(value, *how)
            self._arguments[name] = value
            described = describe(value)
            event.inputs.update({name: described} if described else {})
            if name not in ("self", "cls"):
                is_literal = described and described[0] == "literal"
                self._shown.append(steady(described[1])[:80] if described and is_literal else name)
            event.label = f"{self._name.rpartition(':')[2]}({', '.join(self._shown)})"
            self._started = processor_time()
        return value

    def result(self, value: Any) -> Any:
        self._result = value
        return value

    def note_ending(self, event: Event) -> None:
        event.seconds = processor_time() - self._started if self._started else 0
        # What a private function hands back is between it and its callers, as is a pickle's form.
        own_name = self._name.rpartition(":")[2].rpartition(".")[2]
        is_special = own_name.endswith("__") and not own_name.startswith(FOR_PICKLE)
        if not own_name.startswith("_") or is_special:
            event.note("result", self._result)
            for name, value in self._arguments.items():
                if name == "self" or describe(value):
                    event.note(f"argument {name}", value)


class Calls(Channel):
    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        setattr(builtins, HOOK, self)
        loader: Any = SourceFileLoader
        get_code, watched = loader.get_code, journal.request["watched"]

        def get_rewritten_code(own: Any, name: str) -> Any:
            if name not in watched:
                return get_code(own, name)
            tree = ast.parse(own.get_data(own.path), own.path)
            Rewriter(name, *watched[name]).visit(tree)
            return compile(ast.fix_missing_locations(tree), own.path, "exec", dont_inherit=True)

        loader.get_code = get_rewritten_code
        self._files = {os.path.normpath(name) for name in journal.request.get("data", ())}
        if self._files:
            sys.addaudithook(self._on_audit)

    @contextmanager
    def watching(self, name: str) -> Iterator[Call]:
        with self.journal.event(name) as event:
            self.journal.mark(name)
            call = Call(name, event)
            if event:
                event.label = f"{name.rpartition(':')[2]}()"
            yield call
            if event:
                call.note_ending(event)

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            with suppress(TypeError):
                path = os.fspath(arguments[0])
                for name in (name for name in self._files if path.endswith(name)):
                    self.journal.mark(name)


class Rewriter(ast.NodeTransformer):
    """Watches the named functions and those inside them, and marks the statements at some lines."""

    def __init__(self, module: str, functions: list[str], lines: list[int]) -> None:
        self._module, self._functions, self._lines = module, set(functions), set(lines)
        self._scope: list[str] = []
        self._in_watched_call = self._in_watched_function = False

    def visit(self, node: Any) -> Any:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            return self._definition(node)
        if isinstance(node, ast.expr):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Return) and node.value and self._in_watched_call:
            method = ast.Attribute(ast.Name(CALL, ast.Load()), "result", ast.Load())
            node.value = ast.copy_location(ast.Call(method, [node.value], []), node.value)
        if isinstance(node, ast.stmt) and self._in_watched_function:
            return [*self._marks(node), node]
        return node

    def _definition(self, node: Any) -> Any:
        outer = self._in_watched_call, self._in_watched_function
        self._scope.append(node.name)
        name = ".".join(self._scope)
        is_function = not isinstance(node, ast.ClassDef)
        is_watched = is_function and (name in self._functions or outer[1])
        self._in_watched_function = is_watched
        # A generator's body runs in pieces, so its call is no one event.
        self._in_watched_call = is_watched and not yields(node)
        start = int(ast.get_docstring(node) is not None)
        heading = self._marks(node) if is_watched else []
        docstring, node.body = node.body[:start], node.body[start:]
        self.generic_visit(node)
        body = heading + node.body
        if self._in_watched_call:
            body = [self._watched_body(node, name, body)]
        node.body = docstring + body
        self._scope.pop()
        self._in_watched_call, self._in_watched_function = outer
        return node

    def _watched_body(self, function: Any, name: str, body: list[ast.stmt]) -> ast.stmt:
        given = function.args
        names = [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)]
        lines = [f"with {HOOK}.watching({f'{self._module}:{name}'!r}) as {CALL}:", " pass"]
        lines += [f" {each} = {CALL}.argument({each!r}, {each})" for each in names]
        block: Any = placed("\n".join(lines), function)
        block.body += body
        statement: ast.stmt = block
        return statement

    def _marks(self, node: Any) -> list[ast.stmt]:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        inner = getattr(node, "body", None)
        last = max(inner[0].lineno - 1, node.lineno) if inner else node.end_lineno
        changed = self._lines.intersection(range(first, last + 1))
        return [placed(f"{HOOK}.journal.mark('{self._module}:{n}')", node) for n in sorted(changed)]


def placed(code: str, at: ast.stmt) -> ast.stmt:
    statement = ast.parse(code).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement


def yields(function: ast.AST) -> bool:
    nested = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
    return any(
        isinstance(each, (ast.Yield, ast.YieldFrom))
        or (not isinstance(each, nested) and yields(each))
        for each in ast.iter_child_nodes(function)
    )
