"""What a project asks of its interpreter."""

import re

from twinrun.runtime.declared.files import ProjectFiles
from twinrun.runtime.declared.manifest import read_manifest
from twinrun.runtime.environments.search import Wish

_PIN_FILES = {
    ".python-version": r"(?m)^[ \t]*([^#\s]+)",
    ".tool-versions": r"(?m)^python\s+(\d\S*)",
    "runtime.txt": r"(?m)^python-(\d+\.\d+)",
}


def pinned_python(files: ProjectFiles) -> Wish | None:
    """From the nearest file that pins one."""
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
