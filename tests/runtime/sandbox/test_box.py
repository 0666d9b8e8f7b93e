"""What a command in the sandbox can and cannot do, with small limits."""

import contextlib
import os
import shutil
import sys
import textwrap
import threading
from pathlib import Path

import pytest

from support.sandbox import under_both, with_namespaces
from twinrun.runtime.sandbox import (
    Limits,
    Mounts,
    copy_files,
    installation,
    open_box,
    read_file,
    unchanged,
)
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

MIB = 2**20
PYTHON = Path(sys.executable)


@pytest.fixture
def boxed(sandbox, tmp_path):
    with contextlib.ExitStack() as stack:

        def open_one(readable=(), hidden=(), **limits):
            mounts = Mounts((*installation(PYTHON), *readable), hidden=hidden)
            return stack.enter_context(
                open_box(sandbox, tmp_path / "root", mounts, Limits(**limits))
            )

        yield open_one


def python(code, **options):
    return Command([str(PYTHON), "-S", "-c", textwrap.dedent(code)], **options)


@under_both
def test_an_ordinary_program_finds_what_it_needs(boxed):
    code = """
        import getpass, multiprocessing, os, socket, sqlite3, ssl, sys, tempfile, threading

        barrier = threading.Barrier(101)
        for _ in range(100):
            threading.Thread(target=barrier.wait).start()
        barrier.wait()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(abs, [-1]) == [1]
        if sys.platform == "linux":
            with socket.create_server(("localhost", 0)) as server:
                socket.create_connection(server.getsockname())
        sqlite3.connect(os.path.expanduser("~/state.db")).execute("create table t (x)")
        tempfile.TemporaryFile().write(b"x")
        open("/dev/stdout", "w").write(f"{getpass.getuser()} {os.environ['GIVEN']} {input()}")
        """
    done = boxed().run(python(code, env={"GIVEN": "yes"}, stdin=b"fed\n"), timeout=60)
    assert (done.stderr, done.stdout) == ("", "sandbox yes fed")


@pytest.mark.skipif(not shutil.which("node", path="/usr/bin:/usr/local/bin"), reason="needs Node")
@under_both
def test_a_runtime_that_reserves_address_space_fits_the_memory_limit(boxed):
    code = "console.log(new WebAssembly.Memory({initial: 1}).buffer.byteLength)"
    assert (
        boxed(memory=1024 * MIB).run(Command(["node", "-e", code]), timeout=60).stdout == "65536\n"
    )


@with_namespaces
def test_the_processes_are_counted_whoever_twinrun_is(boxed):
    code = """
        import os, signal
        for count in range(100):
            try:
                os.fork() or signal.pause()
            except OSError:
                break
        print(count)
        """
    assert 10 <= int(boxed(processes=20).run(python(code), timeout=60).stdout) < 20


@pytest.mark.parametrize(
    ("greed", "said"),
    [
        ("os.fork(); os.fork(); held = b'x' * 60 * 2**20", "more than 128 MiB of memory"),
        ("held = mmap.mmap(-1, 2**28); held[::4096] = b'x' * 2**16", "more than 128 MiB of memory"),
        ("[open(str(n), 'wb').write(b'x' * 2**22) for n in range(6)]", "wrote more than 16 MiB"),
        ("[open(str(n), 'w') and 0 for n in range(5000)]", "wrote more than 16 MiB"),
        ("[os.write(os.memfd_create(''), b'x' * 2**22) for n in range(6)]", "wrote more than"),
    ],
)
@under_both
def test_the_limits_hold_for_the_sandbox_as_a_whole(boxed, greed, said):
    if "memfd" in greed and sys.platform != "linux":
        pytest.skip("needs Linux")
    box = boxed(memory=128 * MIB, written=16 * MIB)
    done = box.run(python(f"import mmap, os, signal; {greed}; signal.pause()"), timeout=60)
    assert (done.exit_code, done.timed_out) == (137, False)
    assert said in done.stderr


