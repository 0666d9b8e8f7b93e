"""The front page, and the page of what the map does not know."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

from twinrun.codemap import paths
from twinrun.codemap.audit import Audit
from twinrun.codemap.gaps import MapGap
from twinrun.codemap.inventory import File
from twinrun.codemap.pages.claims import entity_link, plural
from twinrun.codemap.pages.inventory import by_package, package_page_name
from twinrun.codemap.pages.markup import Page, bullets, code, flowchart, table, text
from twinrun.codemap.schema import Entity, EntityKind
from twinrun.codemap.state import MapState
from twinrun.source.python.roles import is_named_for_tests

_MOST_BOXES = 25
_MOST_ARROWS = 50
_MOST_NAMED = 8


def front_page(state: MapState, listings: list[Page], audit: Audit) -> Page:
    page, claims = Page("README.md", "Codebase map"), state.claims
    page.add(
        "Each claim cites the lines that support it, and is put in doubt when their file changes. "
        "That proves it fresh, not true. `twinrun map verify` says whether this map is current.",
        bullets(
            [
                *(page.link(each.title, each.name) for each in listings),
                page.link("Gaps: what this map does not know", "gaps.md"),
            ]
        ),
    )
    doubts = (
        (
            entity_link(page, claims, name)
            if isinstance(claims.history.claim(name), Entity)
            else code(name),
            standing.status,
            text(standing.reason),
        )
        for name, standing in claims.troubled.items()
    )
    page.section("Claims in doubt", table(("claim", "status", "why"), doubts))
    for kind in get_args(EntityKind):
        rows = (
            (entity_link(page, claims, each.id), claims.confidence(each), text(each.summary))
            for each in claims.entities
            if each.kind == kind
        )
        heading = plural(kind).replace("-", " ").capitalize()
        page.section(heading, table(("name", "confidence", "claim"), rows))
    packages = (
        (
            page.link(code(folder or "."), package_page_name(folder)),
            str(len(files)),
            _about(files),
        )
        for folder, files in by_package(state.files).items()
    )
    page.section("Packages", *_diagram(state.files), table(("folder", "files", "about"), packages))
    page.section(
        "Agent instructions",
        table(
            ("where", "observation", "recommendation"),
            (
                (page.source(each.path, each.line), text(each.message), text(each.recommendation))
                for each in audit.observations
            ),
        ),
    )
    return page


def gaps_page(state: MapState, gaps: list[MapGap]) -> Page:
    page = Page("gaps.md", "Gaps")
    rows = (
        (gap.kind, code(gap.path or ""), text(gap.summary), f"{gap.files:,}" if gap.files else "")
        for gap in gaps
    )
    page.add(
        "The map is silent on these. That does not mean that nothing is there.",
        table(("kind", "where", "what", "files"), rows),
    )
    backlog = (
        (code(task.id), str(len(task.files)), ", ".join(map(code, task.files[:2])))
        for task in state.plan.backlog
    )
    page.section("Backlog", table(("task", "files", "starting with"), backlog))
    return page


def _about(files: list[File]) -> str:
    """Return a package's docstring, or else the names of its modules."""
    if summary := next((f.reading.summary for f in files if f.path.endswith("/__init__.py")), ""):
        return text(summary)
    names = [paths.name_of(file.path) for file in files if file.reading.lines]
    return ", ".join(map(code, names[:_MOST_NAMED])) + (", …" if names[_MOST_NAMED:] else "")


def _diagram(files: Mapping[str, File]) -> tuple[str, ...]:
    """Draw the packages at the depth where they still fit, or a lone package's modules."""
    own = {
        path: file
        for path, file in files.items()
        if file.module and not (is_named_for_tests(path) or paths.is_peripheral(path))
    } or {path: file for path, file in files.items() if file.module}
    boxes = {path: paths.folder_of(path) or "." for path in own}
    if len(set(boxes.values())) <= 2 and len(own) <= _MOST_BOXES:
        boxes = {path: file.module or path for path, file in own.items()}
    depth = max((box.count("/") for box in boxes.values()), default=0)
    while depth and len(set(boxes.values())) > _MOST_BOXES:
        boxes = {path: "/".join(box.split("/")[:depth]) for path, box in boxes.items()}
        depth -= 1
    shown = dict(Counter(boxes.values()).most_common(_MOST_BOXES))
    arrows = Counter(
        (boxes[path], boxes[target])
        for path, file in own.items()
        for target in file.imports
        if boxes[path] in shown and boxes.get(target) in shown and boxes[path] != boxes[target]
    )
    if not shown:
        return ()
    strongest = sorted(arrows.most_common(_MOST_ARROWS))
    caption = "An arrow counts imports."
    if len(arrows) > _MOST_ARROWS or len(shown) < len(set(boxes.values())):
        caption += " Only the largest packages and counts are drawn."
    return (
        flowchart({box: box for box in sorted(shown)}, ((a, str(n), b) for (a, b), n in strongest)),
        caption,
    )
