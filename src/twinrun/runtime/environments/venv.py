"""Virtual environments, and thin ones that stand on others."""

import os
import re
import shlex
import shutil
import threading
import zipfile
from collections.abc import Collection
from pathlib import Path

import uv
from msgspec import Struct

from twinrun.runtime.environments import installed
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.failure import diagnose
from twinrun.system import process, store

WINDOWS = os.name == "nt"
# Sorts last, so that the environment's own editable projects come first on the path.
_LAYERS_FILE = "~twinrun-layers.pth"
_FINDING_UV = threading.Lock()
_OWN_PROGRAM = re.compile(
    r"(python|pypy)[\d.]*[tw]?(\.exe)?|(de)?activate.*|pydoc.*", re.IGNORECASE
)
_PYTHON_HEADER = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!.*(python|pypy).*\n")


class Environment(Struct, frozen=True):
    prefix: Path
    interpreter: Interpreter
    # Those whose packages this one sees after its own.
    layers: tuple["Environment", ...] = ()

    @property
    def programs(self) -> Path:
        return self.prefix / ("Scripts" if WINDOWS else "bin")

    @property
    def python(self) -> Path:
        if WINDOWS and (self.prefix / "python.exe").exists():  # As conda lays it out.
            return self.prefix / "python.exe"
        return self.programs / ("python.exe" if WINDOWS else "python")

    @property
    def site(self) -> Path:
        library = "Lib" if WINDOWS else f"lib/{self.interpreter.library}"
        return self.prefix / library / "site-packages"

    @property
    def folders(self) -> list[Path]:
        """The folders that must be readable for it to run."""
        own = [self.prefix, *(layer.prefix for layer in self.layers)]
        return list(dict.fromkeys([*own, Path(self.interpreter.prefix)]))

    @property
    def conda_prefix(self) -> Path | None:
        """The conda environment that it is, or stands on."""
        prefixes = (each.prefix for each in (self, *self.layers))
        return next((prefix for prefix in prefixes if (prefix / "conda-meta").is_dir()), None)

    @property
    def variables(self) -> dict[str, str]:
        """What activating it would set."""
        path = os.pathsep.join([str(self.programs), *os.get_exec_path()])
        conda = {"CONDA_PREFIX": str(prefix)} if (prefix := self.conda_prefix) else {}
        return {"VIRTUAL_ENV": str(self.prefix), "PATH": path, **conda}

    def distributions(self) -> dict[str, installed.Distribution]:
        return installed.distributions(each.site for each in (self, *self.layers))

    def packages(self) -> dict[str, str]:
        return {name: each.version for name, each in self.distributions().items()}

    def signature(self) -> str:
        if not self.python.exists():
            return ""
        return installed.signature(self.site) + installed.signature(self.prefix / "conda-meta")

    def create(self) -> None:
        """Start it afresh, with nothing installed."""
        store.remove(self.prefix)
        self.prefix.parent.mkdir(parents=True, exist_ok=True)
        argv = [own_uv(), "venv", "--quiet", "--no-config", "--no-project", "--no-python-downloads"]
        argv += ["--python", self.interpreter.executable, str(self.prefix)]
        command = process.Command(argv, self.prefix.parent, {"UV_VENV_SEED": None, **UV_NEUTRAL})
        if not (done := process.run(command, timeout=300)).ok:
            raise diagnose(done, "creating an environment")

    def attach_layers(self, hidden: Collection[str], moved: tuple[Path, Path]) -> None:
        """Make the layers' packages and programs its own.

        `hidden` names what they have from the checkout; `moved` is the checkout and its stand-in.
        """
        lines = []
        for layer in self.layers:
            lines += [str(layer.site), *_startup_lines(layer, hidden, moved)]
            for program in layer.programs.glob("*"):
                own = self.programs / program.name
                if not (_OWN_PROGRAM.fullmatch(program.name) or os.path.lexists(own)):
                    self._adopt(program, own)
            for name in ("share", "etc"):
                if (layer.prefix / name).is_dir() and not os.path.lexists(self.prefix / name):
                    _link(layer.prefix / name, self.prefix / name)
        (self.site / _LAYERS_FILE).write_bytes(os.fsencode("\n".join(lines) + "\n"))

    def _adopt(self, program: Path, own: Path) -> None:
        """Make a console script run this environment's Python, so that it sees the project."""
        if not program.is_file():
            return
        with program.open("rb") as file:
            is_script = file.read(2) == b"#!"
        if WINDOWS and program.suffix == ".exe" and _is_launcher(program):
            own.with_suffix(".cmd").write_text(f'@"{self.python}" "{program}" %*\n')
        elif is_script and (header := _PYTHON_HEADER.match(text := program.read_bytes())):
            own.write_bytes(os.fsencode(_header(self.python)) + text[header.end() :])
            own.chmod(0o755)
        else:
            _link(program, own)


# Each of these would change what uv installs, or where, behind the command's back.
UV_NEUTRAL: dict[str, str | None] = dict.fromkeys(
    f"UV_{name}"
    for name in (
        *("PYTHON", "PROJECT", "PROJECT_ENVIRONMENT", "WORKING_DIR", "WORKING_DIRECTORY"),
        *("FROZEN", "LOCKED", "NO_SYNC", "NO_DEV", "NO_EDITABLE", "NO_GROUP", "NO_DEFAULT_GROUPS"),
        *("SYSTEM_PYTHON", "MANAGED_PYTHON", "ISOLATED", "COMPILE_BYTECODE"),
    )
)


def own_uv() -> str:
    """Return the uv that twinrun ships with."""
    # It asks sysconfig, which before Python 3.12 shows other threads a half-filled table.
    with _FINDING_UV:
        return uv.find_uv_bin()


def _startup_lines(
    layer: Environment, hidden: Collection[str], moved: tuple[Path, Path]
) -> list[str]:
    """Return the lines of the `.pth` files, which Python reads only in its own site folder."""
    found = installed.distributions([layer.site])
    own = (found[name] for name in hidden if name in found and not layer.layers)
    skipped = {file for each in own for file in each.files}
    lines = []
    for file in sorted(layer.site.glob("*.pth")):
        if file.name in skipped or file.name in (_LAYERS_FILE, "_virtualenv.pth"):
            continue
        for line in os.fsdecode(file.read_bytes()).splitlines():
            if line.startswith(("import ", "import\t")):
                # Those of old namespace packages look the site folder up in their caller.
                lines.append(
                    line.replace("sys._getframe(1).f_locals['sitedir']", ascii(str(layer.site)))
                )
            elif line.strip() and not line.startswith("#"):
                folder = Path(os.path.normpath(layer.site / line.rstrip()))
                if folder.is_relative_to(moved[0]) and not folder.is_relative_to(layer.prefix):
                    folder = moved[1] / folder.relative_to(moved[0])
                lines.append(str(folder))
    settings = layer.prefix / "pyvenv.cfg"
    if settings.exists() and re.search(
        rb"(?i)system-site-packages *= *true", settings.read_bytes()
    ):
        lines.append(layer.interpreter.site)
    return lines


def _header(python: Path) -> str:
    if len(str(python)) < 120 and " " not in str(python):
        return f"#!{python}\n"
    return f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n"


def _is_launcher(program: Path) -> bool:
    return zipfile.is_zipfile(program)


def _link(target: Path, link: Path) -> None:
    if not WINDOWS:
        link.symlink_to(target)
    elif target.is_file():
        shutil.copy2(target, link)
