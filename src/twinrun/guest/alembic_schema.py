"""Compare a project's models with its Alembic migrations, on a throw-away SQLite database.

Usage: alembic_schema.py REQUEST ANSWER. The request names Alembic's configuration.
"""

from __future__ import annotations

import json
import sys
from importlib import import_module
from typing import Any, Iterator

# SQLite cannot show these faithfully.
UNSURE = (
    "modify_default",
    "add_fk",
    "remove_fk",
    "add_constraint",
    "remove_constraint",
    "modify_comment",
)


def redirect_engines(url: str) -> None:
    """Make every engine that the project creates lead to the throw-away database."""
    sqlalchemy = import_module("sqlalchemy")
    original = sqlalchemy.create_engine

    def create_engine(*_: object, **options: object) -> object:
        return original(
            url.replace("sqlite", "sqlite+aiosqlite", 1) if options.get("_is_async") else url
        )

    for name in ("sqlalchemy", "sqlalchemy.engine", "sqlalchemy.engine.create"):
        vars(import_module(name))["create_engine"] = create_engine


def differences(config: Any) -> Iterator[tuple[str, str]]:
    """Yield each change that `alembic revision --autogenerate` would write, with its table."""
    command = import_module("alembic.command")
    found: list[Any] = []

    def keep(_context: object, _revision: object, scripts: list[Any]) -> None:
        found.extend(each for ops in scripts[0].upgrade_ops_list for each in ops.as_diffs())
        scripts.clear()

    command.upgrade(config, "heads")
    command.revision(config, autogenerate=True, process_revision_directives=keep)
    for kind, *parts in (
        each for group in found for each in (group if isinstance(group, list) else [group])
    ):
        names = [getattr(part, "name", part) for part in parts[:3]]
        named = [name for name in names if isinstance(name, str)]
        if kind not in UNSURE:
            yield f"{kind.replace('_', ' ')} {'.'.join(named)}", named[0] if named else ""


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    sys.path[:] = [*request["roots"], *sys.path[1:]]
    redirect_engines(f"sqlite:///{sys.argv[2]}.sqlite3")
    is_toml = request["configuration"].endswith(".toml")
    config = import_module("alembic.config").Config(
        **{"toml_file" if is_toml else "file_": request["configuration"]}
    )
    scripts = import_module("alembic.script").ScriptDirectory.from_config(config)
    answer: dict[str, Any] = {"problems": []}
    if len(heads := sorted(scripts.get_heads())) > 1 and not any(
        scripts.get_revision(h).branch_labels for h in heads
    ):
        message = f"there are several heads: {', '.join(heads)}"
        answer["problems"].append(
            ("conflicting-heads", "", message, scripts.get_revision(heads[-1]).path, None)
        )
    else:
        try:
            for said, table in differences(config):
                answer["problems"].append(
                    (
                        "missing-migration",
                        said,
                        f"no migration has this change: {said}",
                        table,
                        None,
                    )
                )
        except Exception as error:
            answer["obstacle"] = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
    with open(sys.argv[2], "w", encoding="utf-8") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main()
