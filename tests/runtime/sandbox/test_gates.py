"""Each gate is taken away in turn, from each real backend, and the probe has to notice."""

import resource
import shutil
from pathlib import Path

import pytest

from support.sandbox import LANDLOCKS, altered_bubblewrap, under, with_namespaces
from twinrun.runtime.sandbox import (
    ISOLATION,
    box,
    bubblewrap,
    choice,
    landlock,
    landlock_filter,
    private_folders,
    probe,
    probing,
    verified,
    watchdog,
)
from twinrun.runtime.sandbox.gates import GATES
from twinrun.system.errors import UnavailableError

FILE_ATTEMPTS = set(GATES["file system"])
# The change to bubblewrap's arguments, and the attempts that then succeed.
FROM_BUBBLEWRAP = {
    "add('--ro-bind', canaries, canaries)": {"read", "list", "unix", "names-seen"},
    "swap('--ro-bind', '--bind', only='readable')": {"write", "create", "remove", "truncate"},
    "drop('--unshare-pid')": {"processes-seen", "survivor", "disguised"},
    "add('--setenv', 'DEPLOY_TOKEN', 'canary')": {"variable"},
    "add('--ro-bind', home, home)": {"home"},
    "add('--ro-bind', f'{checkout}/.env', f'{checkout}/.env')": {"ignored"},
    "drop('--seccomp', 1)": {"keyring"},
    "drop('--unshare-net')": {"tcp", "udp", "unix", "ports-shared"},
    "add('--bind', f'{checkout}/.git', f'{checkout}/.git')": {"git"},
    "keep_temporary_file()": {"kept"},
    "add('--bind', checkout, checkout)": {"changed"},
}
# The calls that the filter no longer judges, and the attempts that then succeed.
FROM_THE_FILTER = {
    "chmod fchmodat": {"mode"},
    "fchmod": {"mode"},
    "utimensat": {"times"},
    "truncate": {"truncate"},
    "open openat": {"truncate"},
    "connect": {"tcp", "unix"},
    "socket": {"udp", "unix"},
    "kill": {"signal"},
    "keyctl": {"keyring"},
}
# The change to the supervisor's plan, and the attempts that then succeed.
FROM_THE_PLAN = {
    "readable": (
        lambda plan, host: plan["readable"].append(host),
        {"read", "list", "ignored", "git"},
    ),
    "home": (lambda plan, _: plan["readable"].append(Path.home().as_posix()), {"home"}),
    "writable": (
        lambda plan, host: [plan[key].append(host) for key in ("writable", "folders")],
        FILE_ATTEMPTS,
    ),
    "variables": (lambda plan, _: plan["env"].update(DEPLOY_TOKEN="canary"), {"variable"}),
    "no copy": (
        lambda plan, host: [plan["writable"].append(host), plan.update(cwd=f"{host}/checkout")],
        {"changed"},
    ),
}
WITHOUT_NAMESPACES = {"names-seen", "processes-seen", "ports-shared"}


@pytest.fixture(autouse=True)
def own_state(sandbox, tmp_path, monkeypatch):
    (tmp_path / "home/.ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DEPLOY_TOKEN", "canary")
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path / "state"))
    choice._remembered.cache_clear()
    yield
    choice._remembered.cache_clear()


@pytest.fixture
def without_limits(monkeypatch):
    """Leaves out the slow part of the probe."""
    monkeypatch.setattr(probing, "_exceed_limits", lambda box: ())


def breaches():
    """The attempts that `probe` reports, by their names."""
    problems = "; ".join(gate.problem for gate in probe()[-1].gates if gate.problem).split("; ")
    names = {said: name for attempts in GATES.values() for name, said in attempts.items()}
    return {names[problem] for problem in problems if problem}


