"""The tests of one side, and how the project runs them."""

import contextlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import msgspec

import twinrun.guest
from twinrun.config import CheckConfig
from twinrun.discovery import declaration_of
from twinrun.errors import UnavailableError
from twinrun.model.check import ExecutedOn
from twinrun.process import Command
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side
from twinrun.testrun.events import read_events
from twinrun.testrun.layout import is_prose
from twinrun.testrun.opened import watch_for_opening
from twinrun.testrun.plan import Plan
from twinrun.testrun.run import Run

RUNNERS = ("pytest", "unittest")
DEFAULT_TIMEOUT = 1800

_LAUNCHER = Path(twinrun.guest.__file__).parent / "suite" / "twinrun_launch.py"
_LARGEST_RECORD = 2**30
# Each file that can configure pytest, and what it must hold to do so.
_PYTEST_FILES = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), rb""),
    "pyproject.toml": rb"(?m)^\s*\[tool\.pytest",
    "tox.ini": rb"(?m)^\[pytest\]",
    "setup.cfg": rb"(?m)^\[tool:pytest\]",
}
# By Python, the first pytest that can rewrite assertions on it without crashing.
_REWRITES_FROM = {(3, 10): (6, 2, 4), (3, 14): (7, 3, 2)}


@dataclass(frozen=True)
class Suite:
    side: Side
    runner: str
    # What follows `python` when the user runs the tests.
    arguments: tuple[str, ...]
    settings: CheckConfig
    env: Mapping[str, str]
    # Test files to run even if the runner's pattern would pass them over.
    named: tuple[str, ...] = ()

    @classmethod
    def of(cls, side: Side, runner: str, *, declared_by: Side | None = None) -> "Suite":
        settings = side.config.check(runner)
        declared = declaration_of(declared_by or side, runner)
        args = declared.args if settings.args is None else settings.args
        arguments = (*(declared.program or ("-m", runner)), *args)
        return cls(side, runner, arguments, settings, declared.env | (settings.env or {}))

    def on(self, side: Side) -> "Suite":
        """The same command, on other files."""
        return replace(self, side=side)

    @property
    def borrows_runner(self) -> bool:
        """Whether the tests are for pytest, though the project names it in no list of its own."""
        plan = self.side.plan
        is_declared = self.runner != "pytest" or "pytest" in plan.pins or plan.failure
        return not (is_declared or "pytest" in self.side.packages())

    def session(self, work: Work = Work.OWN_CHECK) -> contextlib.AbstractContextManager[Session]:
        if self.borrows_runner:
            return self.side.tool_session(["pytest"], with_project=True, work=work)
        return self.side.session(work)

    def run(self, plan: Plan, *, work: Work = Work.OWN_CHECK) -> Run:
        with self.session(work) as session:
            return self.run_in(session, plan)

    def run_in(self, session: Session, plan: Plan, *, timeout: float | None = None) -> Run:
        folder = session.scratch / f"tests-{os.urandom(6).hex()}"
        fields = msgspec.to_builtins(plan)
        fields |= {"runner": self.runner, "root": str(session.root), "named": self.named}
        folder.with_suffix(".json").write_text(json.dumps(fields))
        command = Command(
            (
                str(session.python),
                str(_LAUNCHER),
                *self.arguments,
                *self._steering(session, folder),
            ),
            cwd=session.directory / (self.settings.cwd or ""),
            env={
                # So that a set fails in the same words on both sides.
                "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
                **self.env,
                "TWINRUN_SUITE_PLAN": f"{folder}.json",
                "COVERAGE_FILE": f"{folder}/coverage",
            },
        )
        # In the sandbox there is no database or port to share.
        is_sandboxed = session.executed_on is ExecutedOn.SANDBOX
        documents = filter(
            is_prose, self.side.source.tree if plan.trace and not is_sandboxed else ()
        )
        with (
            self.side.turn(self.settings.parallel or is_sandboxed),
            watch_for_opening(session.root, list(documents)) as unopened,
        ):
            limit = timeout or self.settings.timeout or DEFAULT_TIMEOUT
            completed = session.run(command, timeout=limit)
        shown = ("python", *self.arguments)
        places = (str(session.root), str(session.scratch))
        run = Run(self.runner, shown, session.executed_on, completed, *places, unopened=unopened)
        for data in _records(session, folder):
            run.add_process(read_events(data))
        run.conclude()
        if not run.version and any("No module named pytest" in f.message for f in run.failures):
            raise UnavailableError(
                "pytest is not installed in the project's environment",
                "Add it to the project's development dependencies, or select the group or extra "
                "that has it with `groups` or `extras`.",
            )
        return run

    def _steering(self, session: Session, folder: Path) -> list[str]:
        if self.runner == "unittest":
            # Django's worker processes could not be followed, and its questions not answered.
            is_django = self.arguments[:2] != ("-m", "unittest")
            return ["--noinput", "--parallel=1"] if is_django else []
        steering = ["-p", "twinrun_suite.pytest_plugin", "-o", f"cache_dir={folder}/cache"]
        if not self._has_pytest_configuration() and _is_configured_from_above(session.root):
            steering += ["-c", os.devnull, "--rootdir=.", "--confcutdir=."]
        if self._cannot_rewrite_assertions():
            steering.append("--assert=plain")
        return steering

    def _cannot_rewrite_assertions(self) -> bool:
        """The tests' verdicts are the same without, but the messages show no values."""
        python, pytest = self.side.plan.interpreter, self.side.packages().get("pytest")
        if not (python and pytest):
            return False
        return any(
            _numbers(python.minor) >= since and _numbers(pytest) < needed
            for since, needed in _REWRITES_FROM.items()
        )

    def _has_pytest_configuration(self) -> bool:
        if any(word.startswith(("-c", "--config-file")) for word in self.arguments):
            return True
        start = PurePosixPath(self.side.path(self.settings.cwd or "."))
        places = [start, *start.parents, *(start / word for word in self.arguments[2:])]
        return any(
            _configures(name, self.side.source.read(str(place / name)))
            for place in places
            for name in _PYTEST_FILES
        )


def _is_configured_from_above(root: Path) -> bool:
    """pytest looks for its configuration all the way up, and there the two sides differ."""
    for file in (folder / name for folder in root.parents for name in _PYTEST_FILES):
        with contextlib.suppress(OSError):
            if _configures(file.name, file.read_bytes()):
                return True
    return False


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def _configures(name: str, data: bytes | None) -> bool:
    return data is not None and bool(re.search(_PYTEST_FILES[name], data))


def _records(session: Session, folder: Path) -> list[bytes]:
    """One for each process."""
    from twinrun.sandbox import read_file

    found = (
        read_file(session.scratch, file, _LARGEST_RECORD) for file in sorted(folder.glob("*.jsonl"))
    )
    return [data for data in found if data is not None]
