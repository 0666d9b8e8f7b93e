"""What a file or a folder is for: tests, prose, examples, scripts, vendored code and so on."""

import functools
import posixpath
import re
from enum import Enum
from functools import cached_property

from twinrun.source.git import Source


class Role(Enum):
    """A purpose other than the product's code. Its value matches the names that announce it."""

    # Input for tests, or a template for other projects.
    DATA = r"fixtures?|test_?data|templates?|.*\{.*"
    TESTS = (
        r"_?tests?|testing|testsuite|tests?_\w*|\w*_tests?|(conftest|tests?(_.*)?|.*_tests?)\.py"
    )
    DOCS = r"docs?(_src)?"
    EXAMPLES = r"examples?|samples?|demos?"
    BENCHMARKS = r"bench(marks?)?"
    SCRIPTS = r"scripts?|tools|ci|tasks\.py"
    # A file that a build backend, a task runner or a framework looks for by name.
    TOOLING = r"(setup|hatch_build|pdm_build|versioneer|noxfile|fabfile|manage|runtests)\.py"
    MIGRATIONS = r"migrations"
    VENDORED = r"_?vendor(ed)?|third.?party"
    INSTALLED = (
        r"node_modules|bower_components|site-packages|__pypackages__"
        r"|\.(venv|[tn]ox|eggs|yarn|terraform)"
    )
    GENERATED = (
        r"_?build|dist|__pycache__|htmlcov|.*\.(egg|dist)-info|\.(\w+_cache|hypothesis|next)"
    )
    HIDDEN = r"\..*[^.]"


# These stand beside a project's packages. Inside a package, the same names may be its code.
BESIDE_THE_PRODUCT = frozenset(Role) - {Role.DATA, Role.MIGRATIONS, Role.VENDORED}

_ANY_ROLE = re.compile("|".join(f"(?P<{role.name}>{role.value})" for role in Role))
_PROSE = re.compile(
    r"\.(mdx?|rst|adoc)$|(^|/)(docs?|\.github)/.*(?<!\.py)$"
    r"|(^|/)(README|LICEN[CS]E(-\w+)?|COPYING|NOTICE|AUTHORS|CODEOWNERS|CHANGE\w*|HISTORY|NEWS)"
    r"(\.txt)?$"
)
_TEST = re.compile(
    r"(^|/)(test_[^/]*|tests?)\.py$|[._](test|spec)\.\w+$|Tests?\.(java|kt|cs|swift)$"
    r"|(^|/)__tests__/"
)
_TEST_SUPPORT = re.compile(r"(^|/)(tests|conftest\.py$)(/|$)|^(test|testing|spec)/")
_COLLECTED = re.compile(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:\w+_)?(?:tests?|testing|testsuite|specs?)(?:_\w+)?(?=/)")
_DEFINES_TESTS = re.compile(rb"(?m)^(?:async )?def test|^class (?:Test|\w+\(.*Test)")
_CHECKS_SOMETHING = re.compile(rb"assert|pytest|unittest")


@functools.lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    """Return the role that the name of one file or folder announces, if any."""
    match = _ANY_ROLE.fullmatch(name)
    return Role[match.lastgroup] if match and match.lastgroup else None


def roles_in(path: str) -> set[Role]:
    """Return the roles of every part of a path."""
    return set(filter(None, map(role_of, path.split("/"))))


def is_prose(path: str) -> bool:
    """Return whether a file is there for people to read."""
    return bool(_PROSE.search(path))


def is_named_as_test(path: str) -> bool:
    """Return whether the path alone marks a test, in Python or in another language."""
    return bool(_TEST.search(path))


def is_named_for_tests(path: str) -> bool:
    """Return whether the path alone marks a test, or a fixture or helper of one."""
    return is_named_as_test(path) or bool(_TEST_SUPPORT.search(path))


def may_be_collected(path: str) -> bool:
    """Return whether a test runner would look in a file, as it would in `testing.py` too."""
    return bool(_COLLECTED.search(path))


class FileRoles:
    """The tests of one source, told from its code by their names, neighbours and content."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def holds_tests(self, path: str) -> bool:
        """Return whether a file defines tests, whatever its name."""
        data = (self._source.read(path) or b"") if path.endswith(".py") else b""
        return bool(_DEFINES_TESTS.search(data) and _CHECKS_SOMETHING.search(data))

    def is_test_file(self, path: str) -> bool:
        if self.test_folder(path):
            return may_be_collected(path) or self.holds_tests(path)
        return may_be_collected(path) and self.holds_tests(path)

    def belongs_to_tests(self, path: str) -> bool:
        """Return whether a file is a test, or a helper, fixture or data file of the tests."""
        is_conftest = posixpath.basename(path) == "conftest.py"
        return is_conftest or bool(self.test_folder(path)) or self.is_test_file(path)

    def test_folder(self, path: str) -> str | None:
        """Return the outermost test folder above a file. One with no test in it is code."""
        return next((folder for folder in _folders(path) if folder in self._test_folders), None)

    def test_files(self, folder: str = ".") -> list[str]:
        named = filter(may_be_collected, self._source.files(folder))
        return [path for path in named if self.is_test_file(path)]

    @cached_property
    def _test_folders(self) -> set[str]:
        return {
            folder
            for path in filter(may_be_collected, self._source.tree)
            for folder in _folders(path)
            if folder.endswith("tests") or re.search(r"(^|/)test_|_test\.py$", path)
        }


def _folders(path: str) -> list[str]:
    return [path[: match.end()] for match in _TEST_FOLDER.finditer(path)]
