"""A finding outlasts its review: by its id, and as a test of the project's."""

import json

import pytest

from support.projects import LOANS

SCRIPT = "from library.loans import fine\nimport os, sys\nassert fine( 3 )==0, os.name\n"


@pytest.fixture
def suspected(library, sandbox):
    def find():
        library.replace(LOANS, "<= 3", "< 3")
        doubt = {"path": LOANS, "severity": "P1", "message": 'A "grace" day \\ costs.'}
        library.write({"../doubts.json": json.dumps([doubt | {"script": SCRIPT}])})
        [found] = library.review("--suspicions", "../doubts.json").findings("suspicions")
        return found["id"]

    return find


def test_an_id_works_after_a_later_review(library, suspected):
    name = suspected()
    assert library.review().findings("suspicions") == []
    assert library.twinrun("reproduce", name[:5]).code == 1
    library.git("restore", LOANS)
    library.review()
    assert library.twinrun("reproduce", name).code == 0


@pytest.mark.parametrize(
    "settings",
    [
        {
            "ruff.toml": 'lint.select = ["ALL"]\nformat.indent-style = "tab"\n',
            "twinrun.toml": "[checks.ruff-format]\n",
        },
        {
            ".flake8": "[flake8]\n",
            "twinrun.toml": "[checks.black]\n[checks.isort]\n[checks.flake8]\n",
        },
    ],
    ids=["ruff", "black-isort-flake8"],
)
def test_a_saved_reproduction_passes_the_projects_linter_and_formatter(
    library, suspected, settings
):
    library.write(settings)
    library.commit()
    before = library.contents()
    library.twinrun("reproduce", suspected(), "--save", "tests/test_saved.py")
    assert [path.name for path in library.contents().keys() - before.keys()] == ["test_saved.py"]
    assert library.twinrun("compare", "tests/test_saved.py").code == 1
    library.git("restore", LOANS)
    assert [f for f in library.review().findings() if f["check"] != "suppressions"] == []
