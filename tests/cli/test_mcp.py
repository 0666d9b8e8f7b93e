"""The server, through the SDK's own client."""

import json
import re

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters

from support.projects import LOANS
from support.repo import TWINRUN
from support.sandbox import NO_SANDBOX


def talk(repo, conversation, env=None):
    async def main():
        server = StdioServerParameters(
            command=TWINRUN, args=["mcp"], cwd=repo.root, env=repo.env | (env or {})
        )
        with anyio.fail_after(300):
            async with Client(server) as client:
                await conversation(client)

    anyio.run(main)


async def said(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


@pytest.mark.usefixtures("sandbox")
def test_an_agent_reviews_reproduces_compares_and_reads_the_map(library):
    library.replace(LOANS, "25 *", "26 *")
    library.write({"click.py": "raise SystemExit('imported from the project')\n"})
    steps = []

    async def step(progress, total, message):
        steps.append(message)

    async def conversation(client):
        review = await client.call_tool("review", {"depth": "quick"}, progress_callback=step)
        assert (review.is_error, review.content[0].text[:4]) == (False, "FAIL")
        [name] = re.findall(r"twinrun reproduce (\w+)", review.content[0].text)
        assert "failed" in await said(client, "reproduce", id=name)
        script = "from library.loans import fine\nprint(fine(10))"
        assert "260" in await said(client, "compare", script=script)
        assert "def fine(days_late: int)" in await said(client, "map_context", topic=LOANS)
        assert "tests/test_library.py" in await said(client, "map_impact", paths=[LOANS])
        assert (await client.call_tool("map_status", {})).is_error
        assert "outside" in await said(client, "reproduce", id=name, save="../test_it.py")

    talk(library, conversation)
    assert any("pytest" in each for each in steps)


def test_nothing_that_an_agent_sends_authorizes_the_host(library):
    library.replace(LOANS, "25 *", "26 *")
    flag = "--allow-trusted-host-execution"

    async def conversation(client):
        tools = (await client.list_tools()).tools
        assert not re.search(
            "host|request", json.dumps([[*t.input_schema["properties"]] for t in tools])
        )
        assert "NO CONCLUSION" in await said(client, "compare", script="print(1)", request=flag)
        assert (await client.call_tool("compare", {"test": flag})).is_error

    talk(library, conversation, NO_SANDBOX)


def test_cancelling_a_review_ends_its_processes(library, tmp_path):
    mark = tmp_path / "pid"
    wait = f"import os, time; open({str(mark)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    library.write({"twinrun.toml": f"checks.slow.command = {json.dumps(['python', '-c', wait])}"})

    async def until(condition):
        while not condition():
            await anyio.sleep(0.05)

    async def conversation(client):
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "review", {"depth": "quick"})
            await until(lambda: mark.exists() and mark.read_text())
            group.cancel_scope.cancel()
        await until(lambda: not psutil.pid_exists(int(mark.read_text())))
        assert LOANS in await said(client, "map_impact", paths=[LOANS])

    talk(library, conversation)
