"""Environments for tools that the project's own environment lacks."""

import contextlib
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError
from twinrun.runtime.environments.cutoff import cutoff_variables
from twinrun.runtime.environments.indexes import uv_follows_pip
from twinrun.runtime.environments.interpreter import Interpreter, probe
from twinrun.runtime.environments.shared import EnvironmentInfo, SharedEnvironment
from twinrun.runtime.environments.venv import UV_NEUTRAL, Environment, own_uv
from twinrun.runtime.failure import diagnose
from twinrun.system import process, redact, store
from twinrun.system.errors import UnavailableError

INSTALL_TIMEOUT = 3600


class Toolbox(Struct, frozen=True):
    """Hands out tool environments, and keeps them from being cleaned away while `held` lasts."""

    held: contextlib.ExitStack
    progress: Callable[[str], None]
    day: date | None = None

    def as_of(self, day: date | None) -> "Toolbox":
        """Return a toolbox that prefers the releases of that day."""
        return replace(self, day=day)

    def standalone(self, requirements: Sequence[str], python: Interpreter | None) -> Environment:
        """Install tools alone, on the project's Python if possible, as they may parse with it."""
        own = own_interpreter()
        if python and python != own:
            shared = self._shared(requirements, python, {}, ())
            refused = shared.folder.with_suffix(".unfit")
            try:
                if not refused.exists():
                    return self.obtain(requirements, python)
            except PreparationError as error:
                if error.failure.capability is not Capability.INTERPRETER:
                    raise
                store.publish(refused, b"")
        return self.obtain(requirements, own)

    def obtain(
        self,
        requirements: Sequence[str],
        python: Interpreter,
        exactly: Mapping[str, str] | None = None,
        without: Collection[str] = (),
    ) -> Environment:
        """Return an environment with some tools.

        `exactly` fixes versions, and `without` drops packages.
        """
        title = redact.redact(" ".join(requirements))

        def fill(prefix: Path) -> EnvironmentInfo:
            environment = Environment(prefix, python)
            self.progress(f"installing {title}")
            environment.create()
            _install(requirements, environment, exactly or {}, self.day)
            for name, each in environment.distributions().items():
                if name in without:
                    each.remove(environment.prefix)
            return EnvironmentInfo(kind="tools", title=title)

        shared = self._shared(requirements, python, exactly or {}, without)
        shared.obtain(fill, self.held)
        return shared.environment

    def _shared(
        self,
        requirements: Sequence[str],
        python: Interpreter,
        exactly: Mapping[str, str],
        without: Collection[str],
    ) -> SharedEnvironment:
        key = ["tools", sorted(requirements), dict(exactly), sorted(without), self.day]
        return SharedEnvironment(key, python)


def own_interpreter() -> Interpreter:
    """Return the installation under twinrun itself. It runs tools and managers, never a project."""
    if found := probe(Path(getattr(sys, "_base_executable", sys.executable))):
        return found
    raise UnavailableError("twinrun's own Python does not answer", "Install twinrun again.")


def _install(
    requirements: Sequence[str],
    environment: Environment,
    exactly: Mapping[str, str],
    day: date | None,
) -> None:
    if not requirements:
        return
    options, variables = uv_follows_pip()
    with store.scratch_dir() as scratch:
        pins = "".join(f"{name}=={version}\n" for name, version in exactly.items())
        (scratch / "exactly.txt").write_text(pins)
        argv = [own_uv(), "pip", "install", "--quiet", "--python", str(environment.python)]
        argv += [*options, "--constraint=exactly.txt", "--", *requirements]
        # A tool that is required in a version from after that day is installed all the same.
        for cutoff in (cutoff_variables(day), {}) if day else ({},):
            command = process.Command(argv, scratch, UV_NEUTRAL | variables | cutoff)
            if (done := process.run(command, timeout=INSTALL_TIMEOUT)).ok:
                return
    title = " ".join(requirements)
    error = diagnose(done, f"installing {title}")
    if (
        error.failure.capability is Capability.LOCK
        and exactly
        and "not found in the" not in done.output
    ):
        cause = " ".join(done.excerpt(6).split())
        raise PreparationError(
            Capability.LOCK,
            f"{title} conflicts with the project's own packages: {cause}",
            "Add a version that fits to the project's development dependencies.",
        )
    raise error
