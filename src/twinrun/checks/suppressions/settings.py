"""What a change does to the checks themselves: which of them run, how, and by what rules."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping

import msgspec

from twinrun.model.config import Config, read_project_config
from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.project.discovery import Declaration
from twinrun.project.discovery.precommit import hook_file, running_hooks
from twinrun.project.discovery.settings import flattened, sections_of
from twinrun.project.discovery.tools import TOOLS
from twinrun.project.files import ProjectFiles, join, relative
from twinrun.project.manifest import by_package
from twinrun.runtime.side import Side
from twinrun.source.git import Diff
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_Values = Mapping[str, str]

_RUNNERS = {"pytest", "unittest"}
_MOST_NAMED = 3
_MOST_DETAILED = 20
_TIGHTENING = re.compile(r"checks\..+\.(enabled|required)")


def weakened_settings(base: Side, head: Side, diff: Diff) -> Iterator[Observation]:
    before, after = base.discovery.declarations(), head.discovery.declarations()
    dropped = set()
    for name, old in before.items():
        new = after.get(name)
        if new is None and name in _RUNNERS and after.keys() & _RUNNERS:
            continue  # The other runner has taken its tests over.
        if new is None or (old.place and not new.place):
            dropped.add(name)
            message = f"{name} is no longer run by {old.place or 'the project'}"
            yield _observation("check-dropped", message, _in_head(old.source, diff), name)
        else:
            yield from _changed_command(name, old, new, diff)
        if new and name in TOOLS:
            yield from _changed_sections(name, base, head, diff)
    if before.keys() & after.keys() & _RUNNERS:
        yield from _changed_sections("coverage", base, head, diff)
    yield from _dropped_hooks(base.discovery.files, head.discovery.files, dropped)
    yield from _changed_own_config(base, head, diff)
    yield from _newly_ignored(head.discovery.files, diff)


def _changed_command(
    name: str, old: Declaration, new: Declaration, diff: Diff
) -> Iterator[Observation]:
    sources = (new.source, _in_head(old.source, diff), *(p for p in diff.paths if "tox." in p))
    edited = [path for path in sources if path in diff.paths]
    before, after = _command_values(old), _command_values(new)
    before |= {f"with {each}": "yes" for each in by_package(old.companions)}
    kept = {f"with {each}": "yes" for each in by_package(new.companions)}
    after |= {key: value for key, value in kept.items() if key in before}
    if edited and before != after:
        yield _difference("command-changed", f"the way {name} runs", edited[0], before, after, diff)


def _command_values(declaration: Declaration) -> dict[str, str]:
    runs = declaration.invocations
    selections = [each.selection for each in runs if each.selection]
    values = {
        "arguments": "; ".join(" ".join(each.options + each.patterns) for each in runs),
        "files": "; ".join(pattern for each in selections for pattern in each.include),
        "exclude": "; ".join(pattern for each in selections for pattern in each.exclude),
        "types": "; ".join(" ".join(each.suffixes) for each in selections),
    }
    return {key: value for key, value in values.items() if value.strip("; ")}


def _changed_sections(name: str, base: Side, head: Side, diff: Diff) -> Iterator[Observation]:
    """Yield the changed settings by folder, so that they may move between its files."""
    (before, old_paths), (after, paths) = _by_folder(name, base), _by_folder(name, head)
    # Ruff's linter and formatter share keys, which are reported once.
    if (
        name == "ruff-format"
        and "ruff" in base.discovery.declarations().keys() & head.discovery.declarations().keys()
    ):
        before, after = (
            {
                folder: {k: v for k, v in values.items() if k.startswith("format.")}
                for folder, values in side.items()
            }
            for side in (before, after)
        )
    for folder in sorted(before.keys() | after.keys()):
        old, new = before.get(folder, {}), after.get(folder, {})
        if old != new:
            files = [*paths.get(folder, ()), *old_paths.get(folder, ())]
            path = next((each for each in files if each in diff.paths), files[0])
            yield _difference("config-changed", f"{name}'s configuration", path, old, new, diff)


def _by_folder(name: str, side: Side) -> tuple[dict[str, dict[str, str]], dict[str, list[str]]]:
    declaration = side.discovery.declarations().get(name)
    values: dict[str, dict[str, str]] = {}
    paths: dict[str, list[str]] = {}
    for section in sections_of(
        side.discovery.files, name, declaration.invocations if declaration else ()
    ):
        folder = relative(section.folder, side.project)
        inherited = dict(flattened(section.values))
        own = values.setdefault(folder, {})
        own |= {f"{key} (inherited)" if key in own else key: v for key, v in inherited.items()}
        paths.setdefault(folder, []).append(section.path)
    return values, paths


def _dropped_hooks(
    base: ProjectFiles, head: ProjectFiles, reported: set[str]
) -> Iterator[Observation]:
    """Yield the dropped hooks of any kind, even those that twinrun does not run."""
    path = hook_file(head) or hook_file(base)
    for name in sorted(running_hooks(base) - running_hooks(head) - reported):
        yield _observation(
            "check-dropped", f"the pre-commit hook `{name}` no longer runs", path, name
        )


def _changed_own_config(base: Side, head: Side, diff: Diff) -> Iterator[Observation]:
    names = ("twinrun.toml", "pyproject.toml")
    files = [join(folder, name) for folder in head.discovery.files.folders for name in names]
    edited = [path for path in files if path in diff.paths]
    if not edited:
        return
    old, new = _own_config(base), _own_config(head)
    before, after = _own_values(old), _own_values(new)
    added = [
        n for n, each in new.checks.items() if (each.command or each.script) and n not in old.checks
    ]
    for key in before.keys() | after.keys():
        is_new_check = key.startswith(tuple(f"checks.{name}." for name in added))
        is_tighter = _TIGHTENING.fullmatch(key) and (
            after.get(key) == "True" or (key not in after and before[key] == "False")
        )
        if is_new_check or is_tighter or (key.startswith("accept.") and key not in after):
            before.pop(key, None)
            after.pop(key, None)
    if before != after:
        yield _difference(
            "config-changed", "twinrun's configuration", edited[0], before, after, diff
        )


def _own_config(side: Side) -> Config:
    """Return the repository's own, without what this invocation adds."""
    with contextlib.suppress(InputError):
        return read_project_config(side.source.read, side.project)
    return Config()


