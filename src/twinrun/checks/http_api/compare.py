"""Compare two lists of operations: base with head, or an OpenAPI file with its application."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from twinrun.checks.http_api.operation import ANY_METHOD, JSON, Operation
from twinrun.checks.http_api.schema import ANY, Node
from twinrun.checks.http_api.values import ABSENT, Direction, Mismatch, SchemaComparison, need
from twinrun.model.finding import Confidence, Intent, Observation, Severity

_QUOTED = re.compile(r"`([^`]+)`")
_BODY_NOW_REQUIRED = Mismatch("required-field", "the request body", "optional", "required", True)


def breaking_changes(base: Sequence[Operation], head: Sequence[Operation]) -> list[Observation]:
    """Return one observation for each cause, however many routes share its model or handler."""
    removed: dict[object, list[Operation]] = defaultdict(list)
    routes_by_cause: dict[Mismatch, list[Operation]] = defaultdict(list)
    for old, new in _paired(base, head):
        if new is None:
            removed[(old.handler, old.place) if old.place.line else old.name].append(old)
            continue
        for difference in differences(old, new):
            if difference.breaks:
                routes_by_cause[difference].append(new)
    found = []
    for first, *others in removed.values():
        detail = f"Also {', '.join(other.name for other in others)}" if others else None
        found.append(_observed("removed-route", first, f"{first.name} was removed", detail))
    for cause, (first, *others) in routes_by_cause.items():
        if cause.new == ABSENT:
            change = "was removed"
        elif cause.old == ABSENT:
            change = f"is new, and {cause.new}"
        else:
            change = f"was {cause.old}, and is now {cause.new}"
        message = f"{first.name}: {cause.subject} {change}"
        detail = f"Also in {', '.join(other.name for other in others)}" if others else None
        found.append(_observed(cause.rule, first, message, detail))
    return found


def disagreements(
    described: Sequence[Operation], served: Sequence[Operation], file: str
) -> list[Observation]:
    found, matched = [], set()
    for old, new in _paired(described, served):
        if new is None:
            message = f"{old.name} is in {file}, but the application has no such route"
            found.append(_observed("missing", old, message))
            continue
        matched.add(new.name)
        for each in differences(old, new):
            if not _may_go_unsaid(each):
                message = (
                    f"{new.name}: {each.subject} is {each.old} in {file}, "
                    f"but {each.new} in the application"
                )
                found.append(_observed("mismatched", new, message))
    return found + [
        _observed("undocumented", each, f"{each.name} is not in {file}")
        for each in served
        if each.listed and each.name not in matched
    ]


def _may_go_unsaid(difference: Mismatch) -> bool:
    """Return whether a file may omit this: a type, a required body, a gateway's credentials."""
    left_to_gateway = difference.rule == "required-credentials" and not difference.breaks
    return difference.old == ANY or difference == _BODY_NOW_REQUIRED or left_to_gateway


def differences(old: Operation, new: Operation) -> Iterator[Mismatch]:
    found = [*_parameters(old, new), *_body(old, new), *_responses(old, new)]
    if old.pattern != new.pattern:
        found.append(Mismatch("moved-route", "the path", old.path, new.path, True))
    if old.secured is not None and new.secured is not None and old.secured != new.secured:
        states = need(old.secured), need(new.secured)
        found.append(Mismatch("required-credentials", "authentication", *states, new.secured))
    return iter(dict.fromkeys(found))


def _paired(
    olds: Sequence[Operation], news: Sequence[Operation]
) -> Iterator[tuple[Operation, Operation | None]]:
    by_path = defaultdict(list)
    for new in news:
        by_path[new.pattern.rstrip("/")].append(new)
    for old in olds:
        # A view that takes any method stands for each of them.
        candidates = [
            new
            for new in by_path[old.pattern.rstrip("/")]
            if new.method == old.method or ANY_METHOD in (old.method, new.method)
        ]
        candidates.sort(
            key=lambda new: (
                new.path != old.path,
                new.pattern != old.pattern,
                new.method == ANY_METHOD,
            )
        )
        yield old, candidates[0] if candidates else None


def _parameters(old: Operation, new: Operation) -> Iterator[Mismatch]:
    for key in {**old.parameters, **new.parameters}:
        was, now = old.parameters.get(key), new.parameters.get(key)
        place = key[0]
        if was and now:
            subject = f"{place} parameter `{now.name}`"
            # A handler that may do without a parameter may also check for it by hand.
            if was.required != now.required and (now.required or place in new.lists_all_in):
                states = need(was.required), need(now.required)
                yield Mismatch("required-parameter", subject, *states, now.required)
            for each in SchemaComparison(Direction.PARAMETER).compare(was.schema, now.schema):
                yield each._replace(subject=f"{place} parameter `{now.name}{each.subject}`")
        elif now and place in (old.lists_required_in if now.required else old.lists_all_in):
            subject = f"{place} parameter `{now.name}`"
            yield Mismatch("required-parameter", subject, ABSENT, need(now.required), now.required)
        elif was and place in new.lists_all_in:
            # The request still succeeds, but a filter or a page size is silently ignored.
            subject = f"{place} parameter `{was.name}`"
            yield Mismatch(
                "removed-parameter", subject, need(was.required), ABSENT, place == "query"
            )


def _body(old: Operation, new: Operation) -> Iterator[Mismatch]:
    if old.body is None or new.body is None:
        return
    if new.body_required and not old.body_required:
        yield _BODY_NOW_REQUIRED if old.body else _BODY_NOW_REQUIRED._replace(old=ABSENT)
    if old.body and new.body:
        yield from _content(old.body, new.body, Direction.REQUEST, "request")


def _responses(old: Operation, new: Operation) -> Iterator[Mismatch]:
    if not old.responses or not new.responses:
        return
    shared = sorted(old.responses.keys() & new.responses.keys())
    pairs = [(old.responses[status], new.responses[status]) for status in shared]
    if not shared:
        statuses = " or ".join(old.responses), " or ".join(new.responses)
        if "2XX" not in " ".join(statuses).upper():
            yield Mismatch("changed-status", "the status of success", *statuses, True)
        pairs = list(zip(old.responses.values(), new.responses.values(), strict=False))[:1]
    for before, after in pairs:
        if before and after:
            yield from _content(before, after, Direction.RESPONSE, "response")


def _content(
    old: Mapping[str, Node], new: Mapping[str, Node], direction: Direction, noun: str
) -> Iterator[Mismatch]:
    shared = sorted(old.keys() & new.keys(), key=lambda media: (media != JSON, media))
    if shared:
        for each in SchemaComparison(direction).compare(old[shared[0]], new[shared[0]]):
            field = each.subject.lstrip(".")
            yield each._replace(subject=f"{noun} field `{field}`" if field else f"the {noun} body")
    elif all(schema.value for schema in new.values()) and "*/*" not in {*old, *new}:
        kinds = " or ".join(old), " or ".join(new)
        yield Mismatch("changed-media-type", f"the {noun} body", *kinds, True)


def _observed(
    rule: str, operation: Operation, message: str, detail: str | None = None
) -> Observation:
    return Observation(
        rule=rule,
        message=message,
        detail=detail,
        severity=Severity.P2,
        confidence=Confidence.CONFIRMED,
        path=operation.place.path,
        line=operation.place.line,
        symbol=operation.name,
        intent=Intent.UNEXPLAINED,
        # The route, and the field or parameter if it is about one.
        subjects=(
            operation.path,
            *(each.rpartition(".")[2] for each in _QUOTED.findall(message)[:1]),
        ),
    )
