"""What is selected with no configuration. Nothing here installs anything."""

from datetime import date

import pytest

from support.runtime import manifest
from twinrun.model.config import Config, read_project_config
from twinrun.project.poetry import specifiers
from twinrun.runtime.inspection import plan_project
from twinrun.runtime.side import Side
from twinrun.runtime.workspace import Workspace
from twinrun.source.git import Repository, Source


@pytest.fixture(autouse=True)
def _users_shell(repo, monkeypatch):
    for name in ("TWINRUN_HOME", "PATH", "HATCH_DATA_DIR"):
        monkeypatch.setenv(name, repo.env[name])


def plan_of(repo, files, **settings):
    repo.write(files)
    source = Source.of_working_tree(Repository.find(repo.root))
    return plan_project(source, ".", Config(**settings).over(read_project_config(source.read, ".")))


def picked(plan):
    parts = ("group", "extra", "requirements", "environment", "deps", "lock")
    return [f"{c.subject} {c.value}" for c in plan.choices if c.subject in parts]


EXTRAS = '[project.optional-dependencies]\ndocs = ["sphinx"]\n'
SETUP = "from setuptools import setup\n"


@pytest.mark.parametrize(
    ("files", "manager", "expected"),
    [
        (
            {"pyproject.toml": manifest(more=EXTRAS + 'tests = ["pytest"]\ndev = ["pytest", "x"]')},
            "pip",
            ["extra tests"],
        ),
        (
            {"pyproject.toml": manifest(more=EXTRAS + 'dev = ["app[qa]"]\nqa = ["pytest"]')},
            "pip",
            ["extra dev"],
        ),
        (
            {"requirements.txt": "six", "requirements-dev.txt": "pytest", "docs/reqs.txt": "x"},
            "pip",
            ["requirements requirements.txt", "requirements requirements-dev.txt"],
        ),
        (
            {"requirements/base.txt": "six", "requirements/local.txt": "-r base.txt\npytest"},
            "pip",
            ["requirements requirements/base.txt", "requirements requirements/local.txt"],
        ),
        (
            {
                "setup.py": SETUP
                + "more = {'test': ['pytest']}\nsetup(name='a', extras_require=more)"
            },
            "pip",
            ["extra test"],
        ),
        (
            {"setup.py": SETUP + "setup(name='a', tests_require=['pytest'])"},
            "pip",
            ["deps pytest"],
        ),
        (
            {
                "setup.cfg": "[metadata]\nname = a\n[options.extras_require]\nfast = ujson",
                "tox.ini": """
                    [tox]
                    envlist = py3{9,10,11,12,13,14}-dj{42,52,main}, lint
                    [base]
                    deps = pytest
                    [testenv]
                    extras = fast
                    deps =
                        {[base]deps}
                        py27: mock
                        dj42: django<5
                        dj52: django<6
                        lint: {[lint]deps}
                    [lint]
                    deps =
                        flake8
                        isort
                    """,
            },
            "pip",
            ["extra fast", "deps pytest, django<6"],
        ),
        (
            {
                "pyproject.toml": '[project]\nname = "a"\ndependencies = ["pytest"]',
                "tox.ini": "[testenv]\ndeps = pytest-asyncio",
            },
            "pip",
            ["deps pytest-asyncio"],
        ),
        (
            {"pyproject.toml": manifest(more='[tool.tox.env_run_base]\ndeps = ["pytest"]')},
            "pip",
            ["deps pytest"],
        ),
        (
            {
                "uv.lock": "",
                "pyproject.toml": manifest(
                    more='[dependency-groups]\ndev = ["ruff"]\ntest = ["pytest"]\ndocs = ["x"]'
                ),
            },
            "uv",
            ["group dev", "group test"],
        ),
        (
            {
                "pyproject.toml": """
                    [tool.poetry]
                    name = "a"
                    [tool.poetry.dev-dependencies]
                    black = "*"
                    [tool.poetry.group.docs]
                    optional = true
                    dependencies = { sphinx = "*" }
                    [tool.poetry.group.test]
                    optional = true
                    dependencies = { pytest = "^8" }
                    """
            },
            "poetry",
            ["group dev", "group test"],
        ),
        (
            {
                "pyproject.toml": manifest(),
                "hatch.toml": """
                    envs.default.dependencies = ["pytest"]
                    envs.all.matrix = [{ python = ["3.9", "3.10"] }]
                    """,
            },
            "hatch",
            ["environment default"],
        ),
        (
            {
                "pyproject.toml": manifest(more=EXTRAS + 'test = ["pytest"]'),
                "hatch.toml": 'envs.docs.features = ["docs"]',
                "noxfile.py": "",
            },
            "pip",
            ["extra test"],
        ),
    ],
)
def test_what_runs_the_tests_is_selected(repo, files, manager, expected):
    plan = plan_of(repo, files)
    assert plan.failure is None
    assert (plan.manager, picked(plan)) == (manager, expected)


