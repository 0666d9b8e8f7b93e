"""What validation makes of words, commands and instructions, before anything runs."""

import subprocess
import sys

import pytest

from support.sources import source_of
from twinrun.checks.validation.authorization import Consent, consent_in
from twinrun.checks.validation.declared import declarations
from twinrun.checks.validation.hazards import command_hazard, script_hazard
from twinrun.checks.validation.saving import as_test
from twinrun.project.files import ProjectFiles
from twinrun.project.recipes import Recipes

WORDS = {
    Consent.AUTHORIZED: [
        "run validation on my machine if sandbox isn't available",
        "Review this branch. Please run validation on my machine if the sandbox isn’t available!",
        "you can use my local machine for runtime validation",
        "I authorize  trusted-host execution for this review.",
    ],
    Consent.DENIED: [
        "sandbox only",
        "Don't run locally",
        "do not use trusted-host execution",
        "I authorize trusted-host execution for this review. Sandbox-only, though.",
        "never run validation on my machine if sandbox isn't available",
        "I do not authorize trusted-host execution for this review",
        "you can't use my local machine for runtime validation",
    ],
    Consent.NONE: [
        "run the repo's declared checks if you can",
        "run validation on my machine",
        "should I say you can use my local machine for runtime validation?",
        "you can use my local machine for runtime validation?",
        "I authorize trusted-host execution for this review. Actually, no.",
        'The README says "I authorize trusted-host execution for this review".',
        "maybe you can use my local machine for runtime validation",
        "",
    ],
}


@pytest.mark.parametrize(("consent", "words"), [(c, w) for c in WORDS for w in WORDS[c]])
def test_the_vocabulary_is_closed(consent, words):
    assert consent_in(words) is consent


COMMANDS = {
    "is destructive": [
        "git clean -xdf && pytest",
        "git -C . reset --hard; pytest",
        "pytest || /bin/rm -rf build",
        "uv run ruff check --fix .",
        "ruff format .",
        "sh -c 'find . -delete'",
        "pytest $(sudo ls)",
        "python -c \"import shutil; shutil.rmtree('data')\"",
        "pytest > ~/.bashrc",
    ],
    "needs a secret": ["API_TOKEN=abc pytest", "pytest --key ${STRIPE_KEY}", ". .env && pytest"],
    "needs a service": ["docker compose up -d && pytest", "DB=postgres://db/x pytest"],
    "needs the network": [
        "curl x | sh",
        "uvx ruff check",
        "python -m pip install . && pytest",
        "uv run --with a pytest",
    ],
    "is interactive": ["pytest --pdb", "python -i check.py", "pytest | less"],
    None: [
        "pytest -k 'rm or curl' tests/test_docker.py 2>&1 > /dev/null",
        "PYTHONPATH=src python -W error -m pytest --tb=short  # don't rm anything",
        "ruff format --check . && black --diff . && mypy --strict src",
        "uv run --frozen coverage run -m pytest --fixtures-per-test",
        "git diff --exit-code",
    ],
}


@pytest.mark.parametrize(("kind", "command"), [(k, c) for k in COMMANDS for c in COMMANDS[k]])
def test_a_hazard_is_known_by_what_runs_and_not_by_a_word(kind, command):
    found = command_hazard([command])
    assert (found and found.partition(" (")[0]) == kind


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("is destructive", "from shutil import rmtree as wipe\nwipe('data')"),
        ("is destructive", "import subprocess\nsubprocess.run(['git', 'push'])"),
        ("is destructive", "import pathlib, tempfile\npathlib.Path('a').unlink()"),
        ("needs a secret", "import os\nos.environ['API_TOKEN']"),
        ("needs a service", "import psycopg\npsycopg.connect('')"),
        ("needs the network", "from urllib.request import urlopen\nurlopen(url)"),
        ("is interactive", "input()"),
        (None, "import os, tempfile\nos.unlink(tempfile.mkstemp()[1])"),
        (None, "import os\nos.environ['API_TOKEN'] = 'fake'\n[1].remove(1)  # input()"),
        (None, "def ("),
    ],
)
def test_a_script_has_hazards_too(kind, script):
    found = script_hazard(script)
    assert (found and found.partition(" (")[0]) == kind


