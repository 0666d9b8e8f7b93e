"""Kiro's command line. It reports no tokens, so each call is charged at its estimate."""

import contextlib
import json
import re
import sqlite3
import sys
from pathlib import Path

from twinrun.advise.providers import credentials, program
from twinrun.advise.providers.protocol import (
    Access,
    Auth,
    ProviderAnswer,
    ProviderCall,
)
from twinrun.system import redact
from twinrun.system.errors import InputError
from twinrun.system.process import Completed

_TOOLS = ["read", "grep", "glob"]
_AGENT = {"name": "twinrun", "tools": _TOOLS, "allowedTools": _TOOLS, "includeMcpJson": False}
_FLAGS = (
    *("chat", "--no-interactive", "--v2", "--agent", "twinrun"),
    f"--trust-tools={','.join(_TOOLS)}",
)
_DATA = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
_DATABASE = "kiro-cli/data.sqlite3"
_LOGIN_REMEDY = "Run `kiro-cli login`, or use --auth api."
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Kiro only warns, and goes on with a model or an agent of its own choice.
_NOT_AS_ASKED = re.compile(
    r"^[^\w\n]*(warning|error)\b.*\b(model|agent)\b.*", re.IGNORECASE | re.MULTILINE
)


class Kiro(program.AgentProgram, frozen=True):
    name = "kiro-cli"
    how_to_install = "Install Kiro's command line from its vendor."

    def check(self, access: Access) -> None:
        super().check(access)
        if access.base_url:
            raise InputError("kiro cannot be sent to another address", "Leave out --base-url.")
        # With no credential Kiro would wait for a device login for ever.
        if access.auth is Auth.API:
            credentials.api_key("KIRO_API_KEY")
        elif not _database().is_file():
            raise credentials.no_login(_database(), _LOGIN_REMEDY)

    def ask(self, call: ProviderCall) -> ProviderAnswer:
        folder = call.home / ".kiro"
        credentials.write_private(folder / "agents/twinrun.json", json.dumps(_AGENT))
        env = {"KIRO_HOME": str(folder)}
        if call.access.auth is Auth.API:
            env["KIRO_API_KEY"] = credentials.api_key("KIRO_API_KEY")
        else:
            _copy_login(call.home / _DATA / _DATABASE)
        return self.run(call, [*_FLAGS, "--model", call.access.model], env)

    def read(self, done: Completed) -> ProviderAnswer:
        if warning := _NOT_AS_ASKED.search(_ESCAPES.sub("", done.stderr)):
            return ProviderAnswer(failure=warning[0].strip(), permanent=True)
        text = _ESCAPES.sub("", done.stdout).strip()
        return ProviderAnswer(text) if text and done.ok else program.unanswered(done)


def _database() -> Path:
    return credentials.personal_folder("XDG_DATA_HOME", _DATA) / _DATABASE


def _copy_login(copy: Path) -> None:
    """Copy Kiro's database without the user's conversations and shell history."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    address = f"{_database().resolve().as_uri()}?mode=ro"
    try:
        with (
            contextlib.closing(sqlite3.connect(address, uri=True)) as personal,
            contextlib.closing(sqlite3.connect(copy, isolation_level=None)) as private,
        ):
            personal.backup(private)
            tables = private.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            for (table,) in tables.fetchall():
                if re.fullmatch(r"(conversations|history)\w*", table):
                    private.execute(f"DELETE FROM {table}")
                elif table == "auth_kv":
                    stored = str(private.execute("SELECT * FROM auth_kv").fetchall())
                    redact.remember(re.findall(r"[\w.~+/=:-]{24,}", stored))
            private.execute("VACUUM")
    except sqlite3.Error:
        raise credentials.no_login(_database(), _LOGIN_REMEDY) from None
