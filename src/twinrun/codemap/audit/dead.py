"""Paths and commands that instructions name, and that the repository does not have."""

import difflib
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, dropwhile
from typing import NamedTuple
from urllib.parse import unquote

from twinrun.codemap import paths
from twinrun.codemap.audit.instructions import Line, Observation
from twinrun.codemap.modules import Modules
from twinrun.project.files import ProjectFiles
from twinrun.project.recipes import RULE_FILES, Recipes
from twinrun.project.shell import commands_in
from twinrun.source.git import Source
from twinrun.system import userfiles

_LINK = re.compile(r"\]\(([^\s)#?]{1,1000}+)[^)]{0,1000}\)|(?:^|\s)@([\w./-]+\.\w+)")
_PATH = re.compile(r"(?:\./)?([\w.][\w./-]*?)(?::\d+(?:-\d+)?|::\S+)?")
_FILE_TYPES = re.compile(r"\w\.(py|pyi|md|rst|txt|toml|ya?ml|json|cfg|ini|sh|lock|tsx?|sql|html)$")
# Such a sentence is about something that need not exist.
_HYPOTHETICAL = re.compile(
    r"(?i)\b(e\.g|for example|such as|like|creates?|generate[sd]?|writes?|never|don't|do not|no"
    r"|removed|deleted|formerly|(that|other|another) repo\w*|if (there|it|you|present))\b"
)
_PLACEHOLDER = re.compile(
    r"\.\.\.|path/to|(?<![a-z])(foo|bar|my|your|example|xxx)(?![a-z])|\.(com|org|io|dev)/"
)
# The launchers that say where a name is declared.
_STARTS_A_TASK = re.compile(r"hatch|python")
_MAKES_ITS_ARGUMENTS = re.compile(r"\b(mkdir|touch|cp|mv|rm|echo|git|curl|wget|tee)\b|>| -o |--out")


class _TaskRunner(NamedTuple):
    # A pattern for a command, whose group is the name of a task.
    command: str
    files: tuple[str, ...]
    noun: str


_RUNNERS = (
    _TaskRunner(r"make (?:-[jsk]\d* )*([a-z][\w./-]*)(?: |$)", RULE_FILES["make"][::-1], "target"),
    _TaskRunner(r"just ([a-z][\w-]*)", RULE_FILES["just"], "recipe"),
    _TaskRunner(r"(?:npm|pnpm|yarn|bun) run (\w[\w:.-]*)", ("package.json",), "script"),
    _TaskRunner(r"nox (?:-s|--session) ([a-z]\w*)(?: |$)", ("noxfile.py",), "session"),
    _TaskRunner(
        r"tox (?:r(?:un)? )?-e ?(?!py(?:py)?\d*\b)([a-z]\w*)(?: |$)",
        ("tox.ini", "tox.toml", "setup.cfg", "pyproject.toml"),
        "environment",
    ),
    _TaskRunner(r"poe ([a-z][\w-]*)", ("pyproject.toml", "poe_tasks.toml"), "task"),
    _TaskRunner(r"hatch run [\w.-]+:([a-z][\w-]*)", ("pyproject.toml", "hatch.toml"), "script"),
)
# With one of these, a file has more names than can be read in it.
_OPEN_ENDED = re.compile(
    r"^(-?include|import|mod) +[^(\n]*\.(mk|just)|^-?include |^%:", re.MULTILINE
)


