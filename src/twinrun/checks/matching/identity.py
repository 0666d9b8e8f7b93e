"""What makes two observations the same fault."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from twinrun.model.finding import Observation

# Line numbers and measures move with the code. Which argument is wrong does not.
_MEASURE = re.compile(r"(?<![Aa]rgument )\b\d+\b")


def signature(observation: Observation) -> str:
    if observation.signature is not None:
        return observation.signature
    return _without_measures(observation.message)


def finding_ids(check: str, project: str, observations: Iterable[Observation]) -> list[str]:
    """Return ids that survive line shifts. Copies of one fault are numbered in order."""
    seen: Counter[str] = Counter()
    ids = []
    for each in observations:
        how = each.id_signature or signature(each)
        fault = f"{check}\0{project}\0{each.rule}\0{each.path}\0{each.symbol}\0{how}"
        seen[fault] += 1
        text = f"{fault}\0{seen[fault]}".encode(errors="backslashreplace")
        ids.append(hashlib.sha256(text).hexdigest()[:12])
    return ids


def acceptances(
    check: str, project: str, observations: Sequence[Observation], reasons: Mapping[str, str]
) -> list[str | None]:
    """Return the reason for which each observation is accepted, if it is.

    An id from an earlier release does not say which of the differences on a line it is for, so it
    holds only where each of them has an accepted one.
    """
    if not reasons:
        return [None] * len(observations)
    as_released = [replace(each, id_signature=each.former_signature) for each in observations]
    former = [reasons.get(each) for each in finding_ids(check, project, as_released)]
    faults = [(each.rule, each.path, each.symbol, each.former_signature) for each in observations]
    doubtful = {fault for fault, reason in zip(faults, former, strict=True) if reason is None}
    return [
        reasons.get(own, old if fault[-1] and fault not in doubtful else None)
        for own, old, fault in zip(
            finding_ids(check, project, observations), former, faults, strict=True
        )
    ]


@functools.lru_cache(maxsize=4096)
def _without_measures(message: str) -> str:
    return _MEASURE.sub("#", message)
