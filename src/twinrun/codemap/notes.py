"""People's notes, in marked blocks of generated pages."""

import re

from twinrun.errors import InputError

BEGIN, END = b"<!-- notes:begin -->", b"<!-- notes:end -->"
EMPTY = BEGIN + b"\n" + END

_MARK = re.compile(rb"<!--\s*notes:(begin|end)\s*-->")


def split_notes(page: bytes, name: str) -> tuple[bytes, list[bytes]]:
    """The generated text without blank lines, and each block that holds a note, byte for byte."""
    marks = list(_MARK.finditer(page))
    if [mark[1] for mark in marks] != [b"begin", b"end"] * (len(marks) // 2):
        raise InputError(
            f"the note marks in {name} do not pair up, so a rewrite could lose a note",
            f"Give each {BEGIN.decode()} its {END.decode()}.",
        )
    generated, blocks, position = b"", [], 0
    for begin, end in zip(marks[::2], marks[1::2], strict=True):
        generated += page[position : begin.start()]
        position = end.end()
        if page[begin.end() : end.start()].strip():
            blocks.append(page[begin.start() : position])
    return b"\n".join(filter(None, (generated + page[position:]).splitlines())), blocks


def with_notes(page: bytes, blocks: list[bytes]) -> bytes:
    return page + b"\n" + b"\n\n".join(blocks or [EMPTY]) + b"\n"
