"""Who a command runs as.

The kernel exempts root from the limit on processes, and lets it change the modes of /dev/null and
its like, in any namespace. So when twinrun is root, commands run as `nobody`. They keep one
capability, to read and write what is mounted for them although root owns it.
"""

import functools
import os
import shutil
from pathlib import Path

from twinrun.system import process
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

NOBODY = 65534
# The user and group that a command sees as its own.
INSIDE = 1000

# No user is root inside, since leaving root would cost bubblewrap its capabilities.
_MAP = f"1 0 1\n{INSIDE} {NOBODY} 1\n"
_HOLD = "echo 0 >/proc/sys/user/max_user_namespaces && echo ready && read -r _"


@functools.cache
def runs_as_nobody() -> bool:
    """Tell whether twinrun is root, and has another user to offer. A rootless container may not."""
    if os.geteuid() != 0 or not shutil.which("unshare"):
        return False
    ranges = [line.split() for line in Path("/proc/self/uid_map").read_text().splitlines()]
    return any(0 <= NOBODY - int(first) < int(count) for first, _, count in ranges)


def open_namespace() -> int:
    """Return a descriptor of a new user namespace for `nobody`, in which no other can be made."""
    holder = Command(["unshare", "--user", "--keep-caps", "/bin/sh", "-c", _HOLD])
    with process.start(holder) as held:
        try:
            if held.stdout.readline():
                for name in ("uid_map", "gid_map"):
                    Path(f"/proc/{held.pid}/{name}").write_text(_MAP)
                return os.open(f"/proc/{held.pid}/ns/user", os.O_RDONLY)
            problem = held.wait(5).excerpt(1)
        except OSError as error:
            problem = str(error)
    raise UnavailableError(f"cannot make a user namespace: {problem}")


def account_files(home: str) -> dict[str, str]:
    """Stand-ins for the host's, so that a command can look up its own name and `localhost`."""
    return {
        "/etc/passwd": f"sandbox:x:{INSIDE}:{INSIDE}::{home}:/bin/sh\n",
        "/etc/group": f"sandbox:x:{INSIDE}:\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    }
