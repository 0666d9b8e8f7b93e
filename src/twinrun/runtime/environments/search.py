"""Find the interpreter that a project asks for. None is ever downloaded or substituted."""

import os
import re
import sys
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from packaging.specifiers import SpecifierSet

from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError
from twinrun.project.python import Wish
from twinrun.runtime.environments.interpreter import Interpreter, probe

_REQUEST = re.compile(r"(?:(c?python|pypy|py)[-@]?)?(\d(?:\.?\d+)?(?:\.\d+)?)?(t)?(?:[-+a-z].*)?")
_PROGRAM = re.compile(r"(?:python|pypy)(?:3(?:\.(\d+))?t?)?(?:\.exe)?")


def meets(python: Interpreter, wish: Wish) -> bool:
    return any(_accepts(request, python) for request in wish.requests)


def find_interpreter(wishes: tuple[Wish, ...]) -> Interpreter:
    """Return the first on PATH, in pyenv or among uv's own that grants every wish."""
    first = wishes[0] if wishes else Wish(("3",), "any")
    for request in first.requests if first.is_ordered or len(first.requests) == 1 else ["3"]:
        for program in _named(request) or installed_pythons(request):
            python = probe(program)
            if python and _accepts(request, python) and all(meets(python, w) for w in wishes):
                return python
    raise _missing(wishes)


def is_path(request: str) -> bool:
    return "/" in request or os.sep in request


def program_in(prefix: Path) -> Path | None:
    """Return the Python of an installation or an environment."""
    places = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    return next((prefix / place for place in places if os.path.exists(prefix / place)), None)


def _named(request: str) -> list[Path]:
    """Return the program that a path or the name of a pyenv installation stands for."""
    folder = Path(request) if is_path(request) else _pyenv() / "versions" / request
    if program := program_in(folder):
        return [program]
    return [folder] if is_path(request) else []


def _accepts(request: str, python: Interpreter) -> bool:
    if request[:1] in tuple("<>=!~"):
        return any(satisfies(python.version, each) for each in request.split("||"))
    if is_path(request) or not (found := _REQUEST.fullmatch(request)):
        return any(probe(program) == python for program in _named(request))
    kind, version, free_threaded = found.groups()
    if (kind == "pypy") != (python.implementation == "pypy") and (kind or version != "3"):
        return False
    if version != "3" and bool(free_threaded) != python.library.endswith("t"):
        return False
    wanted = _numbers(version or "3")
    return _numbers(python.version)[: len(wanted)] == wanted


def satisfies(version: str, specifier: str) -> bool:
    # Old projects write ">=3.6.*", which installers once took for ">=3.6".
    specifier = re.sub(r"([<>]=?\s*[\d.]+?)\.\*", r"\1", specifier)
    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except ValueError:
        return False


def _numbers(version: str) -> list[int]:
    if re.fullmatch(r"\d\d+", version):  # As in "py312".
        version = f"{version[0]}.{version[1:]}"
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def installed_pythons(request: str = "3") -> Iterator[Path]:
    found = _REQUEST.fullmatch(request)
    minor = _numbers(found[2])[1:2] if found and found[2] else []
    for folder in dict.fromkeys(_folders()):
        try:
            names = [m for name in os.listdir(folder) if (m := _PROGRAM.fullmatch(name))]
        except OSError:
            continue
        if any(m[1] for m in names) and all(int(m[1]) < 8 for m in names if m[1]):
            continue
        # `python3` is the folder's default; after it, the newest.
        names.sort(key=lambda m: (bool(m[1]), -int(m[1] or 0), "3" not in m[0]))
        for name in names:
            if name[1] is None or (int(name[1]) >= 8 and minor in ([], [int(name[1])])):
                yield folder / name[0]


def _folders() -> Iterator[Path]:
    pyenv = _pyenv()
    own = Path(sys.prefix).resolve() if sys.prefix != sys.base_prefix else None
    for entry in os.get_exec_path():
        folder = Path(entry)
        if folder == pyenv / "shims":
            # A shim is slow, and its answer depends on the folder that it is asked in.
            default = pyenv / "version"
            names = default.read_text(errors="replace") if os.access(default, os.R_OK) else ""
            for name in re.findall(r"[^\s:]+", os.environ.get("PYENV_VERSION") or names):
                yield pyenv / "versions" / name / "bin"
        elif folder.is_absolute() and folder.parent.resolve() != own:
            yield folder
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    for home in (
        pyenv / "versions",
        Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"),
    ):
        installs = [home / name for name in glob("*", root_dir=home) if _numbers(name) >= [3, 8]]
        for each in sorted(installs, key=lambda each: _numbers(each.name), reverse=True):
            yield each if os.name == "nt" else each / "bin"


def _pyenv() -> Path:
    return Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")


def _missing(wishes: tuple[Wish, ...]) -> PreparationError:
    present = {python.version for python in map(probe, installed_pythons()) if python}
    candidates = tuple(sorted(present, key=_numbers))
    asked = " and ".join(map(str, wishes)) or "3.8 or later"
    version = re.search(r"\d\.\d+(\.\d+)?", wishes[0].requests[0]) if wishes else None
    install = f"`uv python install {version[0]}`" if version else "`uv python install`"
    return PreparationError(
        Capability.INTERPRETER,
        f"no Python matches {asked}",
        f"Install one (3.8 or later), for example with {install}, or select one with --python.",
        candidates,
    )
