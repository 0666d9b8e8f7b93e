"""Pages that come from the source alone: packages, entry points, routes, settings and tests."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from twinrun.codemap import paths
from twinrun.codemap.facts import Fact, FactKind
from twinrun.codemap.inventory import File
from twinrun.codemap.pages.claims import entity_link
from twinrun.codemap.pages.markup import Page, bullets, code, signature, table, text
from twinrun.codemap.schema import Entity
from twinrun.codemap.state import MapState
from twinrun.source.python.roles import is_named_for_tests
from twinrun.system import store

_MOST_LISTED = 30
_LISTINGS: dict[FactKind, tuple[str, str, tuple[str, ...]]] = {
    "entry-point": ("entry-points.md", "Entry points", ("name", "what", "where")),
    "route": ("routes.md", "Routes", ("route", "handler", "where")),
    "setting": ("settings.md", "Settings", ("name", "from", "where")),
}


def by_package(files: Mapping[str, File]) -> dict[str, list[File]]:
    """Return the source files by folder. Tests have their own page."""
    packages = defaultdict(list)
    for path, file in files.items():
        if file.language and not is_named_for_tests(path):
            packages[paths.folder_of(path)].append(file)
    return dict(sorted(packages.items()))


def package_page_name(folder: str) -> str:
    readable = re.sub(r"[^a-z0-9_]+", "-", folder.lower()).strip("-")[-100:]
    is_exact = folder and readable.replace("-", "/") == folder
    # Two folders must not share a page, even on a file system that ignores case.
    suffix = "" if is_exact else f"--{store.digest(folder)[:6]}"
    return f"packages/{readable or 'root'}{suffix}.md"


def fact_pages(files: Mapping[str, File]) -> list[Page]:
    pages = []
    for kind, (name, title, headings) in _LISTINGS.items():
        page = Page(name, title)
        page.add(
            table(
                headings,
                (
                    (code(fact.name), _what(fact), _where(page, file, fact.line))
                    for file in files.values()
                    for fact in _facts(file, kind)
                ),
            )
        )
        pages.append(page)
    return [page for page in (*pages, _tests_page(files)) if page.blocks]


def package_pages(state: MapState) -> Iterator[Page]:
    importers, described_by = defaultdict(list), defaultdict(list)
    for path, file in state.files.items():
        for target in file.imports:
            importers[target].append(path)
    for entity in state.claims.entities:
        for path in state.claims.files_of(entity.id):
            described_by[path].append(entity)
    for folder, files in by_package(state.files).items():
        page = Page(package_page_name(folder), folder or "The repository's root")
        for file in files:
            users, entities = importers[file.path], described_by[file.path]
            lists = {
                "Claims": [entity_link(page, state.claims, each.id) for each in entities],
                "Imports": [_module(page, state.files[path]) for path in file.imports],
                "Uses": [
                    code(name) for name in file.external if name not in sys.stdlib_module_names
                ],
                "Imported by": [
                    _module(page, state.files[path])
                    for path in users
                    if not is_named_for_tests(path)
                ],
                "Imported by tests": [page.source(path) for path in users if paths.is_test(path)],
            }
            current = [e for e in entities if state.claims.standing(e.id).status == "current"]
            page.add(f"## {_module(page, file)}", text(_purpose(file, current)))
            page.add(bullets(f"{label}: {_few(items)}" for label, items in lists.items() if items))
            page.add(_symbols(page, file))
        yield page


def _symbols(page: Page, file: File) -> str:
    """Return a list of a file's definitions, with members below their class, then other names."""
    lines, names = [], []
    for fact in _facts(file, "symbol"):
        link = page.source(file.path, fact.line, label=signature(fact.signature or fact.name))
        if not fact.signature:
            names.append(link)
        else:
            purpose = f": {text(fact.summary)}" if fact.summary else ""
            lines.append(f"{'  ' * fact.name.count('.')}- {link}{purpose}")
    if names:
        label = "Heuristic candidates" if file.reading.precision == "heuristic" else "Other names"
        lines.append(f"- {label}: {', '.join(names)}")
    return "\n".join(["Public symbols:\n", *lines]) if lines else ""


def _purpose(file: File, claims: list[Entity]) -> str:
    """Return what a module is for: its docstring, else a claim, else its first definition's."""
    about = (claim.summary for claim in claims if claim.kind == "module")
    first = (f"{f.name}: {f.summary}" for f in _facts(file, "symbol") if f.summary)
    return file.reading.summary or file.reading.problem or next(chain(about, first), "")


def _what(fact: Fact) -> str:
    return text(f"{fact.detail}: {fact.summary}" if fact.summary else fact.detail)


def _tests_page(files: Mapping[str, File]) -> Page:
    page = Page("tests.md", "Tests")
    rows = (
        (
            _where(page, file),
            str(len(_facts(file, "test"))),
            _few([_module(page, files[p]) for p in file.imports if not is_named_for_tests(p)]),
        )
        for path, file in files.items()
        if paths.is_test(path)
    )
    page.add(table(("file", "tests", "imports"), rows))
    return page


def _facts(file: File, kind: FactKind) -> list[Fact]:
    return [fact for fact in file.reading.facts if fact.kind == kind]


def _where(page: Page, file: File, line: int = 0) -> str:
    link = page.source(file.path, line)
    return f"{link} (heuristic candidate)" if file.reading.precision == "heuristic" else link


def _module(page: Page, file: File) -> str:
    return page.source(file.path, label=code(file.module or file.path))


def _few(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
