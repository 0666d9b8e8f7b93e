"""Models on OpenRouter, through the `pi` agent."""

import json
import re

from msgspec import Struct

from twinrun.advise.providers import credentials, program
from twinrun.advise.providers.protocol import (
    Access,
    Call,
    Price,
    Response,
    Usage,
    is_lasting,
    timed_out,
)
from twinrun.system.process import Completed

_FLAGS = (
    *("--provider", "openrouter", "--print", "--mode", "json", "--no-session", "--offline"),
    *("--tools", "read,grep,find,ls", "--no-approve", "--no-mcp", "--no-context-files"),
    *("--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes"),
)
_CREDENTIAL = credentials.Credential(
    key_variables=("OPENROUTER_API_KEY",),
    folder_variable="PI_CODING_AGENT_DIR",
    folder=".pi/agent",
    login_file="auth.json",
    login_keys=("openrouter",),
    remedy="Use --auth api with OPENROUTER_API_KEY, or log in to OpenRouter with /login in `pi`.",
)


class _Part(Struct):
    type: str = ""
    text: str = ""


class _Usage(Struct, rename="camel"):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class _Message(Struct, rename="camel"):
    role: str
    content: list[_Part] = []
    usage: _Usage | None = None
    stop_reason: str = "stop"
    error_message: str = ""


class _Event(Struct):
    type: str
    message: _Message


class Pi(Struct, frozen=True):
    default_model: str
    price: Price

    def check(self, access: Access) -> None:
        _program()
        _CREDENTIAL.check(access)

    def ask(self, call: Call) -> Response:
        folder = call.home / _CREDENTIAL.folder
        if call.access.base_url:
            models = {"providers": {"openrouter": {"baseUrl": call.access.base_url}}}
            credentials.write_private(folder / "models.json", json.dumps(models))
        argv = [_program(), *_FLAGS, "--model", call.access.model]
        with _CREDENTIAL.lent(call) as env:
            done = program.run_program(call, argv, env)
        return timed_out(call) if done.timed_out else _read(done)


def _program() -> str:
    remedy = "With Node 22.19 or later, run `npm install -g @earendil-works/pi-coding-agent`."
    return program.find_program("pi", remedy)


def _read(done: Completed) -> Response:
    ended = (event.message for event in program.events(done, _Event) if event.type == "message_end")
    messages = [message for message in ended if message.role == "assistant"]
    if not messages:
        return program.unanswered(done)
    # pi's own figure for the cost is left aside: it can be far from what is billed.
    counted = [
        Usage(tokens.input + tokens.cache_write, tokens.output, tokens.cache_read)
        for message in messages
        if (tokens := message.usage)
    ]
    last, usage = messages[-1], sum(counted, Usage()) if counted else None
    if last.stop_reason == "stop" and done.ok:
        return Response("".join(p.text for p in last.content if p.type == "text"), usage=usage)
    # pi exits 0 after an error of the API.
    failure = last.error_message or f"the answer ended early ({last.stop_reason})"
    status = re.match(r"\d{3}\b", failure)
    lasting = is_lasting(int(status[0]) if status else None)
    return Response(failure=failure, lasting=lasting, usage=usage)
