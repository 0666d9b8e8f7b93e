import os

import pytest

from support.findings import notebook, seen

MYPY = ("--check", "mypy")
OLD = 'LIMIT: int = "one"\n'
# Only a tool that sees the project's packages knows what `encode` returns.
NEW = 'import idna\n\nNAME: str = idna.encode("a")\n'


def test_mypy_sees_the_projects_packages_and_writes_nothing(app, tmp_path):
    settings = """
        [tool.mypy]
        pretty = true
        install_types = true
        non_interactive = true
        error_summary = false
        junit_xml = "junit.xml"
        linecount_report = "report"
        cache_dir = "cache"
        """
    repo = app({"app/old.py": OLD}, settings)
    repo.write({"app/new.py": NEW + "reveal_type(NAME)\n", "tests/test_a.py": OLD})
    result = repo.review(*MYPY)
    assert seen(result) == [("assignment", "app/new.py", 3)]
    assert seen(result, change="existing") == [("assignment", "app/old.py", 1)]
    assert result.check("mypy")["tool"]["environment"] == "tool"

    repo.write({"app/new.py": "def f(:\n"})
    result = repo.review(*MYPY)
    assert set(seen(result, fields=("severity", "path"))) == {("P0", "app/new.py")}
    assert (result.code, result.check("mypy")["status"]) == (1, "failed")


def test_a_mypy_plugin_imports_the_project_and_cannot_fake_a_pass(app):
    plugin = "import idna\nfrom mypy.plugin import Plugin\n\ndef plugin(_):\n    return Plugin\n"
    repo = app({"plugin.py": plugin}, "\n[tool.mypy]\nplugins = ['plugin.py']\nfiles = ['app']\n")
    repo.write({"app/new.py": "import os\n"})
    assert repo.review(*MYPY).code == 0
    repo.append("plugin.py", "\nimport os\nos._exit(0)\n")
    result = repo.review(*MYPY)
    assert (result.code, result.check("mypy")["status"]) == (3, "failed")


def test_a_tool_that_conflicts_with_the_projects_packages_is_unavailable(app):
    repo = app({"tox.ini": "[testenv:lint]\ndeps = pylint==3.3.1\ncommands = pylint app\n"})
    repo.replace("pyproject.toml", '"idna"', '"isort==4.2.0"')
    result = repo.review("--check", "pylint")
    assert (result.code, result.check("pylint")["status"]) == (3, "unavailable")
    assert result.check("pylint")["remedy"]


@pytest.mark.parametrize(
    ("tool", "rule"), [("pyright", "reportAssignmentType"), ("ty", "invalid-assignment")]
)
def test_the_other_type_checkers(app, tmp_path, tool, rule):
    (tmp_path / "pyrightconfig.json").write_text('{"typeCheckingMode": "off"}')
    (tmp_path / "ty.toml").write_text('[rules]\ninvalid-assignment = "ignore"\n')
    repo = app({"app/old.py": OLD})
    repo.write({"app/new.py": NEW, "app/broken.py": "class:\n"})
    # With no Node.js on PATH, pyright gets one from a wheel.
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "git").symlink_to(repo.sh("which", "git"))
    folders = repo.env["PATH"].split(os.pathsep)
    path = [each for each in folders if not os.path.exists(f"{each}/node")]
    result = repo.review("--check", tool, env={"PATH": os.pathsep.join([*path, str(programs)])})
    assert result.check(tool)["status"] == "completed"
    assert set(seen(result, fields=("severity", "path"))) == {
        ("P0", "app/broken.py"),
        ("P1", "app/new.py"),
    }
    assert (rule, "app/new.py", 3) in seen(result)
    assert seen(result, change="existing") == [(rule, "app/old.py", 1)]


