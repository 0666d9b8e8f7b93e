"""The calls that head's tests make. They run in the sandbox, where there is no secret."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from twinrun.checks.behavior.layout import Layout
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.seeds.files import likeliest
from twinrun.checks.behavior.seeds.sample import Choice
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.workers import Worker
from twinrun.source import python as syntax
from twinrun.system.redact import Redactor

_MOST_STEPS = 2_500_000
_MOST_STEPS_FOR_A_SAMPLE = 300_000
_MOST_SECONDS = 12


@dataclass(frozen=True)
class Recorder:
    worker: Worker
    base: Layout
    head: Layout
    targets: Targets
    pytest_args: Sequence[str]
    timeout: float

    def record(self, choice: Choice | None) -> list[Program]:
        """With no choice, as many tests as the budget allows, the likeliest first."""
        head = self.head
        if not (head.tests if choice is None else choice):
            return []
        if choice is None:
            files, only = likeliest(head, head.tests, self.targets), None
        else:
            files = list(dict.fromkeys([*(test.file for test in choice.tests), *choice.files]))
            only = {
                "tests": [test.id for test in choice.tests],
                "files": [head.local(path) for path in choice.files],
            }
        setup = {
            "pytest_args": self.pytest_args,
            "test_files": [head.local(path) for path in files],
            "other_files": [head.local(p) for p in head.tests if only and _is_skipped(p, files)],
            "only": only,
            "steps": _MOST_STEPS_FOR_A_SAMPLE if choice and choice.is_sample else _MOST_STEPS,
            "seconds": _MOST_SECONDS,
        }
        return self._programs(self.worker.run_once("record", setup, timeout=self.timeout))

    def _programs(self, answer: bytes) -> list[Program]:
        programs, redactor = [], Redactor()
        # A path of this run would mean nothing in a reproduction.
        paths = [*self.worker.places, "'/tmp/"]
        for line in answer.splitlines():
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                test, lines = msgspec.json.decode(line, type=tuple[str, tuple[str, ...]])
                if redactor.value(lines) == lines and not any(p in line.decode() for p in paths):
                    is_edited = self._is_edited(test)
                    programs.append(Program(lines, is_edited, is_new=is_edited))
        return programs

    def _is_edited(self, test: str) -> bool:
        path, _, name = test.partition("[")[0].partition("::")
        old, new = (layout.side.read(path) or b"" for layout in (self.base, self.head))
        if old == new:
            return False
        was, now = (syntax.parse(data).definition(name.replace("::", ".")) for data in (old, new))
        return now is not None and (was is None or was.fingerprint != now.fingerprint)


def _is_skipped(path: str, wanted: Sequence[str]) -> bool:
    """Pytest passes over a whole package if told to ignore its `__init__.py`."""
    return path not in wanted and not path.endswith(("__init__.py", "conftest.py"))
