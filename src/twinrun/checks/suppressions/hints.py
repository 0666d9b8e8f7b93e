"""Rule out, with no parse, the many changes that cannot add or remove a mark."""

import re

from twinrun.source.git import Diff, FileChange

_SUFFIXES = (".py", ".pyi", ".pyw", ".ipynb")

_DIRECTIVE = re.compile(
    rb"#\s*(?:noqa|nosec|nosemgrep|pragma|pyre|(?:ruff|flake8)\s*="
    rb"|(?:ruff|flake8|type|(?:based)?pyright|ty|zuban|pytype|mypy|pylint|fmt|yapf|isort)\s*:)",
    re.IGNORECASE,
)
_RUNNERS = (b"pytest", b"unittest", b"django.test", b"skipTest")
_SKIPS = (b"skip", b"Skip", b"xfail", b"expectedFailure", b"flaky", b"no_cover")
_OTHER_CODE = (b"no_type_check", b"__test__", b"collect_ignore")


def files_with_edited_marks(diff: Diff) -> list[FileChange]:
    files = [change for change in diff if change.path.endswith(_SUFFIXES)]
    if not files:
        return []
    base, head = files[0].base, files[0].head
    old = dict(base.read_many(file.old_path for file in files if file.old_path)) if base else {}
    new = dict(head.read_many(file.new_path for file in files if file.new_path))
    return [
        file
        for file in files
        if _may_change_marks(file.path, old.get(file.old_path or "", b""), new.get(file.path, b""))
    ]


def may_have_comment_marks(data: bytes) -> bool:
    return _DIRECTIVE.search(data) is not None


def may_have_code_marks(data: bytes) -> bool:
    return _has_any(data, _OTHER_CODE) or (_has_any(data, _RUNNERS) and _has_any(data, _SKIPS))


def _may_change_marks(path: str, old: bytes, new: bytes) -> bool:
    if may_have_code_marks(old) or may_have_code_marks(new):
        return True
    if not (may_have_comment_marks(old) or may_have_comment_marks(new)):
        return False
    return path.endswith(".ipynb") or _marked_lines(old) != _marked_lines(new)


def _marked_lines(data: bytes) -> list[bytes]:
    """Return the lines with a mark, and the triple quotes that may put one in a string."""
    found = []
    for line in data.splitlines():
        if b"#" in line and _DIRECTIVE.search(line):
            found.append(line)
        elif b'"""' in line or b"'''" in line:
            found += re.findall(rb"\"{3}|'{3}", line)
    return found


def _has_any(data: bytes, words: tuple[bytes, ...]) -> bool:
    return any(word in data for word in words)
