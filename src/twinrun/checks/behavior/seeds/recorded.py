"""The calls that head's tests make. They run in the sandbox, where there is no secret."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.seeds.relevance import likeliest
from twinrun.checks.behavior.seeds.sample import RecordingChoice
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.workers import Worker
from twinrun.source import python as syntax
from twinrun.system.redact import Redactor

_MOST_STEPS = 2_500_000
_MOST_STEPS_FOR_A_SAMPLE = 300_000
_MOST_SECONDS = 12


@dataclass(frozen=True)
class SeedRecorder:
    worker: Worker
    base: SideFiles
    head: SideFiles
    targets: Targets
    pytest_args: Sequence[str]
    timeout: float

    def record(self, choice: RecordingChoice | None) -> list[Program]:
        """Record the chosen tests or, with no choice, as many as the budget allows."""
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
    """Return whether pytest may ignore a file. Ignoring `__init__.py` skips its package."""
    return path not in wanted and not path.endswith(("__init__.py", "conftest.py"))