@under_both
def test_a_timeout_ends_even_a_process_that_left_its_group(boxed):
    box = boxed()
    life, held = os.pipe()
    code = "import os, signal; os.fork() or os.setsid(); signal.pause()"
    assert box.run(python(code, pass_fds=(held,)), timeout=1).timed_out
    os.close(held)
    os.set_blocking(life, False)
    assert os.read(life, 1) == b""
    os.close(life)


@under_both
def test_a_worker_outlives_the_thread_that_started_it_but_not_its_box(sandbox, tmp_path):
    with open_box(sandbox, tmp_path, Mounts()) as box:
        workers = []
        thread = threading.Thread(target=lambda: workers.append(box.start(Command(["cat"]))))
        thread.start()
        thread.join()
        box.run(Command(["true"]), timeout=60)
        [worker] = workers
        worker.stdin.write(b"echo\n")
        worker.stdin.flush()
        assert worker.stdout.readline() == b"echo\n"
    with worker:
        assert not worker.alive
    assert not box.copy.exists()


@under_both
def test_a_missing_program_is_not_a_failed_one(boxed):
    box = boxed()
    assert box.run(Command(["false"]), timeout=60).exit_code == 1
    with pytest.raises(UnavailableError, match="`no-such-tool` cannot be run in the sandbox"):
        box.run(Command(["no-such-tool"]), timeout=60)


@under_both
def test_a_hidden_folder_stays_hidden_around_a_visible_one(boxed, tmp_path):
    checkout = tmp_path / "apps/checkout"
    (checkout / ".venv").mkdir(parents=True)
    (checkout / ".venv/seen").write_text("seen")
    (checkout / ".env").write_text("secret")
    box = boxed(readable=(tmp_path / "apps", checkout / ".venv"), hidden=(checkout,))
    listed = box.run(Command(["cat", f"{checkout}/.env", f"{checkout}/.venv/seen"]), timeout=60)
    assert listed.stdout == "seen"


@under_both
def test_what_a_command_plants_leads_twinrun_nowhere(boxed, tmp_path):
    (secret := tmp_path / "secret").write_text("canary")
    box = boxed()
    plant = f"""
        ln -s {secret} module.py; ln -s {tmp_path} folder; mkfifo pipe; echo large > large
        cd {box.scratch}; ln -s {secret} answer; mkfifo pipe; touch real; ln -s real near
        """
    assert box.run(Command(["sh", "-ec", plant]), timeout=60).ok
    assert sorted(os.listdir(box.scratch)) == ["near", "real"]
    for name in ("module.py", "folder/secret", "pipe", "absent"):
        assert read_file(box.copy, name) is None
    with pytest.raises(UnavailableError, match="wrote more than"):
        read_file(box.copy, "large", limit=3)

    box.write({"module.py": b"mutant"})
    with pytest.raises(UnavailableError, match="cannot replace folder/secret"):
        box.write({"folder/secret": b"mutant"})
    (tmp_path / "out").mkdir()
    copy_files(box.copy, ["folder/secret", "module.py", "pipe"], tmp_path / "out")
    assert os.listdir(tmp_path / "out") == ["module.py"]
    assert secret.read_text() == "canary"


@under_both
def test_a_rewritten_file_is_never_taken_for_its_old_bytecode(boxed):
    box = boxed()
    for number in "123":
        box.write({"pkg/value.py": f"print({number})".encode()})
        assert box.run(python("import pkg.value"), timeout=60).stdout == f"{number}\n"


@under_both
def test_folders_nested_past_all_reason_are_still_thrown_away(sandbox, tmp_path):
    code = "import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')\nos.mkdir('d', 0)"
    with open_box(sandbox, tmp_path, Mounts(tuple(installation(PYTHON)))) as box:
        assert box.run(python(code, cwd=box.scratch), timeout=60).ok
    assert not box.scratch.exists()


@pytest.mark.parametrize("changed", ["a.py", ".git/hooks/pre-push", ".git/refs/heads/main"])
def test_a_change_to_the_repository_voids_the_run(tmp_path, changed):
    (tmp_path / changed).parent.mkdir(parents=True, exist_ok=True)
    with (
        pytest.raises(UnavailableError, match=f"{changed} changed"),
        unchanged(tmp_path, ["a.py"], [tmp_path / ".git"]),
    ):
        (tmp_path / changed).touch()
