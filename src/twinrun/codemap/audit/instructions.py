"""Find the files that instruct coding agents, and split them into prose and code."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from twinrun.codemap.inventory import Listing
from twinrun.source.markdown import code_blocks
from twinrun.system import userfiles

_INSTRUCTS = re.compile(
    r"(^|/)(AGENTS?(\.override)?|CLAUDE(\.local)?|GEMINI|copilot-instructions)\.md$"
    r"|(^|/)\.(cursor|windsurf|cline)rules$"
    r"|(^|/)(\.cursor/rules|\.claude/rules|\.clinerules|\.github/instructions)/.+\.mdc?$"
)
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "powershell")


class Observation(Struct, frozen=True):
    kind: Literal["dead-path", "dead-command", "contradiction", "size"]
    path: str
    line: int
    message: str
    recommendation: str


class Line(NamedTuple):
    path: str
    number: int
    text: str
    is_shell: bool

    @property
    def snippets(self) -> list[str]:
        if self.is_shell:
            return [re.sub(r"^\s*\$ |(^|\s)#.*", "", self.text).strip()]
        return re.findall(r"`([^`]+)`", self.text)


def is_instruction_file(path: str) -> bool:
    return _INSTRUCTS.search(path) is not None


def read_instructions(listing: Listing) -> dict[str, str]:
    return {
        path: userfiles.decode(listing.source.read(path) or b"", path)
        for path in listing.blobs
        if is_instruction_file(path)
    }


def lines_of(path: str, text: str) -> Iterator[Line]:
    """Yield the lines of prose and of shell. Code in other languages is passed over."""
    fenced = {number: block for block in code_blocks(text) for number in block.lines}
    for number, line in enumerate(text.split("\n"), 1):
        block = fenced.get(number)
        if not block or (block.language in _SHELLS and number in block.code_lines):
            yield Line(path, number, line[:2000], is_shell=bool(block))
