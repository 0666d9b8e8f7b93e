from pathlib import Path

from support.runtime import evaluate, prepare

OLD_LAYOUT = """
    [tool.poetry]
    name = "My_App"
    version = "1.0"
    description = ""
    authors = []

    [tool.poetry.dependencies]
    python = "^3.9"
    core = { path = "core", develop = true }
    idna = { version = "*", optional = true }

    [tool.poetry.extras]
    net = ["idna"]

    [tool.poetry.scripts]
    greet = "my_app:greet"
    """

NEW_LAYOUT = """
    [project]
    name = "app"
    version = "1.0"
    requires-python = ">=3.9"
    dependencies = ["six (<1.16)"]

    [tool.poetry]
    package-mode = false

    [tool.poetry.group.dev.dependencies]
    mdurl = "*"
    """


def test_the_old_layout_unlocked_with_an_extra_and_a_path_dependency(repo):
    core = (
        '[tool.poetry]\nname = "core"\nversion = "1"\n[build-system]\nrequires = ["poetry-core"]\n'
    )
    repo.write(
        {
            "pyproject.toml": OLD_LAYOUT,
            "my_app/__init__.py": "import core, idna\ndef greet(): print(core.WORD)",
            "core/pyproject.toml": core + 'build-backend = "poetry.core.masonry.api"',
            "core/core/__init__.py": "WORD = 'one'",
        }
    )
    greet = ("runtime", "exec", "--extra", "net", "greet")
    assert repo.twinrun(*greet).stdout == "one\n"
    repo.replace("core/core/__init__.py", "one", "two")
    assert repo.twinrun(*greet).stdout == "two\n"
    assert not (repo.root / "poetry.lock").exists()


def test_the_new_layout_keeps_its_lock_and_finds_the_users_environment(repo):
    repo.write({"pyproject.toml": NEW_LAYOUT})
    repo.sh("poetry", "install")
    project = prepare(repo)
    assert project["environment"]["kind"] == "existing"
    assert Path(project["environment"]["path"]).parent == Path(repo.env["POETRY_VIRTUALENVS_PATH"])

    elsewhere = {"POETRY_VIRTUALENVS_PATH": str(repo.root.parent / "none")}
    assert evaluate(repo, "import mdurl, six; print(six.__version__)", env=elsewhere) == "1.15.0"

    repo.replace("pyproject.toml", "<1.16", "<2")
    for env in ({}, elsewhere):
        failure = prepare(repo, env=env)["failure"]
        assert (failure["capability"], "poetry lock" in failure["remedy"]) == ("lock", True)
