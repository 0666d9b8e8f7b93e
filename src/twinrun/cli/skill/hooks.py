"""Add the stop hook to an agent's settings, and keep all else in them."""

import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from twinrun.project.agents import Agent, read_settings, with_hook
from twinrun.system import store, userfiles


class HookEdit(NamedTuple):
    file: Path
    # None if the hook is there already.
    content: bytes | None


def plan_hook(agent: Agent, file: Path) -> HookEdit:
    """Return the file's next content, with the indentation and line ends that it has."""
    data = userfiles.read_bytes(file) if file.exists() else b""
    settings = read_settings(agent, data, str(file))
    if (wanted := with_hook(agent, settings)) == settings:
        return HookEdit(file, None)
    indent = re.search(rb'^([ \t]+)"', data, re.MULTILINE)
    text = json.dumps(wanted, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    text = text.replace("\n", "\r\n") if b"\r\n" in data else text
    return HookEdit(file, text.encode(errors="backslashreplace"))


def write_hook(edit: HookEdit) -> None:
    if edit.content is None:
        return
    # Settings may hold secrets, so the new file is never more open than the old.
    draft = edit.file.with_name(f".{edit.file.name}.draft")
    store.publish(draft, b"")
    try:
        if edit.file.exists():
            shutil.copymode(edit.file, draft)
        draft.write_bytes(edit.content)
        draft.replace(edit.file)
    finally:
        draft.unlink(missing_ok=True)
