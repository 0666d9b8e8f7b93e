"""A command's own home and temporary folder, under a backend that cannot mount new ones."""

import tempfile
from pathlib import Path

from twinrun.runtime.sandbox.files import discard
from twinrun.system.process import Command


class PrivateFolders:
    """They stand among the system's temporary files, where a socket's path is short enough."""

    def __init__(self) -> None:
        self.top = Path(tempfile.mkdtemp(prefix="twinrun-")).resolve()
        self.home, self.temporary = self.top / "home", self.top / "tmp"
        self.home.mkdir()
        self.temporary.mkdir()

    def variables(self, command: Command) -> dict[str, str]:
        """Return the command's whole environment."""
        own = {"HOME": str(self.home), "TMPDIR": str(self.temporary)}
        # Git stops at a file of settings that it can see but not read.
        merged = {**own, "GIT_CONFIG_NOSYSTEM": "1", **command.env}
        return {name: value for name, value in merged.items() if value is not None}

    def discard(self) -> None:
        discard(self.top)
