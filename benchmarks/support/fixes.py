"""Collect real regressions, by undoing one function of a published release.

Where only the release's new or edited tests notice, those tests are taken out of both sides. That
leaves a regression that the suite misses. The same change forwards, with its tests, is intended.
"""

import contextlib
import random
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from support.planting import PlainTests
from support.projects import Checkout, releases, unpack
from support.timing import timed
from twinrun.source import python as syntax

# Pure Python, with quick tests in the source archive. None is in another benchmark.
PACKAGES = """
    addict aniso8601 boltons bracex cerberus cron-descriptor croniter cssselect dacite dictdiffer
    docstring-parser dpath funcy furl glom html2text hyperlink inflection intervaltree
    itemadapter jmespath jsonpath-ng jsonpatch luqum markdownify mistletoe nameparser parsel
    portion prettytable price-parser protego pydash pyhocon pypika python-box python-dotenv
    python-multipart python-slugify queuelib rfc3986 schedule schema semantic-version simpleeval
    sql-metadata tinycss2 tinydb toolz uritemplate uritools validators voluptuous w3lib wtforms
    xmltodict anytree h11 json5 munch pathvalidate treelib
""".split()  # noqa: SIM905
TEST_REQUIREMENTS = ("pytest<9", "attrs", "click", "lxml", "mock", "pytz", "pyyaml", "six")
PYTEST_ARGS = ("-o", "addopts=", "-o", "filterwarnings=", "--assert=plain")

MOST_RELEASES = 12
MOST_SECONDS_FOR_A_SUITE = 4
MOST_BROKEN_TESTS = 20
MOST_FUNCTIONS_TRIED = 5
MOST_FOR_A_RELEASE = 2
MOST_FOR_A_PACKAGE = 5


class SlowSuiteError(Exception):
    pass


class Fix(NamedTuple):
    package: str
    old: str
    new: str
    path: str
    function: str
    # The tests that notice when it is undone.
    tests: list[str]
    # The tests and files that fail in the release itself, and are left out.
    broken: list[str]

    @property
    def label(self) -> str:
        return f"{self.package} {self.new} {self.function}"


def is_held_out(package: str) -> bool:
    """Tell whether a package is in the half on which nothing is developed."""
    return zlib.crc32(package.encode()) % 2 == 1


def pytest_args(broken: Iterable[str]) -> list[str]:
    left_out = (f"--deselect={each}" if "::" in each else f"--ignore={each}" for each in broken)
    return [*PYTEST_ARGS, *left_out]


def undo(root: Path, old_root: Path, path: str, function: str) -> None:
    """Put one function back as it was in an older release."""
    old, new = (syntax.parse((each / path).read_bytes()) for each in (old_root, root))
    was, now = old.definition(function), new.definition(function)
    lines = new.text.split("\n")
    lines[now.start - 1 : now.end] = old.text.split("\n")[was.start - 1 : was.end]
    (root / path).write_text("\n".join(lines))


def fixes_of(package: str, scratch: Path) -> Iterator[Fix]:
    """Yield the cases of a package's latest releases."""
    versions, env = list(releases(package))[-MOST_RELEASES - 1 :], scratch / "env"
    setup = Checkout(scratch)
    uv = Path(sys.executable).with_name("uv")
    setup.run(uv, "venv", "-q", "--python", sys.executable, env)
    setup.run(uv, "pip", "install", "-q", "--compile", "--python", env, package, *TEST_REQUIREMENTS)
    found = (
        fix
        for old, new in reversed(list(pairwise(versions)))
        for fix in islice(_in_release(package, old, new, scratch), MOST_FOR_A_RELEASE)
    )
    with contextlib.suppress(SlowSuiteError):
        yield from islice(found, MOST_FOR_A_PACKAGE)


def _in_release(package: str, old: str, new: str, scratch: Path) -> Iterator[Fix]:
    before, after = scratch / old, scratch / new
    for version in (old, new):
        if not (scratch / version).exists():
            unpack(package, version, scratch / version)
    edited, functions = _differences(before, after)
    if not edited or not functions:
        return
    import_root = "src" if (after / "src").is_dir() else "."
    tests = PlainTests(Checkout(after), scratch / "env/bin/python", import_root, PYTEST_ARGS)
    answers = []
    cost = timed(lambda: answers.append(tests.failing("--continue-on-collection-errors")))
    if answers[0] is None or cost.cpu > MOST_SECONDS_FOR_A_SUITE:
        raise SlowSuiteError
    broken = sorted(answers[0])
    if len(broken) > MOST_BROKEN_TESTS:
        return
    tests = replace(tests, options=pytest_args(broken))
    files = sorted({test.partition("::")[0] for test in edited - set(broken)} - set(broken))
    random.Random(f"{package} {new}").shuffle(functions)
    for path, function in functions[:MOST_FUNCTIONS_TRIED] if files else ():
        text = (after / path).read_bytes()
        undo(after, before, path, function)
        noticing = tests.failing(*files)
        is_case = noticing and noticing <= edited and tests.failing("--maxfail=99") == noticing
        (after / path).write_bytes(text)
        if is_case:
            yield Fix(package, old, new, path, function, sorted(noticing), broken)


def _differences(before: Path, after: Path) -> tuple[set[str], list[tuple[str, str]]]:
    """Return the new or edited tests, and the file and name of each function that changed."""
    tests, functions = set(), []
    for file in sorted(after.rglob("*.py")):
        path = file.relative_to(after).as_posix()
        data = (before / path).read_bytes() if (before / path).exists() else b""
        if data == file.read_bytes():
            continue
        old, new = syntax.parse(data), syntax.parse(file.read_bytes())
        for name in sorted({each.name for each in new.definitions if each.kind != "class"}):
            was, now = old.definition(name), new.definition(name)
            if was and was.fingerprint == now.fingerprint:
                continue
            if "test" in path and now.node.name.startswith("test"):
                tests.add(f"{path}::{name.replace('.', '::')}")
            elif "test" not in path and was and was.node.col_offset == now.node.col_offset:
                functions.append((path, name))
    return tests, functions
