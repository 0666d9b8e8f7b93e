"""The project's own runner, version, options and plugins."""

import json

from support.projects import LOANS, SOURCES

SHELVES = "src/library/shelves.py"


def symbols(result, check="pytest", change="introduced"):
    return sorted(each["symbol"] for each in result.findings(check, change))


def test_options_neither_cut_the_run_short_nor_write_files(project, tmp_path):
    options = """
addopts = "-x --lf -n2 --junitxml=junit.xml --cov=library --cov-report=html --cov-fail-under=100"
log_file = "tests.log"
"""
    repo = project("pytest", "pytest-xdist", "pytest-cov", options=options)
    repo.replace(LOANS, "25 *", "20 *")
    repo.replace(SHELVES, "    return", "    if not title:\n        return ''\n    return 'a' +")

    result = repo.review("--check", "pytest", "--check", "diff-coverage")

    found = {each["symbol"] or each["rule"] for each in result.findings("pytest")}
    tests = {f"tests/test_library.py::test_{name}" for name in ("fine", "shelf")}
    assert found == {*tests, "coverage-threshold"}
    assert result.check("pytest")["configuration"] == ["pyproject.toml"]
    assert [(each["path"], each["line"]) for each in result.findings("diff-coverage")] == [
        (SHELVES, 6)
    ]


def test_shards_add_up_and_the_threshold_applies_to_the_whole(project, tmp_path):
    options = 'addopts = "--cov=library --cov-branch --cov-fail-under=100"\n'
    repo = project("pytest", "pytest-cov", options=options)
    durations = tmp_path / "durations.json"
    durations.write_text(json.dumps({"tests/test_library.py::test_fine": 9, "gone": 1}))

    def merged(*args):
        reports = [tmp_path / "1.json", tmp_path / "2.json"]
        counts = []
        for index, report in enumerate(reports, start=1):
            shard = repo.review("--check", "pytest", "--shard", f"{index}/2", *args)
            assert shard.findings() == []
            counts.append(shard.check("pytest")["tests"]["selected"])
            report.write_text(shard.stdout)
        assert sorted(counts) == [1, 2]
        return repo.twinrun("report", "merge", "--json", *reports)

    repo.replace(LOANS, "25 * days_late", "days_late * 25")
    assert merged("--durations", durations).code == 0
    repo.append(LOANS, "\n\ndef unused():\n    return 1\n")
    short = merged()
    assert (short.code, [each["rule"] for each in short.findings()]) == (1, ["coverage-threshold"])


def test_an_old_pytest_on_python_38_below_a_strangers_configuration(project, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -k nothing\n")
    repo = project("pytest==4.6.11", version="3.8")
    repo.replace("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = ["tests"]', "")
    repo.replace(LOANS, "list[int]", "list")
    repo.commit()
    repo.replace(SHELVES, "[:1]", "[0]")
    assert repo.review("--check", "pytest").code == 0
    repo.commit()
    repo.replace(LOANS, "    return 25", "    if days_late > 99:\n        return 1\n    return 20")

    result = repo.review("--check", "pytest", "--check", "diff-coverage")

    assert symbols(result) == ["tests/test_library.py::test_fine"]
    assert result.check("pytest")["tool"]["version"] == "4.6.11"
    assert result.check("pytest")["tests"]["selected"] == 1
    assert [each["line"] for each in result.findings("diff-coverage")] == [5]


CASES = """
    import unittest

    from library.loans import fine, longest
    from library.shelves import shelf


    class Fines(unittest.TestCase):
        def test_table(self):
            for days, due in [(10, 250), (1, 0)]:
                with self.subTest(days):
                    self.assertEqual(fine(days), due)

        def test_old(self):
            self.assertEqual(longest([]), 1)

        @unittest.skip("later")
        def test_skipped(self):
            pass


    class Shelves(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.first = shelf("emma")

        def test_first(self):
            self.assertEqual(self.first, "E")
    """


def test_unittest(project):
    repo = project(files={"tests/__init__.py": "", "tests/test_library.py": CASES})
    repo.replace("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = ["tests"]', "")
    repo.commit()
    repo.replace(LOANS, "25 *", "20 *")
    repo.replace(SHELVES, "title[:1]", "title[9]")

    result = repo.review("--check", "unittest")

    assert result.check("unittest")["tests"]["total"] == 4
    assert {(each["symbol"], each["rule"], each["line"]) for each in result.findings()} == {
        ("tests.test_library.Fines.test_table", "failed", 11),
        ("tests.test_library.Shelves.test_first", "setup-error", 24),
    }
    assert symbols(result, "unittest", "existing") == ["tests.test_library.Fines.test_old"]

    repo.write({SHELVES: "", LOANS: SOURCES[LOANS]})
    [finding] = repo.review("--check", "unittest").findings()
    assert (finding["severity"], finding["path"]) == ("P0", "tests/test_library.py")


def test_djangos_runner(project):
    site = {
        "manage.py": """
            import os, sys
            from django.core.management import execute_from_command_line

            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
            execute_from_command_line(sys.argv)
            """,
        "settings.py": """
            SECRET_KEY = "x"
            INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth"]
            DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
            """,
        "tests/__init__.py": "",
        "tests/test_library.py": """
            from django.contrib.auth.models import User
            from django.test import TestCase

            from library.loans import fine
            from library.shelves import shelf


            class Members(TestCase):
                def test_shelf(self):
                    self.assertEqual(shelf(User.objects.create(username="emma").username), "E")

                def test_fine(self):
                    self.assertEqual(fine(10), 250)
            """,
    }
    repo = project("django", files=site)
    repo.replace(SHELVES, "[:1]", "[0]")
    assert repo.review("--check", "unittest").code == 0
    repo.replace(SHELVES, "upper", "lower")

    result = repo.review("--check", "unittest")

    assert symbols(result, "unittest") == ["tests.test_library.Members.test_shelf"]
    assert result.check("unittest")["tests"]["selected"] == 1


def test_tracing_never_makes_a_test_look_flaky(project):
    tests = """
        import sys
        from library.loans import fine

        def test_pauses_the_profiler():
            saved = sys.getprofile()
            sys.setprofile(None)
            assert fine(4) == 100
            sys.setprofile(saved)

        def test_needs_no_tracer():
            assert sys.gettrace() is None
        """
    repo = project("pytest", version="3.11", files={"tests/test_hooks.py": tests})
    repo.replace(LOANS, "25 * days_late", "days_late * 25")
    assert repo.review("--check", "pytest,diff-coverage").json["findings"] == []

    repo.replace(LOANS, "days_late * 25", "days_late * 20")
    assert "tests/test_hooks.py::test_pauses_the_profiler" in symbols(
        repo.review("--check", "pytest")
    )


def test_jobs_sets_the_workers_of_a_project_that_runs_its_tests_in_parallel(project):
    test = "import os\ndef test_workers(): assert os.environ['PYTEST_XDIST_WORKER_COUNT'] == '3'\n"
    repo = project("pytest", "pytest-xdist", options='addopts = "-n auto"\n')
    repo.write({"tests/test_workers.py": test})
    assert repo.review("--check", "pytest", "--jobs", "3").findings() == []
