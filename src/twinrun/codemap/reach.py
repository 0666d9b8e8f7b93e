"""Follow references backwards, from changed files to all that they can affect."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from msgspec import Struct

from twinrun.codemap import paths
from twinrun.codemap.blobs import without_cycle_collection
from twinrun.codemap.exclusions import Exclusion, Exclusions
from twinrun.codemap.modules import Modules
from twinrun.codemap.paths import folder_of, folders_above, name_of
from twinrun.codemap.references import References, references_in
from twinrun.source.git import Source
from twinrun.source.python.roles import is_named_for_tests, is_prose

_SHAPES_THE_PROJECT = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(tox|\.?pytest)\.(ini|toml)|(uv|poetry|pdm)\.lock|hatch\.toml"
    r"|pixi\.(toml|lock)|conda-lock\.yml|.*environment.*\.ya?ml"
    r"|pylock.*\.toml|Pipfile(\.lock)?|\.python-version|.*(requirements|constraints).*\.(txt|in)"
)
_COMPILED = ("C", "C++", "Rust", "Cython")
# In these, files of one folder see each other with no import.
_SHARES_A_FOLDER = ("Go", "Java", "Kotlin", "Scala", "C#", "Swift")
# An effect can pass through these, although they are not listed.
_PASSABLE = (Exclusion.VENDORED, Exclusion.BUILD, Exclusion.IGNORED)


class Reached(Struct, frozen=True):
    files: tuple[str, ...]
    tests: tuple[str, ...]
    # Deleted or excluded, and so not shown. A concept may still cite one.
    unlisted: tuple[str, ...]
    # The documents, changed or not, that reach only themselves.
    inert: frozenset[str]


@without_cycle_collection()
def files_reached(source: Source, changed: Collection[str], documents: Iterable[str]) -> Reached:
    exclusions = Exclusions(source)
    reasons = {path: found[0] for path in source.tree if (found := exclusions.of(path))}
    readable = [path for path in source.tree if path not in reasons or reasons[path] in _PASSABLE]
    dependents = _Dependents({*readable, *changed}, references_in(source, readable))
    reached = dependents.reach(path for path in changed if reasons.get(path) is not Exclusion.OWN)
    files = tuple(path for path in reached if path in source.tree and path not in reasons)
    listed = (path for path in documents if path not in reasons)
    return Reached(
        files=files,
        tests=tuple(filter(paths.is_test, files)),
        unlisted=tuple(set(reached).difference(files)),
        inert=frozenset(path for path in listed if not dependents.has_users(path)),
    )


class _Dependents:
    def __init__(self, files: Collection[str], references: Mapping[str, References]) -> None:
        self._modules = Modules(files)
        self._code = references.keys()
        self._importers: dict[str, list[str]] = defaultdict(list)
        self._by_file_name: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        self._by_word: dict[str, list[str]] = defaultdict(list)
        self._by_last_name: dict[str, list[str]] = defaultdict(list)
        self._python_below: dict[str, list[str]] = defaultdict(list)
        for path, found in references.items():
            self._add(path, found)

    def reach(self, changed: Iterable[str]) -> list[str]:
        """Return the changed files, then those that refer to them, nearest first."""
        changed = list(changed)
        reached = dict.fromkeys(changed)
        _spread(reached, self._direct)
        explored = set(reached)
        for path in changed:
            reached |= dict.fromkeys(self._unnamed_users(path))

        def users_of(path: str) -> list[str]:
            return [*(() if path in explored else self._direct(path)), *self._implicit(path)]

        _spread(reached, users_of)
        return list(reached)

    def has_users(self, document: str) -> bool:
        return any(self._direct(document)) or any(self._unnamed_users(document))

    def _add(self, path: str, found: References) -> None:
        modules = self._modules
        targets = {
            file for name in found.imports + found.loads for file in modules.resolve(name, path)[0]
        }
        for text in found.mentions:
            targets.update(modules.named_by(text))
            self._by_file_name[name_of(text)].append((text, path))
        for target in targets:
            self._importers[target].append(path)
        for name in found.loads:
            for folder in modules.folders_of(name[:-2]) if name.endswith(".*") else ():
                self._by_folder[folder].append(path)
        own = folder_of(path)
        if found.computes_imports and modules.is_package(own) and not is_named_for_tests(path):
            self._by_folder[own].append(path)
        for word in found.words:
            self._by_word[word].append(path)
        for name in found.last_names:
            self._by_last_name[name].append(path)
        if paths.is_python(path):
            for folder in folders_above(path):
                self._python_below[folder].append(path)

    def _direct(self, path: str) -> Iterator[str]:
        yield from self._importers.get(path, ())
        for text, user in self._by_file_name.get(name_of(path), ()):
            if path.endswith(text.lstrip("./")):
                yield user
        language = paths.language_of(path)
        if language == "Python":
            module = path.rpartition(".")[0].removesuffix("/__init__")
            yield from self._by_last_name.get(name_of(module), ())
        elif language:
            stem = name_of(path).partition(".")[0]
            yield from self._by_word.get(stem, ())
            if language == "Go" or stem in ("index", "mod"):
                yield from self._by_word.get(name_of(folder_of(path)), ())

    def _implicit(self, path: str) -> Iterator[str]:
        """Yield the files that run this one, or may, without naming it."""
        if name_of(path) in ("__init__.py", "conftest.py"):
            below = self._python_below.get(folder_of(path), ())
            is_package = name_of(path) == "__init__.py"
            yield from below if is_package else filter(is_named_for_tests, below)
        if paths.is_python(path):
            for folder in folders_above(path):
                yield from self._by_folder.get(folder, ())

    def _unnamed_users(self, path: str) -> Iterable[str]:
        """Return the files that may use a changed manifest, extension or data file."""
        language = paths.language_of(path)
        owner = next((f for f in folders_above(path) if f in self._python_below), "")
        below = self._python_below.get(owner, [])
        if _SHAPES_THE_PROJECT.fullmatch(name_of(path)) or path.startswith("requirements/"):
            return below
        if language in _COMPILED:
            return below if self._modules.is_package(owner) else self._python_below[""]
        if language in _SHARES_A_FOLDER:
            return [each for each in self._code if folder_of(each) == folder_of(path)]
        if language == "Python" or is_prose(path) or not owner:
            return ()
        return [each for each in below if folder_of(each) == owner] or below


def _spread(reached: dict[str, None], users_of: Callable[[str], Iterable[str]]) -> None:
    pending = deque(reached)
    while pending:
        for user in users_of(pending.popleft()):
            if user not in reached:
                reached[user] = None
                pending.append(user)
