"""Which folders an interpreter needs, read from the disk without running it."""

import contextlib
from pathlib import Path

# A prefix may be ~/.local, or hold a pip.conf with a password, so it is never shown whole.
_OF_ANY_PREFIX = ("bin", "lib", "lib64", "libexec", "include")
_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "share", "src", "etc/jupyter", "ssl")


def installation(python: Path) -> list[Path]:
    """Return the parts of an environment, and of the interpreter that it was made from."""
    prefixes = [python.parent.parent, python.resolve().parent.parent]
    found = [python]
    with contextlib.suppress(OSError):
        for line in (prefixes[0] / "pyvenv.cfg").read_text(errors="replace").splitlines():
            key, _, value = (part.strip() for part in line.partition("="))
            if key == "home":
                # It may be a folder of links, such as ~/.local/bin, and then only they are shown.
                found += [path for path in Path(value).glob("python*") if path.is_file()]
                prefixes.append(Path(value).parent)
    for prefix in dict.fromkeys(prefixes):
        if (prefix / "pyvenv.cfg").is_file() or (prefix / "conda-meta").is_dir():
            found += [prefix / name for name in (*_OF_ANY_PREFIX, *_OF_AN_ENVIRONMENT)]
        elif any(prefix.glob("lib*/*py*/os.py")):
            found += [prefix / name for name in _OF_ANY_PREFIX]
    return [path for path in dict.fromkeys(found) if path.exists()]
