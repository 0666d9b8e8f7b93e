"""A failure is old only if base ran properly, and a test that no longer runs is shown."""

import pytest

from support.projects import LOANS

PYTEST = ("--check", "pytest")
HEAD = "from library.loans import fine\n"
BROKEN = "\n\ndef test_known():\n    assert fine(4) == 1\n"
FINE = "\n\ndef test_none():\n    assert fine(0) == 0\n"


def changes(result):
    return [(each["rule"], each["change"]) for each in result.json["findings"]]


@pytest.mark.parametrize("how", ["renamed", "moved", "moved to a new file"])
def test_an_old_failure_stays_old_under_another_name_and_is_named(library, how):
    library.write({"tests/test_more.py": HEAD + FINE + BROKEN})
    library.commit()
    if how == "renamed":
        library.replace("tests/test_more.py", "test_known", "test_known_bug")
    else:
        library.write({"tests/test_more.py": HEAD + FINE})
        is_new = how != "moved"
        library.append(f"tests/test_{'new' if is_new else 'library'}.py", HEAD * is_new + BROKEN)
    assert changes(library.review(*PYTEST)) == [("failed", "existing")]
    printed = library.twinrun("report", "show").stdout
    assert "pytest ✓" not in printed
    assert "not compared: test_known" in printed.splitlines()[-1]


def test_a_copy_of_a_failing_test_is_a_new_failure(library):
    library.write({"tests/test_more.py": HEAD + FINE + BROKEN})
    library.commit()
    library.write({"tests/test_more.py": HEAD + BROKEN + BROKEN.replace("known", "copy")})
    assert [each["symbol"] for each in library.review(*PYTEST).findings()] == [
        "tests/test_more.py::test_copy"
    ]


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        (
            {"tests/test_more.py": f"import pytest\npytestmark = pytest.mark.skip\n{HEAD}{FINE}"},
            "skipped",
        ),
        (
            {"tests/test_more.py": f"import pytest\npytest.importorskip('no')\n{HEAD}{FINE}"},
            "not-collected",
        ),
        ({"conftest.py": "collect_ignore = ['tests/test_more.py']\n"}, "not-collected"),
    ],
)
def test_a_test_that_passed_and_no_longer_runs_is_shown(library, files, rule):
    library.write({"tests/test_more.py": HEAD + FINE})
    library.commit()
    library.write(files)
    [finding] = library.review(*PYTEST).findings()
    assert (finding["rule"], finding["severity"]) == (rule, "P2")
    assert finding["message"].endswith("test_none")


def test_a_moved_test_and_an_old_skip_are_not_shown(library):
    skipped = "import pytest\n@pytest.mark.skip\ndef test_later(): ...\n"
    library.write({"tests/test_more.py": HEAD + FINE, "tests/test_later.py": skipped})
    library.commit()
    library.git("rm", "--quiet", "tests/test_more.py")
    library.append("tests/test_library.py", FINE.replace("none", "nothing"))
    assert changes(library.review(*PYTEST)) == []


def test_a_test_that_lacks_an_ignored_file_proves_nothing_until_it_is_lent(library):
    test = "\n\ndef test_sample():\n    assert fine(4) == int(open('samples/fine').read())\n"
    library.append(".gitignore", "samples/\n")
    library.write({"samples/fine": "100", "tests/test_more.py": HEAD + test})
    library.commit()
    library.append(LOANS, "# A remark.\n")
    assert changes(library.review(*PYTEST)) == [("failed", "unknown")]
    assert '"samples"]` in [tool.twinrun]' in library.twinrun("report", "show").stdout
    library.write({"twinrun.toml": 'link = ["samples"]\n'})
    assert library.review(*PYTEST).code == 0


def test_one_selected_environment_excuses_no_edit_to_the_dependencies(library):
    library.write({"tests/test_more.py": HEAD + BROKEN, "environment.yml": "dependencies: [a]\n"})
    library.commit()
    library.sh("uv", "sync", "--quiet")
    library.append(LOANS, "# A remark.\n")
    assert changes(library.review(*PYTEST, "--environment", ".venv")) == [("failed", "existing")]
    library.write({"environment.yml": "dependencies: [b]\n"})
    assert changes(library.review(*PYTEST, "--environment", ".venv")) == [("failed", "unknown")]


def test_base_is_never_given_the_result_of_a_head_that_differs(library):
    test = "import os\n\n\ndef test_size():\n    assert os.path.getsize('NEWS' + '.md')\n"
    library.write({"NEWS.md": "# News\n", "tests/test_more.py": test})
    library.commit()
    library.write({"NEWS.md": ""})
    assert changes(library.review(*PYTEST, "--all-tests")) == [("failed", "introduced")]


