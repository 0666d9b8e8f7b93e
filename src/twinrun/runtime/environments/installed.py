"""What an environment holds, read from its files."""

import contextlib
import csv
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from twinrun.project.files import normalise, table
from twinrun.system import store

_METADATA_FOLDER = re.compile(r"([^-]+)-([^-]+)(?:\.dist-info|-py[^/]*\.egg-info|\.egg-info)")


class Distribution(Struct, frozen=True, dict=True):
    name: str
    version: str
    info: Path

    def header(self, key: str) -> list[str]:
        head = self.text("METADATA").partition("\n\n")[0]
        return re.findall(rf"(?mi)^{key}: *(.*?)\s*$", head)

    def text(self, name: str) -> str:
        try:
            return (self.info / name).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""

    @property
    def is_from_conda(self) -> bool:
        return self.text("INSTALLER").strip() == "conda"

    @cached_property
    def _direct_url(self) -> dict[str, Any]:
        if self.is_from_conda:  # It would name a folder on the machine that built the package.
            return {}
        try:
            return table(msgspec.json.decode(self.text("direct_url.json") or "{}"))
        except msgspec.DecodeError:
            return {}

    @property
    def origin(self) -> str:
        """The commit or URL that it came from. Empty for a package from an index."""
        commit = table(self._direct_url, "vcs_info").get("commit_id")
        return str(commit or re.sub(r"//[^/]*@", "//", self._direct_url.get("url", "")))

    @property
    def folder(self) -> Path | None:
        """The project folder that it was installed from."""
        if "dir_info" not in self._direct_url:
            return None
        path = unquote(urlsplit(self._direct_url.get("url", "")).path)
        return Path(path.lstrip("/") if os.name == "nt" else path).resolve()

    @property
    def is_editable(self) -> bool:
        return bool(table(self._direct_url, "dir_info").get("editable"))

    @property
    def files(self) -> list[str]:
        """Return the package's files, as paths from the site folder."""
        return [row[0] for row in csv.reader(self.text("RECORD").splitlines()) if row]

    def remove(self, prefix: Path) -> None:
        site = self.info.parent
        for name in self.files:
            file = Path(os.path.normpath(site / name))
            if file.is_relative_to(prefix):
                store.remove(file)
                # An emptied folder would still import, as a namespace package.
                if file.parent != site:
                    store.remove(file.parent / "__pycache__")
                    with contextlib.suppress(OSError):
                        os.removedirs(file.parent)
        store.remove(self.info)


def distributions(sites: Iterable[Path]) -> dict[str, Distribution]:
    """Return the installed packages by normalised name. An earlier site hides a later one."""
    found: dict[str, Distribution] = {}
    for site in sites:
        for entry in _names(site):
            if match := _METADATA_FOLDER.fullmatch(entry):
                name = normalise(match[1])
                found.setdefault(name, Distribution(name, match[2], site / entry))
    return found


def signature(site: Path) -> str:
    """Changes when a package is installed, removed or replaced."""
    seen: list[object] = []
    for name in _names(site):
        with contextlib.suppress(OSError):
            is_telling = name.endswith((".dist-info", ".pth"))
            seen.append((name, os.stat(site / name).st_mtime_ns if is_telling else 0))
    return store.digest(seen)


def _names(site: Path) -> list[str]:
    try:
        return sorted(name for name in os.listdir(site) if name != "__pycache__")
    except OSError:
        return []