def _own_values(config: Config) -> dict[str, str]:
    plain = msgspec.json.decode(msgspec.json.encode(config))
    plain["accept"] = {each.id: "accepted" for each in config.accept}
    for settings in plain["checks"].values():
        # A variable may hold a secret, and a time limit lets nothing through.
        settings["env"] = sorted(settings["env"] or ()) or None
        del settings["timeout"]
    del plain["version"]
    return {key: value for key, value in flattened(plain) if value != "None"}


def _newly_ignored(files: ProjectFiles, diff: Diff) -> Iterator[Observation]:
    """Yield the new ignore rules that hide tracked code, as they do from Ruff, black and ty."""
    for change in diff:
        folder, name = posixpath.split(change.new_path or "")
        if name not in (".gitignore", ".ignore"):
            continue
        before, after = (userfiles.ignore_rules(data, name) for data in (change.old, change.new))
        lines = userfiles.decode(change.new, name).split("\n")
        hidden: dict[int, str] = {}
        for path in files.python_paths:
            inside = relative(path, folder or ".")
            if not inside.startswith("../") and not before.match_file(inside):
                match = after.check_file(inside)
                if match.include and match.index is not None:
                    hidden.setdefault(match.index, inside)
        for index, path in sorted(hidden.items()):
            pattern = lines[index].strip()
            message = f"`{pattern}` hides {path} from the tools that read {name}"
            yield _observation("file-ignored", message, change.path, pattern, index + 1)


def _difference(
    rule: str, subject: str, path: str, before: _Values, after: _Values, diff: Diff
) -> Observation:
    keys = [key for key in {**after, **before} if before.get(key) != after.get(key)]
    named = ", ".join(keys[:_MOST_NAMED])
    more = f" and {len(keys) - _MOST_NAMED} more" if len(keys) > _MOST_NAMED else ""
    lines = (
        f"{key}: {before.get(key, 'unset')[:200]} → {after.get(key, 'unset')[:200]}"
        for key in keys[:_MOST_DETAILED]
    )
    message = f"{subject} changed: {named}{more}"
    line = _line_of(keys, path, diff)
    return _observation(rule, message, path, f"{subject} {keys}", line, "\n".join(lines))


def _line_of(keys: list[str], path: str, diff: Diff) -> int | None:
    """Return the first added line that sets one of the keys, if there is one."""
    if not (change := diff.by_new_path.get(path)):
        return None
    names = "|".join(re.escape(key.rpartition(".")[2]) for key in keys)
    setting = re.compile(rf"(^|[\s.\"'])({names})[\"']?\s*[=:]".encode())
    lines = change.new.splitlines()
    return next((n for n in sorted(change.added_lines) if setting.search(lines[n - 1])), None)


def _in_head(path: str, diff: Diff) -> str:
    change = diff.by_old_path.get(path)
    return change.path if change else path


def _observation(
    rule: str,
    message: str,
    path: str | None,
    signature: str,
    line: int | None = None,
    detail: str | None = None,
) -> Observation:
    return Observation(
        message=message,
        severity=Severity.P2,
        confidence=Confidence.CONFIRMED,
        rule=rule,
        path=path,
        line=line,
        detail=detail,
        signature=signature,
    )
