"""pip and pip-tools: requirements files, and packages that declare their own test needs."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from twinrun.model.config import Config
from twinrun.model.project import Capability, ManagerRecord
from twinrun.project.conventions import for_tests
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, normalise
from twinrun.project.manifest import Manifest, name_of, read_manifest
from twinrun.project.requirements import read_requirements
from twinrun.runtime.environments import installed
from twinrun.runtime.environments.cutoff import OLDEST_PIP, cutoff_variables
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.search import satisfies
from twinrun.runtime.environments.venv import Environment
from twinrun.runtime.failure import diagnose
from twinrun.runtime.managers import common
from twinrun.runtime.managers.pip_selection import select_for_pip
from twinrun.runtime.managers.protocol import Job, Manager
from twinrun.runtime.plan import Selection
from twinrun.system import store

# The first version with `--python`.
_OLDEST = ">=22.3"
_ELSEWHERE = ("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PIP_LOG")


class Pip(Manager):
    name = "pip"
    credentials = "Set the variable or the index URL that holds it, or add the host to ~/.netrc."

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        return select_for_pip(files, config, python)

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        active = [Path(folder)] if (folder := os.environ.get("VIRTUAL_ENV")) else []
        inside = [checkout / name for name in (".venv", "venv", "env")]
        if any(each in inside for each in active):
            return active
        # An active environment may be anyone's. With nothing declared, any would seem to match.
        is_telling = selection.wanted and active != [Path(sys.prefix)]
        return [each for each in inside if each.is_dir()] or (active if is_telling else [])

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        selection = job.selection
        python, record = self.program(job)
        with store.scratch_dir() as scratch:
            own = self._own_requirements(job, Environment(scratch / "env", job.interpreter))
            target.create()
            listed = [f"--requirement={job.root / path}" for path in selection.requirement_files]
            limits = [f"--constraint={job.root / path}" for path in selection.constraint_files]
            lines = [
                *own.requirements(selection.extras, selection.groups),
                *own.expand(selection.further),
            ]
            (scratch / "declared.txt").write_text("\n".join(lines), encoding="utf-8")
            declared = [f"--requirement={scratch / 'declared.txt'}"] if lines else []
            pip = [python, "-I", "-m", "pip", "--python", str(target.python), "install"]
            pip += ["--no-input", "--no-compile", "--disable-pip-version-check"]
            if listed and self._is_hashed(job):
                # One requirement with no hash would fail a hashed install, so they follow it.
                self._install(job, [*pip, *listed, *limits])
                pins = (f"{n}=={v}\n" for n, v in target.packages().items())
                (scratch / "pins.txt").write_text("".join(pins))
                listed, limits = [], [f"--constraint={scratch / 'pins.txt'}"]
            if listed or declared:
                self._install(job, [*pip, *listed, *declared, *limits])
        # Only the build may have told its name.
        if own.is_package and (published := target.distributions().get(own.name or "")):
            published.remove(target.prefix)
        return record

    def _install(self, job: Job, argv: list[str]) -> None:
        variables = dict.fromkeys(_ELSEWHERE) | {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"}
        done = job.run(argv, variables | cutoff_variables(job.selection.as_of))
        if not done.ok:
            done = common.with_pips_reason(done, job, argv[0], variables)
            raise self._explain(job, diagnose(done, "pip's installation", self.credentials))

    def _explain(self, job: Job, error: PreparationError) -> PreparationError:
        failure, names = error.failure, job.selection.secret_names
        unset = [name for name in names if not os.environ.get(name)]
        if failure.capability is Capability.CREDENTIALS and names:
            remedy = f"Set {' and '.join(unset or names)} to a credential that the server accepts."
            return PreparationError(failure.capability, failure.message, remedy, (), failure.detail)
        return error

    def _is_hashed(self, job: Job) -> bool:
        return read_requirements(job.files.at("."), job.selection.requirement_files).is_hashed

    def _own_requirements(self, job: Job, scratch: Environment) -> Manifest:
        """Return the manifest, completed by a build where its dependencies are computed."""
        manifest = read_manifest(job.files)
        if not job.selection.is_package or manifest.is_static:
            return manifest
        scratch.create()
        self.build(job, scratch, [job.files.project])
        built = next(iter(scratch.distributions().values()))
        lines = built.header("Requires-Dist")

        def needs(extra: str) -> tuple[str, ...]:
            parts = (line.partition(";") for line in lines)
            return tuple(p[0] for p in parts if common.holds(p[2], job.interpreter, extra))

        extras = {normalise(extra): needs(extra) for extra in built.header("Provides-Extra")}
        manifest = replace(manifest, name=built.name, dependencies=needs(""), extras=extras)
        return self._with_test_extras(job.selection, manifest)

    def _with_test_extras(self, selection: Selection, built: Manifest) -> Manifest:
        """Return the manifest with the test extras that only running setup.py has shown."""
        if any(choice.subject in ("extra", "group", "deps") for choice in selection.choices):
            return built
        given = [*selection.requirements, *filter(None, map(name_of, built.dependencies))]
        needed = built.requirements(for_tests(built.extras, given))
        return replace(built, dependencies=tuple(needed))

    def program(self, job: Job) -> tuple[str, ManagerRecord]:
        """Return a Python that has a new enough pip, and the record of that pip."""
        version = _own_pip(job.interpreter)
        needed = OLDEST_PIP if job.selection.as_of else _OLDEST
        if version and satisfies(version, needed):
            return job.interpreter.executable, ManagerRecord(self.name, version)
        tools = job.toolbox.obtain([f"pip{needed}"], job.interpreter)
        return str(tools.python), ManagerRecord(self.name, tools.packages()["pip"], True)


def _own_pip(python: Interpreter) -> str | None:
    found = installed.distributions([Path(python.site)]).get("pip")
    return found.version if found else None


MANAGER = Pip()
