"""For tests that need the sandbox: without one they are skipped, but in CI they fail."""

import os
import sys

import pytest

from twinrun.runtime import sandbox
from twinrun.system.errors import UnavailableError

NO_SANDBOX = {"TWINRUN_BWRAP": "/nonexistent/bwrap"}


def require_sandbox():
    try:
        return sandbox.verified()
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{error.message}. {error.remedy}")


_WRAPPER = """#!{python} -IS
import json, os, sys

args, home = sys.argv[1:], {home!r}
given = json.loads(args[-1]) if args[-1].startswith("{{") else {{}}
canaries = os.path.dirname(given.get("outside", ""))
checkout = canaries + "/checkout"


def add(*words):
    args[args.index("--remount-ro") : 0] = words


def drop(option, values=0):
    while option in args:
        del args[args.index(option) : args.index(option) + 1 + values]


def swap(old, new, only):
    for index, word in enumerate(args):
        if word == old and args[index + 1].endswith(only):
            args[index] = new


def keep_temporary_file():
    open(given["temporary"], "w").close()
    add("--bind", given["temporary"], given["temporary"])


{alteration}
os.execv({program!r}, ["bwrap", *args])
"""


def altered_bubblewrap(backend, folder, alteration):
    """The real program, behind a script that changes its arguments first."""
    wrapper = folder / "bwrap"
    text = _WRAPPER.format(
        python=os.path.realpath(sys.executable),
        home=os.environ["HOME"],
        alteration=alteration,
        program=str(backend.program),
    )
    wrapper.write_text(text)
    wrapper.chmod(0o755)
    return str(wrapper)
