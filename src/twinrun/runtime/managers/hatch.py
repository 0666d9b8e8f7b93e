"""Hatch's virtual environments, with their matrices, variables and scripts."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import platformdirs

from twinrun.model.config import Config
from twinrun.model.project import Capability, Choice, Failure, ManagerRecord
from twinrun.project import hatch_fields
from twinrun.project.conventions import is_for_tests
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles, strings, table
from twinrun.project.hatch import (
    BUILT_IN_TEST,
    HatchEnvironment,
    environments_file,
    expand_scripts,
    hatch_settings,
    read_environments,
    testing_families,
)
from twinrun.project.manifest import dependency_digests, name_of, read_manifest
from twinrun.project.python import Wish
from twinrun.runtime.environments.cutoff import OLDEST_PIP, cutoff_variables
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.search import meets, satisfies
from twinrun.runtime.environments.venv import Environment, own_uv
from twinrun.runtime.managers import common
from twinrun.runtime.managers.protocol import Job, Manager
from twinrun.runtime.managers.pylock import locked_in
from twinrun.runtime.plan import Locked, Selection
from twinrun.system import store, userfiles
from twinrun.system.errors import InputError

_PREFERRED = ("test", "tests", BUILT_IN_TEST, "default", "dev")
_NOT_FOR_INSTALLING = ("scripts", "extra-scripts", "description", "overrides", "matrix", "path")


class Hatch(Manager):
    name = "hatch"
    credentials = "Put it in the index URL that pip or uv uses, or add the host to ~/.netrc."
    names_environments = True

    def wishes(self, files: ProjectFiles, config: Config) -> tuple[Wish | None, Wish | None]:
        members, _ = _candidates(files, config)
        versions = tuple(dict.fromkeys(each.python for each in members))
        source = f"Hatch's environment `{members[0].family}`"
        return None, Wish(versions, source, is_ordered=False) if all(versions) else None

    def select(self, files: ProjectFiles, config: Config, python: Interpreter | None) -> Selection:
        common.refuse_keys(config, "hatch", "requirements", "constraints", "groups", "extras")
        members, reason = _candidates(files, config)
        fitting = (m for m in members if python and meets(python, Wish((m.python or "3",), "")))
        chosen = next(fitting, members[0])
        settings, manifest = chosen.settings, read_manifest(files)
        _refuse_other_types(chosen)
        file = files.path(environments_file(files))

        def filled(lines: Iterable[str]) -> tuple[str, ...]:
            return tuple(
                hatch_fields.fill_static(each, chosen.name, chosen.matrix) for each in lines
            )

        declared = common.applicable(filled(chosen.requirements(manifest)), python)
        neighbours = common.folders_named(files, declared)
        lock, locked, stale = _lock(files, chosen, declared, python)
        hooks = settings if chosen.installs_project else {}
        before = filled(strings(hooks.get("pre-install-commands")))
        after = filled(strings(hooks.get("post-install-commands")))
        read = [word for line in (*before, *after) for word in line.split() if files.has(word)]
        digests: dict[str, object] = {files.path(name): files.digest(name) for name in read}
        for folder in (files.project, *neighbours):
            digests |= dependency_digests(files.at(folder))
        digests |= {lock: files.at(".").digest(lock)} if lock else {}
        installing = {
            key: value for key, value in settings.items() if key not in _NOT_FOR_INSTALLING
        }
        digests[file] = digests.get(file), repr([installing, hatch_settings(files).get("sources")])
        requirements = common.pins_of(((line, file) for line in declared), locked, lock or "")
        others = (
            line
            for each in read_environments(files).values()
            for line in common.applicable(each[0].requirements(manifest), python)
        )
        is_computed = chosen.installs_project and not manifest.is_static
        wanted = tuple(re.sub(r"\s*@\s*\{root.*", "", line) for line in declared)
        return Selection(
            manager=self.name,
            name=manifest.name,
            is_package=chosen.installs_project,
            environment=chosen.name,
            location=next(iter(strings(settings.get("path"))), None),
            groups=chosen.names("dependency-groups"),
            extras=chosen.names("features"),
            secret_names=tuple(re.findall(r"\{env:(\w+)[^@\s]*@", " ".join(declared))),
            lock=lock,
            locked=locked,
            wanted=None if is_computed or "workspace" in settings else wanted,
            requirements=requirements,
            pins=common.pins_of((line, file) for line in others) | requirements,
            neighbours=tuple(neighbours),
            variables={key: filled([value])[0] for key, value in _variables(chosen).items()},
            included_variables=strings(settings.get("env-include")),
            excluded_variables=strings(settings.get("env-exclude")),
            scripts={name: filled(lines) for name, lines in expand_scripts(settings).items()},
            before_build=before,
            after_build=after,
            plugins=strings(table(hatch_settings(files), "env").get("requires")),
            inputs=tuple(digests),
            stale=stale,
            fingerprint=store.digest(digests),
            choices=(Choice("environment", chosen.name, reason),),
        )

    def usual_places(self, checkout: Path, selection: Selection) -> Iterable[Path]:
        if named := os.environ.get("HATCH_ENV_TYPE_VIRTUAL_PATH") or selection.location:
            return [checkout / named]
        own_id = common.path_id(str(checkout))
        project = selection.name or f"{own_id}-unmanaged"
        name = project if selection.environment == "default" else str(selection.environment)
        home = checkout / _environments_folder()
        is_flat = home == Path.home() / ".virtualenvs" or home.is_relative_to(checkout)
        return [home / name if is_flat else home / project / own_id / name]

    def install(self, job: Job, target: Environment) -> ManagerRecord:
        if job.selection.lock:
            # Hatch would rewrite the lock as it installs.
            target.create()
            argv = [own_uv(), "pip", "sync", "--python", str(target.python)]
            self.require(job.run([*argv, job.root / job.selection.lock]))
            return ManagerRecord(self.name)
        program, record = self.locate(job)
        python = job.interpreter.executable
        with store.scratch_dir() as scratch:
            (scratch / "config.toml").touch()
            variables = {
                "HATCH_ENV_TYPE_VIRTUAL_PATH": str(target.prefix),
                "HATCH_DATA_DIR": str(scratch / "data"),
                "HATCH_CACHE_DIR": str(scratch / "cache"),
                "HATCH_CONFIG": str(scratch / "config.toml"),
                "HATCH_PYTHON": python,
                # Where an environment names a version, Hatch looks on PATH, and then downloads it.
                "PATH": os.pathsep.join([os.path.dirname(python), *os.get_exec_path()]),
                f"HATCH_PYTHON_CUSTOM_SOURCE_{job.interpreter.minor.replace('.', '_')}": "none:",
                "PIP_NO_INPUT": "1",
                "PIP_COMPILE": "0",
                **dict.fromkeys(("HATCH_ENV", "HATCH_ENV_ACTIVE", "HATCH_PROJECT")),
                **cutoff_variables(job.selection.as_of),
            }
            done = job.run([program, "env", "create", str(job.selection.environment)], variables)
        if not done.ok:
            own = {k: self.fill_in(v, job.directory) for k, v in job.selection.variables.items()}
            self.require(common.with_pips_reason(done, job, python, own))
        if job.selection.as_of:
            _require_cutoff(job.selection, target.packages().get("pip"))
        return record

    def fill_in(
        self,
        template: str,
        directory: Path,
        args: Sequence[str] = (),
        inherited: Mapping[str, str] = os.environ,
    ) -> str:
        if args and "{args" not in template:
            template += " {args}"
        return hatch_fields.fill(template, directory, args, inherited)


def _candidates(files: ProjectFiles, config: Config) -> tuple[list[HatchEnvironment], str]:
    """Return the members of one family, and why it was chosen."""
    families = read_environments(files)
    if name := config.environment:
        members = {each.name: [each] for group in families.values() for each in group} | families
        if name not in members:
            remedy = userfiles.suggest(name, set(members)) or f"It has: {', '.join(families)}."
            raise InputError(f"Hatch has no environment `{name}` for this platform", remedy)
        return members[name], "selected"
    testing = testing_families(files)
    preferred = [name for name in _PREFERRED if name in testing]
    preferred += filter(is_for_tests, testing)
    if preferred or len(testing) == 1:
        return families[(preferred or testing)[0]], "holds what the tests need"
    if testing:
        raise PreparationError(
            Capability.AMBIGUOUS,
            f"several of Hatch's environments could run the tests: {', '.join(testing)}",
            f'Select one: `environment = "{testing[0]}"` in [tool.twinrun], or --environment.',
            tuple(testing),
        )
    if named := next(filter(is_for_tests, families), None):
        return families[named], "named for the tests"
    return families.get("default") or families[BUILT_IN_TEST], "Hatch's default"


def _variables(chosen: HatchEnvironment) -> dict[str, str]:
    variables = {name: str(value) for name, value in table(chosen.settings, "env-vars").items()}
    if chosen.family == BUILT_IN_TEST and not chosen.settings.get("randomize"):
        # As `hatch test` does, for the plugin that this environment always has.
        variables["PYTEST_ADDOPTS"] = f"{variables.get('PYTEST_ADDOPTS', '')} -p no:randomly"
    return variables | {"HATCH_ENV_ACTIVE": chosen.name}


def _refuse_other_types(chosen: HatchEnvironment) -> None:
    if (kind := chosen.settings.get("type", "virtual")) != "virtual":
        raise PreparationError(
            Capability.MANAGER,
            f"Hatch's environment `{chosen.name}` has the type `{kind}`, not `virtual`",
            f"Run `hatch env create {chosen.name}`, and select what `hatch env find {chosen.name}` "
            "prints with --environment.",
        )


def _require_cutoff(selection: Selection, pip: str | None) -> None:
    """Raise unless Hatch's installer can have heeded the day, which it gets in a variable."""
    if pip and not satisfies(pip, OLDEST_PIP):
        message = f"Hatch installs with pip {pip}, which cannot install as of a day"
        raise PreparationError(Capability.MANAGER, message, "Upgrade Hatch, or drop `as_of`.")
    variable = "PIP_UPLOADED_PRIOR_TO" if pip else "UV_EXCLUDE_NEWER"
    if not selection.admits(variable):
        message = f"Hatch's environment withholds {variable}, which `as_of` needs"
        remedy = "Let it through `env-include` and `env-exclude`, or drop `as_of`."
        raise PreparationError(Capability.MANAGER, message, remedy)


