"""The Git packages that the context commit's locks pin."""

import posixpath
import re
from collections.abc import Callable, Iterator
from urllib.parse import parse_qs, urlsplit, urlunsplit

from msgspec import Struct
from packaging.utils import canonicalize_name

from twinrun.advise.policy import Approved
from twinrun.project.requirements import INCLUDE, logical_lines
from twinrun.source import github as forge
from twinrun.source.git import Source
from twinrun.system import userfiles
from twinrun.system.errors import InputError

_USUAL_REQUIREMENTS = re.compile(r"requirements([-_.][^/]*|/[^/]+)?\.txt")
_GIT_REQUIREMENT = re.compile(
    r"(?:(?:-e|--editable)[\s=]*)?(?:([\w.-]+)\s*(?:\[[^\]]*\])?\s*@\s*)?git\+(\S+?);?(?:\s|$)"
)


class GitPin(Struct, frozen=True):
    name: str
    url: str
    commit: str
    lock: str


class _Origin(Struct):
    # uv
    git: str | None = None
    # Poetry
    type: str | None = None
    url: str = ""
    resolved_reference: str = ""


class _Package(Struct):
    name: str
    source: _Origin | None = None


class _Lock(Struct):
    package: list[_Package] = []


class _LakePackage(Struct):
    name: str
    type: str = "git"
    url: str = ""
    rev: str | None = None


class _LakeManifest(Struct):
    packages: list[_LakePackage] = []


def read_pins(context: Source, approved: Approved) -> tuple[GitPin, ...]:
    pins: dict[str, GitPin] = {}
    for lock in _locks(context, approved):
        read = _READERS.get(posixpath.basename(lock), _requirements)
        for pin in read(context, lock):
            _require_exact(pin)
            other = pins.setdefault(canonicalize_name(pin.name), pin)
            if other.commit != pin.commit:
                raise InputError(
                    f"{pin.name} is pinned to {other.commit} in {other.lock}, "
                    f"and to {pin.commit} in {pin.lock}",
                    "Make them agree, or choose with `locks` in [tool.twinrun.advise].",
                )
    for name, commit in approved.policy.pins.items():
        locked = pins.get(canonicalize_name(name))
        if locked is None or locked.commit != commit:
            found = f"{locked.lock} has {locked.commit}" if locked else "no lock pins it from Git"
            raise InputError(
                f"[tool.twinrun.advise] pins {name} to {commit}, but {found}",
                "Make the two agree on the approved branch.",
            )
    return tuple(pins[name] for name in sorted(pins))


def _locks(context: Source, approved: Approved) -> tuple[str, ...]:
    if approved.policy.locks is not None:
        return approved.policy.locks
    locks = tuple(name for name in _READERS if name in context.tree)
    if approved.requirements is not None:
        return locks + approved.requirements
    if "uv.lock" in locks or "poetry.lock" in locks:
        return locks
    return (*locks, *filter(_USUAL_REQUIREMENTS.fullmatch, context.tree))


def _require_exact(pin: GitPin) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", pin.name):
        raise InputError(f"{pin.lock}: `{pin.name}` is not a package's name", "Correct it.")
    if not forge.is_commit_id(pin.commit):
        at = f"`{pin.commit}`" if pin.commit else "no revision"
        raise InputError(
            f"{pin.lock} pins {pin.name} to {at}, which is not a full commit id",
            "Pin all 40 digits, or leave that file out with `locks` in [tool.twinrun.advise].",
        )


def _content(context: Source, path: str) -> bytes:
    if (data := context.read(path)) is None:
        raise InputError(f"the context commit has no {path}", "Correct the configuration.")
    return data


def _toml_lock(context: Source, path: str) -> Iterator[GitPin]:
    data = _content(context, path)
    if b"git" not in data.replace(b"\0", b""):
        return
    for package in userfiles.convert(userfiles.parse_toml(data, path), _Lock, path).package:
        origin = package.source or _Origin()
        if origin.git:
            address, _, commit = origin.git.partition("#")
            yield GitPin(package.name, address.partition("?")[0], commit, path)
        elif origin.type == "git":
            yield GitPin(package.name, origin.url, origin.resolved_reference, path)


def _lake_manifest(context: Source, path: str) -> Iterator[GitPin]:
    document = userfiles.parse_json(_content(context, path), path)
    for package in userfiles.convert(document, _LakeManifest, path).packages:
        if package.type == "git":
            yield GitPin(package.name.strip("«»"), package.url, package.rev or "", path)


def _requirements(context: Source, path: str) -> Iterator[GitPin]:
    files = [posixpath.normpath(path)]
    for file in files:
        for line in logical_lines(userfiles.decode(_content(context, file), file)):
            if include := INCLUDE.fullmatch(line):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(file), include[2]))
                if other in context.tree and other not in files:
                    files.append(other)
            elif found := _GIT_REQUIREMENT.match(line):
                yield _pin_of_url(found[1], found[2], file)


def _pin_of_url(name: str | None, url: str, file: str) -> GitPin:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InputError(f"{file}: `{url}` is not a URL", "Correct that line.") from None
    path, _, revision = parts.path.partition("@")
    [egg, *_] = parse_qs(parts.fragment).get("egg", [posixpath.basename(path)])
    name = name or re.sub(r"(\.git|[\[=].*)$", "", egg)
    return GitPin(
        name, urlunsplit((parts.scheme, parts.netloc, path, "", "")), revision.lower(), file
    )


_READERS: dict[str, Callable[[Source, str], Iterator[GitPin]]] = {
    "uv.lock": _toml_lock,
    "poetry.lock": _toml_lock,
    "lake-manifest.json": _lake_manifest,
}
