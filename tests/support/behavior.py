"""The two workers of the behavior search, for programs that a test writes. Nothing is installed."""

import contextlib
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

from msgspec.structs import replace

from support.sources import source_of
from twinrun.checks.behavior.causes import by_cause, cases_of
from twinrun.checks.behavior.changes import changed_units
from twinrun.checks.behavior.compare import Comparer
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.symptoms import SymptomLog
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.workers import Worker, WorkerPair
from twinrun.source.git import diff_sources
from twinrun.system import process


class FolderSession:
    executed_on = None
    python = Path(sys.executable)

    def __init__(self, root, source):
        self.root = self.directory = self.scratch = root
        for path in source.tree:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(source.read(path))

    def start(self, command):
        return process.start(replace(command, cwd=self.root))

    def run(self, command, *, timeout):
        return process.run(replace(command, cwd=self.root), timeout=timeout)


class Change:
    """The module `shop`, before and after some replacements in its text."""

    def __init__(self, source, *edits):
        old = new = textwrap.dedent(source)
        for before, after in edits:
            assert before in new
            new = new.replace(before, after)
        self.base, self.head = _files(old), _files(new)
        self.diff = diff_sources(self.base.side.source, self.head.side.source)
        self.units = changed_units(self.base, self.head, self.diff)
        self.targets = Targets(self.units, self.base, self.head)
        self.comparer = Comparer([], None)

    @contextlib.contextmanager
    def running(self, folder):
        old = FolderSession(folder / "base", self.base.side.source)
        new = FolderSession(folder / "head", self.head.side.source)
        with (
            Worker("base", old, self.targets.for_base(), {}) as base,
            Worker("head", new, self.targets.for_head(), {}) as head,
        ):
            base.startup()
            head.startup()
            self.workers = WorkerPair(base, head)
            yield self

    def causes(self, *texts, real=()):
        """Return the best case of each cause. `real` programs stand for the project's tests."""
        programs = [*map(program, real), *(program(text, distance=1) for text in texts)]
        symptoms = SymptomLog(self.targets, self.comparer, self.workers)
        for each, (base, head) in zip(programs, self.workers.run(programs), strict=True):
            self.comparer.usage.learn(each, base)
            found = self.comparer.differences(each, base, head)
            lines = head.lines | {-line for line in base.lines}
            symptoms.note_run(lines, found, self.comparer.usage.fit(base.steps))
            symptoms.keep_repeatable(found)
        cases = cases_of(symptoms, self.workers, self.comparer)
        return [group[0] for group in by_cause(cases, self.targets, lambda _: False)]


def program(text, **fields):
    return Program(("import shop", *text.split("; ")), **fields)


def _files(text):
    source, plan = source_of({"shop.py": text}), SimpleNamespace(pins={})
    return SideFiles(SimpleNamespace(source=source, project=".", import_roots=(".",), plan=plan))
