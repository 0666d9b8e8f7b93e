"""Ask Hatch for the Ruff version and the default rules of `hatch fmt` and `hatch check`."""

import json
import re
from pathlib import Path

from msgspec import Struct

from twinrun.runtime.session import Session
from twinrun.runtime.side import Side
from twinrun.system import store
from twinrun.system.errors import UnavailableError
from twinrun.system.process import Command

_REQUIREMENTS = ("hatch>=1.18",)
_TIMEOUT = 300
_MANIFEST = """
project = {{ name = {name}, version = "0" }}
tool.ruff.lint.preview = {preview}
"""
# With nothing to install or to run, all that Hatch does is to write its rules.
_ONLY_SYNC = """
[envs.hatch-check-code]
config-path = "defaults.toml"
dependencies = []
scripts = { lint-check = [] }
"""


class HatchDefaults(Struct, frozen=True):
    # A specifier such as "==0.13.2".
    version: str
    rules: str


def hatch_defaults(side: Side, *, preview: bool) -> HatchDefaults:
    """Return Hatch's version of Ruff and its rules, which name the project as first party."""
    name = (side.plan.selection and side.plan.selection.name) or "project"
    manifest = _MANIFEST.format(name=json.dumps(name), preview=json.dumps(preview))
    key = store.digest([side.environment.tool_packages(_REQUIREMENTS)["hatch"], manifest])
    file = store.cache_dir() / "hatch-defaults" / key[:24]
    if not (defaults := store.load_cached(file, HatchDefaults)):
        with side.tool_session(_REQUIREMENTS) as session:
            defaults = _ask(session, manifest)
        store.save_cached(file, defaults)
    return defaults


def extending(settings: str, is_manifest: bool, parent: str) -> str:
    """Return the text of a settings file of Ruff's, made to build on another as Hatch does it."""
    line = f"extend = {json.dumps(parent, ensure_ascii=False)}\n"
    if not is_manifest:
        return line + settings
    header = re.search(r"(?m)^\[tool\.ruff\].*\n", f"{settings}\n")
    if header is None:
        return f"{settings}\n[tool.ruff]\n{line}"
    return f"{settings[: header.end()]}\n{line}{settings[header.end() :]}"


def _ask(session: Session, manifest: str) -> HatchDefaults:
    folder = session.scratch
    (folder / "pyproject.toml").write_text(manifest)
    (folder / "config.toml").touch()
    listing = _hatch(session, folder, "env", "show", "--json")
    (folder / "hatch.toml").write_text(_ONLY_SYNC)
    _hatch(session, folder, "check", "code", "--sync")
    pinned = re.search(r'"ruff(==[\w.]+)"', listing)
    return HatchDefaults(pinned[1] if pinned else "", (folder / "defaults.toml").read_text("utf-8"))


def _hatch(session: Session, folder: Path, *words: str) -> str:
    own = {"CONFIG": "config.toml", "DATA_DIR": "data", "CACHE_DIR": "cache"}
    env: dict[str, str | None] = {f"HATCH_{key}": str(folder / name) for key, name in own.items()}
    env |= dict.fromkeys(("HATCH_ENV", "HATCH_ENV_ACTIVE", "HATCH_PROJECT"))
    env["HATCH_PYTHON"] = str(session.python)
    done = session.run(Command(["hatch", *words], folder, env), timeout=_TIMEOUT)
    if not done.ok:
        raise UnavailableError(
            f"Hatch did not give its default rules for Ruff: {done.excerpt(3)}",
            "Keep them in the project, with Hatch's `config-path`.",
        )
    return done.stdout
