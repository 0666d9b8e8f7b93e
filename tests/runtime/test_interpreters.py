import os
import sys
from pathlib import Path

from packaging.specifiers import SpecifierSet

from support.runtime import chosen, inspect, manifest
from twinrun.runtime.environments.search import satisfies

OWN = "{}.{}".format(*sys.version_info)


def test_selection_beats_a_pin_and_nothing_is_substituted(repo):
    repo.write({"pyproject.toml": manifest(), ".python-version": "# pinned\n3.99\n"})
    failure = inspect(repo)["failure"]
    assert failure["capability"] == "interpreter"
    assert "uv python install 3.99" in failure["remedy"]
    assert any(version.startswith(OWN) for version in failure["candidates"])

    project = inspect(repo, "--python", OWN)
    assert project["python"]["version"].startswith(OWN)
    assert chosen(project, "python") == [project["python"]["version"]]

    repo.replace("pyproject.toml", ">=3.9", "<3.9")
    assert "requires-python" in inspect(repo, "--python", OWN)["failure"]["message"]


def test_twinruns_own_environment_is_not_the_projects(repo, tmp_path):
    repo.write({"app.py": ""})
    programs = tmp_path / "only-git"
    programs.mkdir()
    (programs / "git").symlink_to(repo.sh("sh", "-c", "command -v git"))
    nowhere = str(tmp_path / "nowhere")
    env = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(programs)]),
        "PYENV_ROOT": nowhere,
        "UV_PYTHON_INSTALL_DIR": nowhere,
    }
    assert inspect(repo, env=env)["failure"]["capability"] == "interpreter"


def test_inspect_runs_nothing_from_the_repository(repo, tmp_path):
    mark = tmp_path / "ran"
    repo.write({"setup.py": f"import setuptools\nopen({str(mark)!r}, 'w')\n"})
    repo.write({"tools/python": f"#!/bin/sh\ntouch {mark}\n", ".python-version": "tools/python"})
    (repo.root / "tools/python").chmod(0o755)
    repo.commit()
    assert inspect(repo)["failure"]["capability"] == "interpreter"
    assert inspect(repo, "--python", OWN)["status"] == "planned"
    assert not mark.exists()


def test_inspect_says_why_and_lists_the_checks(library):
    shown = library.twinrun("runtime", "inspect", cwd="src").stdout
    rows = [line.split(None, 2) for line in shown.splitlines()[1:]]
    assert shown.startswith("library · uv · Python 3.")
    assert ["manager", "uv", "uv.lock"] in rows
    assert ["group", "dev", "installed by default"] in rows
    assert {row[1] for row in rows if row[0] == "check" and "pyproject.toml" in row[2]} == {
        "pytest",
        "ruff",
    }


def test_a_version_is_compared_as_installers_do():
    for version in ("3", "3.0", "3.9.1", "3.12", "312", "2.7.18"):
        for specifier in (">=3.0", ">=3.10", ">=4.0"):
            assert satisfies(version, specifier) == (version in SpecifierSet(specifier))
