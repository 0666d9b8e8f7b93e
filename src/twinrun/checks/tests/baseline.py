"""Ask base about head's failures, and run no more than that takes."""

import json
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from twinrun.checks.tests.events import Failed, Test
from twinrun.checks.tests.failures import ORDER_DEPENDENT, RULES, observe, signature
from twinrun.checks.tests.missing_files import missing_file
from twinrun.checks.tests.plan import RunPlan
from twinrun.checks.tests.renames import file_on_base, id_on_base
from twinrun.checks.tests.retry import alone, by_test
from twinrun.checks.tests.run import Run
from twinrun.checks.tests.suite import Suite
from twinrun.model.check import Outcome, Status
from twinrun.model.config import DEFAULT_LINKS
from twinrun.model.finding import Observation
from twinrun.project.files import relative
from twinrun.runtime.side import Side
from twinrun.source.git import Diff
from twinrun.source.git.ignored import ignored_entries
from twinrun.source.python import module_name
from twinrun.source.python.roles import FileRoles
from twinrun.system import store
from twinrun.system.once import once

_OF_THE_WHOLE_RUN = (RULES["session"], RULES["coverage"])
_PHASES = {rule: phase for phase, rule in RULES.items()}


class Baseline(Struct, frozen=True):
    suite: Suite
    diff: Diff

    def failing_alone(self, observations: Iterable[Observation]) -> set[str]:
        """Return those of head's failing tests that fail on base too, when they run alone."""
        old = {o.symbol: self._counterpart(o.symbol, o.path) for o in observations if o.symbol}
        known = list(filter(None, old.values()))
        failed = self._alone(known).failed if known else ()
        return {name for name, test in old.items() if test and test.id in failed}

    def explain(self, observations: Sequence[Observation]) -> Outcome:
        """Return which of head's failures base has too."""
        asked = [(each, self._counterpart(each.symbol or "", each.path)) for each in observations]
        answers = self._answers([(seen, test) for seen, test in asked if test])
        found, blind = [], []
        unknown_to_base = [seen for seen, test in asked if test is None]
        lacking: dict[str, str] = {}
        for seen, test in asked:
            if test is None:
                continue
            run, failures = answers[test.id]
            if seen.symbol and (file := self._missing_file(failures, run)):
                lacking[seen.symbol] = file
            elif same := self._same_failure(seen, failures):
                failures.remove(same)
                old = observe(same, self.suite.side.source)
                found.append(
                    replace(seen, path=test.file or None, line=old.line, message=old.message)
                )
            elif not _could_judge(run, seen, test):
                if not seen.symbol or not run.could_start:
                    return _inconclusive(run)
                blind.append(seen.symbol)
            elif seen.symbol and test.id not in run.tests:
                unknown_to_base.append(seen)
        found += self._under_other_names(unknown_to_base, {test.id for _, test in asked if test})
        runs = [run for run, _ in answers.values()]
        return Outcome(
            observations=tuple(found),
            blind_spots=tuple(blind),
            doubts={
                name: f"on base the test lacks {file}, which Git ignores and only the checkout has"
                for name, file in lacking.items()
            },
            remedy=_how_to_lend(lacking.values(), self.suite.side) if lacking else None,
            # What kept a test from running may be back the next time.
            repeatable=not (
                blind
                or lacking
                or any(o.prevented_run for o in found)
                or any(map(used_service, runs))
            ),
        )

    def _answers(
        self, asked: list[tuple[Observation, Test]]
    ) -> dict[str, tuple[Run, list[Failed]]]:
        """Return the run that decides each test, with its failures there."""
        if not asked:
            return {}
        if any(seen.rule in _OF_THE_WHOLE_RUN for seen, _ in asked):
            whole = self._run(RunPlan(coverage=True, trace=True))
            return _answer(whole, [test for _, test in asked])
        tests = list({test.id: test for _, test in asked}.values())
        ordered = {test.id for seen, test in asked if seen.rule == ORDER_DEPENDENT}
        apart = [test for test in tests if test.id not in ordered] or tests
        first = self._alone(apart, stop_at_failure=True)
        if first.cut_short or not first.loaded_all or any(s.prevented_run for s, _ in asked):
            first = self._alone(apart)
        answers = _answer(first, tests)
        # A test that fails alone may pass after another, which the change has broken. So from the
        # first failure on, they run in their order instead.
        old = {*first.failed, *(set(first.chosen) - first.seconds.keys())} - set(first.cut_short)
        old -= {test.id for seen, test in asked if seen.prevented_run}
        if wanted := ordered | old:
            plan = RunPlan(through=tuple(sorted(wanted)), serial=True, trace=True)
            answers |= _answer(self._run(plan), [test for test in tests if test.id in wanted])
        return answers

    def _missing_file(self, failures: list[Failed], run: Run) -> str | None:
        side = self.suite.side
        if not failures or side.trust.untrusted:
            return None
        ignored = _ignored(side)
        return next(filter(None, (missing_file(each, run, ignored) for each in failures)), None)

    def _under_other_names(self, unknown: list[Observation], asked: set[str]) -> list[Observation]:
        """Return the failures that base has in a test that the change gave another id."""
        roles = FileRoles(self.suite.side.source)
        edited = (path for path, change in self.diff.by_old_path.items() if change.removed_lines)
        # A test's parameters, and so its id, may come from another file.
        own = (
            file_on_base(o.path, self.diff) for o in unknown if o.path and "[" in (o.symbol or "")
        )
        files = tuple(sorted({*filter(roles.holds_tests, edited), *filter(None, own)}))
        if not unknown or not files:
            return []
        run = self._run(RunPlan(only=files, files=files, serial=True, trace=True))
        failures = [each for each in run.failures if each.test not in asked]
        found = []
        for seen in unknown:
            same = self._same_failure(seen, [each for each in failures if each.phase != "collect"])
            if same and not self._missing_file([same], run):
                failures.remove(same)
                found.append(
                    replace(seen, path=file_on_base(seen.path or "", self.diff) or seen.path)
                )
        return found

    def _alone(self, tests: list[Test], *, stop_at_failure: bool = False) -> Run:
        plan = replace(alone(tests), trace=True, stop_at_failure=stop_at_failure)
        return self._run(plan if all(test.file for test in tests) else replace(plan, files=None))

    def _run(self, plan: RunPlan) -> Run:
        """Run a plan, once for all who ask base about the same failures."""
        runs = _runs(self.suite.side)
        if (key := store.digest([self.suite.arguments, plan])) not in runs:
            runs[key] = self.suite.run(plan)
        return runs[key]

    def _counterpart(self, name: str, path: str | None) -> Test | None:
        """Return base's form of a test, or None if base lacks its file."""
        if not name or not path:
            return Test(name, path or "", None)
        file = file_on_base(path, self.diff)
        return Test(id_on_base(name, path, self.diff), file, None) if file else None

    def _same_failure(self, seen: Observation, failures: list[Failed]) -> Failed | None:
        source = self.suite.side.source
        for failure in failures:
            renamed = replace(failure, message=self._in_heads_words(failure.message))
            forms = (signature(renamed, source), signature(renamed, source, loose=True))
            if (
                seen.signature in forms
                and _PHASES.get(seen.rule or "", failure.phase) == failure.phase
            ):
                return failure
        return None

    def _in_heads_words(self, message: str) -> str:
        for change in self.diff:
            if change.status == "renamed" and change.old_path:
                paths = (change.old_path, change.path)
                old, new = (module_name(path, self.suite.side.import_roots) for path in paths)
                message = message.replace(*paths)
                message = message.replace(old, new) if old and new else message
        return message


