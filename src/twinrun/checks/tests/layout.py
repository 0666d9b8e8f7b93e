"""Tell the tests, and what belongs to them, from the code under test, without running anything."""

import posixpath
import re
from functools import cached_property

from twinrun.source.git import Source

_TEST_NAME = re.compile(r"(^|/)(test[^/]*|[^/]*_tests?)\.py$")
_TEST_FOLDERS = re.compile(r"(?:^|/)(?:\w+_)?(?:tests?|testing|testsuite|specs?)(?:_\w+)?(?=/)")
_DEFINES_TESTS = re.compile(rb"(?m)^(?:async )?def test|^class (?:Test|\w+\(.*Test)")
_CHECKS_SOMETHING = re.compile(rb"assert|pytest|unittest")
_PROSE = re.compile(
    r"\.(md|rst|adoc)$|(^|/)(docs?|\.github)/.*(?<!\.py)$"
    r"|(^|/)(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE\w*|HISTORY|NEWS)(\.txt)?$"
)


def is_prose(path: str) -> bool:
    """Whether a file is there for people to read."""
    return bool(_PROSE.search(path))


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


class Layout:
    def __init__(self, source: Source) -> None:
        self._source = source

    def holds_tests(self, path: str) -> bool:
        """By its content, whatever its name."""
        data = (self._source.read(path) or b"") if path.endswith(".py") else b""
        return bool(_DEFINES_TESTS.search(data) and _CHECKS_SOMETHING.search(data))

    def is_test_file(self, path: str) -> bool:
        if self.test_folder(path):
            return bool(_TEST_NAME.search(path)) or self.holds_tests(path)
        return bool(_TEST_NAME.search(path)) and self.holds_tests(path)

    def belongs_to_tests(self, path: str) -> bool:
        """Tests, and their helpers, fixtures and data."""
        is_conftest = posixpath.basename(path) == "conftest.py"
        return is_conftest or bool(self.test_folder(path)) or self.is_test_file(path)

    def test_folder(self, path: str) -> str | None:
        """The outermost above a file. One such as `shop/testing`, with no test in it, is code."""
        return next((folder for folder in _folders(path) if folder in self._test_folders), None)

    def test_files(self, folder: str = ".") -> list[str]:
        named = filter(_TEST_NAME.search, self._source.files(folder))
        return [path for path in named if self.is_test_file(path)]

    @cached_property
    def _test_folders(self) -> set[str]:
        return {
            folder
            for path in filter(_TEST_NAME.search, self._source.tree)
            for folder in _folders(path)
            if folder.endswith("tests") or re.search(r"(^|/)test_|_test\.py$", path)
        }


def _folders(path: str) -> list[str]:
    return [path[: match.end()] for match in _TEST_FOLDERS.finditer(path)]
