"""Claude Code."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise.providers import credentials, program
from twinrun.advise.providers.protocol import (
    Dollars,
    ProviderAnswer,
    ProviderCall,
    Tokens,
    is_permanent,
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


class Claude(program.AgentProgram, frozen=True):
    name = "claude"
    how_to_install = "Run `npm install -g @anthropic-ai/claude-code`."
    credential = _CREDENTIAL

    def ask(self, call: ProviderCall) -> ProviderAnswer:
        env, flags = dict(_SETTINGS), [*_FLAGS, "--model", call.access.model]
        if call.access.base_url:
            env["ANTHROPIC_BASE_URL"] = call.access.base_url
        # Claude Code caches its system prompt, but a message only as a whole.
        credentials.write_private(shared := call.home / "instructions.md", call.trusted)
        flags += ["--append-system-prompt-file", str(shared)]
        call = replace(call, prompt=call.prompt.removeprefix(call.trusted))
        if call.budget_left is not None:
            flags += ["--max-budget-usd", f"{call.budget_left:.4f}"]
        return self.run(call, flags, env)

    def read(self, done: Completed) -> ProviderAnswer:
        try:
            result = msgspec.json.decode(done.stdout, type=_Result)
        except (msgspec.DecodeError, RecursionError):
            return program.unanswered(done)
        usage = None
        if tokens := result.usage:
            fresh = tokens.input_tokens + tokens.cache_creation_input_tokens
            usage = Tokens(fresh, tokens.output_tokens, tokens.cache_read_input_tokens)
        failed = result.is_error or result.subtype != "success" or not done.ok
        return ProviderAnswer(
            text=result.result or "",
            failure=(result.result or result.subtype) if failed else None,
            permanent=is_permanent(result.api_error_status),
            usage=usage,
            cost=result.total_cost_usd,
        )
