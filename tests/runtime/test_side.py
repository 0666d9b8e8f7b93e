"""The runtime as checks and other programs call it."""

import subprocess
import sys

import pytest

from support.runtime import manifest, wheel
from twinrun.model.config import Config
from twinrun.runtime.side import Side
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Repository, Source
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command


@pytest.fixture(autouse=True)
def _users_shell(repo, monkeypatch, tmp_path):
    for name in ("TWINRUN_HOME", "PATH"):
        monkeypatch.setenv(name, repo.env[name])
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "wheels"))
    for version in ("1.0", "2.0"):
        wheel(tmp_path / "wheels", "sample_fruit", version)
    wheel(tmp_path / "wheels", "sample_tool", requires=["sample-fruit"])
    wheel(tmp_path / "wheels", "sample_picky", requires=["sample-fruit>=2"])
    text = manifest(dependencies=["sample-fruit<2"], more="[tool.uv]\npackage = true")
    repo.write({"pyproject.toml": text, "src/app/__init__.py": "WORD = 'own'"})
    repo.commit()


def committed(repo):
    repository = Repository.find(repo.root)
    return Workspace(Source.of_commit(repository, repository.commit("HEAD")), "base")


def printed(opened, program):
    with opened as session:
        return session.run(Command(["python", "-c", program]), timeout=60).output


def test_a_tool_gets_the_projects_exact_graph_or_is_unavailable(repo):
    program = "import app, sample_fruit, sample_tool; print(app.WORD, sample_fruit.VERSION)"
    with committed(repo) as workspace:
        side = Side(workspace, ".", Config())
        assert printed(side.tool_session(["sample-tool"], with_project=True), program) == "own 1.0"
        assert side.environment.tool_packages(["sample-tool"])["sample-fruit"] == "2.0"
        assert "sample-tool" not in side.environment.packages()
        with pytest.raises(UnavailableError, match="conflicts with the project's own"):
            side.tool_session(["sample-picky"], with_project=True)
        assert side.environment.record.status == "ready"

        other = side.variant({"src/app/__init__.py": b"WORD = 'other'"})
        assert printed(other.session(), "import app; print(app.WORD)") == "other"
        assert printed(side.session(), "import app; print(app.WORD)") == "own"


def test_a_warm_identity_starts_no_process(repo, monkeypatch):
    with committed(repo) as workspace:
        cold = Side(workspace, ".", Config()).environment.identity()
    with committed(repo) as workspace:
        monkeypatch.delattr(subprocess, "Popen")
        assert Side(workspace, ".", Config()).environment.identity() == cold


def test_threads_that_look_for_uv_at_once_all_find_it(repo):
    program = """
        import sysconfig, time
        from concurrent.futures import ThreadPoolExecutor
        from twinrun.runtime.environments.venv import own_uv

        fill = sysconfig._init_posix
        sysconfig._CONFIG_VARS, sysconfig._CONFIG_VARS_INITIALIZED = None, False
        sysconfig._init_posix = lambda table: (time.sleep(0.2), fill(table))
        with ThreadPoolExecutor() as pool:
            print(len(set(pool.map(lambda _: own_uv(), range(4)))))
        """
    repo.write({"race.py": program})
    assert repo.sh(sys.executable, "race.py") == "1"