def _lock(
    files: ProjectFiles, chosen: HatchEnvironment, declared: list[str], python: Interpreter | None
) -> tuple[str | None, dict[str, Locked], Failure | None]:
    if not chosen.settings.get("locked", hatch_settings(files).get("lock-envs")):
        return None, {}, None
    usual = (
        "pylock.toml"
        if chosen.name == "default"
        else f"pylock.{chosen.name.replace('.', '-')}.toml"
    )
    name = str(chosen.settings.get("lock-filename", usual))
    locked = locked_in(common.read_lock(files, name, "hatch env lock"), python)
    versions = {package: each.version for package, each in locked.items()}
    unmet = common.first_unmet(
        [line for line in declared if name_of(line) and "{root" not in line], versions
    )
    stale = common.stale_lock(files.path(name), f"hatch env lock {chosen.name}", unmet).failure
    return files.path(name), locked, stale if unmet or not files.has(name) else None


def _environments_folder() -> Path:
    file = (
        os.environ.get("HATCH_CONFIG")
        or platformdirs.user_config_path("hatch", False) / "config.toml"
    )
    folders = {}
    with contextlib.suppress(InputError):
        folders = table(userfiles.parse_toml(userfiles.read_bytes(Path(file)), str(file)), "dirs")
    data = os.environ.get("HATCH_DATA_DIR") or folders.get("data")
    usual = Path(data or platformdirs.user_data_path("hatch", False), "env", "virtual")
    return Path(os.path.expandvars(table(folders, "env").get("virtual") or usual)).expanduser()


MANAGER = Hatch()
