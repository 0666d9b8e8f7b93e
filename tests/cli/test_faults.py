"""Whatever goes wrong: no false pass, no stray process, no edit, and the next run works."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.projects import LOANS
from support.repo import TWINRUN
from support.sandbox import with_namespaces

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

REVIEW = ("review", "--json", "--depth", "quick", "--check", "pytest")


@pytest.fixture
def broken(library):
    """A change that fails one test, with state of its own."""
    library.use_own_home()
    library.replace(LOANS, "25 * days_late", "20 * days_late")
    return library


def assert_right(report):
    assert (report["verdict"], report["complete"]) == ("fail", True)
    assert [each["symbol"] for each in report["findings"]] == ["tests/test_library.py::test_fine"]


def wait_until(holds, seconds=300):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_of(repo):
    """Those that work on this test's folder, in the sandbox or out of it."""
    found, folder = [], os.fsencode(repo.root.parent)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if folder + b"/" in (process / "environ").read_bytes() and process.name != str(
                os.getpid()
            ):
                found.append((process / "cmdline").read_bytes())
    return found


def interrupt(repo, args, when, with_signal):
    before = repo.contents()
    with subprocess.Popen(
        [TWINRUN, *args],
        cwd=repo.root,
        env=repo.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as review:
        wait_until(lambda: when() or review.poll() is not None)
        review.send_signal(with_signal)
        stdout, stderr = review.communicate()
    wait_until(lambda: not processes_of(repo), seconds=30)
    assert repo.contents() == before
    return review.returncode, stdout, stderr


def test_a_kill_at_any_stage_leaves_nothing_that_misleads_the_next_run(broken):
    cache = Path(broken.env["TWINRUN_HOME"], "cache")
    for stage in (
        "repositories/*/snapshots/head-1/tree/*/src",
        "environments/*/env/lib/*/site-packages/pluggy",
        "repositories/*/snapshots/head-1/state/env/pyvenv.cfg",
        "repositories/*/snapshots/base-1/state/env/pyvenv.cfg",
    ):
        code, *_ = interrupt(
            broken, REVIEW, lambda stage=stage: any(cache.glob(stage)), signal.SIGKILL
        )
        assert code == -signal.SIGKILL
    assert_right(broken.twinrun(*REVIEW).json)


@pytest.mark.parametrize("with_signal", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("where", ["host", "sandbox"])
def test_an_interruption_ends_even_a_checks_daemons(library, request, where, with_signal):
    daemon = "import os, signal; os.fork() or (os.setsid(), os.execlp('sleep', 'sleep', '577'))"
    command = ["python", "-c", f"{daemon}; signal.pause()"]
    marked = f'env.MARK = "{library.root.parent}/"'
    library.write({"twinrun.toml": f"[checks.slow]\ncommand = {json.dumps(command)}\n{marked}\n"})
    library.commit()
    library.append(LOANS, "\n\nRATE = 2\n")
    args = ["review", "--scope", "worktree", "--check", "slow"]
    if where == "sandbox":
        request.getfixturevalue("sandbox")
        args.append("--untrusted")
    code, stdout, stderr = interrupt(
        library, args, lambda: b"sleep\x00577\x00" in processes_of(library), with_signal
    )
    if with_signal == signal.SIGKILL:
        assert (code, stdout) == (-signal.SIGKILL, b"")
    else:
        assert code == 130
        assert b"the review was interrupted while running slow" in stdout
    assert b"Traceback" not in stderr


@pytest.fixture
def stuck(library):
    """A change with a ruff finding, and a check that ends only when it is stopped."""
    flag = library.root.parent / "started"
    command = json.dumps(["sh", "-c", f"touch {flag}; sleep 600"])
    library.write({"twinrun.toml": f"[checks.slow]\ncommand = {command}\n"})
    library.commit()
    library.append(LOANS, "\nimport sys\n")
    assert library.review("--check", "ruff").code == 1
    return flag


def test_a_time_limit_ends_in_a_partial_report(library, stuck):
    done = library.review("--check", "ruff,slow", "--time-limit", "10", "--jobs", "2")
    assert (done.code, done.json["complete"]) == (1, False)
    assert "F401" in [each["rule"] for each in done.findings()]
    assert done.check("slow")["status"] == "timed_out"
    [gap] = done.json["gaps"]
    assert gap["message"] == "the time limit of 10 s passed while running slow"


def test_a_terminated_review_saves_its_partial_report(library, stuck, tmp_path):
    args = ["review", "--check", "slow", "--out", tmp_path / "report.json"]
    code, stdout, _ = interrupt(library, args, stuck.exists, signal.SIGTERM)
    saved = json.loads((tmp_path / "report.json").read_text())
    assert (code, saved["verdict"]) == (130, "incomplete")
    assert b"INCOMPLETE" in stdout


def test_bytecode_that_a_full_disk_cut_short_is_removed_at_once(broken):
    broken.sh("uv", "sync", "--quiet")
    assert_right(broken.twinrun(*REVIEW).json)
    victims = list(Path(broken.env["TWINRUN_HOME"], "cache").glob("**/_pytest/**/fixtures.*.pyc"))
    assert victims
    for victim in victims:
        data = victim.read_bytes()
        victim.unlink()
        victim.write_bytes(data[:4096])
    assert_right(broken.twinrun(*REVIEW, "--no-cache").json)


def test_a_pyenv_folder_that_cannot_be_read_is_passed_over(library, tmp_path):
    (tmp_path / "locked").mkdir(mode=0)
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    env = {"PYENV_ROOT": str(tmp_path / "locked/.pyenv")}
    assert library.run(*powerless, TWINRUN, "runtime", "inspect", env=env).code == 0


def test_a_corrupt_cache_is_rebuilt(broken):
    assert_right(broken.twinrun(*REVIEW).json)
    home = Path(broken.env["TWINRUN_HOME"])
    for path in [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]:
        data = path.read_bytes()[:4096]
        # Replaced, not rewritten: an installed file is a hard link into the manager's cache.
        path.unlink()
        path.write_bytes(data[: len(data) // 2])
    assert_right(broken.twinrun(*REVIEW).json)


@with_namespaces
def test_a_full_disk_is_named_and_the_next_run_works(broken, sandbox, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    review = shlex.join([TWINRUN, *REVIEW])
    script = f"""
        for free in 0 2M; do
            rm -f {disk}/filler; head -c $free /dev/zero > {disk}/spare
            cat /dev/zero > {disk}/filler 2>/dev/null; rm {disk}/spare
            {review} > ../$free.out 2>&1; echo $?
        done
        rm {disk}/filler; {review} > ../after.out
        """
    small = [sandbox.program, "--dev-bind", "/", "/", "--size", 150 * 2**20, "--tmpfs", disk]
    before = broken.contents()
    done = broken.run(*small, "sh", "-c", script, env={"TWINRUN_HOME": str(disk)})
    assert done.stdout.split() == ["3"] * 2
    for free in ("0", "2M"):
        said = (tmp_path / f"{free}.out").read_text()
        assert "No space left on device" in said
        assert "hit a bug" not in said
    assert_right(json.loads((tmp_path / "after.out").read_text()))
    assert broken.contents() == before


def test_a_check_that_prints_gigabytes_costs_little_memory(library):
    flood = "head -c 1G /dev/zero; yes noise | head -c 1G >&2; exit 1"
    library.write({"twinrun.toml": f'[checks.loud]\ncommand = ["sh", "-c", "{flood}"]\n'})
    argv = [TWINRUN, "review", "--json", "--scope", "full", "--check", "loud"]
    with subprocess.Popen(
        argv, cwd=library.root, env=library.env, stdout=subprocess.PIPE
    ) as review:
        report = review.stdout.read()
        _, status, usage = os.wait4(review.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    assert len(report) < 2**16
    assert usage.ru_maxrss < 400 * 2**10
