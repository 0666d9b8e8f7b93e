"""Read the hooks of pre-commit and prek."""

import fnmatch
import re
from collections.abc import Iterator

from twinrun.project.discovery.commands import recognise, runs_in_script
from twinrun.project.discovery.declaration import Mention, Selection, ToolRun
from twinrun.project.discovery.tools import ANALYZERS, TOOLS
from twinrun.project.files import ProjectFiles, Table, join, strings, table, tables
from twinrun.project.recipes import Recipes
from twinrun.project.shell import command_of, split_words
from twinrun.project.tox.factors import expand_names
from twinrun.system.errors import InputError

_NAMES = ("prek.toml", ".pre-commit-config.yaml", ".pre-commit-config.yml", "pyproject.toml")
_TOOLS_BY_HOOK = {name: name for name in ANALYZERS} | {
    "ruff-check": "ruff",
    "black-jupyter": "black",
    **dict.fromkeys(("pyrefly-check", "pyrefly-typecheck-specific-version"), "pyrefly"),
    "pyrefly-typecheck-system": "pyrefly",
}
_SUFFIXES = {"python": ".py", "pyi": ".pyi", "jupyter": ".ipynb"}
# What the published hooks do unless the project says otherwise.
_DEFAULT_TYPES = {
    **dict.fromkeys(("ruff", "ruff-check", "ruff-format", "black-jupyter"), tuple(_SUFFIXES)),
    **dict.fromkeys(("black", "isort", "mypy", "pyright"), ("python", "pyi")),
}
_DEFAULT_ARGS = {"mypy": ["--ignore-missing-imports", "--scripts-are-modules"]}
_WHOLE_PROJECT = ("ty", "basedpyright", "pyrefly", "zuban")
_VERSION = r"v?(\d+(?:\.\d+)+(?:[-.]?(?:a|b|rc|post)\d+)?|\d+\.\d+b\d)"


def hook_file(files: ProjectFiles) -> str | None:
    paths = (join(folder, name) for folder in files.folders for name in _NAMES)
    present = (path for path in paths if files.root.has(path))
    return next(
        (p for p in present if not _is_manifest(p) or "tool.prek" in files.root.lenient_text(p)),
        None,
    )


def _is_manifest(path: str) -> bool:
    return path.endswith("pyproject.toml")


def _settings(document: Table, path: str) -> Table:
    return table(document, "tool", "prek") if _is_manifest(path) else document


def hook_mentions(files: ProjectFiles) -> Iterator[Mention]:
    """Yield the tools that hooks run, or raise InputError for a broken file."""
    if not (path := hook_file(files)):
        return
    config, folder = _settings(files.root.parse(path), path), path.rpartition("/")[0] or "."
    for repo in tables(config.get("repos")):
        is_local = repo.get("repo") == "local"
        for hook in tables(repo.get("hooks")):
            run = (
                _local_run(hook)
                if is_local
                else _published_run(hook, repo, files.root.lenient_text(path))
            )
            if _is_manual(config, hook):
                continue
            place = f"the pre-commit hook `{hook.get('id')}`"
            if is_local and not run:
                scripts = Recipes(files.at(folder)).heeded(str(hook.get("entry", "")))[1:]
                runs = (each for script in scripts for each in runs_in_script(script))
                yield from (r.mention(path, place, folder) for r in runs if r.tool in ANALYZERS)
            if not run or run.tool not in (*ANALYZERS, "hatch"):
                continue
            yield Mention(
                tool=run.tool,
                words=run.words,
                source=path,
                place=place,
                folder=folder,
                selection=_selection(config, hook, path, is_local),
                requirements=run.requirements + strings(hook.get("additional_dependencies")),
                is_hook=True,
                isolated=hook.get("language", "python") == "python" and run.tool != "ty",
            )


def running_hooks(files: ProjectFiles) -> set[str]:
    """Return the id of every hook that runs unasked. An analyzer's is that of its check."""
    path = hook_file(files) or ""
    config = _settings(files.root.document(path) or {}, path)
    hooks = (hook for repo in tables(config.get("repos")) for hook in tables(repo.get("hooks")))
    names = (str(hook.get("id")) for hook in hooks if not _is_manual(config, hook))
    return {_TOOLS_BY_HOOK.get(name, name) for name in names}


def _is_manual(config: Table, hook: Table) -> bool:
    return set(strings(hook.get("stages", config.get("default_stages")))) == {"manual"}


def _local_run(hook: Table) -> ToolRun | None:
    return recognise(
        command_of([*split_words(str(hook.get("entry", ""))), *strings(hook.get("args"))])
    )


def _published_run(hook: Table, repo: Table, text: str) -> ToolRun | None:
    name = str(hook.get("id"))
    if not (tool := _TOOLS_BY_HOOK.get(name)):
        return None
    package = TOOLS[tool].package
    # A collection of hooks has versions of its own.
    is_own_repo = package in str(repo.get("repo")).rstrip("/").rpartition("/")[2].lower()
    version = _version(str(repo.get("rev")), text) if is_own_repo else None
    # ty's hook runs `uv check`, so its arguments are uv's.
    words = () if tool == "ty" else strings(hook.get("args", _DEFAULT_ARGS.get(tool)))
    if tool == "ruff" and words[:1] == ("check",):
        words = words[1:]
    extras = ("black[jupyter]",) if name == "black-jupyter" else ()
    return ToolRun(
        tool, words, requirements=((f"{package}=={version}",) if version else ()) + extras
    )


def _version(rev: str, text: str) -> str | None:
    """Return the version in a tag, or in the comment beside a frozen commit."""
    frozen = rf"{re.escape(rev)}['\"]?[ \t]*#[ \t]*(?:frozen:)?[ \t]*{_VERSION}"
    match = re.fullmatch(_VERSION, rev) or re.search(frozen, text)
    return match[1] if match else None


def _selection(config: Table, hook: Table, path: str, is_local: bool) -> Selection | None:
    name = str(hook.get("id"))
    if not hook.get("pass_filenames", is_local or _TOOLS_BY_HOOK.get(name) not in _WHOLE_PROJECT):
        return None
    types = strings(hook.get("types_or")) or strings(hook.get("types"))
    suffixes = [_SUFFIXES[kind] for kind in types if kind in _SUFFIXES] or [
        _SUFFIXES[kind] for kind in _DEFAULT_TYPES.get(name, ("python",))
    ]
    excluded = {_SUFFIXES.get(kind) for kind in strings(hook.get("exclude_types"))}
    return Selection(
        suffixes=tuple(suffix for suffix in suffixes if suffix not in excluded),
        include=_patterns(path, config.get("files"), hook.get("files")),
        exclude=_patterns(path, config.get("exclude"), hook.get("exclude")),
    )


def _patterns(path: str, *values: object) -> tuple[str, ...]:
    texts = (_from_globs(value) if isinstance(value, dict) else value for value in values)
    patterns = tuple(text for text in texts if isinstance(text, str) and text)
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            message = f"{path}: `{pattern}` is not a valid pattern: {error}"
            raise InputError(message, "Correct it.") from None
    return patterns


def _from_globs(value: Table) -> str:
    """Return prek's `{ glob = ... }` as a regular expression. `**/` may stand for no folder."""
    globs = [each for text in strings(value.get("glob")) for each in expand_names(text)]
    forms = dict.fromkeys(form for each in globs for form in (each, each.replace("**/", "")))
    return "|".join(f"^{fnmatch.translate(form)}" for form in forms)
