"""Claude Code."""

import msgspec
from msgspec import Struct

from twinrun.advise.providers import credentials, program
from twinrun.advise.providers.protocol import (
    Access,
    Call,
    Dollars,
    Price,
    Response,
    Usage,
    is_lasting,
    timed_out,
)
from twinrun.system.process import Completed

_FLAGS = (
    *("-p", "--output-format", "json", "--no-session-persistence"),
    # --allowedTools would only pre-approve these, and leave the shell in place.
    *("--tools", "Read,Grep,Glob", "--permission-prompts", "none"),
    # -p skips the question of trust, so a project's hooks must be turned off by flag.
    *("--restricted", "--safe-mode", "--strict-mcp-config", "--disable-slash-commands"),
)
_SETTINGS = {
    # Otherwise an `@path` in the diff is replaced by that file.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "3",
}
_CREDENTIAL = credentials.Credential(
    key_variables=("ANTHROPIC_API_KEY",),
    token_variable="CLAUDE_CODE_OAUTH_TOKEN",
    folder_variable="CLAUDE_CONFIG_DIR",
    folder=".claude",
    login_file=".credentials.json",
    login_keys=("claudeAiOauth",),
    remedy="Log in with `claude`, or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token` "
    "(macOS needs this), or use --auth api.",
)


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0


class _Result(Struct):
    result: str | None = None
    subtype: str = "success"
    is_error: bool = False
    api_error_status: int | None = None
    total_cost_usd: Dollars | None = None
    usage: _Usage | None = None


class Claude(Struct, frozen=True):
    default_model: str
    price: Price

    def check(self, access: Access) -> None:
        _program()
        _CREDENTIAL.check(access)

    def ask(self, call: Call) -> Response:
        env = dict(_SETTINGS)
        if call.access.base_url:
            env["ANTHROPIC_BASE_URL"] = call.access.base_url
        argv = [_program(), *_FLAGS, "--model", call.access.model]
        if call.allowance is not None:
            argv += ["--max-budget-usd", f"{call.allowance:.4f}"]
        with _CREDENTIAL.lent(call) as credential:
            done = program.run_program(call, argv, env | credential)
        return timed_out(call) if done.timed_out else _read(done)


def _program() -> str:
    return program.find_program("claude", "Run `npm install -g @anthropic-ai/claude-code`.")


def _read(done: Completed) -> Response:
    try:
        result = msgspec.json.decode(done.stdout, type=_Result)
    except (msgspec.DecodeError, RecursionError):
        return program.unanswered(done)
    usage = None
    if tokens := result.usage:
        fresh = tokens.input_tokens + tokens.cache_creation_input_tokens
        usage = Usage(fresh, tokens.output_tokens, tokens.cache_read_input_tokens)
    failed = result.is_error or result.subtype != "success" or not done.ok
    return Response(
        text=result.result or "",
        failure=(result.result or result.subtype) if failed else None,
        lasting=is_lasting(result.api_error_status),
        usage=usage,
        cost=result.total_cost_usd,
    )
