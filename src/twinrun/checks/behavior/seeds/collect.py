"""All the seeds for one search, in the order in which to try them."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from random import Random

from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.seeds.recorded import SeedRecorder
from twinrun.checks.behavior.seeds.sample import Callers
from twinrun.checks.behavior.seeds.written import WrittenSeeds
from twinrun.checks.behavior.side_files import SideFiles
from twinrun.checks.behavior.targets import Targets
from twinrun.checks.behavior.wire import PublicCallable
from twinrun.system.turns import in_turn

_MOST_EDITED = 600


@dataclass(frozen=True)
class Seeds:
    likely: Sequence[Program]
    # From tests that are known not to call the changed functions.
    unlikely: Sequence[Program] = ()
    # Records the calling tests that the sample left out.
    record_more: Callable[[], Sequence[Program]] = tuple

    def reserves(self) -> Iterator[Sequence[Program]]:
        """Yield more seeds, the cheapest first, for changed lines that the likely ones miss."""
        yield self.unlikely
        yield self.record_more()


class SeedCollector:
    """The source of all seeds. Recording starts at once, and runs while the workers load."""

    def __init__(
        self, recorder: SeedRecorder, targets: Targets, callers: Callers | None, pool: Executor
    ) -> None:
        self._recorder, self._targets, self._callers = recorder, targets, callers
        self._recording = pool.submit(recorder.record, callers.sample if callers else None)

    def seeds(
        self,
        base: SideFiles,
        head: SideFiles,
        catalog: Sequence[PublicCallable],
        *,
        use_cache: bool,
    ) -> Seeds:
        targets, callers = self._targets, self._callers
        written = WrittenSeeds(catalog, use_cache=use_cache).of_both(base, head, targets)
        seeds = _ordered([*written, *self._recording.result()], targets)
        if callers is None:
            return Seeds(seeds)
        return Seeds(
            [seed for seed in seeds if callers.may_reach(seed)],
            [seed for seed in seeds if not callers.may_reach(seed)],
            lambda: self._recorder.record(callers.others),
        )


def _ordered(seeds: list[Program], targets: Targets) -> list[Program]:
    """Return the seeds, first those that name changed code: a large suite outlasts the budget."""
    Random(0).shuffle(seeds)
    changed = {word for unit in targets.units for word in unit.name.split(".")}
    groups: dict[str, list[Program]] = {}
    rest = []
    for seed in seeds:
        words = set(re.findall(r"\w+", " ".join(seed.lines)))
        if named := (words & changed or words & targets.names):
            rarest = min(named, key=lambda word: (len(groups.get(word, ())), word))
            groups.setdefault(rarest, []).append(seed)
        else:
            rest.append(seed)
    edited = [seed for seed in seeds if seed.is_edited][:_MOST_EDITED]
    return list(dict.fromkeys([*edited, *in_turn([*groups.values(), rest])]))
