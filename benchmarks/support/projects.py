"""Real projects from PyPI sdists, laid out as Git repositories."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import platformdirs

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

    def restore(self) -> None:
        self.run("git", "restore", ".")


def sdist(package: str, version: str) -> Path:
    """Downloaded once, by pip and from the index that pip is set up to use."""
    folder = DOWNLOADS / f"{package}-{version}"
    if not any(folder.glob("*.tar.gz")):
        download = ("download", "--quiet", "--no-deps", "--no-binary", package, "--dest", folder)
        uv = Path(sys.executable).with_name("uv")
        subprocess.run(
            [uv, "tool", "run", "-q", "pip", *download, f"{package}=={version}"], check=True
        )
    return next(folder.glob("*.tar.gz"))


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
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(sdist(package, version)) as tar:
        tar.extractall(scratch, filter="data")
        [top] = Path(scratch).iterdir()
        shutil.copytree(top, root, ignore=shutil.ignore_patterns("*.egg-info", "PKG-INFO"))
    checkout = new_checkout(root)
    dated = {"GIT_COMMITTER_DATE": f"{day}T12:00:00Z"} if day else {}
    replace(checkout, env={**checkout.env, **dated}).commit()
    checkout.run("git", "tag", f"v{version}")
    return checkout
