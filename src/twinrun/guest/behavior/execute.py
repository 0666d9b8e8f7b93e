"""Run one program, statement by statement, and note what a caller would see of each."""

from __future__ import annotations

import contextlib
import dis
import functools
import io
import os
import random
import signal
import sys
import time
import traceback
import types
import warnings
from typing import Any, Callable

from .arguments import PROGRAM
from .hooks import hooks_for
from .observe import VALUE, Observer
from .project import ProjectModules
from .tracing import ProgramTracer, Stop

STDOUT, STDERR, WARNINGS = "<stdout>", "<stderr>", "<warnings>"
_CPU_SECONDS = 0.25
_TICK_SECONDS = 0.25
# Taken now, since a program may replace it.
_cpu_clock = time.process_time
_RAISE = dis.opmap["RAISE_VARARGS"]


class _OutputBuffer(io.TextIOWrapper):
    def __init__(self) -> None:
        self._bytes = io.BytesIO()
        super().__init__(self._bytes, encoding="utf-8", errors="replace", write_through=True)

    def is_fresh(self) -> bool:
        is_attached = self.buffer is self._bytes and not self._bytes.closed
        return is_attached and not self._bytes.tell() and self.encoding == "utf-8"

    def take(self) -> str:
        if self.closed or not self._bytes.tell():
            return ""
        text = self._bytes.getvalue()[:20_000].decode(errors="replace")
        self.seek(0)
        self.truncate()
        return text


