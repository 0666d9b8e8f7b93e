"""Path dependencies that lie beside the checkout, such as `../library`."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from twinrun.project.files import ProjectFiles, is_inside
from twinrun.runtime.plan import Selection
from twinrun.source.git import Snapshot
from twinrun.system import store

_UPWARDS = re.compile(r"(?:\.\./)+[\w.-][\w./-]*")
_NOT_CODE = {"__pycache__", "venv", "node_modules"}
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")


def with_outside_paths(selection: Selection, files: ProjectFiles) -> Selection:
    """Note what its inputs point to outside the repository, and let that count as an input."""
    top, checkout = files.at("."), files.source.repository.root
    texts = [name for name in selection.inputs if not name.endswith((".whl", ".gz", ".zip"))]
    named = {
        posixpath.normpath(posixpath.join(folder, path))
        for name in filter(is_inside, texts)
        for path in _UPWARDS.findall(top.text(name))
        for folder in (posixpath.dirname(name), files.project)
    }
    digests = {}
    for path in sorted(each for each in named if not is_inside(each)):
        real = os.path.normpath(checkout / path)
        found = [top.digest(real), *(top.digest(f"{real}/{name}") for name in _MANIFESTS)]
        if any(found):
            digests[path] = real, found
    if not digests:
        return selection
    fingerprint = store.digest([selection.fingerprint, digests])
    return replace(selection, outside=tuple(digests), fingerprint=fingerprint)


def link_outside(selection: Selection, snapshot: Snapshot) -> None:
    """Make those paths lead from the snapshot to where they lead from the checkout."""
    for path in selection.outside:
        link = Path(os.path.normpath(snapshot.root / path))
        # Further up lie the slot's own files.
        if link.is_relative_to(snapshot.root.parent) and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.normpath(snapshot.source.repository.root / path))


def editable_state(origins: Iterable[str]) -> list[tuple[str, int]]:
    """Return the files of packages installed from a folder, which change with no new version."""
    state = []
    for origin in origins:
        if not origin.startswith("file://"):
            continue
        from urllib.request import url2pathname

        for folder, inner, names in os.walk(url2pathname(origin.removeprefix("file://"))):
            inner[:] = sorted(set(filter(str.isidentifier, inner)) - _NOT_CODE)
            with contextlib.suppress(OSError):
                state += [
                    (name, os.stat(f"{folder}/{name}").st_mtime_ns)
                    for name in sorted(names)
                    if name[0] != "."
                ]
    return state
