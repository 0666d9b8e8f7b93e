"""Play scenarios on one side, or on both at once."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from twinrun.checks.behavior.replay.transcripts import Scenario, Transcript, read_transcripts
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.suite import Suite
from twinrun.runtime.sandbox import read_file
from twinrun.runtime.session import Session
from twinrun.system.process.overlap import side_by_side

Played = dict[Scenario, Transcript]
# By module: the functions to watch, and the lines to mark.
Watched = Mapping[str, tuple[Sequence[str], Sequence[int]]]

_SECONDS_FOR_A_TEST = 30
_SECONDS_FOR_A_VARIATION = 5
# For the runner to start, collect the tests and create their database.
_SECONDS_TO_START = 180
_LARGEST_RECORD = 2**27


@dataclass(frozen=True)
class Player:
    suite: Suite
    session: Session
    watched: Watched
    # The ends of the paths of the changed data files.
    data: Sequence[str]
    # The file of each test, as far as that is known.
    files: Mapping[str, str]

    def without_marks(self) -> "Player":
        watched = {module: (functions, ()) for module, (functions, _) in self.watched.items()}
        return Player(self.suite, self.session, watched, (), self.files)

    def play(self, scenarios: Sequence[Scenario], seconds: float, seed: int = 0) -> Played:
        """Play the scenarios that fit in some seconds. With none given, play every test."""
        path = self.session.scratch / f"replay-{os.urandom(6).hex()}"
        is_varied = any(each.is_varied for each in scenarios)
        request = {
            "scenarios": [(each.test, json.loads(each.change)) for each in scenarios],
            "watched": self.watched,
            "data": self.data,
            "seed": seed,
            "seconds": seconds,
            "seconds_each": _SECONDS_FOR_A_VARIATION if is_varied else _SECONDS_FOR_A_TEST,
        }
        path.write_text(json.dumps(request))
        tests = tuple(dict.fromkeys(each.test for each in scenarios))
        is_placed = tests and self.files.keys() >= set(tests)
        files = tuple(sorted({self.files[test] for test in tests})) if is_placed else None
        plan = RunPlan(only=tests or None, files=files, serial=True, replay=str(path))
        # Another order of sets in another round makes that order noise.
        suite = replace(self.suite, env={**self.suite.env, "PYTHONHASHSEED": str(seed)})
        suite.run_in(self.session, plan, timeout=seconds + _SECONDS_TO_START)
        data = read_file(self.session.scratch, path.with_suffix(".out"), _LARGEST_RECORD)
        asked = {(each.test, each.change): each for each in scenarios}
        return {
            asked.get((each.test, json.dumps(each.change))) or Scenario(each.test): each
            for each in read_transcripts(data or b"")
        }


@dataclass(frozen=True)
class Players:
    base: Player
    head: Player

    def play(
        self, scenarios: Sequence[Scenario], seconds: float, seed: int = 0
    ) -> tuple[Played, Played]:
        return side_by_side(
            lambda: self.base.play(scenarios, seconds, seed),
            lambda: self.head.play(scenarios, seconds, seed),
        )
