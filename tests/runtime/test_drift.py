import pytest

from support.runtime import evaluate, manifest

POETRY = '[tool.poetry]\npackage-mode = false\ndependencies = { python = "^3.9", mdurl = "*" }\n'
HATCH = '[tool.hatch.envs.default]\ndetached = true\ndependencies = ["mdurl"]\n'
APPLICATION = "[tool.uv]\npackage = false\n"


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "mdurl"},
        {"pyproject.toml": POETRY},
        {"pyproject.toml": manifest(more=HATCH + 'installer = "uv"\n')},
    ],
    ids=["pip", "poetry", "hatch"],
)
def test_each_manager_installs_as_of_a_day(repo, files, tmp_path):
    # Files in a local folder have no dates.
    repo.env |= dict.fromkeys(("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"), tmp_path.as_uri())
    repo.write(files | {"twinrun.toml": "as_of = 2022-06-01"})
    assert evaluate(repo, "import mdurl; print(mdurl.__version__)") == "0.1.1"


def test_a_project_that_newer_releases_broke_is_told_the_day_that_mends_it(repo):
    repo.write(
        {
            "pyproject.toml": manifest("app", ["six", "pytest"], APPLICATION, backend=""),
            "conftest.py": "import six\nassert six.__version__ == '1.16.0'\n",
            "test_app.py": "def test_one(): pass\n",
        }
    )
    repo.env["GIT_COMMITTER_DATE"] = "2023-06-01T12:00:00Z"
    repo.commit()
    repo.append("test_app.py", "def test_two(): pass\n")
    result = repo.review()
    assert (result.code, "`--as-of 2023-06-01`" in result.check("pytest")["remedy"]) == (3, True)
    assert repo.review("--as-of", "2023-06-01").code == 0


def test_a_pytest_too_old_to_rewrite_assertions_still_runs_the_tests(repo):
    repo.write(
        {
            "pyproject.toml": manifest("app", ["pytest==6.2.2"], APPLICATION, backend=""),
            "test_app.py": "def test_one(): assert True\n",
        }
    )
    repo.commit()
    repo.replace("test_app.py", "True", "False")
    assert [each["symbol"] for each in repo.review().findings("pytest")] == [
        "test_app.py::test_one"
    ]


def test_a_change_that_repairs_a_stale_lock_is_still_compared_with_base(repo):
    tests = "import app\ndef test_old(): assert False\ndef test_new(): assert app.WORKS\n"
    settings = manifest("app", ["pytest", "six<1.16"], APPLICATION, backend="")
    repo.write({"pyproject.toml": settings, "app.py": "WORKS = True\n", "test_app.py": tests})
    repo.sh("uv", "lock")
    repo.replace("pyproject.toml", "six<1.16", "six")
    repo.commit()
    repo.write({"app.py": "WORKS = False\n"})

    def places():
        return {each["symbol"][13:]: each["change"] for each in repo.review().json["findings"]}

    repo.sh("uv", "lock")
    assert places() == {"test_old": "existing", "test_new": "introduced"}
    # The upgrade itself may be what breaks a test on both sides.
    repo.sh("uv", "lock", "--upgrade-package", "six")
    assert places() == {"test_old": "unknown", "test_new": "introduced"}


def test_a_module_that_an_unselected_extra_holds_is_named(repo):
    extras = '[project.optional-dependencies]\ntest = ["pytest"]\nurls = ["mdurl"]\n'
    settings = manifest(more=extras + APPLICATION, backend="")
    repo.write({"pyproject.toml": settings, "test_app.py": "import mdurl\n"})
    repo.commit()
    repo.append("test_app.py", "def test_one(): pass\n")
    options = repo.review().check("pytest")["remedy"].split("`")[1]
    assert (options, repo.review(*options.split()).code) == ("--extra test --extra urls", 0)
