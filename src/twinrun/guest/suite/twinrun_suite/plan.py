"""Read which tests to run, and how. `twinrun.checks.tests.plan` describes the fields."""

from __future__ import annotations

import json
import os
import warnings
from hashlib import sha256
from importlib.machinery import SourceFileLoader
from typing import NamedTuple, Sequence


class Test(NamedTuple):
    id: str
    # From the repository root.
    file: str
    line: int | None


class Plan:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            fields = json.load(file)
        self.folder = os.path.splitext(path)[0]
        self.scratch = os.path.dirname(path)
        os.makedirs(self.folder, exist_ok=True)
        self.runner: str = fields["runner"]
        self.root: str = fields["root"]
        self.named: list[str] = fields["named"]
        self.only: list[str] | None = fields["only"]
        self.through = set(fields["through"])
        self.skip = set(fields["skip"])
        self.files: list[str] | None = fields["files"]
        self.shard: dict[str, int] | None = fields["shard"]
        self.durations: dict[str, float] = fields["durations"]
        self.serial: bool = fields["serial"]
        self.stop_at_failure: bool = fields["stop_at_failure"]
        self.coverage: bool = fields["coverage"]
        self.trace: bool = fields["trace"]
        self.untraced = set(fields["untraced"])
        self.replay: str | None = fields["replay"]
        self.lines: dict[str, list[int]] = fields["lines"]
        # A file that no longer compiles breaks every test that imports it, called or not.
        self.widened = not all(_compiles(self.absolute(name)) for name in fields["must_compile"])
        if self.widened:
            self.skip, self.files = set(), None

    def absolute(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.root, name))

    def relative(self, path: str) -> str:
        if path.startswith(self.root + os.sep):
            path = path[len(self.root) + 1 :]
        return path.replace(os.sep, "/")

    def choose(self, tests: Sequence[Test]) -> list[int]:
        """Return the positions of the tests to run, in the order in which to run them."""
        if self.only is not None:
            rank = {name: number for number, name in enumerate(self.only)}
            chosen = [i for i, test in enumerate(tests) if test.id in rank or test.file in rank]
            return sorted(chosen, key=lambda i: rank.get(tests[i].id, len(rank)))
        chosen = [i for i, test in enumerate(tests) if test.id not in self.skip]
        if self.through:
            last = max((i for i in chosen if tests[i].id in self.through), default=-1)
            return [i for i in chosen if i <= last]
        if self.shard:
            mine = share([test.id for test in tests], self.shard, self.durations)
            return [i for i in chosen if tests[i].id in mine]
        return chosen


def share(ids: Sequence[str], shard: dict[str, int], durations: dict[str, float]) -> set[str]:
    """Deal the tests out, longest first and then by hash, each to the shard with the least work."""
    known = [durations[name] for name in sorted(set(ids)) if name in durations]
    usual = sum(known) / len(known) if known else 1.0
    cost = {name: max(durations.get(name, usual), 1e-4) for name in ids}
    loads = [0.0] * shard["count"]
    mine = set()
    for name in sorted(cost, key=lambda n: (-cost[n], sha256(ascii(n).encode()).digest())):
        lightest = loads.index(min(loads))
        loads[lightest] += cost[name]
        if lightest == shard["index"] - 1:
            mine.add(name)
    return mine


def _compiles(path: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            # As an import would, which then finds the bytecode.
            SourceFileLoader("edited", path).get_code("edited")
        except Exception:
            return False
    return True
