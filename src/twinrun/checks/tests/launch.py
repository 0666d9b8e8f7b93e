"""Start the project's runner under a plan, and read what its processes recorded."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import msgspec
from packaging.version import Version

import twinrun.guest
from twinrun.checks.tests.events import read_events
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.selection.opened import counting_opens
from twinrun.model.check import ExecutedOn
from twinrun.runtime.host_lock import host_lock
from twinrun.runtime.sandbox import read_file
from twinrun.runtime.session import Session
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

if TYPE_CHECKING:
    from twinrun.checks.tests.suite import Suite

_DEFAULT_TIMEOUT = 1800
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


def launch(suite: Suite, session: Session, plan: RunPlan, timeout: float | None) -> Run:
    folder = session.scratch / f"tests-{os.urandom(6).hex()}"
    fields = msgspec.to_builtins(plan)
    fields |= {"runner": suite.runner, "root": str(session.root), "named": suite.named}
    folder.with_suffix(".json").write_text(json.dumps(fields))
    command = Command(
        (
            str(session.python),
            str(_LAUNCHER),
            *suite.arguments,
            *_steering(suite, session, folder),
        ),
        cwd=session.directory / (suite.settings.cwd or ""),
        env={
            # So that a set fails in the same words on both sides.
            "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
            **({"PYTEST_XDIST_AUTO_NUM_WORKERS": str(suite.workers)} if suite.workers else {}),
            **suite.env,
            "TWINRUN_SUITE_PLAN": f"{folder}.json",
            "COVERAGE_FILE": f"{folder}/coverage",
        },
    )
    is_sandboxed = session.executed_on is ExecutedOn.SANDBOX
    is_watched = plan.trace and not is_sandboxed
    watched = [p for p in suite.side.source.tree if is_watched and not p.endswith((".py", ".pyi"))]
    with (
        # In the sandbox there is no database or port to share.
        host_lock(suite.side, parallel=suite.settings.parallel or is_sandboxed),
        counting_opens(session.root, watched) as opened,
    ):
        limit = timeout or suite.settings.timeout or _DEFAULT_TIMEOUT
        completed = session.run(command, timeout=limit)
    shown = ("python", *suite.arguments)
    places = (str(session.root), str(session.scratch))
    run = Run(suite.runner, shown, session.executed_on, completed, *places, opened=opened)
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


def _steering(suite: Suite, session: Session, folder: Path) -> list[str]:
    if suite.runner == "unittest":
        # Django's worker processes could not be followed, and its questions not answered.
        is_django = suite.arguments[:2] != ("-m", "unittest")
        return ["--noinput", "--parallel=1"] if is_django else []
    steering = ["-p", "twinrun_suite.pytest_plugin", "-o", f"cache_dir={folder}/cache"]
    if not _has_pytest_configuration(suite) and _is_configured_from_above(session.root):
        steering += ["-c", os.devnull, "--rootdir=.", "--confcutdir=."]
    if _cannot_rewrite_assertions(suite):
        steering.append("--assert=plain")
    return steering


def _cannot_rewrite_assertions(suite: Suite) -> bool:
    """Tell whether this pytest crashes as it rewrites assertions for this Python."""
    python, pytest = (
        suite.side.environment.interpreter,
        suite.side.environment.packages().get("pytest"),
    )
    if not (python and pytest):
        return False
    return any(
        Version(python.minor).release >= since and Version(pytest).release < needed
        for since, needed in _REWRITES_FROM.items()
    )


def _has_pytest_configuration(suite: Suite) -> bool:
    if any(word.startswith(("-c", "--config-file")) for word in suite.arguments):
        return True
    start = PurePosixPath(suite.side.path(suite.settings.cwd or "."))
    places = [start, *start.parents, *(start / word for word in suite.arguments[2:])]
    return any(
        _configures(name, suite.side.source.read(str(place / name)))
        for place in places
        for name in _PYTEST_FILES
    )


def _is_configured_from_above(root: Path) -> bool:
    """Tell whether pytest would find a file of settings above the root, where the sides differ.

    Even one that says nothing of pytest can become its root, or be unreadable in the sandbox.
    """
    return any(os.path.isfile(folder / name) for folder in root.parents for name in _PYTEST_FILES)


def _configures(name: str, data: bytes | None) -> bool:
    return data is not None and bool(re.search(_PYTEST_FILES[name], data))


def _records(session: Session, folder: Path) -> list[bytes]:
    """Return the recorded events of each process."""
    files = sorted(folder.glob("*.jsonl"))
    if session.executed_on is not ExecutedOn.SANDBOX:
        return [file.read_bytes() for file in files]
    found = (read_file(session.scratch, file, _LARGEST_RECORD) for file in files)
    return [data for data in found if data is not None]
