"""A quick review leaves out only the tests that an edit cannot seem to reach."""

import socket
import sys

import pytest

from support.projects import LOANS

FILES = {
    "src/library/rates.txt": "25",
    "src/library/kept.py": """
        import functools
        from pathlib import Path

        _seen = {}


        def from_file():
            return int(Path(__file__).with_name("rates.txt").read_text())


        def behind_decorator():
            return "decorator"


        @functools.lru_cache(maxsize=None)
        def decorated():
            return behind_decorator()


        def behind_table():
            return "table"


        def by_hand():
            if "key" not in _seen:
                _seen["key"] = behind_table()
            return _seen["key"]


        def in_fixture():
            return "fixture"


        def in_thread():
            return "thread"


        def at_late_import():
            return "late"


        def never_called():
            return "never"
        """,
    "src/library/late.py": "from library.kept import at_late_import\n\nVALUE = at_late_import()\n",
    "tests/test_kept.py": """
        from concurrent.futures import ThreadPoolExecutor

        import pytest

        from library import kept


        @pytest.fixture(scope="session")
        def shared():
            return kept.in_fixture()


        def test_warms_everything(shared):
            import library.late

            kept.decorated(), kept.by_hand()


        def test_decorator():
            assert kept.decorated() == "decorator"


        def test_table():
            assert kept.by_hand() == "table"


        def test_fixture(request):
            assert request.getfixturevalue("shared") == "fixture"


        def test_thread():
            assert ThreadPoolExecutor().submit(kept.in_thread).result() == "thread"


        def test_late():
            from library.late import VALUE

            assert VALUE == "late"


        def test_file():
            assert kept.from_file() == 25
        """,
}
KEPT = "src/library/kept.py"


def review(repo, *args):
    """How many tests ran, and which of them newly fail."""
    result = repo.review("--check", "pytest", *args)
    failed = {(each["symbol"] or "").rpartition("::test_")[2] for each in result.findings()}
    return result.check("pytest")["tests"]["selected"], failed


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_an_edit_selects_the_tests_that_can_notice_it(project, version):
    repo = project("pytest", version=version, files=FILES)
    repo.replace(KEPT, '"never"', '"not once"')
    assert review(repo) == (10, set())

    for word in ("decorator", "table", "fixture", "thread"):
        repo.replace(KEPT, f'return "{word}"', "return None")
    repo.write({"src/library/rates.txt": "26"})
    assert review(repo) == (6, {"decorator", "table", "fixture", "thread", "file"})

    repo.replace(KEPT, '"late"', '"later"')
    selected, failed = review(repo)
    assert (selected, "late" in failed) == (10, True)


def test_edits_that_reach_no_test_or_one_file(library):
    library.write(FILES)
    library.commit()
    library.append("README.md", "One.\n")
    assert review(library) == (10, set())

    library.append("README.md", "Two.\n")
    assert review(library) == (0, set())
    library.replace(KEPT, '"never"', '"not once"')
    assert review(library) == (0, set())
    assert review(library, "--all-tests") == (10, set())

    library.append("tests/test_library.py", "\n\ndef test_new():\n    assert fine(4) == 0\n")
    assert review(library) == (1, {"new"})

    # It parses, but does not compile.
    library.replace(KEPT, 'return "not once"', "nonlocal missing")
    assert review(library)[1] == {"new", "tests/test_kept.py"}


def test_a_test_that_needs_one_that_was_left_out_is_not_blamed(library):
    needy = """
        import os
        from library.loans import fine

        def test_prepares():
            os.environ["IS_PREPARED"] = "1"

        def test_needs():
            assert os.environ["IS_PREPARED"]
            assert fine(4) == 100
        """
    library.write({"tests/test_needy.py": needy})
    library.commit()
    library.append("README.md", "More.\n")
    review(library)

    library.replace(LOANS, "25 * days_late", "days_late * 25")
    assert library.review("--check", "pytest").json["findings"] == []
    library.replace(LOANS, "<= 3", "<= 4")
    assert review(library) == (2, {"needs"})


def test_processes_services_and_outside_files_are_never_assumed_unchanged(library, tmp_path):
    setting = tmp_path / "setting"
    setting.write_text("1")
    with socket.create_server(("127.0.0.1", 0)) as service:
        outside = f"""
            import socket, subprocess, sys

            def test_process():
                code = "from library.shelves import shelf; assert shelf('ab') == 'A'"
                subprocess.run([sys.executable, "-c", code], check=True)

            def test_service():
                socket.create_connection({service.getsockname()!r}).close()

            def test_own_server():
                with socket.create_server(("127.0.0.1", 0)) as own:
                    socket.create_connection(own.getsockname()).close()

            def test_outside_file():
                open({str(setting)!r}).read()
            """
        library.write({"tests/test_outside.py": outside})
        library.commit()
        library.append("README.md", "More.\n")
        assert review(library) == (7, set())
        assert review(library) == (1, set())
        setting.write_text("22")
        assert review(library) == (2, set())
        library.replace("src/library/shelves.py", "title[:1]", "title[: 1 + (len(title) == 2)]")
        assert review(library) == (3, {"process"})


