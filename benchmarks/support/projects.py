"""Real projects from PyPI sdists, laid out as Git repositories."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path

import platformdirs
from packaging.version import Version
from pypi_simple import DistributionPackage, PyPISimple

TWINRUN = str(Path(sys.executable).with_name("twinrun"))
DOWNLOADS = platformdirs.user_cache_path("twinrun-benchmarks")
_AUTHOR = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid")


@dataclass(frozen=True)
class Checkout:
    root: Path
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))

    def run(self, *argv: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(argv, cwd=self.root, env=self.env, capture_output=True, text=True)
        if check and done.returncode:
            raise SystemExit(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
        return done

    def commit(self) -> None:
        self.run("git", "add", "--all")
        self.run("git", *_AUTHOR, "commit", "--quiet", "--allow-empty", "--message", "Change")

    def configure(self, requirements: Path, pytest_args: Sequence[str]) -> None:
        """Have twinrun install these requirements with pip's semantics, and run pytest."""
        (self.root / "twinrun.toml").write_text(
            f'manager = "pip"\npython = "{sys.version_info[0]}.{sys.version_info[1]}"\n'
            f'requirements = ["{requirements}"]\ngroups = []\nextras = []\n'
            f"[checks.pytest]\nargs = {json.dumps(pytest_args)}\n"
        )

    def restore(self) -> None:
        self.run("git", "restore", ".")


@cache
def releases(package: str) -> dict[str, DistributionPackage]:
    """Return the source archive of each final release, the oldest first."""
    with PyPISimple() as index:
        files = index.get_project_page(package).packages
    archives = {
        each.version: each
        for each in files
        if each.filename.endswith(".tar.gz") and re.fullmatch(r"\d+(\.\d+)*", each.version or "")
    }
    return {version: archives[version] for version in sorted(archives, key=Version)}


def unpack(package: str, version: str, root: Path) -> None:
    """Write a release's files to a folder. It is downloaded once."""
    archive = DOWNLOADS / f"{package}-{version}.tar.gz"
    if not archive.exists():
        with PyPISimple() as index:
            index.download_package(releases(package)[version], archive)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive) as tar:
        tar.extractall(scratch, filter="data")
        [top] = Path(scratch).iterdir()
        built = shutil.ignore_patterns("*.egg-info", "PKG-INFO", "__pycache__")
        shutil.copytree(
            top,
            root,
            ignore=built,
            dirs_exist_ok=True,
            copy_function=shutil.copy,
            ignore_dangling_symlinks=True,
        )


def new_checkout(root: Path) -> Checkout:
    """An empty repository, with twinrun's state beside it and uv on PATH."""
    programs = root.with_name(f"{root.name}-bin")
    root.mkdir(parents=True, exist_ok=True)
    programs.mkdir()
    (programs / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    env = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "UV_PYTHON_DOWNLOADS": "never",
        "TWINRUN_HOME": str(root.with_name(f"{root.name}-state")),
    }
    env.pop("VIRTUAL_ENV", None)
    checkout = Checkout(root, env)
    checkout.run("git", "init", "--quiet", "--initial-branch=main")
    return checkout


def check_out(package: str, version: str, root: Path, day: date | None = None) -> Checkout:
    """A release, committed and tagged in a new repository: on `day`, or else now."""
    unpack(package, version, root)
    checkout = new_checkout(root)
    dated = {"GIT_COMMITTER_DATE": f"{day}T12:00:00Z"} if day else {}
    replace(checkout, env={**checkout.env, **dated}).commit()
    checkout.run("git", "tag", f"v{version}")
    return checkout
