"""Which backend a machine gets, and what it is told."""

import os
import sys

import pytest

from support.projects import LOANS
from support.sandbox import under
from twinrun.runtime.sandbox import choice, probe, verified
from twinrun.system.errors import InputError, UnavailableError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the backends of Linux")

REFUSED = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"


@pytest.fixture(autouse=True)
def fresh_verdicts():
    choice._remembered.cache_clear()
    yield
    choice._remembered.cache_clear()


def broken_bubblewrap(folder, script):
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    os.chmod(folder / "bwrap", 0o755)
    return str(folder / "bwrap")


@pytest.mark.parametrize(
    ("script", "problem", "remedy"),
    [
        (REFUSED, "uid map", "AppArmor"),
        ('echo "bwrap: Can\'t mount proc on /newroot/proc" >&2; exit 1', "proc", "systempaths"),
        ("echo 'bwrap: Unknown option --size' >&2; exit 1", "Unknown option", "0.8 or later"),
        ("exit 0", "no sign of life", "0.8 or later"),
    ],
)
def test_a_named_bubblewrap_is_the_only_one_tried(tmp_path, monkeypatch, script, problem, remedy):
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path))
    monkeypatch.setenv("TWINRUN_BWRAP", broken_bubblewrap(tmp_path, script))
    [verdict] = probe()
    [gate] = verdict.gates
    assert problem in gate.problem
    assert remedy in gate.remedy


@under("landlock")
@pytest.mark.usefixtures("sandbox")
def test_landlock_stands_in_for_your_own_change_but_not_for_a_strangers(library, tmp_path):
    broken_bubblewrap(tmp_path, REFUSED)
    del library.env["TWINRUN_SANDBOX"]
    library.env["PATH"] = f"{tmp_path}{os.pathsep}{library.env['PATH']}"
    doctor = library.twinrun("doctor")
    assert doctor.code == 0
    for said in ("– bubblewrap", "✓ Landlock", "✓ network", "– isolation", "AppArmor"):
        assert said in doctor.stdout

    canary = tmp_path / "canary"
    library.append(LOANS, f"\nopen({str(canary)!r}, 'w')\n")
    refused = library.review("--untrusted", "--scope", "worktree")
    assert (refused.code, canary.exists()) == (3, False)
    assert "needs namespaces" in refused.check("pytest")["reason"]


def test_a_name_that_is_no_backend_is_refused(monkeypatch):
    monkeypatch.setenv("TWINRUN_SANDBOX", "docker")
    with pytest.raises(InputError, match="names no sandbox"):
        verified()


def test_windows_is_sent_to_wsl(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(UnavailableError, match="needs Linux or macOS") as refusal:
        verified()
    assert "WSL 2" in refusal.value.remedy