def test_an_ignored_file_is_part_of_a_results_key(library):
    library.append(".gitignore", "flag\n")
    library.write(
        {"tests/test_more.py": "import os\ndef test_flag(): assert not os.path.exists('flag')"}
    )
    library.commit()
    library.sh("uv", "sync", "--quiet")
    library.append(LOANS, "# A remark.\n")
    assert library.review(*PYTEST, "--all-tests").code == 0
    assert library.review(*PYTEST, "--all-tests").check("pytest")["cached"]
    library.write({"flag": ""})
    assert library.review(*PYTEST, "--all-tests").code != 0


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_a_kept_database_is_neither_shared_nor_touched(project, tmp_path, runner):
    kept = tmp_path / "kept.sqlite3"
    database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": ":memory:",
        "TEST": {"NAME": str(kept)},
    }
    databases = {"default": database}
    create = " operations = [m.RunSQL('create table t (a)')]"
    migration = "from django.db import migrations as m\nclass Migration(m.Migration):\n"
    files = {
        "manage.py": """
            import os
            from django.core.management import execute_from_command_line
            os.environ["DJANGO_SETTINGS_MODULE"] = "library.settings"
            execute_from_command_line()
            """,
        "src/library/settings.py": f"INSTALLED_APPS = ['library']\nDATABASES = {databases}",
        "src/library/migrations/__init__.py": "",
        "src/library/migrations/0001_a.py": migration + create,
        "tests/__init__.py": "",
        "tests/test_rows.py": """
            from django.db import connection
            from django.test import TestCase

            class Rows(TestCase):
                def test_column(self):
                    connection.cursor().execute("select a from t")
            """,
        "twinrun.toml": '[checks.unittest]\nargs = ["--keepdb", "tests"]\n',
    }
    options = 'addopts = "--reuse-db"\nDJANGO_SETTINGS_MODULE = "library.settings"\n'
    tools = ["pytest", "pytest-django"] if runner == "pytest" else []
    repo = project("django", *tools, options=options if tools else "", files=files)
    kept.write_bytes(b"")
    rename = " operations = [m.RunSQL('alter table t rename a to b')]"
    second = f"{migration} dependencies = [('library', '0001_a')]\n{rename}"
    repo.write({"src/library/migrations/0002_b.py": second})
    assert changes(repo.review("--check", runner)) == [("failed", "introduced")]
    assert kept.read_bytes() == b""


def test_a_subtest_that_is_run_again_is_reported_once(project):
    options = 'addopts = "--reruns 2"\n'
    test = "\n\ndef test_parts(subtests):\n    with subtests.test():\n        assert fine(4) == 1\n"
    repo = project("pytest>=9", "pytest-rerunfailures", options=options)
    repo.write({"tests/test_more.py": HEAD + test + "    assert fine(4) == 2\n"})
    assert sorted(f["message"] for f in repo.review(*PYTEST).findings()) == [
        "assert 100 == 1",
        "assert 100 == 2",
    ]


def test_a_line_deleted_from_a_statement_changes_it(library):
    source = (
        "def tidy(text):\n    return (\n        text\n        .strip()\n        .lower()\n    )\n"
    )
    library.write({"src/library/text.py": source})
    library.commit()
    library.replace("src/library/text.py", "        .strip()\n", "")
    [finding] = library.review(*PYTEST, "--check", "diff-coverage").findings()
    assert (finding["rule"], finding["line"]) == ("not-run", 2)


def test_an_old_failure_stays_old_when_its_id_comes_from_a_file_that_changed(library):
    rows = "\nimport pytest\n@pytest.mark.parametrize('row', open('rows').read().split())"
    library.write(
        {"rows": "a", "tests/test_more.py": HEAD + rows + BROKEN[1:].replace("()", "(row)")}
    )
    library.commit()
    library.write({"rows": "b"})
    assert changes(library.review(*PYTEST)) == [("failed", "existing")]


def test_slow_old_failures_run_once_on_each_side(library, tmp_path):
    log = tmp_path / "runs"
    slow = f"""
        import time

        import pytest


        @pytest.mark.parametrize("name", "abcd")
        def test_slow(name):
            print(name, end="", file=open({str(log)!r}, "a"), flush=True)
            time.sleep(0.8)
            assert False
        """
    library.write({"tests/test_slow.py": slow})
    library.commit()
    library.append("README.md", "More.\n")

    result = library.review("--check", "pytest")

    assert [each["change"] for each in result.json["findings"]] == ["existing"] * 4
    # The first is also tried alone on base, which is all that a new failure needs.
    assert log.read_text() == "abcd" + "a" + "abcd"
