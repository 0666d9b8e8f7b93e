"""A real PostgreSQL server on loopback, for the length of a test."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

_PLACES = (
    Path(__file__).parents[2] / ".tools/postgres/bin",
    *Path("/usr/lib/postgresql").glob("*/bin"),
)


@contextlib.contextmanager
def postgres():
    """Yields the port of a server that trusts the user `postgres`."""
    programs = next((each for each in _PLACES if (each / "initdb").exists()), None)
    if programs is None:
        pytest.skip("needs PostgreSQL: run scripts/install-postgres")
    # The server refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            argv = [programs / program, "--pgdata", f"{folder}/data", *args]
            subprocess.run(argv, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8")
        options = f"-p {port} -h 127.0.0.1 -k {folder} -F"
        run("pg_ctl", "start", "--wait", f"--log={folder}/log", f"--options={options}")
        try:
            yield port
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