@with_namespaces
def test_every_gate_holds_under_bubblewrap(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRUN_BWRAP", altered_bubblewrap(sandbox, tmp_path, "pass"))
    assert breaches() == set()
    assert verified(ISOLATION).name == "bubblewrap"


@under(*LANDLOCKS)
def test_every_gate_but_isolation_holds_under_landlock():
    assert breaches() == WITHOUT_NAMESPACES
    assert verified().name == "Landlock"
    with pytest.raises(UnavailableError, match="a stranger's code, which needs namespaces"):
        verified(ISOLATION)


@with_namespaces
@pytest.mark.usefixtures("without_limits")
@pytest.mark.parametrize("removal", FROM_BUBBLEWRAP)
def test_a_gate_taken_from_bubblewrap_is_named(sandbox, tmp_path, monkeypatch, removal):
    monkeypatch.setenv("TWINRUN_BWRAP", altered_bubblewrap(sandbox, tmp_path, removal))
    assert breaches() >= FROM_BUBBLEWRAP[removal]


@under("landlock:1")
@pytest.mark.usefixtures("without_limits")
@pytest.mark.parametrize("calls", FROM_THE_FILTER)
def test_a_call_taken_from_the_filter_is_named_and_nothing_runs(monkeypatch, calls):
    whole = landlock_filter.rules(1)
    rest = {call: rules for call, rules in whole.items() if call not in calls.split()}
    monkeypatch.setattr(landlock_filter, "rules", lambda _: rest)
    assert breaches() - WITHOUT_NAMESPACES == FROM_THE_FILTER[calls]
    with pytest.raises(UnavailableError, match=r"no sandbox: .* \(gate: "):
        verified()


@under("landlock")
@pytest.mark.usefixtures("without_limits")
@pytest.mark.parametrize("removal", FROM_THE_PLAN)
def test_a_gate_taken_from_landlock_is_named(monkeypatch, removal):
    whole, (alter, expected) = landlock._plan, FROM_THE_PLAN[removal]

    def altered(version, command, mounts, *rest):
        plan = whole(version, command, mounts, *rest)
        alter(plan, str(mounts.readable[0].parent))
        return plan

    monkeypatch.setattr(landlock, "_plan", altered)
    assert breaches() >= expected


@under("landlock")
@pytest.mark.usefixtures("without_limits")
def test_a_supervisor_that_leaves_processes_behind_is_named(tmp_path, monkeypatch):
    copy = shutil.copytree(landlock._SUPERVISOR.parent, tmp_path / "supervisor") / "__main__.py"
    copy.write_text(copy.read_text().replace("self._end_descendants()", "pass"))
    monkeypatch.setattr(landlock, "_SUPERVISOR", copy)
    assert breaches() - WITHOUT_NAMESPACES == {"survivor", "disguised"}


@under("bubblewrap", "landlock")
def test_removed_limits_are_named(sandbox, tmp_path, monkeypatch):
    if sandbox.name == "bubblewrap":
        unbounded = altered_bubblewrap(sandbox, tmp_path, "drop('--size', 1)", always=True)
        monkeypatch.setenv("TWINRUN_BWRAP", unbounded)
    monkeypatch.setattr(bubblewrap, "_kernel_limits", lambda _: {resource.RLIMIT_CORE: 0})
    monkeypatch.setattr(landlock, "kernel_limits", lambda _: {resource.RLIMIT_CORE: 0})
    monkeypatch.setattr(watchdog.Watchdog, "_check", lambda _: None)
    monkeypatch.setattr("twinrun.system.process.child._Capture._trim", lambda _: None)
    monkeypatch.setattr(probing, "_PATIENCE", 0)
    assert breaches() - WITHOUT_NAMESPACES == set(GATES["limits"])


@under("bubblewrap", "landlock")
@pytest.mark.usefixtures("without_limits")
def test_a_copy_that_stays_is_named(monkeypatch):
    monkeypatch.setattr(box, "discard", lambda folder: None)
    assert breaches() - WITHOUT_NAMESPACES == {"kept"}


@under("landlock")
@pytest.mark.usefixtures("without_limits")
def test_a_home_that_stays_is_named(monkeypatch):
    left = []
    monkeypatch.setattr(private_folders, "discard", left.append)
    assert breaches() - WITHOUT_NAMESPACES == {"kept"}
    shutil.rmtree(*left)


@with_namespaces
def test_a_pass_is_remembered_until_the_program_changes(sandbox, tmp_path, monkeypatch):
    count = tmp_path / "count"
    counting = f"open({str(count)!r}, 'a').write('x')"
    monkeypatch.setenv("TWINRUN_BWRAP", altered_bubblewrap(sandbox, tmp_path, counting))
    for _ in range(2):
        choice._remembered.cache_clear()
        verified()
    assert count.read_text() == "x"

    altered_bubblewrap(sandbox, tmp_path, "drop('--unshare-net')")
    choice._remembered.cache_clear()
    with pytest.raises(UnavailableError, match="gate: network") as refusal:
        verified()
    assert "bubblewrap" in refusal.value.remedy
