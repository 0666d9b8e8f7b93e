"""The claims of every accepted response, and where each stands against the source as it is now.

Nothing here is stored. It is worked out from the archive each time, so editing a page or a listing
cannot make a claim true.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from twinrun.codemap.schema import (
    Citation,
    Claim,
    Confidence,
    Entity,
    Relation,
    Response,
    Review,
    claims_of,
    evidence_of,
)

Status = Literal["current", "stale", "quarantined", "conflicting", "superseded"]


class ClaimVersion(Struct, frozen=True):
    """A claim as one response stated it."""

    claim: Claim
    response: str
    review: Review
    # The statement that this one reaffirms, and so supersedes.
    earlier: "ClaimVersion | None" = None


class Standing(Struct, frozen=True):
    status: Status = "current"
    reason: str = ""

    @property
    def is_troubled(self) -> bool:
        return self.status not in ("current", "superseded")


class ClaimHistory(Struct):
    # By claim id. More than one statement is a contradiction.
    statements: dict[str, list[ClaimVersion]] = {}
    citations: dict[str, Citation] = {}
    # What replaced or retired a claim, in words.
    withdrawn: dict[str, str] = {}

    def add(self, name: str, response: Response) -> None:
        self.citations |= {each.id: each for each in response.evidence}
        for claim in claims_of(response):
            if claim.id in claim.supersedes and claim.id in self.statements:
                earlier = self.statements[claim.id][0]
                same = replace(claim, supersedes=earlier.claim.supersedes)
                self.statements[claim.id] = [ClaimVersion(same, name, response.review, earlier)]
                continue
            self._state(ClaimVersion(claim, name, response.review))
            self.withdrawn |= dict.fromkeys(claim.supersedes, f"replaced by {claim.id}")
        self.withdrawn |= {each.id: f"retired: {each.reason}" for each in response.retires}
        for claim in map(self.claim, self.statements):
            if isinstance(claim, Relation) and claim.kind == "contradicts":
                for end in sorted({claim.source, claim.target} & self.withdrawn.keys()):
                    self.withdrawn.setdefault(claim.id, f"settled when {end} was withdrawn")

    def claim(self, name: str) -> Claim:
        return self.statements[name][0].claim

    def cited_by(self, name: str) -> list[Citation]:
        ids = (each for s in self.statements[name] for each in evidence_of(s.claim))
        return [self.citations[each] for each in dict.fromkeys(ids)]

    def _state(self, new: ClaimVersion) -> None:
        known = self.statements.setdefault(new.claim.id, [])
        for position, old in enumerate(known):
            if _content(old.claim) == _content(new.claim):
                # The same claim from a second reader keeps what it had, and gains evidence.
                evidence = tuple(dict.fromkeys((*old.claim.evidence, *new.claim.evidence)))
                details = tuple(dict.fromkeys((*old.claim.details, *new.claim.details)))
                latest = new if new.review.status == "source-reviewed" else old
                claim = replace(latest.claim, evidence=evidence, details=details)
                known[position] = replace(latest, claim=claim)
                return
        known.append(new)


class Claims:
    def __init__(
        self, history: ClaimHistory, moves: Mapping[str, str], hash_of: Callable[[str], str | None]
    ) -> None:
        self.history = history
        self._moves = moves
        self._hash_of = hash_of
        self.live = list(map(history.claim, sorted(history.statements.keys() - history.withdrawn)))
        self.entities = [claim for claim in self.live if isinstance(claim, Entity)]
        self.relations = [claim for claim in self.live if isinstance(claim, Relation)]
        self._standings = self._assess()

    def standing(self, name: str) -> Standing:
        return self._standings.get(name, Standing())

    def confidence(self, claim: Claim) -> Confidence:
        return claim.confidence if self.standing(claim.id).status == "current" else "UNKNOWN"

    @property
    def current_entities(self) -> list[Entity]:
        return [each for each in self.entities if self.standing(each.id).status == "current"]

    @property
    def troubled(self) -> dict[str, Standing]:
        return {name: each for name, each in sorted(self._standings.items()) if each.is_troubled}

    def path_of(self, citation: Citation) -> str:
        """Return the path that the cited file has now."""
        if self._hash_of(citation.path) == citation.file_sha256:
            return citation.path
        return self._moves.get(citation.path, citation.path)

    def files_of(self, name: str) -> set[str]:
        return {self.path_of(citation) for citation in self.history.cited_by(name)}

    def staleness(self, citation: Citation) -> str:
        """Return why a citation is stale, or "" while its file is as it was."""
        path = self.path_of(citation)
        now = self._hash_of(path)
        if now == citation.file_sha256:
            return ""
        return f"{path} has changed" if now else f"{path} is no longer in the map"

    def _assess(self) -> dict[str, Standing]:
        history = self.history
        found = {name: Standing("superseded", why) for name, why in history.withdrawn.items()}
        stale = {}
        for name in history.statements:
            if reason := next(filter(None, map(self.staleness, history.cited_by(name))), ""):
                stale[name] = reason
                found.setdefault(name, Standing("stale", reason))
        for name, reason in self._contradictions():
            found.setdefault(name, Standing("conflicting", reason))
        for name, reason in self._connected(stale):
            found.setdefault(name, Standing("quarantined", reason))
        for relation in self.relations:
            for end in (relation.source, relation.target):
                if end in found:
                    reason = f"its end {end} is {found[end].status}"
                    found.setdefault(relation.id, Standing("quarantined", reason))
        return found

    def _contradictions(self) -> Iterable[tuple[str, str]]:
        for name, statements in self.history.statements.items():
            if len(statements) > 1:
                yield name, f"{len(statements)} responses say different things"
        for relation in self.relations:
            if relation.kind == "contradicts":
                yield relation.source, f"it contradicts {relation.target}"
                yield relation.target, f"{relation.source} contradicts it"

    def _connected(self, stale: Mapping[str, str]) -> Iterable[tuple[str, str]]:
        """Yield a stale claim's neighbours, and all that rests on it however indirectly."""
        resting_on = defaultdict(list)
        in_doubt = dict.fromkeys(stale)
        for relation in self.relations:
            resting_on[relation.target].append(relation.source)
            if relation.id in stale:
                in_doubt[relation.source] = None
                yield relation.source, f"its relation {relation.id} is stale"
                yield relation.target, f"its relation {relation.id} is stale"
            elif relation.source in stale:
                yield relation.target, f"it is connected to {relation.source}, whose source changed"
        pending = list(in_doubt)
        for name in pending:
            for dependent in resting_on[name]:
                if dependent not in in_doubt:
                    in_doubt[dependent] = None
                    pending.append(dependent)
                    yield dependent, f"it rests on {name}, which is in doubt"


def _content(claim: Claim) -> tuple[str, ...]:
    ends = (claim.source, claim.target) if isinstance(claim, Relation) else ()
    return claim.kind, " ".join(claim.summary.split()), *ends
