import hashlib
import sys

from support.runtime import PrivateIndex, chosen, evaluate, inspect, manifest, prepare, wheel


def test_includes_constraints_and_local_projects(repo, tmp_path):
    for version in ("1.0", "2.0"):
        wheel(tmp_path / "wheels", "fruit", version)
    repo.write(
        {
            "requirements.txt": f"-f {tmp_path / 'wheels'}\n-c limits.txt\nfruit\n-e ./libs/core\n",
            "requirements-test.txt": "-r requirements.txt\n",
            "limits.txt": "fruit<2\n",
            "main.py": "",
            "libs/core/pyproject.toml": manifest("core"),
            "libs/core/core/__init__.py": "WORD = 'one'",
        }
    )
    program = "import core, fruit; print(fruit.VERSION, core.WORD)"
    assert evaluate(repo, program) == "1.0 one"
    repo.replace("libs/core/core/__init__.py", "one", "two")
    assert evaluate(repo, program) == "1.0 two"


def test_hashes_are_enforced(repo, tmp_path):
    right = hashlib.sha256(wheel(tmp_path / "wheels", "fruit", "2.0").read_bytes()).hexdigest()
    hashed = f"--no-index\n-f {tmp_path / 'wheels'}\nfruit==2.0 --hash=sha256:"
    repo.write({"requirements.txt": hashed + "0" * 64})
    assert prepare(repo)["failure"]["capability"] == "lock"
    repo.write({"requirements.txt": hashed + right})
    assert evaluate(repo, "import fruit; print(fruit.VERSION)") == "2.0"


def test_computed_dependencies_and_a_tool_that_depends_on_the_project(repo, tmp_path):
    wheel(tmp_path / "wheels", "app", source="raise SystemExit('the published copy')")
    wheel(tmp_path / "wheels", "pytest_tool", requires=["app"])
    wheel(tmp_path / "wheels", "fruit")
    setup = """
        from setuptools import setup

        more = {name: ["pytest-tool"] for name in ["test"]}
        setup(name="app", py_modules=["app"], install_requires="fruit".split(), extras_require=more)
        """
    repo.write({"setup.py": setup, "app.py": "OWN = True"})
    program = "import os; os.chdir('/'); import app, fruit, pytest_tool; print(app.OWN)"
    env = {"PIP_FIND_LINKS": str(tmp_path / "wheels")}
    assert evaluate(repo, f"import sys; del sys.path[0]; {program}", env=env) == "True"


def test_a_credential_is_used_named_when_refused_and_never_stored(repo, tmp_path):
    home = repo.use_own_home()
    wheel(tmp_path / "wheels", "fruit")
    nut = wheel(tmp_path / "wheels", "nut")
    with PrivateIndex(tmp_path / "wheels", "canary-right") as index:
        signed = index.url("${PHRASE}").replace("simple", nut.name + "?signature=${PHRASE}")
        repo.write({"requirements.txt": f"-i {index.url('${PHRASE}')}\nfruit\n", "app.py": ""})
        refused = prepare(repo, env={"PHRASE": "canary-wrong"})
        repo.append("requirements.txt", f"nut @ {signed}\n")
        assert prepare(repo, env={"PHRASE": "canary-right"})["status"] == "ready"
    assert refused["failure"]["capability"] == "credentials"
    assert "PHRASE" in refused["failure"]["remedy"]
    assert "canary" not in str(refused)
    stored = (file for file in home.rglob("*") if file.is_file() and not file.is_symlink())
    assert not [file for file in stored if b"canary-" in file.read_bytes()]


def test_existing_environments_tie_and_a_selected_one_serves_any_manager(repo, tmp_path):
    wheel(tmp_path, "fruit")
    repo.write({"requirements.txt": "fruit==1.0\n", "app.py": ""})
    for name in (".venv", "venv"):
        repo.sh("uv", "venv", "--quiet", "--python", sys.executable, name)
        repo.sh("uv", "pip", "install", "--quiet", "--python", name, "-f", tmp_path, "fruit==1.0")
    failure = inspect(repo)["failure"]
    assert (failure["capability"], len(failure["candidates"])) == ("ambiguous", 2)

    repo.write({"pixi.toml": ""})
    assert inspect(repo)["failure"]["capability"] == "manager"
    project = prepare(repo, "--environment", "venv")
    assert (project["manager"]["name"], project["environment"]["kind"]) == ("pixi", "existing")
    assert chosen(project, "environment") == [str(repo.root / "venv")]
    assert evaluate(repo, "import fruit; print(fruit.VERSION)", "--environment", "venv") == "1.0"


def test_a_copy_of_the_project_in_the_selected_environment_is_never_what_runs(repo, tmp_path):
    repo.write({"pyproject.toml": manifest(), "src/app/__init__.py": "VERSION = 'own'"})
    repo.sh("uv", "venv", "--quiet", "--python", sys.executable, tmp_path / "env")
    repo.sh("uv", "pip", "install", "--quiet", "--python", tmp_path / "env", wheel(tmp_path, "app"))
    selected = ("--environment", str(tmp_path / "env"))
    assert evaluate(repo, "import app; print(app.VERSION)", *selected) == "own"
