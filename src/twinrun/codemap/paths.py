"""What a file's name says about it."""

from collections.abc import Iterator

from twinrun.source.python.roles import Role, is_named_as_test, role_of

_PERIPHERAL = (Role.DOCS, Role.EXAMPLES, Role.BENCHMARKS, Role.SCRIPTS)
_SUFFIXES = {
    "Python": "py pyi",
    "Cython": "pyx pxd",
    "JavaScript": "js jsx mjs cjs vue svelte",
    "TypeScript": "ts tsx mts cts",
    "Go": "go",
    "Rust": "rs",
    "Java": "java",
    "Kotlin": "kt kts",
    "Scala": "scala",
    "C#": "cs",
    "C": "c h",
    "C++": "cc cpp cxx hpp hh",
    "Swift": "swift",
    "Ruby": "rb",
    "PHP": "php",
    "Shell": "sh bash",
    "SQL": "sql",
    "Protocol Buffers": "proto",
    "GraphQL": "graphql gql",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
MANIFESTS = frozenset({"pyproject.toml", "setup.py", "setup.cfg"})


def language_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _LANGUAGES.get(suffix) if dot else None


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def is_test(path: str) -> bool:
    return language_of(path) is not None and is_named_as_test(path)


def is_peripheral(path: str) -> bool:
    """Return whether a file stands beside the product, and so matters less to a first reading."""
    return role_of(path.partition("/")[0]) in _PERIPHERAL


def folder_of(path: str) -> str:
    """Return a file's folder, which is "" at the repository root."""
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def inside(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folders_above(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first, ending with the root."""
    while path:
        path = folder_of(path)
        yield path