def _how_to_lend(paths: Collection[str], side: Side) -> str:
    lent = [*(side.config.link or DEFAULT_LINKS), *(relative(p, side.project) for p in paths)]
    return f"Lend it to both sides: set `link = {json.dumps(sorted(set(lent)))}` in [tool.twinrun]."


@once
def _runs(side: Side) -> dict[str, Run]:
    return {}


@once
def _ignored(side: Side) -> list[str]:
    return ignored_entries(side.source.repository)


def used_service(run: Run) -> bool:
    return any(span.service for trace in run.traces for span in trace.spans.values())


def _answer(run: Run, tests: list[Test]) -> dict[str, tuple[Run, list[Failed]]]:
    failures = by_test(run)
    return {test.id: (run, failures.get(test.id, [])) for test in tests}


def _could_judge(run: Run, seen: Observation, test: Test) -> bool:
    """Tell whether base ran the test well enough for its silence to count."""
    if not run.could_start:
        return False
    if test.id in run.tests:
        has_run = test.id in run.seconds
        return has_run and not any(each.phase == "setup" for each in run.failures_of(test.id))
    if seen.rule in _OF_THE_WHOLE_RUN:
        return run.trouble is None
    broken = [each.file for each in run.failures if each.phase == "collect"]
    is_broken = any(not file or f"{test.file}/".startswith(f"{file}/") for file in broken)
    return not is_broken and (bool(run.tests) or run.trouble is None)


def _inconclusive(run: Run) -> Outcome:
    trouble = run.trouble
    reason = trouble.reason if trouble else next(iter(run.failures)).message
    return Outcome(status=trouble.status if trouble else Status.FAILED, reason=reason)
