"""What CI runs is run as CI runs it, and the rest of its checks are named."""

import pytest

from twinrun.project.discovery.evidence import Evidence
from twinrun.project.discovery.installed_in_ci import installed_in_ci
from twinrun.project.discovery.other_steps import steps_like_checks
from twinrun.project.manifest import read_manifest


def workflow(*steps, on="push", job=""):
    lines = "".join(f"      - {s if s.startswith('{') else f'run: {s}'}\n" for s in steps)
    return {".github/workflows/ci.yml": f"on: {on}\njobs:\n  ci:\n{job}    steps:\n{lines}"}


@pytest.mark.parametrize(
    ("step", "check", "args", "version"),
    [
        ("uv run -p 3.12 mypy --strict app", "mypy", "--strict app", ""),
        ("uv --color never run --with-requirements r.txt mypy app", "mypy", "app", ""),
        ("uv -q tool run --from ruff==0.6.9 ruff check app", "ruff", "app", "==0.6.9"),
        ("uvx -c pins.txt --python=3.12 ruff@0.6.9 check", "ruff", "", "==0.6.9"),
        ("uv format --check --version 0.14.0 -- app", "ruff-format", "--check app", "==0.14.0"),
        ("uv check --frozen --ty-version=0.0.20", "ty", "", "==0.0.20"),
        ("dmypy run --timeout 9 -- --strict app", "mypy", "--strict app", ""),
        ("timeout -s KILL 5m xvfb-run -s '-screen 0' pylint app", "pylint", "app", ""),
        ("hatch check types", "pyrefly", "--preset=legacy", ""),
        ("uv run pyrefly check app", "pyrefly", "app", ""),
        ("zmypy --strict app", "zuban", "--mode=mypy --strict app", ""),
        ("{uses: astral-sh/ruff-action@v3, with: {version: 0.9.1}}", "ruff", ".", "==0.9.1"),
        (
            "{uses: astral-sh/ruff-action@v3, with: {args: format --check}}",
            "ruff-format",
            "--check .",
            "",
        ),
    ],
)
def test_a_step_runs_a_tool(found, step, check, args, version):
    [(name, declared)] = found(workflow(step)).items()
    assert (name, " ".join(declared.args), declared.version) == (check, args, version)


def test_only_the_make_targets_that_ci_calls_count(found):
    rules = "ci: types\ntypes:\n\tmypy --strict app\nloose:\n\tmypy app\nold:\n\tflake8\n"
    [(name, declared)] = found({"Makefile": rules} | workflow("make ci")).items()
    assert (name, [each.options for each in declared.invocations]) == ("mypy", [("--strict",)])


def test_ci_beats_a_hook_and_a_release_workflow_does_not_count(found):
    hook = {".pre-commit-config.yaml": "repos: [{repo: mypy, rev: v1.11.2, hooks: [{id: mypy}]}]"}
    assert found(hook | workflow("mypy --strict app"))["mypy"].args == ("--strict", "app")
    release = workflow("mypy --strict app", on="{push: {tags: ['*']}}")
    assert "--strict" not in found(hook | release)["mypy"].args


def test_preks_globs_and_the_arguments_of_tys_hook(found):
    hooks = """
        [[repos]]
        repo = "https://github.com/astral-sh/ruff-pre-commit"
        rev = "v0.14.0"
        [[repos.hooks]]
        id = "ruff-check"
        files = { glob = "{app,lib}/**/*.py" }
        exclude = { glob = ["**/gen_*"] }

        [[repos]]
        repo = "https://github.com/astral-sh/ty-pre-commit"
        rev = "v0.0.74"
        hooks = [{ id = "ty", args = ["--isolated"] }]
        """
    declared = found({"prek.toml": hooks})
    admits = declared["ruff"].invocations[0].selection.admits
    paths = ("app/a.py", "lib/b/c.py", "docs/conf.py", "app/gen_a.py")
    assert list(map(admits, paths)) == [True, True, False, False]
    assert (declared["ty"].args, declared["ty"].version) == ((), "==0.0.74")


def test_the_tests_get_the_variables_of_tox_or_else_of_the_workflow(found):
    job = "    services: {db: {image: pg}}\n    env: {MODE: ci, DATABASE_URL: x, UV_PYTHON: y}\n"
    ci = workflow("{run: pytest -W error -v, env: {KEY: '${{ secrets.KEY }}'}}", job=job)
    declared = found(ci)["pytest"]
    assert (declared.env, declared.args) == ({"MODE": "ci"}, ("-W", "error"))
    template = '[env_base.dj]\nfactors = []\ncommands = [["pytest"]]\nset_env.MODE = "tox"\n'
    assert found({"tox.toml": template})["pytest"].env == {"MODE": "tox"}


def test_the_steps_that_look_like_checks(files):
    ci = workflow(
        "uv sync && git checkout main && test -f x",
        "uv run pytest && coverage report",
        "uv run housecheck app",
        "uvx codespell",
        "python manage.py makemigrations --check",
        "make imports",
        "vulture app || true",
    )
    evidence = Evidence(files(ci | {"Makefile": "imports:\n\tpython -m deptry .\n"}), ())
    assert [
        (each.name, " ".join(each.argv), each.line) for each in steps_like_checks(evidence)
    ] == [
        ("housecheck", "housecheck app", 7),
        ("codespell", "uvx codespell", 8),
        ("manage", "python manage.py makemigrations --check", 9),
        ("deptry", "python -m deptry .", None),
    ]


def test_a_formatter_that_nothing_runs_yields_to_one_that_a_hook_runs_through_make(found):
    written = {
        "pyproject.toml": "[tool.black]\n[dependency-groups]\nlint = ['black']\n",
        "Makefile": "lint:\n\truff format --check app\n",
        ".pre-commit-config.yaml": "repos: [{repo: local, hooks: [{id: lint, entry: make lint}]}]",
    }
    assert {name: each.place for name, each in found(written).items()} == {
        "ruff-format": "the pre-commit hook `lint`"
    }


@pytest.mark.parametrize(
    ("install", "parts"),
    [
        ("uv sync --group qa --all-extras", [("extra", "aws"), ("extra", "yaml"), ("group", "qa")]),
        ("pip install -e '.[yaml,unknown]'", [("extra", "yaml")]),
        ("poetry install -E aws --with qa", [("extra", "aws"), ("group", "qa")]),
        ("sudo apt-get install libyaml-dev && uv sync --all-extras", []),
    ],
)
def test_what_ci_installs_for_the_tests(files, install, parts):
    manifest = "[project]\nname = 'app'\noptional-dependencies = {aws = ['a'], yaml = ['b']}\n"
    manifest += "[dependency-groups]\nqa = ['c']\n"
    project = files(workflow(install, "pytest") | {"pyproject.toml": manifest})
    assert installed_in_ci(project, read_manifest(project)) == parts
