"""Each gate is taken away in turn, from a real bubblewrap, and the probe has to notice."""

import os
import sys

import pytest

from support.sandbox import altered_bubblewrap
from twinrun.runtime.sandbox import box, gates, probe, verified
from twinrun.system.errors import UnavailableError

REMOVALS = {
    "host visible": ("file system", "add('--ro-bind', canaries, canaries)"),
    "writable mounts": ("file system", "swap('--ro-bind', '--bind', only='readable')"),
    "shared processes": ("file system", "drop('--unshare-pid')"),
    "variables": ("secrets", "add('--setenv', 'DEPLOY_TOKEN', 'canary')"),
    "home": ("secrets", "add('--ro-bind', home, home)"),
    "ignored file": ("secrets", "add('--ro-bind', f'{checkout}/.env', f'{checkout}/.env')"),
    "keyring": ("secrets", "drop('--seccomp', 1)"),
    "network": ("network", "drop('--unshare-net')"),
    "git": ("git", "add('--bind', f'{checkout}/.git', f'{checkout}/.git')"),
    "unbounded tmp": ("limits", "drop('--size', 1)"),
    "kept tmp": ("disposable state", "keep_temporary_file()"),
    "no copy": ("repository unchanged", "add('--bind', checkout, checkout)"),
}


@pytest.fixture(autouse=True)
def own_state(sandbox, tmp_path, monkeypatch):
    (tmp_path / "home/.ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DEPLOY_TOKEN", "canary")
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path / "state"))
    gates._verdict.cache_clear()
    yield
    gates._verdict.cache_clear()


def problems():
    return {gate.name: gate.problem for gate in probe() if gate.problem}


def test_every_gate_holds(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRUN_BWRAP", altered_bubblewrap(sandbox, tmp_path, "pass"))
    assert problems() == {}
    assert len(probe()) == 8


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_removed_gate_is_named_and_nothing_runs(sandbox, tmp_path, monkeypatch, removal):
    gate, alteration = REMOVALS[removal]
    monkeypatch.setenv("TWINRUN_BWRAP", altered_bubblewrap(sandbox, tmp_path, alteration))
    assert gate in problems()
    with pytest.raises(UnavailableError, match=r"no sandbox \(gate: ") as refusal:
        verified()
    assert "bubblewrap" in refusal.value.remedy


@pytest.mark.parametrize(
    ("limit", "problem"),
    [("DATA", "memory"), ("NPROC", "number of processes"), ("FSIZE", "size of a file")],
)
def test_a_removed_limit_is_named(monkeypatch, limit, problem):
    import resource

    from twinrun.runtime.sandbox import bubblewrap

    whole, removed = bubblewrap._kernel_limits, getattr(resource, f"RLIMIT_{limit}")
    monkeypatch.setattr(
        bubblewrap,
        "_kernel_limits",
        lambda limits: {kind: most for kind, most in whole(limits).items() if kind != removed},
    )
    assert problem in problems()["limits"]


def test_a_copy_that_stays_is_named(monkeypatch):
    monkeypatch.setattr(box, "discard", lambda folder: None)
    assert list(problems()) == ["disposable state"]


def test_a_pass_is_remembered_until_the_program_changes(sandbox, tmp_path, monkeypatch):
    count = tmp_path / "count"
    counting = f"open({str(count)!r}, 'a').write('x')"
    monkeypatch.setenv("TWINRUN_BWRAP", altered_bubblewrap(sandbox, tmp_path, counting))
    for _ in range(2):
        gates._verdict.cache_clear()
        verified()
    assert count.read_text() == "x"

    altered_bubblewrap(sandbox, tmp_path, "drop('--unshare-net')")
    gates._verdict.cache_clear()
    with pytest.raises(UnavailableError, match="gate: network"):
        verified()


@pytest.mark.parametrize(
    ("script", "problem", "remedy"),
    [
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "uid map", "AppArmor"),
        ("echo 'bwrap: Unknown option --size' >&2; exit 1", "Unknown option", "0.8 or later"),
        ("exit 0", "no sign of life", "0.8 or later"),
    ],
)
def test_a_program_that_starts_nothing_is_explained(tmp_path, monkeypatch, script, problem, remedy):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    os.chmod(tmp_path / "bwrap", 0o755)
    monkeypatch.setenv("TWINRUN_BWRAP", str(tmp_path / "bwrap"))
    [gate] = probe()
    assert problem in gate.problem
    assert remedy in gate.remedy


def test_another_platform_has_no_sandbox(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UnavailableError, match="needs Linux"):
        verified()
