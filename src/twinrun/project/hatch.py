"""Hatch's environments, resolved without Hatch, which would install plugins just to list them."""

import itertools
import re
import sys
from collections.abc import Iterator

from msgspec import Struct

from twinrun.project.conventions import has_runner
from twinrun.project.files import ProjectFiles, Table, normalise, strings, table, tables
from twinrun.project.manifest import Manifest, read_manifest
from twinrun.system.errors import InputError

BUILT_IN_TEST = "hatch-test"
PLATFORM = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)

# The versions are left to Hatch, since each of its releases chooses its own.
_BUILT_IN_SETTINGS: Table = {
    "template": BUILT_IN_TEST,
    "dependencies": ["coverage", "pytest", "pytest-mock", "pytest-rerunfailures", "pytest-xdist"],
    "matrix": [{"python": ["3.15", "3.14", "3.13", "3.12", "3.11", "3.10"]}],
}
_MAPPINGS = ("env-vars", "scripts")
_LISTS = re.compile(r".*(dependencies|commands|features|groups|platforms|include|exclude)")


class HatchEnvironment(Struct, frozen=True):
    name: str
    # The table that it comes from. All members of a matrix share one.
    family: str
    settings: Table
    matrix: dict[str, str] = {}

    @property
    def python(self) -> str:
        return str(self.settings.get("python", ""))

    @property
    def installs_project(self) -> bool:
        return not self.settings.get("skip-install")

    def names(self, key: str) -> tuple[str, ...]:
        return tuple(map(normalise, strings(self.settings.get(key))))

    @property
    def dependencies(self) -> tuple[str, ...]:
        own = strings(self.settings.get("dependencies"))
        return own + strings(self.settings.get("extra-dependencies"))

    def requirements(self, manifest: Manifest) -> list[str]:
        features, groups = self.names("features"), self.names("dependency-groups")
        if self.installs_project or features:
            return [*manifest.requirements(features, groups), *manifest.expand(self.dependencies)]
        return [*manifest.expand(self.dependencies), *manifest.optional((), groups)]


def hatch_settings(files: ProjectFiles) -> Table:
    return files.tool("hatch") | files.toml("hatch.toml")


def environments_file(files: ProjectFiles) -> str:
    return "hatch.toml" if "envs" in files.toml("hatch.toml") else "pyproject.toml"


def declared_environments(files: ProjectFiles) -> list[HatchEnvironment]:
    """Return the first member of each family that the project itself declares."""
    declared = table(hatch_settings(files), "envs")
    families = read_environments(files) if declared else {}
    return [members[0] for name, members in families.items() if name in declared]


def read_environments(files: ProjectFiles) -> dict[str, list[HatchEnvironment]]:
    """Return, by family, the environments that can run on this platform."""
    declared = {name: table(each) for name, each in table(hatch_settings(files), "envs").items()}
    declared.setdefault("default", {})
    declared[BUILT_IN_TEST] = _BUILT_IN_SETTINGS | declared.get(BUILT_IN_TEST, {})
    families = {}
    for name in declared:
        members = _members(name, _inherited(name, declared, ()), files)
        families[name] = [
            each
            for each in members
            if PLATFORM in (strings(each.settings.get("platforms")) or [PLATFORM])
        ]
    return {name: members for name, members in families.items() if members}


def testing_families(files: ProjectFiles) -> list[str]:
    """Return the project's own environments that hold a test runner."""
    manifest = read_manifest(files)
    own = declared_environments(files) + read_environments(files).get("default", [])[:1]
    return list(dict.fromkeys(env.family for env in own if has_runner(env.requirements(manifest))))


def expand_scripts(settings: Table) -> dict[str, tuple[str, ...]]:
    """Return the scripts, with each line that names another script replaced by that script."""
    scripts = table(settings, "extra-scripts") | table(settings, "scripts")

    def expand(name: str, active: frozenset[str]) -> Iterator[str]:
        for line in strings(scripts[name]):
            lenient = "- " if line.startswith("- ") else ""
            first, _, args = line.removeprefix("- ").partition(" ")
            if first not in scripts or first in active:
                yield line
                continue
            for inner in expand(first, active | {first}):
                filled = re.sub(r"\{args(:[^{}]*)?\}", args.replace("\\", r"\\"), inner)
                inner = inner if not args else filled if "{args" in inner else f"{inner} {args}"
                yield inner if inner.startswith("- ") else lenient + inner

    return {name: tuple(expand(name, frozenset([name]))) for name in scripts}


