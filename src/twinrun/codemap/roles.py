"""The specialists among whom the reading is shared. Task files and the skill's cards quote this."""

import re
from typing import Literal, NamedTuple

from twinrun.codemap import paths
from twinrun.codemap.inventory import File
from twinrun.codemap.schema import EntityKind, RelationKind
from twinrun.source.python.roles import is_named_for_tests

RoleName = Literal[
    "architecture", "interfaces", "domain", "data", "operations", "tests", "reconciler"
]
RECONCILER: RoleName = "reconciler"


class Role(NamedTuple):
    goal: str
    entities: tuple[EntityKind, ...]
    relations: tuple[RelationKind, ...]
    advice: tuple[str, ...]


ROLES: dict[RoleName, Role] = {
    "architecture": Role(
        "Say what the system is for, what its main parts are, and which decisions shaped it.",
        ("system", "module", "decision"),
        ("contains", "depends-on", "decided-by"),
        (
            "The inventory has the packages and imports. Say what each part is responsible for.",
            "Prose shows what someone meant. A claim about behaviour that rests on prose alone is "
            "INFERRED.",
            "Record a decision only where the source or a document gives its reason.",
        ),
    ),
    "interfaces": Role(
        "Say how the system is entered, and which outside systems it talks to.",
        ("entry-point", "external-system", "flow"),
        ("exposes", "calls", "depends-on"),
        (
            "Give each entry point's inputs, its result, and what it does on bad input.",
            "Say who may call it only where the code checks that.",
            "A route's listed path lacks any prefix under which its router is mounted.",
        ),
    ),
    "domain": Role(
        "Say what the code does for its users: its features, rules and flows.",
        ("feature", "flow", "module"),
        ("implements", "calls", "depends-on"),
        (
            "State a rule with its numbers and its exceptions, so that a change can make it false.",
            "Give a flow's steps in order, as details, each with its own evidence.",
            "A few claims that a newcomer needs are worth more than one for each function.",
        ),
    ),
    "data": Role(
        "Say what is stored, in what shape, and what reads and writes it.",
        ("data-entity",),
        ("reads", "writes", "contains"),
        (
            "Give the keys, the constraints and the lifetime, not a list of every field.",
            "Where a model and its migrations disagree, record that as a gap.",
        ),
    ),
    "operations": Role(
        "Say how the system is configured, built and deployed.",
        ("setting", "external-system", "flow"),
        ("configured-by", "depends-on"),
        (
            "Give each setting's effect, its default, and what happens when it is missing.",
            "Never copy a credential, even one that the repository holds.",
        ),
    ),
    "tests": Role(
        "Say which behaviour the tests pin down.",
        ("test",),
        ("tests",),
        (
            "Group tests by the promise that they check, and relate them to the known entities.",
            "Say what is asserted and what is faked. Reading a test does not show that it passes.",
        ),
    ),
    RECONCILER: Role(
        "Settle each listed claim against the source as it is now.",
        (),
        (),
        (
            "Start with the stale and conflicting claims. A quarantined one comes back by itself "
            "once the stale claims and relations around it are settled.",
            "Where a claim's lines are the same and the change leaves it true, use `map reaffirm`.",
            "Otherwise replace it under a new id, with fresh evidence and `supersedes`. "
            "Replace its relations too, so that they name the new id.",
            "Where the code is gone, list the claim under `retires`.",
            "Read a quarantined neighbour again before you replace the relation to it.",
        ),
    ),
}

_OVERVIEW = re.compile(
    r"(?i)^([^/]+/){0,2}(readme|architecture|design)[^/]*$|(^|/)(adrs?|decisions)/[^/]+$"
)
_DATA = re.compile(r"(^|/)(models?|schemas?|migrations|tables|entities)(\.\w+$|/)|\.(sql|proto)$")
_OPERATIONS = re.compile(
    r"(^|/)((Docker|Container|Make|Proc)file|(docker-)?compose[^/]*\.ya?ml|\.gitlab-ci\.yml"
    r"|noxfile\.py|tox\.ini|[^/]+\.(tf|sh))$|^\.github/workflows/"
)


def roles_for(file: File) -> list[RoleName]:
    """Return the roles that should read a file. Most prose and data have none."""
    path, kinds = file.path, {fact.kind for fact in file.reading.facts}
    if not file.reading.lines:
        return []
    if is_named_for_tests(path):
        return ["tests"] if paths.is_test(path) or paths.name_of(path) == "conftest.py" else []
    is_top_package = file.module and "." not in file.module and path.endswith("/__init__.py")
    is_manifest = paths.name_of(path) in paths.MANIFESTS
    is_operations = _OPERATIONS.search(path)
    wanted: dict[RoleName, object] = {
        "architecture": is_manifest or is_top_package or _OVERVIEW.search(path),
        "interfaces": not is_manifest and kinds & {"entry-point", "route"},
        "domain": file.language and not (is_manifest or is_operations or "/migrations/" in path),
        "data": file.language and _DATA.search(path),
        "operations": is_operations or "setting" in kinds,
    }
    return [role for role, is_wanted in wanted.items() if is_wanted]
