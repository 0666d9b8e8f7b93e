import sys
from pathlib import Path

import pytest

from twinrun.system import process
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command


def test_output_keeps_its_beginning_and_its_end():
    program = "print('first'); print('filler\\n' * 10**6); print('last')"
    done = process.run(Command([sys.executable, "-c", program], output_limit=1000), timeout=None)
    assert done.truncated
    assert len(done.stdout) < 1100
    assert (done.stdout.split()[0], done.stdout.split()[-1]) == ("first", "last")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_descendant_that_left_the_group_is_ended_too():
    program = (
        "import subprocess\nprint(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)\n"
    )
    done = process.run(Command([sys.executable, "-c", program]), timeout=None)
    arguments = Path(f"/proc/{int(done.stdout)}/cmdline")
    assert not arguments.exists() or arguments.read_bytes() == b""


def test_a_child_gets_no_hook_variable_stale_path_or_forge_token(monkeypatch):
    names = {"GIT_INDEX_FILE", "GIT_DIR", "PYTHONPATH", "VIRTUAL_ENV", "GITHUB_TOKEN", "KEPT"}
    for name in names:
        monkeypatch.setenv(name, "1")
    lines = process.run(Command(["env"]), timeout=None).stdout.splitlines()
    assert names & {line.partition("=")[0] for line in lines} == {"KEPT"}


def test_a_missing_program_is_named():
    with pytest.raises(UnavailableError, match="`no-such-program` was not found"):
        process.run(Command(["no-such-program"]), timeout=None)
