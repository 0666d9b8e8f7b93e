import pytest

from twinrun.codemap import impact_of
from twinrun.source.git import Repository, Source

FILES = {
    "pyproject.toml": "",
    "README.md": "",
    "src/inn/__init__.py": "",
    "src/inn/rates.py": "import json\nTABLE = 'tables/rates.csv'\n",
    "src/inn/tables/rates.csv": "",
    "src/inn/pages/room.html": "",
    "src/inn/bills.py": "def bill[T](x: T):\n    from .rates import TABLE\n\n\ndef other(): ...\n",
    "src/inn/desk.py": "from inn import bills\n",
    "src/inn/broken.py": "import inn.desk\ndef (\n",
    "src/inn/json.py": "'''\nimport inn.rates\n\ndef example(): ...\n'''\n# import inn.rates\n",
    "src/inn/__main__.py": "HANDLER = 'inn.desk:main'\n",
    "src/inn/hooks/__init__.py": "",
    "src/inn/hooks/late.py": "",
    "tools/load.py": "import_module(f'inn.hooks.{name}')\n",
    "tests/helpers.py": "",
    "tests/desk/conftest.py": "import inn.desk\n",
    "tests/desk/test_desk.py": "",
    "tests/test_cli.py": "import helpers\nrun([python, '-m', 'inn'])\n",
    "services/a/pyproject.toml": "",
    "services/a/app/db.py": "",
    "services/a/app/web.py": "from app import db\n",
    "services/b/pyproject.toml": "",
    "services/b/app/db.py": "",
    "services/b/app/web.py": "from app import db\n",
    "web/api.ts": "",
    "web/page.ts": "import {\n  get,\n} from './api'\n",
}


@pytest.fixture
def impact(repo, monkeypatch):
    monkeypatch.setenv("TWINRUN_HOME", str(repo.use_own_home()))
    repo.write(FILES)
    repository = Repository.find(repo.root)
    return lambda *paths: impact_of(Source.of_working_tree(repository), paths)


def test_impact_is_transitive_and_nearest_first(impact):
    found = impact("src/inn/rates.py")
    assert found.files[:3] == ("src/inn/rates.py", "src/inn/bills.py", "src/inn/desk.py")
    assert set(found.tests) == {"tests/desk/test_desk.py", "tests/test_cli.py"}
    assert set(found.files[3:]) - set(found.tests) == {
        "src/inn/broken.py",
        "src/inn/__main__.py",
        "tests/desk/conftest.py",
    }


def test_impact_follows_what_no_import_statement_names(impact):
    assert impact("src/inn/tables/rates.csv").files[1] == "src/inn/rates.py"
    assert "src/inn/desk.py" in impact("src/inn/pages/room.html").files
    assert impact("src/inn/hooks/late.py").files[1:] == ("tools/load.py",)
    assert "src/inn/json.py" in impact("src/inn/__init__.py").files
    assert "tests/helpers.py" in impact("pyproject.toml").files
    assert impact("tests/helpers.py").tests == ("tests/test_cli.py",)
    assert impact("web/api.ts").files[1:] == ("web/page.ts",)


def test_impact_does_not_confuse_namesakes(impact):
    assert impact("services/a/app/db.py").files[1:] == ("services/a/app/web.py",)
    assert impact("src/inn/json.py").files == ("src/inn/json.py",)
    assert impact("README.md").files == ("README.md",)


def test_a_warm_impact_sees_edits_and_deletions(impact, repo):
    assert "tools/load.py" not in impact("src/inn/rates.py").files
    repo.write({"tools/load.py": "from inn import rates\n"})
    (repo.root / "src/inn/rates.py").unlink()
    assert impact("src/inn/rates.py").files[:2] == ("src/inn/bills.py", "tools/load.py")


def test_an_ignored_file_is_not_listed_but_passes_the_effect_on(impact, repo):
    repo.write({".twinrunignore": "!\nbills.py\n".encode("utf-16")})
    assert impact("src/inn/rates.py").files[:2] == ("src/inn/rates.py", "src/inn/desk.py")


def test_a_remembered_answer_is_dropped_when_another_file_or_the_ignore_file_changes(impact, repo):
    assert impact("tests/helpers.py").files == ("tests/helpers.py", "tests/test_cli.py")
    repo.write({"tests/helpers.py": "import inn.desk\n", "tools/load.py": "import helpers\n"})
    assert "tools/load.py" in impact("tests/helpers.py").files
    repo.write({".git/info/exclude": ".twinrunignore\n", ".twinrunignore": "tools/\n"})
    assert "tools/load.py" not in impact("tests/helpers.py").files


def test_a_document_that_no_code_names_needs_no_new_search(repo, impact, monkeypatch):
    repo.write({"help.md": "", "src/inn/help.py": "open('help.md')\n"})
    code = impact("src/inn/rates.py").files
    repo.write({"README.md": "More.\n"})
    with monkeypatch.context() as patch:
        patch.delattr("twinrun.codemap.reach.files_reached")
        assert impact("src/inn/rates.py", "README.md").files == ("README.md", *code)
        assert impact("src/inn/rates.py").files == code
    assert "src/inn/help.py" in impact("src/inn/rates.py", "help.md").files
    assert impact("src/inn/rates.py").files == code


@pytest.mark.parametrize(
    "loading",
    [
        "import_module('.late', 'inn.hooks')",
        "for name in ['late']:\n    import_module(f'{PACKAGE}.{name}')",
        "__import__('inn.hooks', fromlist=['late'])",
        "load_hook('late')",
        "import inn.hooks\nfor each in walk_packages(inn.hooks.__path__): ...",
    ],
)
def test_impact_finds_a_test_that_loads_a_module_by_its_name(impact, repo, loading):
    repo.write({"tests/test_late.py": loading, "tests/test_word.py": "assert 'late'\n"})
    assert impact("src/inn/hooks/late.py").tests == ("tests/test_late.py",)


def test_the_running_program_is_not_the_packages_own_main(impact, repo):
    repo.write({"src/inn/shell.py": "__import__('__main__')\nimport __main__\n"})
    assert "src/inn/shell.py" not in impact("src/inn/__main__.py").files