TESTED = manifest(more='[dependency-groups]\ntest = ["pytest"]\ndocs = ["sphinx"]\n')
PYLOCK = 'lock-version = "1.0"\n[[packages]]\nname = "pytest"\nversion = "8.0"\n'
CONDA = "dependencies: [python=3.12, numpy]"
PIXI = """
    workspace.channels = []
    feature.t.dependencies.pytest = "*"
    feature.far.platforms = ["emscripten-wasm32"]
    environments = { docs = [], test = ["t", "far"], py312 = ["t"], py313 = ["t"] }
    """


@pytest.mark.parametrize(
    ("files", "manager", "expected"),
    [
        (
            {"pyproject.toml": TESTED + "[tool.pdm.dev-dependencies]\nLint = []"},
            "pdm",
            ["group test", "group docs", "group lint"],
        ),
        (
            {"pyproject.toml": TESTED, "pdm.lock": 'metadata.groups = ["default", "docs"]'},
            "pdm",
            ["group docs", "group test"],
        ),
        (
            {"Pipfile": '[dev-packages]\n[docs]\nsphinx = "*"\n[tests]\npytest = "*"'},
            "pipenv",
            ["group dev", "group tests"],
        ),
        ({"pylock.toml": "", "pylock.ci.toml": PYLOCK}, "pylock", ["lock pylock.ci.toml"]),
        (
            {"pylock.toml": "", "pyproject.toml": TESTED},
            "pylock",
            ["lock pylock.toml", "group test"],
        ),
        ({"pylock.docs.toml": "", "pyproject.toml": TESTED}, "pip", ["group test"]),
        ({"pylock.toml": PYLOCK, "uv.lock": "", "pyproject.toml": TESTED}, "uv", ["group test"]),
        ({"pixi.toml": PIXI}, "pixi", ["environment py312"]),
        ({"environment.yml": CONDA}, "conda", ["requirements environment.yml"]),
        (
            {"environment.yml": CONDA, "environment-dev.yml": "dependencies: [pytest]"},
            "conda",
            ["requirements environment.yml", "requirements environment-dev.yml"],
        ),
        (
            {"environment.yml": CONDA, "test-environment.yaml": "dependencies: [python, pytest]"},
            "conda",
            ["requirements test-environment.yaml"],
        ),
        ({"environment.yml": CONDA, "pyproject.toml": TESTED}, "pip", ["group test"]),
        (
            {"twinrun.toml": 'requirements = ["ci/a.yml"]', "ci/a.yml": CONDA},
            "conda",
            ["requirements ci/a.yml"],
        ),
    ],
)
def test_what_the_other_managers_install(repo, files, manager, expected):
    plan = plan_of(repo, files)
    assert plan.failure is None
    assert (plan.manager, picked(plan)) == (manager, expected)


