"""Set up the replay that a review asks for, with every channel."""

from __future__ import annotations

import json
from typing import Any

from .calls import Calls
from .commands import Commands
from .effects import Files, Mocks, Output, Signals
from .journal import Journal
from .requests import Requests
from .rows import Rows


def start_replay(path: str) -> Journal:
    """Read the request in a file, and return a journal that writes each transcript beside it."""
    with open(path, encoding="utf-8") as file:
        request = json.load(file)
    transcripts = open(f"{path}.out", "ab", buffering=0)  # noqa: SIM115

    def keep(transcript: dict[str, Any]) -> None:
        transcripts.write(json.dumps(transcript).encode() + b"\n")

    return Journal(request, [Calls, Requests, Commands, Rows, Files, Output, Mocks, Signals], keep)
