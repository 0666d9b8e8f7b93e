"""Read an author's replies to a verdict."""

from pathlib import Path

from msgspec import Struct

from twinrun.system import userfiles
from twinrun.system.errors import InputError

_LARGEST = 256 * 2**10


class _Reply(Struct):
    body: str
    rubric: str = ""


def read_reply(rubric: str, file: Path) -> dict[str, str]:
    return _collect([_Reply(userfiles.read_text(file, _LARGEST), rubric)], file)


def read_replies(file: Path) -> dict[str, str]:
    """Read texts or threads keyed by rubric, or a list of objects with `rubric` and `body`."""
    name = str(file)
    document = userfiles.parse_json(userfiles.read_bytes(file, _LARGEST), name)
    if isinstance(document, list):
        return _collect(userfiles.convert(document, list[_Reply], name), file)
    threads = userfiles.convert(document, dict[str, str | list[str | _Reply]], name)
    replies = [
        _Reply(reply if isinstance(reply, str) else reply.body, rubric)
        for rubric, thread in threads.items()
        for reply in ([thread] if isinstance(thread, str) else thread)
    ]
    return _collect(replies, file)


def _collect(replies: list[_Reply], file: Path) -> dict[str, str]:
    threads: dict[str, list[str]] = {}
    for reply in replies:
        if reply.body.strip():
            threads.setdefault(reply.rubric, []).append(reply.body.strip())
    if not threads:
        raise InputError(f"{file} holds no reply", "Write why the finding does not hold.")
    return {rubric: "\n\n".join(thread) for rubric, thread in threads.items()}
