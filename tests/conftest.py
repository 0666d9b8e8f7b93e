import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv

from support.projects import MANIFEST, SOURCES
from support.repo import Repo
from support.sandbox import require_sandbox


def pytest_collection_modifyitems(items):
    """Marks as slow each test that needs a user's shell."""
    for item in items:
        if "user_env" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder that all the workers of one run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def user_env(tmp_path_factory, shared):
    """A user's shell: the managers and a Python on PATH, and none of this run's own variables."""
    programs = tmp_path_factory.mktemp("bin")
    (programs / "uv").symlink_to(uv.find_uv_bin())
    python = Path(sys.base_prefix, "bin", "python{}.{}".format(*sys.version_info))
    for name in ("python3", python.name):
        (programs / name).symlink_to(python)
    managers = Path(__file__).parent.parent / ".tools/bin"
    own = str(Path(sys.executable).parent)
    path = [folder for folder in os.environ["PATH"].split(os.pathsep) if folder != own]
    private = ("GIT_", "PYTEST_", "PYTHON", "VIRTUAL_ENV", "TWINRUN_HOME", "GITHUB_", "GH_")
    private += ("CONDA_PREFIX", "CONDA_EXE", "MAMBA_EXE", "PIXI_PROJECT")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(private) or name.startswith("GIT_SSL")
    }
    gitconfig = programs.parent / "gitconfig"
    gitconfig.write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    return kept | {
        "PATH": os.pathsep.join([str(programs), str(managers), *path]),
        "TWINRUN_HOME": str(shared / "twinrun-home"),
        "GIT_CONFIG_GLOBAL": str(gitconfig),
        "UV_PYTHON_DOWNLOADS": "never",
    }


@pytest.fixture
def python(user_env):
    """Finds an interpreter by its version, or skips the test."""

    def find(version):
        in_pyenv = Path.home().glob(f".pyenv/versions/{version}.*/bin/python")
        for found in (*in_pyenv, shutil.which(f"python{version}", path=user_env["PATH"])):
            if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
                return str(found)
        pytest.skip(f"needs Python {version}")

    return find


@pytest.fixture
def program(user_env):
    """Finds a program from conda-forge, or skips the test."""

    def find(name):
        found = shutil.which(name, path=user_env["PATH"])
        return found or pytest.skip(f"needs {name}; see scripts/install-conda-managers")

    return find


@pytest.fixture
def backend():
    """A value for TWINRUN_SANDBOX. A test that runs under several backends parametrises it."""


@pytest.fixture
def repo(tmp_path, user_env, backend):
    """A repository with no commit, on main."""
    own = {
        "HATCH_DATA_DIR": str(tmp_path / "hatch"),
        "POETRY_VIRTUALENVS_PATH": str(tmp_path / "poetry"),
        "WORKON_HOME": str(tmp_path / "pipenv"),
        "PDM_CHECK_UPDATE": "0",
    }
    made = Repo(tmp_path / "repo", user_env | own)
    made.root.mkdir()
    made.git("init", "--quiet", "--initial-branch=main")
    if backend:
        made.env["TWINRUN_SANDBOX"] = backend
        # Other files, so that no result from under another backend is served from the cache.
        made.write({".backend": backend})
    return made


@pytest.fixture(scope="session")
def locked_library(tmp_path_factory, user_env):
    template = Repo(tmp_path_factory.mktemp("library"), user_env)
    template.write(SOURCES | {"pyproject.toml": MANIFEST})
    template.sh("uv", "lock", "--quiet")
    return template.root


@pytest.fixture
def library(repo, locked_library):
    """A committed uv project with a lock, no environment, and one old ruff finding."""
    shutil.copytree(locked_library, repo.root, dirs_exist_ok=True)
    repo.commit()
    return repo


@pytest.fixture
def sandbox(user_env, backend, monkeypatch):
    """The verified backend, for a test that cannot do without one."""
    monkeypatch.setenv("TWINRUN_HOME", user_env["TWINRUN_HOME"])
    if backend:
        monkeypatch.setenv("TWINRUN_SANDBOX", backend)
    return require_sandbox()


@pytest.fixture
def in_the_users_shell(repo, monkeypatch):
    """For tests that call twinrun in this process."""
    for name in os.environ.keys() - repo.env.keys():
        monkeypatch.delenv(name)
    for name, value in repo.env.items():
        monkeypatch.setenv(name, value)
