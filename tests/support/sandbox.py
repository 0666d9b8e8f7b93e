"""For tests that need the sandbox: without one they are skipped, but in CI they fail."""

import os
import sys

import pytest

from twinrun.runtime import sandbox
from twinrun.system.errors import UnavailableError

NO_SANDBOX = {"TWINRUN_BWRAP": "/nonexistent/bwrap"}
# As Ubuntu 22.04 and 24.04 came, and as this kernel has it.
LANDLOCKS = ("landlock:1", "landlock:4", "landlock")


def under(*backends):
    """Run a test under each of these backends. One that this system cannot have is left out."""
    here = backends if sys.platform == "linux" else [b for b in backends if b is None]
    return pytest.mark.parametrize("backend", here, ids=lambda backend: backend or "chosen")


# None is the one that twinrun chooses: bubblewrap where it works, and Seatbelt on macOS.
under_both = under(None, "landlock:1")
with_namespaces = under("bubblewrap")


def require_sandbox():
    try:
        return sandbox.verified()
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{error.message}. {error.remedy}")


_WRAPPER = """#!{python} -IS
import json, os, sys

args, home = sys.argv[1:], {home!r}
given = json.loads(args[-1]) if args[-1].startswith("{{") else {{}}
checkout = given.get("checkout", "")
canaries = os.path.dirname(checkout)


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
    open(given["shared"][0], "w").close()
    add("--bind", given["shared"][0], given["shared"][0])


if canaries or {always}:
    {alteration}
os.execv({program!r}, ["bwrap", *args])
"""


def altered_bubblewrap(backend, folder, alteration, always=False):
    """The real program, behind a script that changes its arguments for the canaries' probe."""
    wrapper = folder / "bwrap"
    text = _WRAPPER.format(
        python=os.path.realpath(sys.executable),
        home=os.environ["HOME"],
        alteration=alteration,
        always=always,
        program=str(backend.program),
    )
    wrapper.write_text(text)
    wrapper.chmod(0o755)
    return str(wrapper)
