"""Which files a tool is pointed at."""

import re
from collections.abc import Sequence

from twinrun.discovery.declaration import Invocation
from twinrun.discovery.files import Files, join, relative
from twinrun.git.diff import is_under
from twinrun.git.tree import EXECUTABLE, SYMLINK

_NOT_THE_PRODUCT = re.compile(
    r"\..*|tests?(_.*|ing|\.py)?|.*_tests?(\.py)?|docs?|examples?|samples?|bench(marks?)?|scripts"
    r"|tools|build|(setup|conftest|noxfile|tasks|fabfile|manage|runtests|versioneer)\.py"
)


def selected_files(files: Files, invocation: Invocation) -> list[str]:
    """What pre-commit would hand a hook, of this project's files."""
    selection = invocation.selection
    if selection is None:
        return []
    return [
        name
        for path in files.own
        if path.endswith(selection.suffixes)
        or (".py" in selection.suffixes and is_script(files, path))
        if files.source.tree[path].mode != SYMLINK
        and selection.admits(name := relative(path, invocation.folder))
    ]


def is_script(files: Files, path: str) -> bool:
    """Whether a file with no suffix is a Python program."""
    if files.source.tree[path].mode != EXECUTABLE or "." in path.rpartition("/")[2]:
        return False
    return re.match(rb"#!.*\bpython", files.source.read(path) or b"") is not None


def entries_with_python(files: Files, folder: str) -> list[str]:
    """A folder's own files and subfolders that hold Python, which leaves out what Git ignores."""
    names = (relative(path, folder) for path in files.source.files(folder))
    found = {
        name.partition("/")[0]
        for name in names
        if name.endswith((".py", ".pyi") if "/" in name else ".py")
    }
    return sorted(join(folder, name) for name in found)


def product_code(files: Files, import_roots: Sequence[str]) -> list[str]:
    """The packages and modules that the project ships, without its tests, docs and scripts."""
    roots = [root for root in import_roots if is_under(root, (files.project,))]
    inner = [root for root in roots if root != files.project]
    found = [path for root in inner or [files.project] for path in entries_with_python(files, root)]
    product = [path for path in found if not _NOT_THE_PRODUCT.fullmatch(path.rpartition("/")[2])]
    regular = [p for p in product if p.endswith(".py") or files.exists(join(p, "__init__.py"))]
    has_package = any(not path.endswith(".py") for path in regular)
    return (regular if has_package and not inner else product) or found
