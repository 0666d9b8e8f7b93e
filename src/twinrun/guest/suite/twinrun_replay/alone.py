"""Play one scenario in a process of its own, for a reproduction that runs without twinrun."""

from __future__ import annotations

import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile
from typing import Any, Sequence

from .journal import Channel, Journal
from .runners import pytest_plugin, take_over_unittest

ANSWER_VARIABLE = "TWINRUN_REPLAY_ANSWER"


def replayed(script: str, scenario: dict[str, Any]) -> dict[str, Any]:
    """Run a script again so that it plays its scenario, and return the event that it is about."""
    with tempfile.TemporaryDirectory() as folder:
        answer = os.path.join(folder, "answer.json")
        env = {**os.environ, **scenario["env"], ANSWER_VARIABLE: answer}
        done = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)
        if not os.path.exists(answer):
            raise RuntimeError(f"{scenario['test']} did not run:\n{done.stdout}{done.stderr}")
        with open(answer, encoding="utf-8") as file:
            events = json.load(file)["events"]
    for event in events:
        if event["key"] == scenario["event"]:
            return {**event["fields"], "<error>": event["error"], "<event>": event}
    raise RuntimeError(f"{scenario['test']} no longer gets to {scenario['event']}")


def play_alone(scenario: dict[str, Any], channels: Sequence[type[Channel]]) -> None:
    def keep(transcript: dict[str, Any]) -> None:
        with open(os.environ[ANSWER_VARIABLE], "w", encoding="utf-8") as file:
            json.dump(transcript, file)

    request = {"watched": scenario["watched"], "seed": 0, "seconds": 600, "seconds_each": 300}
    request["scenarios"] = [(scenario["test"], scenario["change"])]
    journal = Journal(request, channels, keep)
    program, *sys.argv = scenario["command"]
    sys.path[0] = os.getcwd() if program == "-m" else os.path.dirname(os.path.abspath(program))
    if sys.argv[:1] == ["pytest"]:
        importlib.import_module("pytest").main(sys.argv[1:], [pytest_plugin(journal)])
        return
    take_over_unittest(journal)
    if program == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv.insert(0, program)
        runpy.run_path(program, run_name="__main__")
