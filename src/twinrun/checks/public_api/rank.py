"""Put first the losses that are most likely accidents."""

import re
from collections.abc import Iterable

from twinrun.checks.public_api.loss import Loss
from twinrun.source import python as syntax
from twinrun.source.changelog import added_notes
from twinrun.source.git import Diff

_GRAVEST_FIRST = (
    "removed-name",
    "removed-member",
    "removed-module",
    "removed-base",
    "required-parameter",
    "removed-parameter",
    "moved-parameter",
    "changed-kind",
    "renamed-parameter",
)


def ranked(losses: Iterable[Loss], diff: Diff) -> list[tuple[Loss, str | None]]:
    """Return the losses in order, each with the sign that it was meant, if there is one."""
    notes = {path: set(re.findall(r"\w+", text)) for path, text in added_notes(diff).items()}
    signs = [(loss, _sign_of_intent(loss, notes)) for loss in losses]
    return sorted(
        signs,
        key=lambda pair: (
            # Few callers name a parameter that can go by position, or import a module's variable.
            pair[0].rule == "renamed-parameter" or is_variable(pair[0]),
            pair[1] is not None,
            _GRAVEST_FIRST.index(pair[0].rule),
            pair[0].symbol.count("."),
        ),
    )


def is_variable(loss: Loss) -> bool:
    return loss.rule == "removed-name" and loss.old.kind == "variable"


def _sign_of_intent(loss: Loss, notes: dict[str, set[str]]) -> str | None:
    if (definition := loss.old.definition) and loss.new is None:
        node = definition.node
        opening = " ".join(map(syntax.unparse, [*node.decorator_list, *node.body[:2]]))
        if "deprecat" in opening.lower():
            return "it was marked as deprecated"
    name = loss.symbol.rpartition(".")[2]
    return next((f"{path} speaks of it" for path, words in notes.items() if name in words), None)
