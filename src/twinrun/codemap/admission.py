"""Decide whether a response may enter the map. Nothing is written until all of it passes."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from twinrun.codemap.claims import ClaimHistory, Claims
from twinrun.codemap.evidence import cite, read_citable
from twinrun.codemap.plan import ReadingTask
from twinrun.codemap.schema import (
    Claim,
    Confidence,
    Entity,
    OpenQuestion,
    Relation,
    Response,
    claims_of,
)
from twinrun.codemap.state import MapState
from twinrun.source.git import Source
from twinrun.system.errors import InputError

_MOST_SHOWN = 20


def admit(response: Response, task: ReadingTask, state: MapState, source: Source) -> None:
    """Raise one error that lists every fault, so that they can be corrected together."""
    check = _Admission(response, task, state)
    faults = [*check.citations(source), *check.claims(), *check.withdrawals(), *check.gaps()]
    if faults:
        more = [f"and {len(faults) - _MOST_SHOWN} more"] if len(faults) > _MOST_SHOWN else []
        listed = "".join(f"\n  - {fault}" for fault in (*faults[:_MOST_SHOWN], *more))
        raise InputError(
            f"the response was refused:{listed}", "Nothing was written. Correct it and apply again."
        )


class _Admission(Struct, frozen=True):
    response: Response
    task: ReadingTask
    state: MapState

    @property
    def _known(self) -> Claims:
        return self.state.claims

    @property
    def _history(self) -> ClaimHistory:
        return self.state.claims.history

    def citations(self, source: Source) -> Iterator[str]:
        read = cache(lambda path: read_citable(source, path))
        for given in self.response.evidence:
            if given.path not in self.task.files:
                yield f"evidence {given.id} cites {given.path}, which is outside the task's files"
                continue
            try:
                if cite(given.path, read(given.path), given.start, given.end) != given:
                    yield (
                        f"evidence {given.id} does not match {given.path}: "
                        "copy it whole from a new `twinrun map evidence`"
                    )
            except InputError as error:
                yield f"evidence {given.id}: {error.message}"

    def claims(self) -> Iterator[str]:
        claims = claims_of(self.response)
        for name, count in Counter(claim.id for claim in claims).items():
            if count > 1:
                yield f"{name} is defined {count} times"
        paths = {each.id: each.path for each in self.response.evidence}
        own = self.state.claims_in(self.task)
        ends = {each.id for each in self.response.entities} | self.state.entities_near(self.task)
        ends |= {each.id for each in self._known.current_entities}
        ends -= set(self._withdrawn())
        for claim in claims:
            yield from _support(claim.id, claim.confidence, claim.evidence, paths)
            for number, detail in enumerate(claim.details, 1):
                name = f"detail {number} of {claim.id}"
                yield from _support(name, detail.confidence, detail.evidence, paths)
            if claim.id in self._history.statements:
                yield from self._repeated(claim, claim.id in own)
            if isinstance(claim, Relation):
                if claim.source == claim.target:
                    yield f"{claim.id} relates {claim.source} to itself"
                for end in sorted({claim.source, claim.target} - ends):
                    yield (
                        f"{claim.id} names {end}, which is not an entity of this response, a "
                        "current one, or a standing one of the task's `known` list"
                    )

    def withdrawals(self) -> Iterator[str]:
        names, own = self._withdrawn(), self.state.claims_in(self.task)
        if names and self.response.review.status != "source-reviewed":
            yield "only a `source-reviewed` response may supersede or retire a claim"
        restated = {claim.id for claim in claims_of(self.response)}
        for name in dict.fromkeys(names):
            if name in restated:
                yield f"{name} is both stated and withdrawn: a replacement needs a new id"
            elif name in self._history.withdrawn:
                yield f"{name} was already {self._history.withdrawn[name]}"
            elif name not in own:
                yield f"{name} is not a claim within this task, so it cannot be withdrawn here"
            elif not self._may_withdraw(name, names):
                yield (
                    f"{name} is neither stale nor conflicting: to dispute it, first state the "
                    "alternative under its id, or add a `contradicts` relation"
                )

    def gaps(self) -> Iterator[str]:
        for gap in self.response.gaps:
            if isinstance(gap, OpenQuestion) and gap.path and gap.path not in self.task.files:
                yield f"a gap names {gap.path}, which is outside the task's files: omit its `path`"

    def _repeated(self, claim: Claim, is_in_scope: bool) -> Iterator[str]:
        standing, old = self._known.standing(claim.id), self._history.claim(claim.id)
        if standing.status == "superseded":
            yield f"{claim.id} was {standing.reason}, and its id cannot be used again"
        elif standing.status == "stale":
            yield (
                f"{claim.id} is stale, and a citation is never refreshed under the same id: "
                f'give the replacement a new id and "supersedes": ["{claim.id}"]'
            )
        elif not is_in_scope or isinstance(claim, Entity) != isinstance(old, Entity):
            yield f"{claim.id} is the id of another claim, outside this task or of another type"

    def _may_withdraw(self, name: str, withdrawn: list[str]) -> bool:
        claim = self._history.claim(name)
        loses_an_end = isinstance(claim, Relation) and {claim.source, claim.target} & {*withdrawn}
        return bool(loses_an_end) or self._known.confidence(claim) == "UNKNOWN"

    def _withdrawn(self) -> list[str]:
        replaced = (name for claim in claims_of(self.response) for name in claim.supersedes)
        return [*replaced, *(each.id for each in self.response.retires)]


def _support(
    name: str, confidence: Confidence, evidence: tuple[str, ...], paths: dict[str, str]
) -> Iterator[str]:
    if missing := [each for each in evidence if each not in paths]:
        yield (
            f"{name} cites {missing[0]}, which is not in the response's `evidence`, "
            "and is not PATH:START-END"
        )
    elif confidence != "UNKNOWN" and not evidence:
        yield f"{name} is {confidence} but cites no evidence"
    elif confidence == "CORROBORATED" and len({paths[each] for each in evidence}) < 2:
        yield f"{name} is CORROBORATED, which takes evidence from two files"
