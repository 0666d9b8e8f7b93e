"""What a file's name says about it."""

import re
from collections.abc import Iterator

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
_TEST = re.compile(
    r"(^|/)(test_[^/]*|tests?)\.py$|[._](test|spec)\.\w+$|Tests?\.(java|kt|cs|swift)$"
    r"|(^|/)__tests__/"
)
_TEST_SUPPORT = re.compile(r"(^|/)(tests|conftest\.py$)(/|$)|^(test|testing|spec)/")
_PROSE = re.compile(r"\.(md|mdx|rst|adoc)$|(^|/)(docs?/.*\.txt$|(README|LICEN[CS]E)[^/]*$)")
MANIFESTS = frozenset({"pyproject.toml", "setup.py", "setup.cfg"})


def language_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _LANGUAGES.get(suffix) if dot else None


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def is_test(path: str) -> bool:
    return language_of(path) is not None and _TEST.search(path) is not None


def serves_tests(path: str) -> bool:
    """A test, or a fixture or helper of one."""
    return is_test(path) or _TEST_SUPPORT.search(path) is not None


def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None


def is_peripheral(path: str) -> bool:
    """Beside the product, and so of less interest to a first reading."""
    return path.partition("/")[0] in ("docs", "doc", "examples", "example", "benchmarks", "scripts")


def folder_of(path: str) -> str:
    """Empty for the repository root."""
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def inside(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folders_above(path: str) -> Iterator[str]:
    """Nearest first, ending with the root."""
    while path:
        path = folder_of(path)
        yield path