def test_an_unknown_manager_is_named_and_pip_is_not_guessed(repo):
    plan = plan_of(repo, {"noxfile.py": "", "pyproject.toml": manifest()})
    assert (plan.failure.capability, plan.manager) == ("manager", "nox")
    assert "--environment" in plan.failure.remedy


def test_real_ties_list_their_candidates_and_the_line_that_settles_them(repo):
    two = 'envs.a.dependencies = ["pytest"]\nenvs.b.dependencies = ["pytest"]'
    failure = plan_of(repo, {"pyproject.toml": manifest(), "hatch.toml": two}).failure
    assert (failure.capability, failure.candidates) == ("ambiguous", ("a", "b"))
    assert 'environment = "a"' in failure.remedy
    assert plan_of(repo, {}, environment="b").failure is None

    failure = plan_of(repo, {"uv.lock": "", "poetry.lock": ""}).failure
    assert (failure.capability, set(failure.candidates)) == ("ambiguous", {"uv", "poetry"})
    assert plan_of(repo, {}, manager="uv").failure is None


@pytest.mark.parametrize(
    ("files", "settings", "words"),
    [
        ({"pyproject.toml": manifest(more=EXTRAS)}, {"extras": ("dosc",)}, "Did you mean `docs`"),
        (
            {"pyproject.toml": manifest()},
            {"manager": "hatch", "environment": "x"},
            "It has: default",
        ),
        ({"hatch.toml": 'envs.default.type = "conda"'}, {}, "type `conda`"),
        ({"hatch.toml": 'envs.a.template = "b"\nenvs.b.template = "a"'}, {}, "cannot inherit"),
        ({"hatch.toml": "envs.default.locked = true"}, {}, "hatch env lock default"),
        ({"requirements.txt": "-r gone.txt"}, {}, "gone.txt is missing"),
        ({"requirements.in": "six>=2", "requirements.txt": "six==1.16.0"}, {}, "pip-compile"),
        ({"requirements.in": "six\nidna", "requirements.txt": "six==1.16.0"}, {}, "pip-compile"),
        ({"uv.lock": "<<<<<<< ours", "pyproject.toml": manifest()}, {}, "uv lock"),
        ({"pdm.lock": "<<<<<<< ours", "pyproject.toml": manifest()}, {}, "pdm lock"),
        ({"Pipfile.lock": "<<<<<<< ours", "Pipfile": ""}, {}, "pipenv lock"),
        ({"Pipfile": 'requires.python_version = "3.99"'}, {}, "3.99 (Pipfile)"),
        ({"Pipfile": ""}, {"as_of": date(2024, 1, 1)}, "cannot install as of a day"),
        ({"pylock.toml": "<<<<<<< ours"}, {}, "pylock.toml is not valid"),
        ({"pylock.toml": 'requires-python = ">=3.99"'}, {}, "3.99 (pylock.toml)"),
        ({"pylock.toml": PYLOCK, "requirements.in": "pytest>=9"}, {}, "does not match"),
        ({"pylock.a.toml": PYLOCK, "pylock.b.toml": PYLOCK}, {}, "several locks"),
        ({"pixi.toml": PIXI, "pixi.lock": "a: ["}, {}, "pixi lock"),
        ({"pixi.toml": PIXI}, {"environment": "py31"}, "Did you mean"),
        ({"pixi.toml": PIXI}, {"python": "3.9"}, "does not hold Python 3.9"),
        ({"pixi.toml": 'dependencies.app.path = "."'}, {}, "builds `app` from source"),
        ({"environment.yml": "dependencies: ["}, {}, "environment.yml is not valid"),
        ({"environment.yml": "dependencies: [pip: [-r gone.txt]]"}, {}, "gone.txt is missing"),
        ({"environment.yml": CONDA}, {"python": "/usr/bin/python3"}, "its own Python"),
        ({"environment.yml": CONDA, "conda-lock.yml": "package: []"}, {}, "conda-lock -p"),
        ({"setup.cfg": "no section"}, {}, "setup.cfg is not valid"),
        ({"app.py": ""}, {"environment": "./gone"}, "has no Python"),
        ({".python-version": "3.99"}, {}, "3.99 (.python-version)"),
    ],
)
def test_what_cannot_work_is_explained(repo, files, settings, words):
    failure = plan_of(repo, files, **settings).failure
    assert words in f"{failure.message} {failure.remedy}"


