"""The calls that head's tests make. They run in the sandbox, where there is no secret."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from twinrun.checks.behavior.memory import Memory, Recorded
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.seeds.relevance import likeliest
from twinrun.checks.behavior.seeds.sample import RecordingChoice
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.workers import Worker
from twinrun.source import python as syntax
from twinrun.system import store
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
    memory: Memory

    def record(self, choice: RecordingChoice | None) -> list[Program]:
        """Record the chosen tests or, with no choice, as many as the budget allows.

        A file that was recorded for the same code, and is itself the same, is not recorded again.
        """
        head, purpose = self.head, "all" if choice is None else f"sample {choice.is_sample}"
        if choice is None:
            files = likeliest(head, head.tests, self.targets)
        else:
            files = list(dict.fromkeys([*(test.file for test in choice.tests), *choice.files]))
        versions = {head.local(path): store.digest(head.read(path)) for path in files}
        kept = self.memory.recall_recordings(purpose)
        kept = {name: each for name, each in kept.items() if each[0] == versions.get(name, "")}
        if missing := [p for p in files if head.local(p) not in kept]:
            if choice is None and kept:
                choice = RecordingChoice((), missing)
            kept |= {head.local(p): (versions[head.local(p)], []) for p in missing}
            for test, lines in self._run(missing, choice):
                name = test.partition("::")[0]
                kept.setdefault(name, (versions.get(name, ""), []))[1].append((test, lines))
            self.memory.keep_recordings(purpose, kept)
        return [self._program(*each) for _, calls in kept.values() for each in calls]

    def _run(self, files: Sequence[str], choice: RecordingChoice | None) -> Iterator[Recorded]:
        head, only = self.head, None
        if choice is not None:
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
        answer, redactor = self.worker.run_once("record", setup, timeout=self.timeout), Redactor()
        # A path of this run would mean nothing in a reproduction.
        paths = [*self.worker.places, "'/tmp/"]
        for line in answer.splitlines():
            with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                test, lines = msgspec.json.decode(line, type=Recorded)
                if redactor.value(lines) == lines and not any(p in line.decode() for p in paths):
                    yield test, lines

    def _program(self, test: str, lines: tuple[str, ...]) -> Program:
        is_edited = self._is_edited(test)
        return Program(lines, is_edited, is_new=is_edited)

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
