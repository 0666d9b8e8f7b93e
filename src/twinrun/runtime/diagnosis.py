"""What this machine offers: Git, the sandbox, the managers and the interpreters."""

import platform
import shutil

from msgspec import Struct
from packaging.version import Version

from twinrun import __version__
from twinrun.model.project import PythonRecord
from twinrun.runtime.environments.interpreter import probe
from twinrun.runtime.environments.search import installed_pythons
from twinrun.runtime.managers import MANAGERS
from twinrun.runtime.managers.protocol import version_of
from twinrun.runtime.sandbox import CONTAINMENT, ISOLATION, Gate, Verdict
from twinrun.runtime.sandbox import probe as probe_sandbox
from twinrun.system import store
from twinrun.system.errors import UnavailableError

OLDEST_GIT = Version("2.31")


class FoundProgram(Struct, frozen=True):
    name: str
    path: str | None = None
    version: str | None = None


class PassedOver(Struct, frozen=True):
    """A backend that was tried before the one in use."""

    name: str
    problem: str | None
    remedy: str | None


class Diagnosis(Struct, frozen=True, kw_only=True):
    schema_version: str = "1.0"
    version: str = __version__
    platform: str
    cache: str
    data: str
    git: FoundProgram
    sandbox: FoundProgram
    gates: list[Gate]
    passed_over: list[PassedOver]
    # Whether the gates hold that the user's own changes need, and those that a stranger's do.
    contains_own_code: bool
    contains_untrusted_code: bool
    managers: list[FoundProgram]
    interpreters: list[PythonRecord]

    @property
    def has_git(self) -> bool:
        # Only the first two numbers, since Git prints versions such as 2.39.2.windows.1.
        return Version(".".join((self.git.version or "0").split(".")[:2])) >= OLDEST_GIT


def diagnose() -> Diagnosis:
    pythons = {each.executable: each.record for each in map(probe, installed_pythons()) if each}
    *earlier, last = probe_sandbox()
    return Diagnosis(
        platform=f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        cache=str(store.cache_dir()),
        data=str(store.data_dir()),
        git=_program("git", shutil.which("git")),
        sandbox=_backend(last),
        gates=last.gates,
        passed_over=[
            PassedOver(each.name, gate.problem, gate.remedy)
            for each in earlier
            if (gate := each.failing())
        ],
        contains_own_code=not last.failing(CONTAINMENT),
        contains_untrusted_code=not last.failing(ISOLATION),
        managers=[_program(name, shutil.which(name)) for name in sorted(MANAGERS)],
        interpreters=sorted(pythons.values(), key=lambda p: Version(p.version), reverse=True),
    )


def _backend(verdict: Verdict) -> FoundProgram:
    if not (backend := verdict.backend):
        return FoundProgram(verdict.name)
    if backend.version is None:
        return _program(backend.name, str(backend.program))
    return FoundProgram(backend.name, str(backend.program), str(backend.version))


def _program(name: str, path: str | None) -> FoundProgram:
    try:
        return FoundProgram(name, path, version_of(path) if path else None)
    except UnavailableError:
        return FoundProgram(name, path)
