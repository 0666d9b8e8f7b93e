"""What every command may read of the system."""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from twinrun.runtime.sandbox.backend import Mounts

PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Where /usr holds settings, and the sources that container images put there.
NOT_PROGRAMS = ("/usr/etc", "/usr/local/etc", "/usr/src", "/usr/local/src")
# What programs need from /etc. The rest of it may hold credentials.
SETTINGS = (
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
)
# Without namespaces these have no stand-ins. Python and common libraries also fail on one that
# they can see but not read.
SETTINGS_IN_SIGHT = (
    *("/etc/passwd", "/etc/group", "/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf"),
    *("/etc/timezone", "/etc/debian_version", "/etc/lsb-release", "/etc/locale.alias"),
    *("/etc/apache2/mime.types", "/etc/httpd/mime.types", "/etc/httpd/conf/mime.types"),
    *("/usr/local/etc/mime.types", "/etc/crypto-policies", "/etc/pki/tls/openssl.cnf"),
)


def readable_places(system: Iterable[str], mounts: Mounts) -> tuple[str, ...]:
    """Return the real paths to grant, for a backend that can grant but cannot cover up."""
    readable = (*map(Path, system), *mounts.readable)
    return _places(readable, (*map(Path, NOT_PROGRAMS), *mounts.hidden))


@functools.lru_cache(maxsize=32)
def _places(readable: tuple[Path, ...], hidden: tuple[Path, ...]) -> tuple[str, ...]:
    withheld = {path.resolve() for path in hidden if os.path.isdir(path)}
    around = {parent for path in withheld for parent in path.parents}

    def without_hidden(path: Path) -> Iterator[Path]:
        if path in around:
            for child in sorted(path.iterdir() if os.access(path, os.R_OK) else ()):
                yield from () if child.is_symlink() else without_hidden(child)
        elif path not in withheld:
            yield path

    real = (path.resolve() for path in readable if os.path.exists(path))
    return tuple(dict.fromkeys(str(part) for path in real for part in without_hidden(path)))
