"""Supersede stale claims with the same words, where the lines that they cite are the same."""

import difflib
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from twinrun.codemap.evidence import cite, content_hash, read_citable
from twinrun.codemap.schema import (
    AnyClaim,
    Citation,
    Response,
    Review,
    with_evidence,
)
from twinrun.codemap.state import REAFFIRMATION, MapState
from twinrun.source.git.repository import run_git
from twinrun.system import userfiles
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

_METHOD = "Reaffirmed after its file changed, since the cited lines are the same."


class Reaffirmation(Struct, frozen=True, kw_only=True):
    schema_version: int = 1
    written: bool = False
    # How each cited file changed, as a diff. It is empty if Git does not hold the earlier text.
    changes: dict[str, str]
    reaffirmed: tuple[str, ...]
    # Why each of the other claims stays stale, or needed nothing.
    refused: dict[str, str]
    passed_over: dict[str, str]
    still_in_doubt: tuple[str, ...] = ()


def reaffirm(
    state: MapState, names: Sequence[str], reviewer: str
) -> tuple[Reaffirmation, Response]:
    """Return what can be reaffirmed, and the response that records it. No name means all."""
    claims, mover = state.claims, _Mover(state)
    for name in names:
        if name not in claims.history.statements:
            remedy = userfiles.suggest(name, set(claims.history.statements))
            raise InputError(
                f"the map has no claim `{name}`", remedy or "See `twinrun map status`."
            )
    stale = [name for name, standing in claims.troubled.items() if standing.status == "stale"]
    chosen, refused, passed_over = [], {}, {}
    moved: dict[str, Citation] = {}
    for name in dict.fromkeys(names or stale):
        standing = claims.standing(name)
        if standing.status == "current":
            passed_over[name] = "it is already current"
        elif standing.status == "quarantined":
            passed_over[name] = f"its own lines are fresh, and {standing.reason}"
        elif standing.status != "stale" or len(claims.history.statements[name]) > 1:
            refused[name] = f"it is {'conflicting' if name in stale else standing.status}"
        else:
            found = {each: mover.now(each) for each in claims.history.cited_by(name)}
            if lost := next((old for old, new in found.items() if not new), None):
                refused[name] = f"{lost.path}:{lost.start}-{lost.end} is not as it was cited"
            else:
                chosen.append(name)
                moved |= {old.id: new for old, new in found.items() if new}

    def restated(claim: AnyClaim) -> AnyClaim:
        ids = {old: new.id for old, new in moved.items()}
        return replace(with_evidence(claim, ids), supersedes=(claim.id,))

    response = Response(
        schema_version=1,
        task_id=REAFFIRMATION,
        snapshot=state.listing.snapshot,
        entities=tuple(restated(each) for each in claims.entities if each.id in chosen),
        relations=tuple(restated(each) for each in claims.relations if each.id in chosen),
        evidence=tuple(dict.fromkeys(moved.values())),
        gaps=(),
        review=Review(status="source-reviewed", reviewer=redact(reviewer), method=_METHOD),
    )
    changes = redact(mover.changes)
    return Reaffirmation(
        changes=changes, reaffirmed=tuple(chosen), refused=refused, passed_over=passed_over
    ), response


class _Mover:
    """Finds cited lines in their files as these are now, and keeps each file's diff."""

    def __init__(self, state: MapState) -> None:
        self._state = state
        self._earlier: dict[str, list[bytes] | None] = {}
        self.changes: dict[str, str] = {}

    def now(self, citation: Citation) -> Citation | None:
        path = self._state.claims.path_of(citation)
        if path not in self._state.listing.blobs:
            return None
        data = read_citable(self._state.listing.source, path)
        if not self._state.claims.staleness(citation):
            return cite(path, data, citation.start, citation.end)
        if citation.file_sha256 not in self._earlier:
            self._earlier[citation.file_sha256] = self._read_earlier(citation)
        old, new = self._earlier[citation.file_sha256], data.splitlines()
        self.changes.setdefault(path, _diff(old, new) if old else "")
        start = _new_start(citation, old, new)
        return cite(path, data, start, start + citation.end - citation.start) if start else None

    def _read_earlier(self, citation: Citation) -> list[bytes] | None:
        root = self._state.listing.source.repository.root
        history = self._state.stored.manifest.responses
        for blob in {each.files[citation.path] for each in history if citation.path in each.files}:
            data = run_git(root, "cat-file", "blob", "--end-of-options", blob).stdout
            if content_hash(data) == citation.file_sha256:
                return data.splitlines()
        return None


def _new_start(citation: Citation, old: list[bytes] | None, new: list[bytes]) -> int | None:
    """Return where the cited lines start now, unless they changed or a copy could be meant."""
    if old:
        for was, now, size in difflib.SequenceMatcher(None, old, new, False).get_matching_blocks():
            if was < citation.start and citation.end <= was + size:
                return citation.start + now - was
        if len(_starts(citation, old)) > 1:
            return None
    starts = _starts(citation, new)
    return starts[0] if len(starts) == 1 else None


def _starts(citation: Citation, lines: list[bytes]) -> list[int]:
    size = citation.end - citation.start + 1
    return [
        at + 1
        for at in range(len(lines) - size + 1)
        if content_hash(b"\n".join(lines[at : at + size])) == citation.excerpt_sha256
    ]


def _diff(old: list[bytes], new: list[bytes]) -> str:
    before, after = ([line.decode(errors="replace") for line in side] for side in (old, new))
    return "\n".join(list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:])