def test_pins_come_from_the_lock_and_follow_an_edit(repo):
    groups = '[dependency-groups]\ndev = ["pytest>=8"]\nlint = ["ruff"]'
    lock = 'package = [{name = "pytest", version = "8.1"}, {name = "ruff", version = "0.6"}]'
    plan = plan_of(repo, {"pyproject.toml": manifest(more=groups), "uv.lock": lock})
    assert {name: pin.version for name, pin in plan.requirements.items()} == {"pytest": "8.1"}
    assert plan.pins["ruff"].version == "0.6"
    assert plan_of(repo, {"uv.lock": lock.replace("8.1", "8.2")}).pins["pytest"].version == "8.2"


def test_a_stale_compiled_file_still_gives_the_analyzers_their_pins(repo):
    plan = plan_of(repo, {"requirements.in": "ruff\nsix", "requirements.txt": "ruff==0.6.9"})
    assert (plan.failure.capability, plan.pins["ruff"].version) == ("lock", "0.6.9")


def test_only_what_decides_the_dependencies_makes_another_environment(repo):
    def fingerprint(text):
        return plan_of(repo, {"pyproject.toml": text}).selection.fingerprint

    plain = fingerprint(manifest())
    assert fingerprint(manifest(more="[tool.ruff]\nfix = true").replace("1.0", "2.0")) == plain
    assert fingerprint(manifest(dependencies=["six"])) != plain


@pytest.mark.parametrize(
    ("files", "roots"),
    [
        ({"src/app/__init__.py": ""}, ("src",)),
        ({"src/__init__.py": "", "src/app.py": ""}, (".",)),
        ({"app/__init__.py": "", "lib/tool.py": ""}, (".",)),
        ({"code/a.py": "", "setup.py": SETUP + "setup(package_dir={'': 'code'})"}, ("code",)),
        ({"py/a/b.py": "", "hatch.toml": 'build.targets.wheel.packages = ["py/a"]'}, ("py",)),
    ],
)
def test_import_roots(repo, files, roots):
    repo.write(files)
    with Workspace(Source.of_working_tree(Repository.find(repo.root)), "head") as workspace:
        assert Side(workspace, ".", Config()).import_roots == roots


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("^3.8", ">=3.8,<4"),
        ("^0.2.3", ">=0.2.3,<0.3"),
        ("~3.12", ">=3.12,<3.13"),
        ("3.11.*", "==3.11.*"),
        (">= 3.8 < 3.12", ">=3.8,<3.12"),
        ("~2.7 || ^3.4", ">=2.7,<2.8||>=3.4,<4"),
        ("*", ""),
    ],
)
def test_poetry_constraints(constraint, expected):
    assert specifiers(constraint) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_requirements_as_windows_saves_them(repo, encoding):
    text = "# pinned\r\nSix==1.16.0 \\\r\n    --hash=sha256:00\r\n"
    plan = plan_of(repo, {"requirements.txt": text.encode(encoding)})
    assert plan.requirements["six"].version == "1.16.0"


def test_a_tool_gets_the_pin_for_this_python(repo):
    pins = "mypy==0.910 ; python_version < '3.6'\nmypy==1.13.0 ; python_version >= '3.6'\n"
    assert plan_of(repo, {"requirements-lint.txt": pins}).pins["mypy"].version == "1.13.0"


def test_a_file_that_constrains_may_also_be_required(repo):
    files = {"requirements.txt": "-c base.txt\n-r base.txt\n", "base.txt": "six==1.16.0\n"}
    assert list(plan_of(repo, files).requirements) == ["six"]
