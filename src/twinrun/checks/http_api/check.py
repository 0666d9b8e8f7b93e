"""`http-api`: changes to a web application's routes that break its clients."""

import re

from msgspec.structs import replace

from twinrun.checks.http_api.compare import breaking_changes
from twinrun.checks.http_api.description import find_descriptions, hold_to
from twinrun.checks.http_api.extract import extract
from twinrun.checks.http_api.locate import App, Codebase, find_apps, uses_framework
from twinrun.checks.protocol import PairCheck, Task
from twinrun.checks.tests.asking import with_intent
from twinrun.model.check import Outcome
from twinrun.model.finding import Observation
from twinrun.runtime.guests import NoAnswerError
from twinrun.runtime.side import Side
from twinrun.source.git import Diff
from twinrun.system.once import once
from twinrun.system.process import lasting_environment

# No change to these alone can move a route or a field.
_INERT = re.compile(r"\.(md|rst|html|css|js|ts|png|svg|po)$|(^|/)(tests?/|test_[^/]*$)|^docs?/")


class HttpApi(PairCheck):
    generates_inputs = True

    def inputs(self, side: Side, task: Task) -> object | None:
        if _why_not(side, task) or not _apps(side):
            return None
        surroundings = (
            side.environment.identity(),
            lasting_environment(),
            side.environment.linked_files(),
            side.config,
        )
        return side.source.identity, surroundings

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        if why := _why_not(head, task):
            return Outcome.not_applicable(*why)
        if not _apps(head):
            return Outcome.not_applicable("none", "found no application; name one with `app`")
        try:
            return _against_base(base, head, task) if base else _against_file(head, task)
        except NoAnswerError as error:
            return error.outcome


@once
def _why_not(side: Side, task: Task) -> tuple[str, str] | None:
    if not side.config.app and not uses_framework(_codebase(side), task.focus.paths):
        return "none", "the project uses no web framework"
    if all(_INERT.search(path) for path in task.diff.paths | task.focus.paths):
        return "unchanged", "nothing changed that routes are made from"
    return None


def _codebase(side: Side) -> Codebase:
    return Codebase(side.source, side.project, side.import_roots)


@once
def _apps(side: Side) -> list[App]:
    return find_apps(_codebase(side), side.config.app)


def _against_base(base: Side, head: Side, task: Task) -> Outcome:
    olds, news = _apps(base), _apps(head)
    if head.config.app and news[0].file and not (olds and olds[0].file):
        # The name is that of head, and the application has moved or is new.
        olds = find_apps(_codebase(base))
    pairs = [(old, new) for old in olds for new in news if str(old) == str(new)]
    if len(olds) == len(news) == 1:
        pairs = [(olds[0], news[0])]
    if not pairs:
        return Outcome.not_applicable("new", "base has no such application to compare with")
    observations, routes = [], 0
    for old, new in pairs:
        after = extract(head, new, task.settings)
        before = extract(base, old, task.settings)
        found = breaking_changes(before.operations, after.operations)
        observations += [_placed(each, new, task.diff) for each in found]
        routes += len(before.operations)
    return Outcome(
        observations=with_intent(observations, base, head, task),
        summary="1 route" if routes == 1 else f"{routes:,} routes",
        explored={"applications": len(pairs), "routes": routes},
        executed_on=after.executed_on,
    )


def _against_file(head: Side, task: Task) -> Outcome:
    """Compare with the project's OpenAPI file, the only promise to clients without a base."""
    named = head.config.openapi
    files = [head.path(named)] if named else find_descriptions(_codebase(head))
    if len(files) != 1 or len(_apps(head)) != 1:
        return Outcome.not_applicable(
            "no base", "there is no base, and no one OpenAPI file, to compare with"
        )
    service = extract(head, _apps(head)[0], task.settings)
    return Outcome(
        observations=tuple(hold_to(files[0], head.source.read, service.operations)),
        configuration=(files[0],),
        explored={"routes": len(service.operations)},
        executed_on=service.executed_on,
    )


def _placed(found: Observation, app: App, diff: Diff) -> Observation:
    """Place a finding in head. A route that is gone has only its place in base."""
    change = diff.by_old_path.get(found.path or "")
    if found.rule == "removed-route" and change and found.line:
        return replace(found, path=change.path, line=change.line_near(found.line))
    return found if found.path else replace(found, path=app.file)


CHECK = HttpApi()
