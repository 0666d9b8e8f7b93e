import os

import pytest

from twinrun.model.check import Outcome, Status
from twinrun.review.cache import ResultCache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path))
    return ResultCache()


def test_only_a_sure_result_is_kept(cache):
    cache.put("sure", Outcome())
    cache.put("flaky", Outcome(repeatable=False))
    cache.put("cut short", Outcome(status=Status.TIMED_OUT))
    assert [cache.get(key) for key in ("sure", "flaky", "cut short")] == [Outcome(), None, None]


def test_a_damaged_result_is_not_believed(cache, tmp_path):
    cache.put("key", Outcome(summary="one"))
    [file] = tmp_path.glob("cache/results/*")
    file.write_bytes(file.read_bytes().replace(b"one", b"two"))
    assert cache.get("key") is None


def test_the_least_recently_used_go_first(cache, tmp_path):
    for key in "abc":
        cache.put(key, Outcome())
    for file in tmp_path.glob("cache/results/*"):
        os.utime(file, (1, 1))
    cache.get("a")
    cache.evict(most_results=1)
    assert [key for key in "abc" if cache.get(key)] == ["a"]


def test_a_base_that_was_an_earlier_head_is_not_run_again(library, add_command, tmp_path):
    add_command("count", f"echo run >> {tmp_path}/runs; exit 1", inputs=["README.md"])
    library.review("--check", "count", "--scope", "full")
    library.commit()
    library.append("README.md", "More.\n")
    assert library.review("--check", "count").findings(change="existing")
    assert (tmp_path / "runs").read_text() == "run\n" * 2


def test_a_repeat_runs_nothing_and_imports_nothing_heavy(library):
    library.env["PYTHONPROFILEIMPORTTIME"] = "1"
    library.append("README.md", "More.\n")
    library.review()
    result = library.review()
    assert all(check["cached"] for check in result.json["checks"])
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"rich", "yaml", "jinja2", "tree_sitter", "psutil"}
