"""The digest of a tool's settings moves with its rules, and with nothing else."""

import pytest

from twinrun.project.discovery.settings import digest_of, sections_of

START = {
    "pyproject.toml": "[tool.ruff]\nextend = 'ci/shared.toml'\nlint.select = ['F']\n",
    "ci/shared.toml": "line-length = 99\n",
    "setup.cfg": "[flake8]\nignore = E1, E2\n",
}


@pytest.mark.parametrize(
    ("tool", "name", "text", "differs"),
    [
        (
            "ruff",
            "pyproject.toml",
            "# Why.\n[project]\nname = 'a'\n" + START["pyproject.toml"],
            False,
        ),
        (
            "ruff",
            "pyproject.toml",
            START["pyproject.toml"] + "format.quote-style = 'single'",
            False,
        ),
        ("ruff", "ruff.toml", 'lint = { select = ["F"] }\nextend = "ci/shared.toml"', False),
        ("ruff", "app/pyproject.toml", "[project]\nname = 'inner'\n", False),
        ("ruff", "ci/shared.toml", "line-length = 80\n", True),
        ("ruff", "app/ruff.toml", "", True),
        ("ruff", "ci/shared.toml", "extend = '../pyproject.toml'\n", True),
        ("ruff-format", "pyproject.toml", START["pyproject.toml"].replace("F", "E"), False),
        ("flake8", "setup.cfg", "[other]\n[flake8]\nignore =\n  # Why.\n  E1,\n  E2,\n", False),
        ("flake8", "setup.cfg", "[flake8]\nignore = E1\n", True),
    ],
)
def test_digest(files, tool, name, text, differs):
    before = digest_of(sections_of(files(START), tool))
    assert (digest_of(sections_of(files({name: text}), tool)) != before) == differs
