"""What a project asks of its interpreter."""

import re

from msgspec import Struct

from twinrun.project.files import ProjectFiles
from twinrun.project.manifest import read_manifest

_PIN_FILES = {
    ".python-version": r"(?m)^[ \t]*([^#\s]+)",
    ".tool-versions": r"(?m)^python\s+(\d\S*)",
    "runtime.txt": r"(?m)^python-(\d+\.\d+)",
}


class Wish(Struct, frozen=True):
    """What one source asks of the interpreter. Any of `requests` will do."""

    requests: tuple[str, ...]
    source: str
    # Whether an earlier request is preferred, as in a pin. Otherwise the order of PATH decides.
    is_ordered: bool = True

    def __str__(self) -> str:
        return f"{' or '.join(self.requests)} ({self.source})"


def pinned_python(files: ProjectFiles) -> Wish | None:
    """Return the Python of the nearest file that pins one."""
    for folder in files.above():
        for name, pattern in _PIN_FILES.items():
            requests = [each for each in re.findall(pattern, folder.text(name)) if each != "system"]
            if requests:
                return Wish(tuple(requests), folder.path(name))
    return None


def required_python(files: ProjectFiles) -> Wish | None:
    manifest = read_manifest(files)
    needed = manifest.requires_python
    if needed and needed[0] in "<>=!~":
        return Wish((needed,), f"requires-python in {files.path(manifest.file)}")
    return None
