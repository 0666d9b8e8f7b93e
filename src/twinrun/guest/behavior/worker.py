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
from typing import Any

from .catalog import catalog
from .execute import Executor, stop
from .forks import in_forks
from .project import Project
from .tracing import Stop, Tracer


def main(setup: dict[str, Any]) -> None:
    requests, answers = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    void = os.open(os.devnull, os.O_RDWR)
    os.dup2(void, 0)
    os.dup2(void, 1)
    warnings.simplefilter("ignore")
    warnings.showwarning = lambda *_, **__: None
    logging.disable()
    _refuse_long_sleeps()
    project = Project(setup)
    errors = project.load(setup["load"])
    hello = {
        "strangers": project.strangers(),
        "errors": errors,
        "catalog": catalog(project),
        "version": project.version(),
    }
    executor = Executor(project, Tracer(setup, project))
    os.dup2(void, 2)
    answers.write(json.dumps(hello).encode() + b"\n")
    answers.flush()
    for line in requests:
        answers.write(b"[" + b",".join(_answer(json.loads(line), project, executor)) + b"]\n")
        answers.flush()


def _answer(request: dict[str, Any], project: Project, executor: Executor) -> list[bytes]:
    # What is done here, before the fork, serves later requests too.
    for statement in dict.fromkeys(line for program in request["programs"] for line in program):
        if statement.startswith(("import ", "from ")):
            _preload([statement.split()[1]], project)
    # A collection in a fork would copy every page that holds an object.
    gc.freeze()

    def run(program: list[str] | None) -> object:
        if program is None:
            return list(sys.modules)
        return executor.run(program, request["seed"], request["compares"])

    def prepare() -> None:
        _refuse_other_programs()
        if request["replace"]:
            project.replace(*request["replace"])

    *runs, loaded = in_forks([*request["programs"], None], run, seconds=3, prepare=prepare)
    _preload(json.loads(loaded) or [], project)
    return runs


_tried: set[str] = set()


def _preload(modules: list[str], project: Project) -> None:
    project.load([name for name in modules if name not in sys.modules and name not in _tried])
    _tried.update(modules)


def _refuse_other_programs() -> None:
    """An editor or a pager would wait for ever, and no two runs of a program need agree."""
    for owner, name in ((os, "system"), (os, "fork"), (subprocess.Popen, "_execute_child")):
        setattr(owner, name, stop)


def _refuse_long_sleeps() -> None:
    sleep = time.sleep

    def short_sleep(seconds: Any) -> None:
        if seconds > 0.02:
            raise Stop
        sleep(seconds)

    time.sleep = short_sleep
