"""Find a project's web applications by reading its files."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from twinrun.source import python as syntax
from twinrun.source.git import Source
from twinrun.system.errors import InputError

_FRAMEWORK = re.compile(rb"fastapi|flask|django|wagtail", re.IGNORECASE)
_IMPORTS_FRAMEWORK = re.compile(rb"^(from|import) (fastapi|flask|django|rest_framework)", re.M)
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml|(.*/)?requirements.*\.(txt|in)"
)
_ASIDE = re.compile(
    r"(^|/)(tests?|testing|docs?(_src)?|examples?|samples?|bench\w*|migrations|scripts|\.[^/]+)/"
    r"|(^|/)(test_[^/]*|[^/]*_test|tests|conftest)\.py$"
)
_CLASSES = ("FastAPI", "Flask", "APIFlask")
_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE["']?\]?\s*[,=]\s*["']?([A-Za-z_][\w.]*)""")
_ENTRY = re.compile(r"(^|/)(manage|wsgi|asgi)\.py$")
_TEST_CONFIGURATION = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
_APP = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_][\w.]*(?:\(.*\))?)")


class App(NamedTuple):
    """An application. A Django site has no `name`, and its `module` is its settings."""

    module: str
    name: str
    # From the repository root: the file that makes it, and the folder that it is imported from.
    file: str | None
    root: str
    settings: str | None = None

    def __str__(self) -> str:
        return f"{self.module}:{self.name}" if self.name else self.module


class Codebase(NamedTuple):
    source: Source
    project: str
    import_roots: tuple[str, ...]

    def files(self) -> dict[str, str]:
        """Paths from the repository root, by their name within the project."""
        start = 0 if self.project == "." else len(self.project) + 1
        return {path[start:]: path for path in self.source.files(self.project)}


def uses_framework(code: Codebase, changed: Iterable[str]) -> bool:
    """Return whether the manifests or the changed files name a web framework."""
    read = code.source.read
    manifests = (path for name, path in code.files().items() if _MANIFEST.fullmatch(name))
    return any(_FRAMEWORK.search(read(path) or b"") for path in manifests) or any(
        _IMPORTS_FRAMEWORK.search(read(path) or b"") for path in changed if path.endswith(".py")
    )


def find_apps(code: Codebase, named: str | None = None) -> list[App]:
    site = _django_site(code)
    if named is not None:
        return [_named_app(code, named, site.settings if site else None)]
    paths = [p for name, p in code.files().items() if p.endswith(".py") and not _ASIDE.search(name)]
    found = [
        app
        for path, data in sorted(code.source.read_many(paths))
        if b"FastAPI" in data or b"Flask" in data
        for app in _apps_in(code, path, syntax.parse(data))
    ]
    # A library has factories too, so those with a name of no convention come last.
    usual = [app for app in found if re.fullmatch(r"\w+|(create|make|get)_app\w*\(\)", app.name)]
    return [site] if site else usual or found


def _named_app(code: Codebase, named: str, settings: str | None) -> App:
    module, name = match.groups() if (match := _APP.fullmatch(named)) else (named, "")
    if not name and not re.fullmatch(r"[\w.]*settings[\w.]*(?<!\.py)", module):
        raise InputError(
            f"`{named}` does not name an application",
            "Write it as MODULE:NAME, such as shop.main:app or shop:create_app. "
            "For Django, its settings module serves too.",
        )
    root, file = _place_of(code, module) or (code.project, None)
    # A WSGI or ASGI module chooses its own settings.
    settings = (file and _settings_in(code, file)) or settings
    return App(module, name, file, root, settings if name else module)


def _place_of(code: Codebase, module: str) -> tuple[str, str] | None:
    """Return the folder from which a module is imported, and its file."""
    stem = module.replace(".", "/")
    places = [
        (posixpath.normpath(path.removesuffix(ending)), path)
        for path in code.files().values()
        for ending in (f"{stem}.py", f"{stem}/__init__.py")
        if f"/{path}".endswith(f"/{ending}")
    ]
    return min(places, key=lambda p: (p[0] not in code.import_roots, len(p[1])), default=None)


def _django_site(code: Codebase) -> App | None:
    files = code.files()
    entries = [name for name in files if _ENTRY.search(name) and not _ASIDE.search(name)]
    entries.sort(key=lambda name: ("manage" not in name, len(name)))
    for name in [*entries, *(name for name in _TEST_CONFIGURATION if name in files)]:
        settings = _settings_in(code, files[name])
        if settings and (place := _place_of(code, settings)):
            root, file = place
            # The settings of a reusable app's tests describe no site.
            if name in entries or not _ASIDE.search(file):
                return App(settings, "", file, root, settings)
    return None


def _settings_in(code: Codebase, path: str) -> str | None:
    found = _SETTINGS.search((code.source.read(path) or b"").decode(errors="replace"))
    return found[1] if found else None


def _apps_in(code: Codebase, path: str, module: syntax.Module) -> Iterator[App]:
    makers = {each.binds for each in module.imports if each.name in _CLASSES} | set(_CLASSES)
    makers |= {d.name for d in module.definitions if {*d.bases} & makers}

    def made(body: list[ast.stmt]) -> Iterator[str]:
        for node in syntax.statements(body):
            match node:
                case ast.Assign([ast.Name(name), *_], ast.Call() as call) | ast.AnnAssign(
                    ast.Name(name), _, ast.Call() as call
                ):
                    if syntax.dotted(call).rpartition(".")[2] in makers:
                        yield name

    factories = [
        each
        for each in module.definitions
        if each.kind == "function" and not each.is_async and any(made(each.node.body))
    ]
    makers |= {each.name for each in factories}
    mounted = re.findall(r"\.mount\([^,]+,\s*(?:app=)?(\w+)", module.text)
    names = [name for name in dict.fromkeys(made(module.tree.body)) if name not in mounted]
    callable_alone = [
        f"{each.name}()"
        for each in factories
        if all(p.default or p.kind.startswith("var-") for p in each.parameters)
    ]
    root = _root_of(code, path)
    for name in names or callable_alone:
        if importable := syntax.module_name(path, [root]):
            yield App(importable, name, path, root)


def _root_of(code: Codebase, path: str) -> str:
    folder = posixpath.dirname(path)
    if f"{folder}/__init__.py" not in code.source.tree:
        # A folder with no `__init__.py` is still a package to code that imports it as one.
        own = posixpath.basename(folder).encode()
        as_package = rb"^(from \.|(from|import) %s[. ])" % re.escape(own)
        if not own or not re.search(as_package, code.source.read(path) or b"", re.MULTILINE):
            return folder or "."
        return posixpath.dirname(folder) or "."
    while folder and f"{folder}/__init__.py" in code.source.tree:
        folder = posixpath.dirname(folder)
    return folder or "."
