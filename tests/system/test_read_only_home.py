"""Inside a coding agent's own sandbox, the home folder cannot be written."""

import json
import os

import pytest

from support.projects import LOANS
from support.repo import TWINRUN
from support.sandbox import with_namespaces

pytestmark = with_namespaces


@pytest.fixture
def confined(library, sandbox, tmp_path):
    """Runs twinrun with an empty, read-only home."""
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    home.mkdir()
    temporary.mkdir()
    for name in [*library.env]:
        if name.startswith("XDG_") or name in ("TWINRUN_HOME", "UV_CACHE_DIR"):
            del library.env[name]
    library.env |= {
        "XDG_CACHE_HOME": str(home / "cache"),
        "XDG_DATA_HOME": str(home / "data"),
        "TMPDIR": str(temporary),
    }
    outer = (sandbox.program, "--dev-bind", "/", "/", "--ro-bind", home, home)
    return lambda *args, **options: library.run(*outer, TWINRUN, *args, **options)


def test_a_review_installs_runs_and_says_once_where_its_state_is(library, confined, tmp_path):
    library.replace(LOANS, "25 * days_late", "20 * days_late")
    result = confined("review", "--json", "--check", "pytest")
    assert [f["symbol"] for f in result.findings()] == ["tests/test_library.py::test_fine"]
    stand_in = tmp_path / f"tmp/twinrun-user-{os.getuid()}"
    assert result.stderr.count(f"read-only, so state and caches are kept in {stand_in}") == 1
    assert stand_in.stat().st_mode & 0o777 == 0o700
    assert any((stand_in / "managers/uv").iterdir())
    shown = confined("report", "show", "--format", "json")
    assert json.loads(shown.stdout)["findings"] == result.json["findings"]


def test_a_stand_in_that_others_can_write_is_refused(confined, tmp_path):
    (planted := tmp_path / f"tmp/twinrun-user-{os.getuid()}").mkdir()
    planted.chmod(0o777)
    result = confined("review")
    assert (result.code, "is not a private folder of yours" in result.stderr) == (3, True)
    assert not any(planted.iterdir())
