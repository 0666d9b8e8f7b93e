"""Where coding agents keep their skills and hooks, and which of those files are twinrun's own."""

import re
from typing import Any, NamedTuple

from twinrun.system import userfiles
from twinrun.system.errors import InputError

HOOK_COMMAND = "twinrun hook stop"
HOOK_SECONDS = 600


class Agent(NamedTuple):
    # Both from a repository's root, or from the user's home.
    skills: str
    settings: str
    event: str
    # What is added to the event's list, and to the top of a new file.
    hook: dict[str, Any]
    header: dict[str, Any]


_HOOK = {"command": HOOK_COMMAND, "timeout": HOOK_SECONDS}
_GROUP = {"hooks": [{"type": "command", **_HOOK}]}
AGENTS = {
    "claude": Agent(".claude/skills", ".claude/settings.json", "Stop", _GROUP, {}),
    "codex": Agent(".agents/skills", ".codex/hooks.json", "Stop", _GROUP, {}),
    "cursor": Agent(".cursor/skills", ".cursor/hooks.json", "stop", _HOOK, {"version": 1}),
}

_SKILLS = "|".join(re.escape(agent.skills) for agent in AGENTS.values())
_SKILL_FILE = re.compile(rf"({_SKILLS})/twinrun/.+\.(md|json)")


def read_settings(agent: Agent, data: bytes, name: str) -> dict[str, Any]:
    """Parse an agent's settings, which may be empty, and check the part that holds the hook."""
    settings = userfiles.parse_json(data, name) if data.strip() else {}
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not (isinstance(hooks, dict) and isinstance(hooks.get(agent.event, []), list)):
        raise InputError(f"{name} has no place for a list at hooks.{agent.event}", "Correct it.")
    return dict(settings)


def with_hook(agent: Agent, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with the stop hook, unless they run it already in some way."""
    hooks = settings.get("hooks", {})
    if HOOK_COMMAND in str(present := hooks.get(agent.event, [])):
        return settings
    return agent.header | settings | {"hooks": hooks | {agent.event: [*present, agent.hook]}}


def may_be_installed(path: str) -> bool:
    return any(path == each.settings for each in AGENTS.values()) or bool(
        _SKILL_FILE.fullmatch(path)
    )


def is_installation(path: str, old: bytes, new: bytes) -> bool:
    """Tell whether a file's change is only what `twinrun skill install` does."""
    if not (agent := next((each for each in AGENTS.values() if each.settings == path), None)):
        return bool(_SKILL_FILE.fullmatch(path))
    try:
        return with_hook(agent, read_settings(agent, old, path)) == read_settings(agent, new, path)
    except InputError:
        return False
