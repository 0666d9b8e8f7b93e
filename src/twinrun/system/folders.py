"""Choose the folders for state, also where the home folder is read-only.

It often is inside a coding agent's own sandbox. A private temporary folder then stands in.
"""

import errno
import functools
import logging
import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from twinrun.system.errors import UnavailableError

# By the variable that moves it: each manager's folder among the user's caches.
_MANAGERS_CACHES = {
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "pypoetry",
    "HATCH_CACHE_DIR": "hatch",
    "PDM_CACHE_DIR": "pdm",
    "PDM_LOG_DIR": "pdm/log",
    "PIPENV_CACHE_DIR": "pipenv",
    "PIXI_CACHE_DIR": "rattler",
    "CONDA_PKGS_DIRS": "conda",
}
_READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)

_log = logging.getLogger(__name__)


def usual(kind: str) -> Path:
    """Return the folder for the "cache" or the "data", whether or not it can be written."""
    if home := os.environ.get("TWINRUN_HOME"):
        return Path(home).expanduser().resolve() / kind
    find = platformdirs.user_cache_path if kind == "cache" else platformdirs.user_data_path
    return find("twinrun", appauthor=False).resolve()


def writable(kind: str) -> Path:
    """Return the usual folder, or its stand-in. One that the user named has none."""
    folder = usual(kind)
    if os.environ.get("TWINRUN_HOME") or not _is_read_only(folder):
        return folder
    return _stand_in() / kind


def moved_caches(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that move each manager's cache, if it is read-only, to the stand-in."""
    named = (variables.get(name) for name in _MANAGERS_CACHES)
    return _moved_caches(platformdirs.user_cache_dir(), *named)


@functools.cache
def _moved_caches(caches: str, *named: str | None) -> dict[str, str]:
    return {
        variable: str(_stand_in() / "managers" / name)
        for (variable, name), own in zip(_MANAGERS_CACHES.items(), named, strict=True)
        # conda's variable is a list.
        if _is_read_only(Path(own.partition(",")[0]) if own else Path(caches, name))
    }


@functools.cache
def _is_read_only(folder: Path) -> bool:
    """Try it, since a sandbox can refuse what the modes allow."""
    if os.name != "posix" or not folder.is_absolute():
        return False
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return error.errno in _READ_ONLY
    return False


@functools.cache
def _stand_in() -> Path:
    folder = Path(tempfile.gettempdir()).resolve() / f"twinrun-user-{os.getuid()}"
    if not os.path.lexists(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    # Anyone can make a folder there, and twinrun runs what it finds in its cache.
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UnavailableError(
            f"the home folder is read-only, and {folder} is not a private folder of yours",
            "Remove that, or set TMPDIR to another folder.",
        )
    _log.warning("note: the home folder is read-only, so state and caches are kept in %s", folder)
    return folder
