"""Generate the bundle from the text beside this file, and from the types that the engine uses."""

import json
from importlib.resources import files
from string import Template
from typing import get_args

from twinrun.checks.validation import Suspicion
from twinrun.codemap.records import TaskFile
from twinrun.codemap.roles import ROLES, Role
from twinrun.codemap.schema import EntityKind, RelationKind, Response
from twinrun.render.json import schema_of

NAME = "twinrun"

_SCHEMAS = {"response": Response, "task": TaskFile, "suspicions": list[Suspicion]}


def build_bundle() -> dict[str, bytes]:
    """Return the contents of the skill's files, by their paths within its folder."""
    cards = (f"- [{name}](roles/{name}.md): {role.goal}" for name, role in ROLES.items())
    texts = {
        "SKILL.md": _text("skill.md"),
        "references/review.md": _text("review.md"),
        "references/map.md": _text(
            "map.md",
            entity_kinds=_listed(get_args(EntityKind)),
            relation_kinds=_listed(get_args(RelationKind)),
            roles="\n".join(cards),
        ),
        **{f"references/roles/{name}.md": _card(name, role) for name, role in ROLES.items()},
        **{f"schemas/{name}.schema.json": _schema(shape) for name, shape in _SCHEMAS.items()},
    }
    return {name: text.encode() for name, text in texts.items()}


def _text(name: str, /, **values: str) -> str:
    template = files(__package__).joinpath("text", name).read_text(encoding="utf-8")
    return Template(template).substitute(values)


def _card(name: str, role: Role) -> str:
    return _text(
        "role.md",
        name=name,
        goal=role.goal,
        entities=_listed(role.entities) or "those of the claims to settle",
        relations=_listed(role.relations) or "those of the claims to settle",
        advice="\n".join(f"- {line}" for line in role.advice),
    )


def _schema(shape: object) -> str:
    return json.dumps(schema_of(shape), indent=2, sort_keys=True) + "\n"


def _listed(words: tuple[str, ...]) -> str:
    return ", ".join(f"`{word}`" for word in words)
