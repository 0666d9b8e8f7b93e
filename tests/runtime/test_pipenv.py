from pathlib import Path

from support.runtime import (
    NEEDS_NEW_SIX,
    PrivateIndex,
    evaluate,
    failed_tests,
    is_stale,
    manifest,
    prepare,
    wheel,
)

PIPFILE = '[packages]\nsix = "==1.16.0"\n\n[dev-packages]\npytest = "*"\n'


def test_each_side_has_its_own_lock_and_a_stale_one_is_refused(repo):
    repo.write({"Pipfile": PIPFILE, "test_six.py": NEEDS_NEW_SIX})
    repo.sh("pipenv", "install", "--dev")
    repo.commit()
    assert Path(prepare(repo)["environment"]["path"]).parent == Path(repo.env["WORKON_HOME"])

    repo.replace("Pipfile", "==1.16.0", "*")
    assert is_stale(prepare(repo), "pipenv lock")
    repo.replace("Pipfile", '"*"', '"==1.11.0"')
    repo.sh("pipenv", "lock")
    assert failed_tests(repo) == ["test_six.py::test_six"]


def test_dotenv_supplies_an_indexs_password_which_is_never_shown(repo, tmp_path):
    wheel(tmp_path, "fruit")
    with PrivateIndex(tmp_path, "orchard-phrase") as index:
        source = f'{{ name = "own", url = "{index.url("${PHRASE}")}", verify_ssl = false }}'
        repo.write({"Pipfile": f'source = [{source}]\npackages.fruit = "*"'})
        repo.write({".env": "PHRASE=mistaken-phrase"})
        failure = prepare(repo)["failure"]
        assert (failure["capability"], "mistaken" in str(failure)) == ("credentials", False)
        repo.write({".env": "PHRASE=orchard-phrase"})
        assert evaluate(repo, "import fruit; print(fruit.VERSION)") == "1.0"


def test_a_listed_project_runs_with_its_dotenv_and_may_outgrow_the_lock(repo):
    repo.write(
        {
            "Pipfile": '[packages]\napp = { path = ".", editable = true }\n',
            "pyproject.toml": manifest(dependencies=["mdurl"]),
            "src/app/__init__.py": "import mdurl, os\nMODE = os.environ['MODE']",
            ".env": b'\xef\xbb\xbfexport KIND=test\r\nMODE="${KIND} mode" # for now\r\n',
        }
    )
    assert evaluate(repo, "import app; print(app.MODE)", env={"MODE": "shell"}) == "test mode"
    assert not (repo.root / "Pipfile.lock").exists()

    repo.sh("pipenv", "lock", env={"PIPENV_DONT_LOAD_ENV": "1"})
    repo.replace("pyproject.toml", '"mdurl"', '"mdurl", "idna"')
    assert is_stale(prepare(repo), "pipenv lock")
