"""What counts as a check of the project's."""

import pytest

RUFF_HOOK = """
    repos:
      - repo: https://github.com/astral-sh/ruff-pre-commit
        rev: v0.6.9
        hooks: [{id: ruff}]
    """


@pytest.mark.parametrize(
    ("name", "text", "checks"),
    [
        ("ruff.toml", "", {"ruff"}),
        ("pyproject.toml", "[tool.ruff.format]\nquote-style = 'single'", {"ruff", "ruff-format"}),
        ("pyproject.toml", "[tool.black]\n[tool.isort]\n[tool.ty]", {"black", "isort", "ty"}),
        ("pyproject.toml", "[tool.pylint.main]\n[tool.bandit]", {"pylint", "bandit"}),
        ("pyproject.toml", "[tool.basedpyright]\nstrict = []", {"basedpyright"}),
        ("pyrightconfig.json", '{"include": ["app"], // Why.\n}', {"pyright"}),
        ("setup.cfg", "[flake8]\n[mypy]\n[tool:pytest]", {"flake8", "mypy", "pytest"}),
        ("pyproject.toml", "[dependency-groups]\ndev = ['Ruff>=0.5', 'mypy']", {"ruff", "mypy"}),
        ("pyproject.toml", "[tool.poetry.group.x.dependencies]\nblack = '*'", {"black"}),
        ("setup.py", "setup(extras_require={'dev': ['flake8',\n 'six']})", {"flake8"}),
        ("requirements/dev.txt", "pylint==3.3.1  # Lint.\n", {"pylint"}),
        # A file that its tool cannot read must fail there, not vanish here.
        ("ruff.toml", "select = [", {"ruff"}),
        ("setup.cfg", "[flake8]\n[broken", {"flake8"}),
    ],
)
def test_settings_or_a_development_dependency_declare_a_tool(found, name, text, checks):
    assert set(found({name: text})) == checks


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[project]\ndependencies = ['black', 'isort']"),
        ("pyproject.toml", "[tool.pyright]\nvenvPath = '.'\nvenv = '.venv'"),
        ("pyproject.toml", "[tool.other]\nname = 'ruff'\n[dependency-groups]\ndev = ['pytest']"),
        ("setup.py", "setup(install_requires=['black'], keywords=['flake8'])"),
        ("requirements-dev.txt", "isort==5.13.2\n    # via sphinx-tool\n"),
        ("Makefile", "lint:\n\tflake8 app\n"),
        ("tox.ini", "[testenv]\ncommands =\n  - pylint app\n  mypy --version\n  flake8 gone"),
        (".pre-commit-config.yaml", RUFF_HOOK.replace("id: ruff", "id: ruff, stages: [manual]")),
        (".pre-commit-config.yaml", RUFF_HOOK.replace("id: ruff", "id: ruff, files: ^docs/")),
        (
            ".github/workflows/ci.yml",
            """
            jobs:
              lint:
                steps:
                  - run: pip install flake8 mypy
                  - run: flake8 . --exit-zero
                  - run: mypy app || true
                  - {run: pylint app, continue-on-error: true}
                  - run: cd docs && black --check .
            """,
        ),
    ],
)
def test_a_tool_that_gates_nothing_is_not_declared(found, name, text):
    assert found({name: text}) == {}


def test_leftover_settings_do_not_count_once_commands_name_another_tool(found):
    files = {".pre-commit-config.yaml": RUFF_HOOK, "setup.cfg": "[flake8]\n[isort]\n[mypy]\n"}
    assert set(found(files)) == {"ruff", "mypy"}
    assert set(found({"requirements-dev.txt": "flake8\n"})) == {"ruff", "mypy", "flake8"}


def test_ruff_as_a_formatter_alone_is_no_linter(found):
    hooks = RUFF_HOOK.replace("id: ruff", "id: ruff-format")
    files = {".pre-commit-config.yaml": hooks, "ruff.toml": "line-length = 99\n"}
    assert set(found(files)) == {"ruff-format"}


def test_a_member_of_a_monorepo_inherits_from_the_folders_above(found):
    files = {
        "pyproject.toml": "[tool.mypy]\nstrict = true\n",
        ".pre-commit-config.yaml": RUFF_HOOK.replace("id: ruff", "id: ruff, files: ^a/"),
        "a/one.py": "",
        "b/two.py": "",
    }
    assert set(found(files, "a")) == {"ruff", "mypy"}
    assert set(found(files, "b")) == {"mypy"}

    files["pyproject.toml"] += "files = ['a/**/*.py']\n"
    files["tox.ini"] = "[testenv]\ncommands =\n  flake8 app b\n  black --check .\n  pytest\n"
    assert set(found(files, "a")) == {"ruff", "mypy", "black"}
    assert {name: each.args for name, each in found(files, "b").items()} == {
        "flake8": ("b",),
        "black": ("--check", "b"),
    }


@pytest.mark.parametrize(
    ("written", "version"),
    [
        ({"requirements-dev.txt": "ruff\n"}, "==0.6.9"),
        ({"requirements-dev.txt": "ruff==0.7.0\n"}, "==0.7.0"),
        (
            {
                "pyproject.toml": "[dependency-groups]\nlint = ['ruff']",
                "uv.lock": '[[package]]\nname = "ruff"\nversion = "0.8.1"\n',
            },
            "==0.8.1",
        ),
        (
            {".pre-commit-config.yaml": RUFF_HOOK.replace("v0.6.9", "a1b2c3d  # frozen: v0.9.2")},
            "==0.9.2",
        ),
        (
            {
                ".pre-commit-config.yaml": "",
                "pyproject.toml": "[tool.poetry.dev-dependencies]\nruff = '^0.4.2'",
            },
            ">=0.4.2,<0.5",
        ),
        ({".pre-commit-config.yaml": "", "ruff.toml": "required-version = '0.5.0'"}, "==0.5.0"),
    ],
)
def test_the_most_exact_version_wins(found, written, version):
    assert found({".pre-commit-config.yaml": RUFF_HOOK} | written)["ruff"].version == version
