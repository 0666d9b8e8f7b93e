"""The three things that a model may do with the workspace: list, read and search."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from twinrun.system.redact import redact

_MOST_CHARACTERS = 24_000
_LONGEST_LINE = 500
_LARGEST_SEARCHED = 2 * 2**20

_Path = Annotated[str, Meta(description="From the workspace, such as code/src.")]


class _Refused(Exception):
    """A bad request, whose message goes back to the model."""


class _ListFiles(Struct):
    """List the files below a folder of the workspace."""

    path: _Path = "."

    def run(self, root: Path) -> Iterator[str]:
        return (file.relative_to(root).as_posix() for file in _files(_inside(root, self.path)))


class _ReadFile(Struct):
    """Read a file of the workspace, with line numbers."""

    path: _Path
    start_line: Annotated[int, Meta(ge=1, le=2**31)] = 1

    def run(self, root: Path) -> Iterator[str]:
        file = _inside(root, self.path)
        if file.is_dir():
            raise _Refused(f"{self.path} is a folder")
        return (f"{n}: {line}" for n, line in islice(_lines(file), self.start_line - 1, None))


class _Search(Struct):
    """Find the lines that hold a text, in any case, below a folder. It is not a pattern."""

    text: Annotated[str, Meta(min_length=1)]
    path: _Path = "."

    def run(self, root: Path) -> Iterator[str]:
        wanted = self.text.lower()
        for file in _files(_inside(root, self.path)):
            if file.stat().st_size <= _LARGEST_SEARCHED:
                for number, line in _lines(file):
                    if wanted in line.lower():
                        yield f"{file.relative_to(root).as_posix()}:{number}: {line}"


_TOOLS: dict[str, type[_ListFiles | _ReadFile | _Search]] = {
    "list_files": _ListFiles,
    "read_file": _ReadFile,
    "search": _Search,
}


def describe_tools() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each tool's name, its purpose, and the JSON Schema of its arguments."""
    for name, tool in _TOOLS.items():
        [schema] = msgspec.json.schema(tool)["$defs"].values()
        del schema["title"]
        yield name, schema.pop("description", name), schema


def run_tool(workspace: Path, name: str, arguments: object) -> str:
    """Run a tool with an object or its JSON as arguments, and return its output or error."""
    if name not in _TOOLS:
        return f"error: the tools are {', '.join(_TOOLS)}"
    try:
        if isinstance(arguments, str):
            arguments = msgspec.json.decode(arguments or "{}")
        tool = msgspec.convert(arguments, _TOOLS[name], strict=False)
        return _bounded(tool.run(workspace.resolve()))
    except (_Refused, msgspec.DecodeError, OSError, ValueError, RecursionError) as error:
        return f"error: {error}"


def _inside(root: Path, name: str) -> Path:
    path = (root / name).resolve()
    if not path.is_relative_to(root):
        raise _Refused(f"{name} is outside the workspace")
    if not path.exists():
        raise _Refused(f"there is no {name}; paths start with code/, approved/ or dependencies/")
    return path


def _files(start: Path) -> Iterator[Path]:
    if start.is_file():
        yield start
    for folder, folders, names in os.walk(start):
        folders.sort()
        yield from (Path(folder, name) for name in sorted(names))


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    with file.open(encoding="utf-8", errors="replace") as text:
        for number, line in enumerate(text, 1):
            if "\0" in line:
                return
            yield number, line.rstrip("\n")


def _bounded(lines: Iterable[str]) -> str:
    kept, size = [], 0
    for line in lines:
        if size > _MOST_CHARACTERS:
            kept.append("[there is more: start at a later line, or name a narrower path]")
            break
        is_long = len(line) > _LONGEST_LINE
        kept.append(f"{redact(line)[:_LONGEST_LINE]} [cut]" if is_long else line)
        size += len(kept[-1]) + 1
    return redact("\n".join(kept)).encode(errors="replace").decode() or "[nothing]"
