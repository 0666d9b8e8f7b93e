import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.projects import LOANS
from support.repo import TWINRUN
from support.runtime import chosen, evaluate, inspect, manifest, prepare, wheel

WHERE = "import library; print(library.__file__)"


def test_a_cold_project_is_prepared_outside_and_its_scripts_see_its_code(library):
    project = prepare(library)
    assert (project["status"], project["environment"]["kind"]) == ("ready", "prepared")
    assert project["manager"]["version"]
    assert Path(evaluate(library, WHERE)).is_relative_to(library.env["TWINRUN_HOME"])
    assert library.twinrun("runtime", "exec", "pytest", "-q").code == 0
    assert library.twinrun("runtime", "exec", "python", "-m", "ruff", "check").code == 1
    assert library.twinrun("runtime", "exec", "sh", "-c", "exit 7").code == 7
    assert "cannot run `nonesuch`" in library.twinrun("runtime", "exec", "nonesuch").stderr
    assert evaluate(library, "import os; print(os.getcwd())", cwd="tests").endswith("/tests")


def test_the_users_environment_serves_while_it_matches(library):
    library.sh("uv", "sync", "--quiet")
    assert evaluate(library, WHERE) == str(library.root / "src/library/__init__.py")
    identity = prepare(library)["environment"]["identity"]

    library.sh("uv", "pip", "install", "--quiet", wheel(library.root.parent, "unrelated"))
    environment = prepare(library)["environment"]
    assert (environment["kind"], environment["identity"]) == ("existing", identity)

    # The installed project lacks the new entry point, so a snapshot is built on the same packages.
    library.append("pyproject.toml", '[project.scripts]\nnew = "os:getpid"\n')
    assert inspect(library)["environment"]["kind"] == "existing"
    assert evaluate(library, "import shutil; print(bool(shutil.which('new')))") == "True"

    library.sh("uv", "pip", "uninstall", "--quiet", "iniconfig")
    project = inspect(library)
    assert project["environment"]["kind"] == "prepared"
    assert any("lacks iniconfig" in each["reason"] for each in project["choices"])


def test_base_never_imports_the_checkout_through_the_users_editable_install(library):
    library.append("pyproject.toml", '[tool.twinrun.checks.new]\ncommand = ["python", "probe.py"]')
    library.write({"probe.py": "import library.loans as m\nassert m.fine(1) == 0\n"})
    library.commit()
    library.sh("uv", "sync", "--quiet")
    library.replace(LOANS, "return 0", "return 1")
    result = library.review("--check", "new")
    assert result.project["environment"]["kind"] == "existing"
    assert len(result.findings("new")) == 1


def test_an_edit_that_keeps_size_and_time_is_seen_in_place(library):
    library.sh("uv", "sync", "--quiet")
    program, file = "from library.loans import fine; print(fine(1))", library.root / LOANS
    assert evaluate(library, program) == "0"
    times = file.stat()
    library.replace(LOANS, "return 0", "return 1")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert evaluate(library, program) == "1"


def test_a_change_to_the_users_packages_leaves_the_review_incomplete(library):
    library.sh("uv", "sync", "--quiet")
    command = ["uv", "pip", "install", str(wheel(library.root.parent, "stowaway"))]
    library.append("pyproject.toml", f"[tool.twinrun.checks.meddle]\ncommand = {command}\n")
    result = library.twinrun("review", "--json", "--check", "meddle")
    assert result.code == 3
    assert "changed during the review" in result.json["gaps"][0]["message"]


def test_a_stale_lock_fails_with_or_without_an_environment(library):
    library.sh("uv", "sync", "--quiet")
    library.replace("pyproject.toml", '"pytest"', '"pytest>=1"')
    assert prepare(library)["failure"]["capability"] == "lock"
    library.replace("pyproject.toml", '"ruff"', '"ruff", "six"')
    failure = prepare(library)["failure"]
    assert (failure["capability"], "uv lock" in failure["remedy"]) == ("lock", True)


def test_an_unlocked_resolution_is_recorded_and_selections_are_kept(repo):
    more = (
        '[project.optional-dependencies]\nnet = ["idna"]\n'
        '[dependency-groups]\ndev = ["six"]\ndocs = ["mdurl"]\n[tool.uv]\npackage = false\n'
    )
    repo.write({"pyproject.toml": manifest(more=more)})
    project = prepare(repo, "--extra", "net", "--group", "docs")
    assert chosen(project, "group", "extra") == ["dev", "docs", "net"]
    shelf = Path(project["environment"]["path"]).parent
    pinned = [line.split("==")[0] for line in (shelf / "resolution.txt").read_text().split()]
    assert pinned == ["idna", "mdurl", "six"]
    assert 'name = "six"' in (shelf / "resolution.lock").read_text()


