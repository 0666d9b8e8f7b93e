"""Run a command of twinrun's for one call. As a process, it can be cancelled apart from others."""

import contextlib
import subprocess
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream
from anyio.streams.text import TextReceiveStream
from mcp.server.mcpserver.exceptions import ToolError

from twinrun.cli.progress import STEP

_SECONDS_TO_END = 10

Report = Callable[[float, None, str], Awaitable[None]]


async def run_twinrun(folder: Path, arguments: Sequence[str], report: Report) -> str:
    """Return what the command printed, whatever its verdict. Raise if it only had an error."""
    # -P, or the project's modules could stand in for twinrun's.
    argv = [sys.executable, "-P", "-X", "utf8", "-m", "twinrun", "--progress", *arguments]
    child = await anyio.open_process(argv, cwd=folder, stdin=subprocess.DEVNULL)
    assert child.stdout
    assert child.stderr
    errors: list[str] = []
    try:
        async with anyio.create_task_group() as group:
            group.start_soon(_follow, child.stderr, report, errors)
            printed = b"".join([chunk async for chunk in child.stdout]).decode(errors="replace")
        status = await child.wait()
    finally:
        # It ends its own children on this signal. If it is slow to, it is killed.
        with anyio.move_on_after(_SECONDS_TO_END, shield=True):
            with contextlib.suppress(ProcessLookupError):
                child.terminate()
            await child.aclose()
    if status not in (0, 1, 3) or (status and not printed):
        raise ToolError("\n".join(errors) or f"twinrun ended with status {status}")
    return printed.rstrip()


async def _follow(stream: ByteReceiveStream, report: Report, errors: list[str]) -> None:
    rest, steps = "", 0
    async for chunk in TextReceiveStream(stream, errors="replace"):
        *lines, rest = (rest + chunk).split("\n")
        for line in lines:
            if line.startswith(STEP):
                steps += 1
                await report(steps, None, line.removeprefix(STEP))
            else:
                errors.append(line)
