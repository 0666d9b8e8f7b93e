import pytest

from support.runtime import evaluate, manifest
from twinrun.runtime.monorepo import affected_projects
from twinrun.source.git import Repository, Source

WORKSPACE = {
    "pyproject.toml": """
        [tool.uv.workspace]
        members = ["packages/*"]
        [tool.uv.sources]
        core = { workspace = true }
        [dependency-groups]
        dev = ["six"]
        """,
    "packages/core/pyproject.toml": manifest("core"),
    "packages/core/src/core/__init__.py": "WORD = 'one'\n",
    "packages/web/pyproject.toml": manifest("web", ["core"]),
    "packages/web/src/web/__init__.py": "from core import WORD\n",
    "packages/web/twinrun.toml": """
        checks.probe.command = ["python", "-c", "import six, web; assert web.WORD == 'one'"]
        """,
    "packages/lone/pyproject.toml": manifest("lone"),
    "packages/lone/src/lone/__init__.py": "",
}

SERVICES = {
    "libs/a/setup.py": "from setuptools import setup\nsetup(name='a')",
    "libs/a/a.py": "",
    "libs/a/tests/sample/pyproject.toml": manifest("sample"),
    "libs/a/tests/sample/sample.py": "",
    "b/pyproject.toml": '[tool.poetry.dependencies]\na = { path = "../libs/a" }',
    "b/b.py": "",
    "c/requirements.txt": "-e ../b\n-c ../limits.txt",
    "c/c.py": "",
    "d/requirements.txt": "",
    "d/d.py": "",
    "limits.txt": "",
    "docs/requirements.txt": "",
    "docs/conf.py": "",
}


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        (WORKSPACE, ["packages/core/src/core/__init__.py"], ["packages/core", "packages/web"]),
        (WORKSPACE, ["packages/web/x.py"], ["packages/web"]),
        (WORKSPACE, ["uv.lock"], ["packages/core", "packages/lone", "packages/web"]),
        (SERVICES, None, ["b", "c", "d", "libs/a"]),
        (SERVICES, ["libs/a/a.py"], ["b", "c", "libs/a"]),
        (SERVICES, ["limits.txt"], ["c"]),
        (SERVICES, ["README.md"], []),
        (SERVICES, ["schema.json"], ["b", "c", "d", "libs/a"]),
        ({"backend/requirements.txt": "", "backend/app.py": ""}, ["backend/app.py"], ["backend"]),
        ({"pyproject.toml": manifest(), "app.py": "", "examples/x/setup.py": ""}, None, ["."]),
        ({"script.py": ""}, ["script.py"], ["."]),
    ],
)
def test_a_change_reaches_its_projects_and_their_dependents(
    repo, monkeypatch, files, changed, expected
):
    monkeypatch.setenv("TWINRUN_HOME", repo.env["TWINRUN_HOME"])
    repo.write(files)
    source = Source.of_working_tree(Repository.find(repo.root))
    assert affected_projects(source, changed) == expected


def test_a_workspace_member_is_broken_by_its_dependency(repo):
    repo.write(WORKSPACE | {".gitignore": ".venv\n"})
    repo.sh("uv", "lock", "--quiet")
    repo.commit()
    assert repo.twinrun("runtime", "exec", "true").code == 2
    program = "import importlib.util as u; print([bool(u.find_spec(n)) for n in ('core', 'lone')])"
    assert evaluate(repo, program, cwd="packages/web") == "[True, False]"

    repo.replace("packages/core/src/core/__init__.py", "one", "two")
    for kind in ("prepared", "existing"):
        result = repo.review()
        [web] = [each for each in result.json["projects"] if each["root"] == "packages/web"]
        assert web["environment"]["kind"] == kind
        assert len(result.findings("probe")) == 1
        repo.sh("uv", "sync", "--quiet", "--all-packages")
