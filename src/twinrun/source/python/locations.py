"""The name of the module in a file, and the file of a module, by paths in the repository."""

import posixpath
from collections.abc import Container, Iterable


def module_name(path: str, import_roots: Iterable[str] = (".",)) -> str | None:
    """Return the name that imports a file from the nearest root above it, if any does."""
    stem, _, suffix = path.rpartition(".")
    prefixes = ("" if root in (".", "") else f"{root.rstrip('/')}/" for root in import_roots)
    prefix = max((each for each in prefixes if path.startswith(each)), key=len, default=None)
    if suffix not in ("py", "pyi") or prefix is None:
        return None
    parts = stem.removeprefix(prefix).split("/")
    if parts[-1] == "__init__":
        parts.pop()
    # `importlib` loads names that no statement could, such as a migration's "0001_initial".
    return ".".join(parts) if parts and not any("." in part for part in parts) else None


def importable_modules(paths: Iterable[str], import_roots: Iterable[str]) -> dict[str, str]:
    """Return the module's name for each `.py` file that an import statement can name."""
    roots = tuple(import_roots)
    named = ((path, module_name(path, roots)) for path in paths if path.endswith(".py"))
    return {
        path: name for path, name in named if name and all(map(str.isidentifier, name.split(".")))
    }


def module_file(name: str, import_roots: Iterable[str], files: Container[str]) -> str | None:
    """Return the file that an import finds. The first root wins, and a package before a module."""
    stems = (posixpath.join(root, *name.split(".")) for root in import_roots)
    paths = (posixpath.normpath(stem + end) for stem in stems for end in ("/__init__.py", ".py"))
    return next((path for path in paths if path in files), None)


def root_above(path: str, files: Container[str]) -> str:
    """Return the folder above the packages that hold a file, from which it is imported."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in files:
        folder = posixpath.dirname(folder)
    return folder or "."
