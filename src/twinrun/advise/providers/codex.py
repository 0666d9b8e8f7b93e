"""OpenAI's Codex.

Its only way to read a file is a shell, which could also run the code under review. So the shell
is turned off, and twinrun serves the read-only file tools in its place.
"""

import json
import re

from msgspec import Struct

from twinrun.advise.providers import credentials, program
from twinrun.advise.providers.file_server import serve_files
from twinrun.advise.providers.protocol import (
    Access,
    ProviderAnswer,
    ProviderCall,
    Tokens,
    is_permanent,
)
from twinrun.system.process import Completed

_FLAGS = (
    *("exec", "--json", "--strict-config", "--sandbox", "read-only"),
    *("--skip-git-repo-check", "--ephemeral", "--ignore-rules"),
)
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation"),
    *("hooks", "plugins", "apps", "browser_use", "computer_use", "goals", "multi_agent"),
    *("daemon_auto_start", "unbounded_connection_retries", "enable_request_compression"),
)
_CONFIG = """\
developer_instructions = "There is no shell. Read files with the tools in `mcp__workspace`."
web_search = "disabled"
project_doc_max_bytes = 0
project_root_markers = []
cli_auth_credentials_store = "file"
check_for_update_on_startup = false
analytics.enabled = false
agents.enabled = false
skills.include_instructions = false
shell_environment_policy.inherit = "none"
mcp_servers.workspace.required = true
mcp_servers.workspace.default_tools_approval_mode = "approve"
"""
_CREDENTIAL = credentials.Credential(
    key_variables=("CODEX_API_KEY", "OPENAI_API_KEY"),
    folder_variable="CODEX_HOME",
    folder=".codex",
    login_file="auth.json",
    login_keys=("tokens", "last_refresh", "auth_mode"),
    remedy="Run `codex login`, or use --auth api.",
)


class _Item(Struct):
    type: str = ""
    text: str = ""


class _Usage(Struct):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Error(Struct):
    message: str = ""


class _Event(Struct):
    type: str
    item: _Item | None = None
    usage: _Usage | None = None
    error: _Error | None = None
    message: str = ""


class Codex(program.AgentProgram, frozen=True):
    name = "codex"
    how_to_install = "Run `npm install -g @openai/codex`."
    credential = _CREDENTIAL

    def ask(self, call: ProviderCall) -> ProviderAnswer:
        config = call.home / _CREDENTIAL.folder / "config.toml"
        with serve_files(call.workspace) as tools_url:
            credentials.write_private(config, _config(call.access, tools_url))
            flags = [*_FLAGS, "--model", call.access.model, "--cd", str(call.workspace), "-"]
            return self.run(call, flags, {})

    def read(self, done: Completed) -> ProviderAnswer:
        text, complaint, usage, completed = None, None, None, False
        for event in program.events(done, _Event):
            if event.type == "item.completed" and event.item and event.item.type == "agent_message":
                text = event.item.text
            elif event.type in ("error", "turn.failed"):
                # An error may be followed by a retry that completes the turn.
                complaint, completed = event.error.message if event.error else event.message, False
            elif event.type == "turn.completed":
                completed = True
                if tokens := event.usage:
                    cached = tokens.cached_input_tokens
                    usage = Tokens(tokens.input_tokens - cached, tokens.output_tokens, cached)
        if completed and done.ok:
            return ProviderAnswer(text or "", usage=usage)
        if not complaint:
            return program.unanswered(done)
        status = re.search(r'status"?:? ?(\d{3})\b', complaint)
        permanent = is_permanent(int(status[1]) if status else None)
        return ProviderAnswer(failure=complaint, permanent=permanent, usage=usage)


def _config(access: Access, tools_url: str) -> str:
    lines = [f"features.{name} = false" for name in _FEATURES_OFF]
    lines.append(f"mcp_servers.workspace.url = {json.dumps(tools_url)}")
    if access.base_url:  # Codex ignores OPENAI_BASE_URL.
        lines.append(f"openai_base_url = {json.dumps(access.base_url)}")
    return _CONFIG + "\n".join(lines) + "\n"