def _inherited(name: str, declared: dict[str, Table], active: tuple[str, ...]) -> Table:
    own = dict(declared[name])
    if own.pop("detached", False):
        return own | {"skip-install": True}
    template = str(own.pop("template", name if name.startswith("hatch-") else "default"))
    if template == name:
        return own
    if template not in declared or template in active:
        message = f"Hatch's environment `{name}` cannot inherit from `{template}`"
        raise InputError(message, "Correct its `template`.")
    base = _inherited(template, declared, (*active, name))
    base.pop("matrix", None)
    return base | own | {"scripts": table(base, "scripts") | table(own, "scripts")}


def _members(family: str, settings: Table, files: ProjectFiles) -> Iterator[HatchEnvironment]:
    overrides = table(settings, "overrides")
    settings = _override(settings, table(overrides, "platform", PLATFORM), PLATFORM, files)
    for variable, options in table(overrides, "env").items():
        if (value := files.variable(variable)) is not None:
            settings = _override(settings, table(options), value, files)
    if "matrix" not in settings:
        yield HatchEnvironment(family, family, settings)
    for matrix in tables(settings.get("matrix")):
        variables = sorted(matrix, key=lambda variable: variable not in ("py", "python"))
        for values in itertools.product(*(strings(matrix[each]) for each in variables)):
            yield _member(family, settings, dict(zip(variables, values, strict=True)), files)


def _member(
    family: str, settings: Table, values: dict[str, str], files: ProjectFiles
) -> HatchEnvironment:
    overrides, parts = table(settings, "overrides"), []
    for variable, value in values.items():
        settings = _override(settings, table(overrides, "matrix", variable), value, files)
    spelling = str(settings.get("matrix-name-format", "{value}"))
    for variable, value in values.items():
        if variable in ("py", "python"):
            settings = settings | {"python": value}
            parts.append(value if value.startswith("py") else f"py{value}")
        else:
            parts.append(spelling.replace("{variable}", variable).replace("{value}", value))
    name = "-".join(parts)
    for pattern, options in table(overrides, "name").items():
        if _matches(pattern, name):
            settings = _override(settings, table(options), name, files)
    matrix = {"python" if key == "py" else key: value for key, value in values.items()}
    name = name if family == "default" else f"{family}.{name}"
    return HatchEnvironment(name, family, settings, matrix)


def _matches(pattern: str, name: str) -> bool:
    try:
        return bool(re.search(pattern, name))
    except re.error as error:
        message = f"Hatch's override `{pattern}` is not a regular expression: {error}"
        raise InputError(message, "Correct it.") from None


def _override(settings: Table, options: Table, trigger: str, files: ProjectFiles) -> Table:
    settings = dict(settings)
    for option, data in options.items():
        key = option.removeprefix("set-")
        listed = data if isinstance(data, list) else [data]
        entries = [each if isinstance(each, dict) else _entry(key, each) for each in listed]
        entries = [each for each in entries if _applies(each, trigger, files)]
        before = settings.get(key) if key == option else None
        if key in _MAPPINGS:
            added = {str(each.get("key")): each.get("value", trigger) for each in entries}
            settings[key] = table(before) | added
        elif _LISTS.fullmatch(key):
            settings[key] = [*strings(before), *(each.get("value") for each in entries)]
        elif entries:
            settings[key] = entries[0].get("value")
    return settings


def _entry(key: str, value: object) -> Table:
    if key not in _MAPPINGS:
        return {"value": value}
    name, equals, text = str(value).partition("=")
    return {"key": name, "value": text} if equals else {"key": name}


def _applies(entry: Table, trigger: str, files: ProjectFiles) -> bool:
    def is_set(condition: str) -> bool:
        name, equals, wanted = condition.partition("=")
        return files.variable(name) == wanted if equals else files.variable(name) is not None

    return (
        trigger in strings(entry.get("if", trigger))
        and PLATFORM in strings(entry.get("platform", PLATFORM))
        and all(map(is_set, strings(entry.get("env"))))
    )
