"""The commands of tox environments, in INI or TOML."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from twinrun.project.discovery.commands import UNKNOWN, recognise, split_words
from twinrun.project.discovery.declaration import Mention
from twinrun.project.discovery.dependencies import dependency_group, expand, extra
from twinrun.project.discovery.files import Files, join, strings
from twinrun.project.files import Table, parse_ini, table
from twinrun.system.errors import InputError

BASE_ENVIRONMENT = "tox's base environment"

_CONDITION = re.compile(r"([\w!{}.,-]+):\s+(.*)")
_SUBSTITUTION = re.compile(r"(?<!\\)\{([^{}]*)\}")
_DEEPEST_REFERENCE = 10
_VALUES = {"toxinidir": ".", "toxroot": ".", "/": "/", "envpython": "python", "envbindir": "bin"}


class _Environment(NamedTuple):
    name: str | None
    commands: Sequence[Sequence[str]]
    deps: Sequence[str]
    groups: Sequence[str]
    extras: Sequence[str]
    variables: dict[str, str]
    folder: str


def tox_mentions(files: Files) -> Iterator[Mention]:
    manifest = files.document(join(files.project, "pyproject.toml")) or {}
    source, environments = _environments(files, manifest)
    for env in environments:
        calls = list(filter(None, map(recognise, env.commands)))
        if not calls or UNKNOWN in env.folder:
            continue
        requirements = (
            *expand(files, env.deps, files.project),
            *(line for name in env.groups for line in dependency_group(manifest, name)),
            *(line for name in env.extras for line in extra(manifest, name)),
        )
        for call in calls:
            yield Mention(
                tool=call.tool,
                words=call.words,
                program=call.program,
                source=source,
                place=f"the tox environment `{env.name}`" if env.name else BASE_ENVIRONMENT,
                folder=join(files.project, env.folder),
                requirements=requirements,
                env={name: value for name, value in env.variables.items() if UNKNOWN not in value},
            )


def _environments(files: Files, manifest: Table) -> tuple[str, Iterator[_Environment]]:
    for name in ("tox.ini", "setup.cfg"):
        document = files.document(path := join(files.project, name)) or {}
        if any(section.startswith("testenv") for section in document):
            return path, _from_ini(document)
    path, native = join(files.project, "pyproject.toml"), table(manifest, "tool", "tox")
    if legacy := native.get("legacy_tox_ini"):
        with contextlib.suppress(InputError):
            return path, _from_ini(parse_ini(str(legacy), path))
    if not native:
        native = files.document(path := join(files.project, "tox.toml")) or {}
    return path, _from_toml(native)


def _from_ini(document: Table) -> Iterator[_Environment]:
    for section, own in document.items():
        if section.partition(":")[0] != "testenv":
            continue
        name = section.partition(":")[2] or None
        settings = _spelled_alike(table(document, "testenv")) | _spelled_alike(own)
        if (name and "commands" not in own) or settings.get("ignoreoutcome", "").lower() == "true":
            continue
        lines = {key: _lines(value, document) for key, value in settings.items()}
        # A command such as `lint: flake8` stands for an environment of that name.
        for condition in dict.fromkeys(when for when, _ in lines.get("commands", ())):
            yield _ini_environment(name, condition, lines)


def _ini_environment(
    name: str | None, condition: str, lines: dict[str, list[tuple[str, str]]]
) -> _Environment:
    if condition and "{" in (name or ""):
        name = condition  # One of the environments that a section such as `lint-{a,b}` stands for.
    factors = _factors(condition) | _factors(name or "")

    def value(key: str) -> list[str]:
        return [line for when, line in lines.get(key, ()) if not when or _factors(when) & factors]

    def listed(key: str) -> list[str]:
        return re.findall(r"[\w.-]+", " ".join(value(key)))

    is_usual = not condition or condition.startswith(("py", "!", "test"))
    commands = [line for when, line in lines["commands"] if when == condition]
    assignments = (line.partition("=") for line in value("setenv"))
    return _Environment(
        name or (None if is_usual else condition),
        [split_words(line) for line in commands if not line.startswith(("-", "!"))],
        value("deps"),
        listed("dependencygroups"),
        listed("extras"),
        {key.strip(): text.strip() for key, equals, text in assignments if equals},
        next(iter(value("changedir")), "."),
    )


def _from_toml(config: Table) -> Iterator[_Environment]:
    base = table(config, "env_run_base")
    for name, own in [(None, base), *table(config, "env").items()]:
        settings = base | table(own)
        commands = table(own).get("commands")
        if not isinstance(commands, list) or settings.get("ignore_outcome"):
            continue
        variables = table(settings, "set_env")
        yield _Environment(
            name,
            [_toml_words(command) for command in commands if isinstance(command, list)],
            [_substituted(line, {}) for line in strings(settings.get("deps"))],
            strings(settings.get("dependency_groups")),
            strings(settings.get("extras")),
            {k: _substituted(v, {}) for k, v in variables.items() if isinstance(v, str)},
            _substituted(str(settings.get("change_dir", ".")), {}),
        )


def _toml_words(command: list[object]) -> list[str]:
    words: list[str] = []
    for item in command:
        if not isinstance(item, dict):
            words.append(str(item))
        else:
            words += strings(item.get("default")) if item.get("replace") == "posargs" else UNKNOWN
    return list(filter(None, (_substituted(word, {}) for word in words)))


def _lines(value: str, document: Table) -> list[tuple[str, str]]:
    """Each line with its factor condition, which is empty for most."""
    text = _substituted(value.replace("\\\n", " "), document).replace(" []", "")
    stripped = filter(None, map(str.strip, text.splitlines()))
    return [(m[1], m[2]) if (m := _CONDITION.fullmatch(line)) else ("", line) for line in stripped]


def _substituted(text: str, document: Table) -> str:
    def value(match: re.Match[str]) -> str:
        kind, _, rest = match[1].partition(":")
        if reference := re.fullmatch(r"\[(.+)\](.+)", match[1]):
            return str(table(document, reference[1]).get(reference[2], "")).replace("\\\n", " ")
        if kind == "posargs":
            return rest
        if kind == "env" and ":" in rest:
            return rest.partition(":")[2]
        if re.fullmatch(r"[\w.!-]*(,[\w.!-]*)+", match[1]):
            return match[1]  # Alternatives in a condition.
        return _VALUES.get(kind.replace("_", ""), UNKNOWN)

    for _ in range(_DEEPEST_REFERENCE):
        text, count = _SUBSTITUTION.subn(value, text)
        if not count or len(text) > 100_000:
            break
    return text


def _spelled_alike(settings: Table) -> dict[str, str]:
    return {key.replace("_", ""): value for key, value in settings.items()}


def _factors(condition: str) -> set[str]:
    return set(re.findall(r"(?<![!\w.])[\w.]+", condition))