class AbsentVariables:
    """Notes the environment variables that are asked for and not set."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        kind: Any = type(os.environ)
        original = kind.__getitem__

        def get(environment: Any, name: Any) -> Any:
            try:
                return original(environment, name)
            except KeyError:
                self.names.add(ascii(name)[:80])
                raise

        kind.__getitem__ = get


def stop(*_: object, **__: object) -> None:
    raise Stop


class ProgramRunner:
    def __init__(self, project: ProjectModules, tracer: ProgramTracer) -> None:
        self._project = project
        self._tracer = tracer
        self._hooks = hooks_for(tracer)
        self._observe = Observer(self._is_own, self._describe)
        self._last_tick = -1.0
        signal.signal(signal.SIGPROF, stop)
        signal.signal(signal.SIGALRM, self._stop_if_blocked)
        self._compiled: dict[str, types.CodeType] = {}
        self._variables = AbsentVariables()
        self._streams = [_OutputBuffer() for _ in range(3)]
        self._warnings: set[str] = set()
        warnings.showwarning = lambda _, kind, *__, **___: self._warnings.add(kind.__name__)
        warnings.simplefilter("always")
        # These come when garbage happens to be collected, or when a module is first loaded.
        for kind in (ResourceWarning, ImportWarning, SyntaxWarning):
            warnings.simplefilter("ignore", kind)

    def _compile(self, statement: str) -> types.CodeType:
        if statement not in self._compiled:
            try:
                code = compile(statement, PROGRAM, "eval", dont_inherit=True)
            except SyntaxError:
                code = compile(statement, PROGRAM, "exec", dont_inherit=True)
            self._compiled[statement] = code
        return self._compiled[statement]

    def run(self, program: list[str], seed: int, compares: bool) -> dict[str, Any]:
        tracer = self._tracer
        tracer.reset(compares)
        tracer.arguments.clear_caches()
        self._variables.names.clear()
        random.seed(seed)
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        streams = self._redirect_streams()
        steps: list[dict[str, Any]] = []
        variables: dict[str, dict[str, Any]] = {}
        stopped, started = False, _cpu_clock()
        try:
            for statement in program:
                if statement.startswith(("import ", "from ")):
                    steps.append(self._import(statement, vars(module)))
                    continue
                self._warnings.clear()
                steps.append(self._step(functools.partial(self._evaluate, statement, module)))
                if self._warnings:
                    steps[-1]["values"][WARNINGS] = repr(" ".join(sorted(self._warnings)))
                for name, stream in streams.items():
                    if text := stream.take():
                        steps[-1]["values"][name] = repr(text)
            imported = {
                word for line in program if line.startswith("from ") for word in line.split()
            }
            for name, value in list(vars(module).items()):
                if name[0] != "_" and name not in imported and _holds_state(value):
                    variables[name] = self._step(lambda value=value: value)  # type: ignore[misc]
        except (Stop, MemoryError):
            stopped = True
        return {
            "steps": steps,
            "variables": variables,
            "stopped": stopped,
            "last_lines": list(tracer.lines) if stopped else [],
            "cost": tracer.steps,
            "seconds": _cpu_clock() - started,
            "features": list(tracer.features),
            "operands": list(tracer.operands),
            "absent_variables": sorted(self._variables.names),
        }

    def _redirect_streams(self) -> dict[str, _OutputBuffer]:
        """Give the program empty streams. New ones are costly, so those that are unspoilt stay."""
        self._streams = [each if each.is_fresh() else _OutputBuffer() for each in self._streams]
        sys.stdin, sys.stdout, sys.stderr = self._streams
        return {STDOUT: self._streams[1], STDERR: self._streams[2]}

    def _evaluate(self, statement: str, module: types.ModuleType) -> Any:
        return eval(self._compile(statement), vars(module))

    def _import(self, statement: str, namespace: dict[str, Any]) -> dict[str, Any]:
        """Run an import untraced and untimed, since its work depends on what ran before."""
        try:
            exec(self._compile(statement), namespace)
        except (Exception, SystemExit) as error:
            return {"values": {VALUE: self._describe(error)}}
        return {"values": {VALUE: "None"}}

    def _step(self, evaluate: Callable[[], Any]) -> dict[str, Any]:
        tracer = self._tracer
        tracer.lines, tracer.arguments.passed = set(), set()
        self._last_tick = -1.0
        # The timers repeat, since the project may swallow the first Stop.
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS, 0.05)
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
        self._hooks.switch(True)
        try:
            values = self._observe(evaluate())
        except Stop:
            raise
        except BaseException as error:
            values = {VALUE: self._describe(error)}
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._hooks.switch(False)
        arguments = list(tracer.arguments.passed)
        return {"values": values, "lines": list(tracer.lines), "arguments": arguments}

    def _stop_if_blocked(self, *_: object) -> None:
        """Stop a program that used no processor time since the last tick, and so is waiting."""
        before, self._last_tick = self._last_tick, _cpu_clock()
        if self._last_tick - before < 0.0005:
            raise Stop

    def _is_own(self, kind: type) -> bool:
        return kind.__module__ == "__main__" or self._project.owns(kind)

    def _describe(self, error: BaseException) -> dict[str, Any]:
        if isinstance(error, MemoryError):
            raise Stop
        was_on = self._hooks.switch(False)
        try:
            return _describe(error, self._project)
        finally:
            self._hooks.switch(was_on)


def _holds_state(value: Any) -> bool:
    return not isinstance(value, (type, types.ModuleType, types.FunctionType))


def _describe(error: BaseException, project: ProjectModules) -> dict[str, Any]:
    frames = list(traceback.walk_tb(error.__traceback__))
    stack = [
        (project.paths[frame.f_code.co_filename], line or 0)
        for frame, line in frames
        if frame.f_code.co_filename in project.paths
    ]
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    by_raise = code.co_code[last.tb_lasti] == _RAISE and not isinstance(error, AssertionError)
    message = ""
    with contextlib.suppress(Exception):
        message = str(error).partition("\n")[0][:160].encode(errors="replace").decode()
    public = next(filter(None, map(project.name_of, type(error).__mro__)))
    return {
        "module": public[0],
        "name": public[1],
        "classes": [base.__name__ for base in type(error).__mro__],
        "message": message,
        "stack": stack[-12:],
        "deliberate": project.owns(type(error))
        or (by_raise and (code.co_filename in project.paths or code.co_filename == PROGRAM)),
        "in_program": code.co_filename == PROGRAM,
    }