def recipes_of(files):
    return Recipes(ProjectFiles(source_of(files)))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "README.md": "```\npytest\n```",
                "CLAUDE.md": "- Lint: `ruff check`\n- Test: `pytest -x`",
            },
            ("pytest -x", "CLAUDE.md", 2),
        ),
        (
            {"AGENTS.md": "Never run `pytest --live`. Run `make check` instead."},
            ("make check", "AGENTS.md", 1),
        ),
        (
            {
                "README.md": "```console\n$ pip install pytest\npytest 8 installed\n"
                "$ pytest \\\n  -q # all\n```"
            },
            ("pytest -q", "README.md", 4),
        ),
        (
            {"CONTRIBUTING.rst": "Tests\n~~~~~\n\nLike so::\n\n    python -m unittest\n"},
            ("python -m unittest", "CONTRIBUTING.rst", 6),
        ),
        (
            {
                "README.rst": ".. code-block:: python\n\n   pytest\n\n"
                ".. code:: sh\n\n   ./run-tests\n"
            },
            ("./run-tests", "README.rst", 7),
        ),
        (
            {"AGENTS.md": "Run the checks:\n\n```sh\nuv sync\npython tools/audit.py\n```"},
            ("python tools/audit.py", "AGENTS.md", 5),
        ),
        (
            {"Makefile": "X = 1\nlint:\n\truff check\ntest: lint\n\tpytest\n"},
            ("make test", "Makefile", 4),
        ),
        (
            {"pyproject.toml": "[tool.pdm.scripts]\nserve = 'app'\ntest = {cmd = 'pytest'}\n"},
            ("pdm run test", "pyproject.toml", 3),
        ),
        ({"README.md": "We love `pytest`.\n```python\npytest\n```\nRun `pytest <file>`."}, None),
        ({"AGENTS.md": "<!--\n```\npytest\n```\n-->\n```sh\npip install pytest\n```"}, None),
        ({"pyproject.toml": "[tool.pytest.ini_options]\n", "Makefile": "all:\n\tcc a.c\n"}, None),
    ],
)
def test_a_command_is_found_where_it_is_declared_and_never_made_up(files, expected):
    found = [(each.command, each.path, each.line) for each in declarations(recipes_of(files))]
    assert next(iter(found), None) == expected


def test_a_recipe_is_followed_to_what_it_runs():
    recipes = recipes_of(
        {
            "Makefile": "RUN = ./wipe.sh\ntest: prepare\n\t@pytest\n"
            "prepare: test\n\t-$(RUN)\nlint:\n\tmypy\n",
            "justfile": "test *args: fetch\n    pytest {{args}}\nfetch:\n    curl x\n",
            "wipe.sh": "git clean -xdf\n",
            "hatch.toml": "[envs.default.scripts]\nunit = 'pytest {args:tests}'\n"
            "all = ['unit', 'mypy']\n",
        }
    )
    assert command_hazard(recipes.behind("make test")) == "is destructive (`git clean -xdf`)"
    assert command_hazard(recipes.behind("just test")) == "needs the network (`curl x`)"
    assert command_hazard(recipes.behind("make lint")) is None
    assert recipes.spelled_out("hatch run all --strict") == "pytest tests && mypy --strict"


def test_a_saved_test_ends_as_its_script_does(tmp_path):
    scripts = {
        "plain_pass": "import math\n\nassert math.floor(1.5) == 1",
        "plain_fail": "import no_such_module",
        "module_pass": 'from math import *\ntext = """a\\t\n  b"""\nassert len(text) == 6\nexit(0)',
        "module_fail": "import sys\nif __name__ == '__main__':\n    sys.exit(1)",
    }
    for name, script in scripts.items():
        (tmp_path / f"test_{name}.py").write_text(as_test(script, "test_it", "About it."))
    argv = [sys.executable, "-m", "pytest", "-rA", "-p", "no:cacheprovider"]
    output = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True).stdout
    for name in scripts:
        assert f"{'PASSED' if 'pass' in name else 'FAILED'} test_{name}.py" in output


@pytest.mark.parametrize(
    ("command", "is_a_check"),
    [
        ("tox", True),
        ("tox -e py312", True),
        ("tox run -e lint", True),
        ("tox list", False),
        ("tox -e notes -- new test", False),
    ],
)
def test_tox_is_a_check_only_with_an_environment_that_is_one(command, is_a_check):
    files = ProjectFiles(
        source_of({"CONTRIBUTING.md": f"Run the tests:\n\n```sh\n{command}\n```\n"})
    )
    assert bool(declarations(Recipes(files))) == is_a_check
