import os
import signal
import subprocess
import sys

import pytest

from twinrun.runtime.sandbox import pidfd


@pytest.mark.skipif(sys.platform != "linux", reason="a Linux system call")
def test_a_process_is_ended_on_a_python_built_without_the_calls(monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    monkeypatch.delattr(signal, "pidfd_send_signal", raising=False)
    with subprocess.Popen(["sleep", "60"]) as child:
        descriptor = pidfd.open_process(child.pid)
        pidfd.kill(descriptor)
    assert child.returncode == -signal.SIGKILL
    with pytest.raises(ProcessLookupError):
        pidfd.kill(descriptor)
    os.close(descriptor)
