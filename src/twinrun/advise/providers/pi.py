"""Models on OpenRouter, through the `pi` agent."""

import json
import re

from msgspec import Struct

from twinrun.advise.providers import credentials, program
from twinrun.advise.providers.protocol import (
    ProviderAnswer,
    ProviderCall,
    Tokens,
    is_permanent,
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


class Pi(program.AgentProgram, frozen=True):
    name = "pi"
    how_to_install = (
        "With Node 22.19 or later, run `npm install -g @earendil-works/pi-coding-agent`."
    )
    credential = _CREDENTIAL

    def ask(self, call: ProviderCall) -> ProviderAnswer:
        if call.access.base_url:
            models = {"providers": {"openrouter": {"baseUrl": call.access.base_url}}}
            file = call.home / _CREDENTIAL.folder / "models.json"
            credentials.write_private(file, json.dumps(models))
        return self.run(call, [*_FLAGS, "--model", call.access.model], {})

    def read(self, done: Completed) -> ProviderAnswer:
        ended = (
            event.message for event in program.events(done, _Event) if event.type == "message_end"
        )
        messages = [message for message in ended if message.role == "assistant"]
        if not messages:
            return program.unanswered(done)
        # pi's own figure for the cost is left aside: it can be far from what is billed.
        counted = [
            Tokens(tokens.input + tokens.cache_write, tokens.output, tokens.cache_read)
            for message in messages
            if (tokens := message.usage)
        ]
        last, usage = messages[-1], sum(counted, Tokens()) if counted else None
        if last.stop_reason == "stop" and done.ok:
            return ProviderAnswer(
                "".join(p.text for p in last.content if p.type == "text"), usage=usage
            )
        # pi exits 0 after an error of the API.
        failure = last.error_message or f"the answer ended early ({last.stop_reason})"
        status = re.match(r"\d{3}\b", failure)
        permanent = is_permanent(int(status[0]) if status else None)
        return ProviderAnswer(failure=failure, permanent=permanent, usage=usage)