def test_killed_damaged_and_concurrent_preparations(repo, tmp_path):
    """The build backend of a dependency tells when the installation is under way."""
    repo.use_own_home()
    os.mkfifo(gate := tmp_path / "gate")
    slow = f"import os, setuptools\nif os.path.exists({str(gate)!r}):\n"
    slow += f"    open({str(gate)!r}, 'w').close()\n    __import__('signal').pause()\n"
    repo.write({"../slow/setup.py": slow + "setuptools.setup(name='slow', version='1')\n"})
    repo.write({"../slow/slow.py": ""})
    needs = ["six", f"slow @ {(tmp_path / 'slow').as_uri()}"]
    repo.write({"pyproject.toml": manifest(dependencies=needs, more="[tool.uv]\npackage = false")})
    with subprocess.Popen([TWINRUN, "runtime", "prepare"], cwd=repo.root, env=repo.env) as first:
        gate.read_text()
        first.send_signal(signal.SIGKILL)
    gate.unlink()
    assert "unfinished" in repo.twinrun("runtime", "list").stdout

    with ThreadPoolExecutor(3) as pool:
        projects = list(pool.map(lambda _: prepare(repo), range(3)))
    assert len({project["environment"]["identity"] for project in projects}) == 1

    next(Path(projects[0]["environment"]["path"]).rglob("six.py")).unlink()
    assert evaluate(repo, "import six, slow; print('whole')") == "whole"


def test_clean_removes_what_is_not_in_use(repo):
    home = repo.use_own_home()
    repo.write({"pyproject.toml": manifest(more="[tool.uv]\npackage = false")})
    argv = [TWINRUN, "runtime", "exec", "python", "-u", "-c", "print(); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=repo.root, env=repo.env, **pipes) as busy:
        busy.stdout.readline()
        cleaned = repo.twinrun("runtime", "clean", "--json").json
        with contextlib.suppress(BrokenPipeError):
            busy.communicate(b"\n")
    assert cleaned["removed"] == []
    assert {kept["kind"] for kept in cleaned["in_use"]} == {"dependencies", "snapshot"}

    assert "removed 0 items" in repo.twinrun("runtime", "clean", "--days", "1").stdout
    assert "would remove 2 items" in repo.twinrun("runtime", "clean", "--dry-run").stdout
    assert len(repo.twinrun("runtime", "list", "--json").json["kept"]) == 2
    left = [
        home / "cache" / name for name in ("build-needs/a", "sandboxes/1/a", "environments/a.unfit")
    ]
    repo.write(dict.fromkeys(left, ""))
    repo.twinrun("runtime", "clean")
    assert not any(path.exists() for path in left)
    assert not list(home.rglob("pyvenv.cfg"))
    assert prepare(repo)["status"] == "ready"


def test_a_path_dependency_beside_the_checkout(repo):
    source = '[tool.uv]\npackage = false\nsources.near = { path = "../near", editable = true }'
    repo.write({"../near/pyproject.toml": manifest("near"), "../near/near/__init__.py": "N = 1"})
    repo.write({"pyproject.toml": manifest(dependencies=["near"], more=source)})
    repo.sh("uv", "lock", "--quiet")
    identity = prepare(repo)["environment"]["identity"]
    repo.write({"../near/near/__init__.py": "N = 22"})
    assert evaluate(repo, "import near; print(near.N)") == "22"
    assert prepare(repo)["environment"]["identity"] != identity


def test_pytest_is_supplied_only_to_a_project_that_lists_it_nowhere(repo):
    tests = "import app, pytest\n\ndef test_word():\n    assert app.WORD == 'right'\n"
    text = manifest(more="[tool.uv]\npackage = true\n")
    repo.write({"pyproject.toml": text, "src/app/__init__.py": "WORD = 0", "test_app.py": tests})
    result = repo.review("--scope", "full")
    assert result.check("pytest")["tool"]["environment"] == "tool"
    assert [f["symbol"] for f in result.findings()] == ["test_app.py::test_word"]

    repo.append("pyproject.toml", '[dependency-groups]\nown = ["pytest<9"]\nother = []\n')
    result = repo.review("--scope", "full", "--group", "other")
    assert result.check("pytest")["status"] == "unavailable"


def test_a_dependency_from_git_is_installed_at_its_locked_commit(library, tmp_path):
    origin = type(library)(tmp_path / "origin", library.env)
    backend = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    manifest = f'[project]\nname = "stamps"\nversion = "1"\n{backend}'
    origin.write({"pyproject.toml": manifest, "stamps/__init__.py": "EDITION = 'locked'\n"})
    origin.git("init", "--quiet")
    origin.commit()
    library.sh("uv", "add", "--quiet", "--no-sync", f"stamps @ git+{origin.root.as_uri()}")
    origin.write({"stamps/__init__.py": "EDITION = 'later'\n"})
    origin.commit()
    program = "import stamps; print(stamps.EDITION)"
    assert library.twinrun("runtime", "exec", "--", "python", "-c", program).stdout == "locked\n"
