"""What makes two observations the same fault."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable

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


@functools.lru_cache(maxsize=4096)
def _without_measures(message: str) -> str:
    return _MEASURE.sub("#", message)
