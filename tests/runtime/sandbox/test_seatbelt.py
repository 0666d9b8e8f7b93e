"""The backend for macOS. Only the last test needs a Mac."""

import sys

import pytest

from twinrun.runtime.sandbox import Limits, Mounts, choice, open_box, probe, probing, seatbelt
from twinrun.runtime.sandbox.gates import CONTAINMENT, judge
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

UNCONFINED = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Makes a backend whose sandbox-exec is a shell script."""
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("HOME", str(tmp_path))

    def make(script):
        (program := tmp_path / "sandbox-exec").write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setattr(seatbelt, "_PROGRAM", program)
        return seatbelt.Seatbelt.find()

    return make


def test_the_profile_denies_by_default_and_no_path_can_add_a_rule():
    hostile = '/a") (allow default) ("'
    _, profile, *parameters = seatbelt.profile_arguments(["/usr"], [hostile])
    rules = [line for line in profile.splitlines() if line.startswith("(")]
    assert rules[:2] == ["(version 1)", "(deny default)"]
    assert profile.count("(") == profile.count(")")
    assert parameters == ["-DREAD_0=/usr", f"-DWRITE_0={hostile}", "--"]
    assert hostile not in profile
    granting = [rule for rule in rules if "network" in rule or "file-write*" in rule]
    assert [rule.count('(param "WRITE_0")') for rule in granting] == [1] * 3


@pytest.mark.slow
def test_a_seatbelt_that_confines_nothing_fails_the_probe(stand_in):
    backend = stand_in(UNCONFINED)
    failing = {gate.name for gate in judge(backend, probing.breaches(backend)) if gate.problem}
    # twinrun itself holds the limits and throws the copy away, and so those hold all the same.
    assert failing >= {"file system", "secrets", "network", "processes", "git"}
    assert failing.isdisjoint({"limits", "repository unchanged"})


def test_a_command_gets_its_own_folders_and_may_fork(stand_in, tmp_path):
    script = 'echo "$OBJC_DISABLE_INITIALIZE_FORK_SAFETY $PWD"; touch ~/a "$TMPDIR/b"; echo ~'
    with open_box(stand_in(UNCONFINED), tmp_path / "shop", Mounts(), Limits()) as box:
        first, home = box.run(Command(["sh", "-ec", script]), timeout=60).stdout.splitlines()
    assert first == f"YES {box.copy}"
    assert home != str(tmp_path)
    assert not (tmp_path / home).exists()


def test_macos_within_another_sandbox_is_told_so(stand_in, monkeypatch):
    backend = stand_in("echo 'sandbox-exec: sandbox_apply: Operation not permitted' >&2; exit 71")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        assert [find() for find in choice._candidates().values()] == [backend]
    with pytest.raises(UnavailableError, match="did not start") as refusal:
        probing.breaches(backend)
    assert "outside any other sandbox" in backend.remedy(refusal.value.message)


@pytest.mark.skipif(sys.platform != "darwin", reason="needs macOS")
def test_the_gates_hold_on_macos(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path))
    [verdict] = probe()
    assert verdict.failing(CONTAINMENT) is None
