"""What the supervisor does on a command's behalf, and what it refuses."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil
import pytest

import twinrun
from support.sandbox import LANDLOCKS, under
from twinrun.runtime.sandbox import Limits, Mounts, installation, open_box
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

PYTHON = Path(sys.executable)
REFUSED = """
def refused(attempt, *arguments, **options):
    try:
        attempt(*arguments, **options)
    except OSError:
        return
    raise AssertionError((attempt, arguments))
"""


@pytest.fixture
def box(sandbox, tmp_path):
    (tmp_path / "shown").mkdir()
    mounts = Mounts((*installation(PYTHON), tmp_path / "shown"))
    with open_box(sandbox, tmp_path / "root", mounts, Limits(processes=25)) as opened:
        yield opened


def run(box, code, *arguments):
    argv = [str(PYTHON), "-S", "-c", REFUSED + textwrap.dedent(code), *map(str, arguments)]
    done = box.run(Command(argv), timeout=120)
    assert (done.exit_code, done.stderr) == (0, "")
    return done.stdout


@under(*LANDLOCKS)
def test_its_own_files_behave_as_anywhere(box):
    code = """
        import os, shutil, subprocess

        os.makedirs("a/b")
        with open("a/run", "w") as file:
            file.write("#!/bin/sh\\necho ran\\n# more")
            os.fchmod(file.fileno(), 0o600)
        os.chmod("run", 0o750, dir_fd=os.open("a", os.O_RDONLY))
        os.truncate("a/run", 19)
        os.utime("a/run", ns=(5, 7_500_000_000))
        os.chown("a/run", -1, os.getgid())
        os.symlink("/etc/passwd", "a/link")
        os.utime("a/link", (3, 3), follow_symlinks=False)
        os.link("a/run", "a/b/hard")
        shutil.copytree("a", os.path.expanduser("~/copy"), symlinks=True)
        os.rename(os.path.expanduser("~/copy"), "a/b/moved")
        found = os.stat("a/b/moved/b/hard")
        assert (found.st_mode & 0o777, found.st_size, found.st_mtime) == (0o750, 19, 7.5)
        assert os.lstat("a/b/moved/link").st_mtime == 3
        refused(os.chmod, "absent", 0o600)
        subprocess.run("a/b/moved/run; tar cf t a; rm -r a; tar xf t; a/run", shell=True)
        """
    assert run(box, code) == "ran\nran\n"


@under(*LANDLOCKS)
def test_no_link_or_descriptor_leads_a_change_outside(box, tmp_path):
    (victim := tmp_path / "shown/file").write_text("canary")
    before = victim.stat()
    code = """
        import fcntl, os, sys

        victim = sys.argv[1]
        os.symlink(victim, "link")
        os.symlink(os.path.dirname(victim), "folder")
        held = os.open(victim, os.O_RDONLY)
        for name in ("link", "folder/file", os.path.relpath(victim), f"/proc/self/fd/{held}", held):
            refused(os.chmod, name, 0o777)
            refused(os.chown, name, -1, os.getgid())
            refused(os.utime, name, (1, 1))
            refused(os.truncate, name, 0)
            refused(os.setxattr, name, "user.mark", b"x")
        refused(os.link, victim, "hard")
        refused(os.link, "link", "hard", src_dir_fd=os.open(".", os.O_RDONLY))
        refused(os.rename, "folder/file", "taken")
        refused(os.rename, "link", "folder/file")
        refused(os.open, victim, 3 | os.O_TRUNC)
        refused(fcntl.ioctl, held, 0x40086602, bytes(8))  # FS_IOC_SETFLAGS
        """
    run(box, code, victim)
    assert victim.stat().st_ctime_ns == before.st_ctime_ns
    assert os.listdir(victim.parent) == ["file"]


@under("landlock:1", "landlock")
def test_it_reaches_its_own_servers_and_no_other(box, tmp_path, monkeypatch):
    code = """
        import asyncio, os, socket, sys, tempfile

        async def talk(serve, connect):
            server = await serve(lambda _, writer: writer.write(b"hello\\n"))
            reader, writer = await connect(server.sockets[0].getsockname())
            assert await reader.readline() == b"hello\\n"

        path = tempfile.mktemp()
        serve = lambda on: asyncio.start_unix_server(on, path)
        asyncio.run(talk(serve, asyncio.open_unix_connection))
        asyncio.run(
            talk(
                lambda on: asyncio.start_server(on, "0.0.0.0", 0),
                lambda address: asyncio.open_connection("localhost", address[1]),
            )
        )
        own = socket.create_server(("", 0))
        assert own.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\\0"
        refused(own.setsockopt, socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"")
        refused(socket.socket().bind, ("127.0.0.1", 8000))

        host = ("127.0.0.1", int(sys.argv[1]))
        refused(socket.socket().connect, host)
        refused(socket.socket().sendto, b"x", socket.MSG_FASTOPEN, host)
        os.symlink(sys.argv[2], "link")
        refused(socket.socket(socket.AF_UNIX).connect, "link")
        refused(socket.socketpair, socket.AF_UNIX, socket.SOCK_DGRAM)
        """
    monkeypatch.chdir(tmp_path / "shown")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind("s")
        unix.listen()
        run(box, code, tcp.getsockname()[1], tmp_path / "shown/s")


@under("landlock:4", "landlock")
def test_it_acts_on_its_own_processes_and_no_other(box):
    code = """
        import os, resource, signal, subprocess, sys

        for end in (os.kill, os.killpg):
            child = subprocess.Popen(["sleep", "60"], start_new_session=True)
            os.setpriority(os.PRIO_PROCESS, child.pid, 19)
            end(child.pid, signal.SIGTERM)
            assert child.wait() == -signal.SIGTERM
        other = int(sys.argv[1])
        refused(os.kill, other, 0)
        refused(os.killpg, other, 0)
        refused(os.kill, os.getppid(), 0)
        refused(os.setpriority, os.PRIO_PROCESS, other, 19)
        refused(os.sched_setaffinity, other, {0})
        refused(resource.prlimit, other, resource.RLIMIT_NOFILE, (9, 9))
        for name in ("cmdline", "environ"):
            refused(open, f"/proc/{other}/{name}")
        """
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True, env={}) as other:
        run(box, code, other.pid)


@under("landlock")
def test_shared_memory_is_its_own(box):
    name = f"twinrun-test-{os.urandom(6).hex()}"
    code = """
        import _posixshmem as shared, os, sys

        os.write(shared.shm_open(sys.argv[1], os.O_RDWR | os.O_CREAT | os.O_EXCL), b"kept")
        print(os.read(shared.shm_open(sys.argv[1], os.O_RDWR), 9))
        """
    assert [run(box, code, f"/{name}") for _ in range(2)] == ["b'kept'\n"] * 2
    assert not Path("/dev/shm", name).exists()


@under("landlock")
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_pool_and_a_manager_work(box, method):
    code = """
        import multiprocessing, sys

        context = multiprocessing.get_context(sys.argv[1])
        with context.Manager() as manager, context.Pool(1) as pool:
            print(pool.map(len, [manager.list("abc")]))
        """
    assert run(box, code, method) == "[3]\n"


@under("landlock")
def test_too_many_processes_are_stopped(box):
    done = box.run(
        Command(["sh", "-c", "for n in $(seq 30); do sleep 60 & done; wait"]), timeout=60
    )
    assert (done.exit_code, "more than 25 processes" in done.stderr) == (137, True)


@under("landlock")
def test_a_killed_supervisor_is_not_a_failed_command(box):
    with box.start(Command(["cat"])) as worker:
        os.kill(worker.pid, signal.SIGKILL)
        with pytest.raises(UnavailableError, match="supervisor was killed"):
            worker.wait(60)


@under("landlock:1")
@pytest.mark.usefixtures("sandbox")
def test_nothing_outlives_a_killed_twinrun(tmp_path):
    code = """
        import pathlib
        from twinrun.runtime.sandbox import Mounts, open_box, verified
        from twinrun.system.process import Command

        with open_box(verified(), pathlib.Path("/project"), Mounts()) as box:
            worker = box.start(Command(["sh", "-c", "env -i setsid sleep 600 & echo $!; wait"]))
            print(int(worker.stdout.readline()), flush=True)
            input()
        """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([PYTHON, "-c", textwrap.dedent(code)], env=env, **pipes) as holder:
        sleeper = psutil.Process(int(holder.stdout.readline()))
        holder.kill()
    assert psutil.wait_procs([sleeper], timeout=60)[1] == []


@under("landlock:1", "landlock:4")
@pytest.mark.usefixtures("sandbox")
@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_the_gates_hold_for_an_ordinary_user(backend):
    """In a mount namespace, since root's interpreter may stand where no other user can enter."""
    needed = {Path(sys.base_prefix), Path(sys.prefix), Path(twinrun.__file__).parent}
    closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 0o001}
    mounts = [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    for path in sorted(needed):
        mounts += [word for up in reversed(path.parents[:-1]) for word in ("--dir", up)]
        mounts += ["--ro-bind", path, path]
    if not (shutil.which("bwrap") and shutil.which("setpriv")):
        pytest.skip("needs bubblewrap and setpriv")
    code = "from twinrun.runtime import sandbox; import os; print(os.getuid(), sandbox.verified())"
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, 65534, 65534)
        argv = ["bwrap", "--dev-bind", "/", "/", *mounts, "--chdir", home]
        argv += ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", PYTHON, "-c", code]
        env = {"PATH": os.defpath, "HOME": home, "TWINRUN_SANDBOX": backend}
        done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", f"65534 Landlock(version={backend[-1]})\n")
