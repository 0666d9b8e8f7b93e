"""Work that is skipped could not have changed the verdict."""

import socket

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
    assert library.review("--check", "pytest").check("pytest")["cached"]
    library.replace(KEPT, '"never"', '"not once"')
    assert review(library) == (0, set())
    assert review(library, "--all-tests") == (10, set())

    library.append("tests/test_library.py", "\n\ndef test_new():\n    assert fine(4) == 0\n")
    assert review(library) == (4, {"new"})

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