HANDED = {
    "src/library/handed.py": """
        import functools

        _store = {}


        def remember(function):
            results = {}

            def wrapper():
                if not results:
                    results[0] = function()
                return results[0]

            return wrapper


        @remember
        def decorated():
            return "decorated"


        def wrapped():
            return "wrapped"


        def stored():
            return "stored"


        def listed():
            return "listed"


        def first_of_table():
            if "first" not in _store:
                _store["first"] = TABLE[0]()
            return _store["first"]


        def unrelated():
            return "unrelated"


        def in_parameters():
            return "parameters"


        def lazy():
            return "lazy"


        class Shelf:
            def __init__(self):
                self._label = None

            @functools.cached_property
            def width(self):
                return stored()

            def label(self):
                if self._label is None:
                    self._label = lazy()
                return self._label


        SHELF = Shelf()
        quick = remember(wrapped)
        TABLE = [listed]
        """,
    "tests/test_handed.py": """
        from library import handed

        def test_warms():
            handed.decorated(), handed.quick(), handed.first_of_table(), handed.unrelated()

        def test_puts():
            handed.SHELF.label(), handed.SHELF.width

        def test_decorated():
            assert handed.decorated() == "decorated"

        def test_wrapped():
            assert handed.quick() == "wrapped"

        def test_stored():
            assert handed.SHELF.width == "stored"

        def test_listed():
            assert handed.first_of_table() == "listed"

        def test_lazy():
            assert handed.Shelf() and handed.SHELF.label() == "lazy"
        """,
    "tests/test_rows.py": """
        import pytest
        from library import handed

        @pytest.mark.parametrize("row", [handed.in_parameters()], ids=["only"])
        def test_row(row):
            assert row == "parameters"
        """,
}


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_an_edit_reaches_the_tests_that_get_a_kept_result(project, version):
    library = project("pytest", version=version, files=HANDED)
    library.append("README.md", "More.\n")
    review(library)

    def edited(*words):
        for word in words:
            library.replace("src/library/handed.py", f'return "{word}"', "return None")
        return review(library)

    assert edited("unrelated") == (1, set())
    assert edited("parameters") == (1, {"row[only]"})
    _, failed = edited("decorated", "wrapped", "listed", "lazy", "stored")
    assert failed == {"row[only]", "decorated", "wrapped", "listed", "lazy", "stored"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_document_selects_tests_only_if_some_process_opened_it(library):
    test = """
        import subprocess

        def test_process():
            assert subprocess.check_output(["cat", "docs/" + "read.md"]) == b"One."
        """
    library.write({"tests/test_cat.py": test, "docs/read.md": "One.", "docs/unread.md": "One."})
    library.commit()
    library.append("README.md", "More.\n")
    review(library)

    library.append("docs/unread.md", "Two.")
    assert review(library) == (0, set())
    library.append("docs/read.md", "Two.")
    assert review(library) == (4, {"process"})


def test_what_a_test_file_sets_on_import_reaches_the_other_files(library):
    library.write(
        {
            "tests/test_a.py": """
                import os
                from library.loans import fine

                os.environ["FINE"] = str(fine(4))

                def test_nothing(): ...
                """,
            "tests/test_b.py": "import os\ndef test_set(): assert os.environ['FINE'] == '100'",
        }
    )
    library.commit()
    library.append("README.md", "More.\n")
    review(library)

    library.replace(LOANS, "25 * days_late", "20 * days_late")
    assert "set" in review(library)[1]


CACHED_DATA = {
    "src/library/fees.json": '{"day": 25, "week": 100}',
    "src/library/pages/note.txt": "Due in {{ days }} days",
    "src/library/served.py": """
        import functools, json
        from pathlib import Path

        from django.template import Context, Engine

        HERE = Path(__file__).parent
        pages = Engine(dirs=[HERE / "pages"])

        @functools.cache
        def fees():
            return json.loads((HERE / "fees.json").read_text())

        def by_post():
            return pages.get_template("note.txt").render(Context({"days": "3"}))

        def by_mail():
            return pages.get_template("note.txt").render(Context({"days": "1"}))
        """,
    "tests/test_served.py": """
        from library.served import *

        def test_day():
            assert fees()["day"] == 25 and by_post()

        def test_week():
            assert fees()["week"] == 100

        def test_mail():
            assert by_mail() == "Due in 1 days"
        """,
}


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_a_file_behind_a_cache_selects_the_tests_that_it_serves(project, version):
    repo = project("pytest", "django", version=version, files=CACHED_DATA)
    repo.append(LOANS, "# A remark.\n")
    assert review(repo) == (6, set())
    repo.replace("src/library/fees.json", "100", "99")
    assert review(repo) == (2, {"week"})
    repo.replace("src/library/pages/note.txt", "Due", "Late")
    assert review(repo) == (3, {"week", "mail"})


def test_a_plugin_that_is_loaded_before_tracing_begins_counts(project):
    files = {
        "src/library/plugin.py": "import pytest\n@pytest.fixture\ndef limit():\n    return 22\n",
        "tests/test_limit.py": "def test_limit(limit):\n    assert limit == 22\n",
    }
    options = 'addopts = "-n 2 -p library.plugin"\n'
    repo = project("pytest", "pytest-xdist", options=options, files=files)
    repo.append(LOANS, "# A remark.\n")
    assert review(repo) == (4, set())
    repo.replace("src/library/plugin.py", "22", "3")
    assert review(repo)[1] == {"limit"}


def test_only_quick_selects_unless_asked_and_a_gate_can_refuse_a_selection(library):
    library.append(LOANS, "# A remark.\n")
    review(library)
    library.replace(LOANS, "25 * days_late", "days_late * 25")
    selected = library.twinrun("review", "--check", "pytest", "--select-tests")
    assert selected.stdout.splitlines()[-1] == "PASS  nothing new; 1 of 3 tests selected"
    assert "ran only a selection" in library.twinrun("report", "verify", "--all-tests").stdout
    whole = library.review("--check", "pytest", depth="standard")
    assert whole.check("pytest")["tests"] == {"selected": 3, "total": 3}
    assert "selection" not in library.twinrun("report", "verify", "--all-tests").stdout
