"""A long-lived process for one side: a line of JSON in, a line of JSON out."""

from __future__ import annotations

import gc
import json
import logging
import os
import subprocess
import sys
import time
import warnings
from typing import Any, Iterable

from .catalog import catalog
from .execute import ProgramRunner, stop
from .forks import in_forks
from .project import ProjectModules
from .tracing import ProgramTracer, Stop


def main(setup: dict[str, Any]) -> None:
    requests, answers = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    void = os.open(os.devnull, os.O_RDWR)
    os.dup2(void, 0)
    os.dup2(void, 1)
    warnings.simplefilter("ignore")
    logging.disable()
    _refuse_long_sleeps()
    project = ProjectModules(setup)
    errors = project.load(setup["load"])
    startup = {
        "shadowed": project.shadowed(),
        "errors": errors,
        "catalog": catalog(project),
        "version": project.version(),
    }
    server = Server(project, setup)
    os.dup2(void, 2)
    answers.write(json.dumps(startup).encode() + b"\n")
    answers.flush()
    for line in requests:
        answers.write(b"[" + b",".join(server.answer(json.loads(line))) + b"]\n")
        answers.flush()


class Server:
    """Runs each batch of programs in a fork, and preloads what later batches will need."""

    def __init__(self, project: ProjectModules, setup: dict[str, Any]) -> None:
        tracer = ProgramTracer(setup, project)
        self._project, self._arguments = project, tracer.arguments
        self._runner = ProgramRunner(project, tracer)
        self._notes_arguments: bool = setup["notes_arguments"]
        self._tried: set[str] = set()

    def answer(self, request: dict[str, Any]) -> list[bytes]:
        lines = (line for program in request["programs"] for line in program)
        self._preload(line.split()[1] for line in lines if line.startswith(("import ", "from ")))
        self._arguments.find_functions(with_arguments=self._notes_arguments)
        # A collection in a fork would copy every page that holds an object.
        gc.freeze()

        def run(program: list[str] | None) -> object:
            if program is None:
                return list(sys.modules), self._arguments.called()
            return self._runner.run(program, request["seed"], request["compares"])

        def prepare() -> None:
            _refuse_other_programs()
            if request["replace"]:
                self._project.replace(request["replace"])

        items = [*request["programs"], None]
        *runs, used = in_forks(items, run, seconds=3, alone=request["alone"], prepare=prepare)
        modules, functions = json.loads(used) or ([], [])
        self._preload(modules)
        self._arguments.read_signatures(functions)
        return runs

    def _preload(self, modules: Iterable[str]) -> None:
        for name in modules:
            if name not in sys.modules and name not in self._tried:
                self._project.load([name])
            self._tried.add(name)


def _refuse_other_programs() -> None:
    """Stop any program that starts a process. It might wait for ever, or not repeat."""
    for owner, name in ((os, "system"), (os, "fork"), (subprocess.Popen, "_execute_child")):
        setattr(owner, name, stop)


def _refuse_long_sleeps() -> None:
    sleep = time.sleep

    def short_sleep(seconds: Any) -> None:
        if seconds > 0.02:
            raise Stop
        sleep(seconds)

    time.sleep = short_sleep