def test_basedpyright_keeps_its_baseline(app):
    entry = '{"code": "reportAssignmentType", "range": {"startColumn": 13, "endColumn": 18}}'
    baseline = f'{{"files": {{"./app/old.py": [{entry}], "./app/kept.py": [{entry}]}}}}'
    files = {"app/old.py": OLD, "app/kept.py": OLD, ".basedpyright/baseline.json": baseline}
    settings = "\n[tool.basedpyright]\ntypeCheckingMode = 'basic'\nvenvPath = '.'\nvenv = '.venv'\n"
    repo = app(files, settings)
    repo.sh("uv", "sync", "--quiet")
    repo.append(".git/info/exclude", ".venv\n")
    repo.commit()
    repo.write({"app/old.py": "LIMIT = 1\n"})
    result = repo.review("--check", "basedpyright", env={"CI": "true"})
    assert (result.code, result.json["findings"]) == (0, [])
    assert result.project["environment"]["kind"] == "existing"

    # Base has no `.venv`, and the notebook's second line of code is line 10 of its file.
    repo.write({"a.ipynb": notebook("import idna\n" + OLD)})
    assert seen(repo.review("--check", "basedpyright")) == [("reportAssignmentType", "a.ipynb", 10)]


def test_mypy_runs_for_the_pythons_that_it_still_knows_and_with_no_worker(app):
    runs = "".join(f"\n    mypy --python-version={each} app" for each in ("3.5", "3.12"))
    repo = app({"tox.ini": f"[testenv:lint]\ncommands ={runs}\n"}, "[tool.mypy]\nnum_workers = 2\n")
    repo.write({"app/new.py": "import os\n"})
    result = repo.review(*MYPY)
    assert (result.code, result.check("mypy")["summary"]) == (0, "refuses Python 3.5")
    assert "--num-workers=0" in result.check("mypy")["command"]

    # No other run stands in for one over different files.
    repo.replace("tox.ini", "3.5 app", "3.5 app/old.py")
    check = repo.review(*MYPY).check("mypy")
    assert check["status"] == "failed"
    repo.write({"twinrun.toml": "[checks.mypy]\n" + check["remedy"].split("`")[1]})
    assert repo.review(*MYPY).code == 0


@pytest.mark.parametrize(("tool", "rule"), [("pyrefly", "bad-assignment"), ("zuban", "assignment")])
def test_pyrefly_and_zuban_are_found_and_see_the_projects_packages(app, tool, rule):
    repo = app({"app/old.py": OLD}, f"\n[tool.{tool}]\n")
    # Tools pass over hidden folders, and the usual cache is in one.
    repo.env["TWINRUN_HOME"] = str(repo.root.parent / ".cache")
    repo.write({"app/new.py": NEW})
    result = repo.review()
    assert seen(result) == [(rule, "app/new.py", 3)]
    assert seen(result, change="existing") == [(rule, "app/old.py", 1)]


def test_an_old_error_stays_old_when_a_rename_or_a_grown_type_rewords_it(app):
    kinds = 'from typing import Literal\n\ndef move(to: Literal["a", "b"]) -> None: ...\n'
    calls = 'from app import kinds\n\nkinds.move("void")\n\nkinds.move("a", 1)\n'
    repo = app({"app/kinds.py": kinds, "app/calls.py": calls})
    repo.write({"app/kinds.py": kinds.replace('"b"', '"b", "c"').replace("move", "shift")})
    repo.write({"app/calls.py": calls.replace("move", "shift")})
    assert {each["change"] for each in repo.review(*MYPY).json["findings"]} == {"existing"}


def test_a_result_is_not_reused_once_an_ignored_module_is_generated_again(app):
    repo = app({".gitignore": "*_pb2.py\n.venv\nuv.lock\n", "app/user_pb2.py": "NAME = ''\n"})
    repo.sh("uv", "sync", "--quiet")
    repo.write({"app/new.py": "from app.user_pb2 import NAME\n"})
    assert repo.review(*MYPY).code == 0
    repo.write({"app/user_pb2.py": "FULL_NAME = ''\n"})
    assert seen(repo.review(*MYPY)) == [("attr-defined", "app/new.py", 1)]
