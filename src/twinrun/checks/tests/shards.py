"""What one shard did, and whether several add up to the whole."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from twinrun.checks.tests.failures import RULES
from twinrun.checks.tests.run import Run, coverage_shortfall
from twinrun.model.check import Outcome, ShardWork, Status, TestCounts
from twinrun.model.finding import Change, Confidence, Observation
from twinrun.system import store, userfiles

_Seconds = Annotated[float, Meta(ge=0, le=1e9)]


def read_durations(path: Path) -> dict[str, float]:
    """Read a JSON object of seconds by test id, as pytest-split writes."""
    document = userfiles.parse_json(userfiles.read_bytes(path), str(path))
    listed = userfiles.convert(document, dict[str, object], str(path))
    # One by one, so that an error names the test.
    return {
        test: userfiles.convert(seconds, _Seconds, f"{path}: {test}")
        for test, seconds in listed.items()
    }


def shard_work(run: Run) -> ShardWork:
    work = ShardWork(_digest(run.tests), tuple(sorted(run.seconds)))
    if not (measured := run.coverage) or not measured.threshold:
        return work
    return ShardWork(
        suite=work.suite,
        tests=work.tests,
        coverage_threshold=measured.threshold,
        coverage_precision=measured.precision,
        measurable=measured.measurable,
        covered=measured.covered,
    )


def combine_shards(shards: Sequence[ShardWork]) -> Outcome:
    """Failed unless they ran every test between them. It observes a missed coverage threshold."""
    ran = {test for shard in shards for test in shard.tests}
    if len({shard.suite for shard in shards}) != 1:
        return Outcome(
            status=Status.FAILED,
            reason="the shards collected different tests",
            remedy="Run them with the same environment and arguments, and give tests stable ids.",
        )
    if _digest(ran) != shards[0].suite:
        return Outcome(
            status=Status.FAILED,
            reason="some tests ran in no shard",
            remedy="Merge every shard from 1 to N, all run with the same --durations file.",
        )
    return Outcome(tests=TestCounts(len(ran), len(ran)), observations=_shortfall(shards))


def _shortfall(shards: Sequence[ShardWork]) -> tuple[Observation, ...]:
    strictest = max(shards, key=lambda shard: shard.coverage_threshold or 0)
    measurable: dict[str, set[str]] = defaultdict(set)
    covered: dict[str, set[str]] = defaultdict(set)
    for shard in shards:
        for whole, part in ((measurable, shard.measurable), (covered, shard.covered)):
            for path, places in part.items():
                whole[path].update(places)
    possible = sum(map(len, measurable.values()))
    ran = sum(len(covered[path] & places) for path, places in measurable.items())
    threshold = strictest.coverage_threshold or 0
    total = 100 * ran / possible if possible else 0
    message = coverage_shortfall(total, threshold, strictest.coverage_precision)
    if message is None:
        return ()
    return (
        Observation(
            message=message,
            rule=RULES["coverage"],
            confidence=Confidence.CONFIRMED,
            signature="coverage",
            change=Change.INTRODUCED,
        ),
    )


def _digest(tests: Iterable[str]) -> str:
    return store.digest(sorted(tests))
