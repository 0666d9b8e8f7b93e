import errno
import fcntl
import subprocess
import sys
import threading

import platformdirs
import pytest

from twinrun.system import locks, store

HOLD = """
import pathlib, sys
from twinrun.system import locks
with locks.locked(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""


def test_a_lock_ends_with_its_holder(tmp_path):
    file = tmp_path / "new" / "lock"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, file], **pipes) as holder:
        holder.stdout.readline()
        assert locks.try_lock(file) is None
        holder.kill()
    with locks.try_lock(file):
        assert locks.try_lock(file) is None


def test_a_lock_excludes_other_threads(tmp_path):
    order = []

    def second():
        with locks.locked(tmp_path / "lock"):
            order.append("second")

    with locks.locked(tmp_path / "lock"):
        (thread := threading.Thread(target=second)).start()
        thread.join(0.1)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_locks_work_on_a_file_system_without_flock(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    stem = tmp_path / "slot"
    with locks.first_free(stem) as one, locks.first_free(stem) as two:
        assert (one.name, two.name) == ("slot-1", "slot-2")
    with locks.first_free(stem) as again:
        assert again == one


@pytest.mark.parametrize("xdg", ["", "{}/elsewhere"])
def test_state_is_in_the_platforms_folders(tmp_path, monkeypatch, request, xdg):
    store._folder.cache_clear()
    request.addfinalizer(store._folder.cache_clear)
    monkeypatch.delenv("TWINRUN_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", xdg.format(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", xdg.format(tmp_path / "data"))
    assert store.cache_dir() == platformdirs.user_cache_path("twinrun").resolve()
    assert store.data_dir() == platformdirs.user_data_path("twinrun").resolve()