class DeadEnds:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._files = ProjectFiles(source)

    def check(self, line: Line) -> Iterator[Observation]:
        here = paths.folder_of(line.path)
        named = [] if line.is_shell else [unquote(a or b) for a, b in _LINK.findall(line.text)]
        named = [path for path in named if ":" not in path and not path.startswith("~")]
        is_literal = line.is_shell or not _HYPOTHETICAL.search(re.sub("`[^`]*`", "", line.text))
        for snippet in line.snippets if is_literal else ():
            folder = here
            for command in commands_in(snippet):
                if command.program == "cd" and command.args:
                    folder = posixpath.normpath(paths.inside(here, command.args[0]))
                launcher = dropwhile(lambda word: not _STARTS_A_TASK.match(word), command.prefix)
                yield from self._command(line, " ".join((*launcher, str(command))), folder)
            if not _MAKES_ITS_ARGUMENTS.search(snippet):
                words = (_PATH.fullmatch(word.strip("\"'")) for word in snippet.split())
                named += [word[1] for word in words if word and self._is_a_path(word[1], here)]
        for path in dict.fromkeys(named):
            if not self._exists(path, here):
                advice = self._nearest(path) or "Correct the path, or remove the instruction."
                yield Observation(
                    "dead-path", line.path, line.number, f"{path} does not exist", advice
                )

    def _command(self, line: Line, command: str, folder: str) -> Iterator[Observation]:
        fault = None
        for runner in _RUNNERS:
            if call := re.match(runner.command, command):
                fault = self._undeclared(runner, call[1], folder)
        if run := re.match(r"python[\d.]* +-m +(\w+)((?:\.\w+)+)", command):
            module = (run[1] + run[2]).replace(".", "/")
            is_ours = self._modules.resolve(run[1], line.path).files
            if is_ours and not any(self._exists(module + end, "") for end in (".py", "/")):
                fault = f"there is no module {run[1]}{run[2]}", ""
        if fault:
            message = f"`{command}` cannot run: {fault[0]}"
            advice = fault[1] or "Name a command that exists, or remove the instruction."
            yield Observation("dead-command", line.path, line.number, message, advice)

    def _undeclared(self, runner: _TaskRunner, name: str, folder: str) -> tuple[str, str] | None:
        """Return the fault and the advice for a task that no file, in any folder, declares."""
        files = [path for path in self._source.tree if paths.name_of(path) in runner.files]
        if not files:
            return f"there is no {runner.files[0]}", ""
        text = "\n".join(map(self._files.lenient_text, files))
        if runner.files[0] in chain(*RULE_FILES.values()):
            recipes = (Recipes(self._files.at(posixpath.dirname(path) or ".")) for path in files)
            declared = {command.partition(" ")[2] for each in recipes for command in each.rules}
        else:  # These runners generate names too, so any word of the file will do.
            declared = {*re.findall(r"[\w:.-]+", text), *re.findall(r"[\w-]+", text)}
            declared.update(re.findall(r"\w+", text))
        patterns = [word.partition("%") for word in declared if "%" in word]
        fits = any(name.startswith(start) and name.endswith(end) for start, _, end in patterns)
        if name in declared or fits or _OPEN_ENDED.search(text):
            return None
        file = min(files, key=lambda path: (paths.folder_of(path) != folder, len(path)))
        return f"{file} has no {runner.noun} `{name}`", userfiles.suggest(name, declared)

    def _is_a_path(self, word: str, here: str) -> bool:
        """Return whether a word is a path, and not a dotted name, a branch or a placeholder."""
        if _PLACEHOLDER.search(word):
            return False
        first, slash, _ = word.partition("/")
        is_rooted = bool(slash) and bool({first, paths.inside(here, first)} & self._places)
        return is_rooted or word.endswith("/") or _FILE_TYPES.search(word) is not None

    def _exists(self, path: str, here: str) -> bool:
        places = {posixpath.normpath(paths.inside(base, path.lstrip("/"))) for base in (here, "")}
        if places & self._places or any(place.startswith("..") for place in places):
            return True
        # Instructions often shorten a path to its last parts.
        tail = f"/{path.strip('/')}"
        if any(place.endswith(tail) for place in self._places):
            return True
        return self._source.repository.ask("check-ignore", "--", path.lstrip("/")) is not None

    def _nearest(self, path: str) -> str:
        name = paths.name_of(path.rstrip("/"))
        namesakes = sorted(place for place in self._places if paths.name_of(place) == name)
        if len(namesakes) == 1:
            return f"Did you mean `{namesakes[0]}`?"
        folder = paths.folder_of(path)
        siblings = [paths.name_of(p) for p in sorted(self._places) if paths.folder_of(p) == folder]
        alike = difflib.get_close_matches(name, siblings, n=1, cutoff=0.8)
        return f"Did you mean `{paths.inside(folder, alike[0])}`?" if alike else ""

    @cached_property
    def _places(self) -> set[str]:
        folders = {folder for path in self._source.tree for folder in paths.folders_above(path)}
        return {".", *self._source.tree, *folders}

    @cached_property
    def _modules(self) -> Modules:
        return Modules(self._source.tree)
