"""Read a verdict from a model's answer. Only what follows the one-time marker counts."""

import json
import re
import secrets
import textwrap
from collections.abc import Iterator
from typing import Any

from twinrun.advise.result import Claim, Judgement, Ruling, Verdict
from twinrun.model.finding import Confidence, Severity
from twinrun.system.redact import redact

_MOST_FINDINGS = 20
_MOST_SEEDS = 10
_LONGEST_TEXT = 2000
_LONGEST_SCRIPT = 20_000
# A model may claim these. Only a run can set the others.
_OWN_CONFIDENCES = (Confidence.EXTERNAL_CONTRACT_UNVALIDATED, Confidence.INSUFFICIENT_CONTEXT)


class NoVerdictError(Exception):
    pass


def new_marker() -> str:
    """Return a random marker, which the reviewed commits cannot contain."""
    return f"TWINRUN-VERDICT-{secrets.token_hex(16)}"


def read_answer(text: str, marker: str) -> Judgement:
    """Parse the answer: strictly for the verdict, and leniently for a finding's fields."""
    # Models like to put the marker in bold, and the object in a code fence.
    starts = [m.end() for m in re.finditer(rf"{marker}[\s*_`:]*(?:json\s*)?(?=\{{)", text)]
    if not starts:
        raise NoVerdictError(
            "no JSON object follows the marker" if marker in text else "it lacks the marker"
        )
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    try:
        answer, _ = decoder.raw_decode(text, starts[-1])
    except (ValueError, RecursionError) as error:
        raise NoVerdictError(f"its JSON is broken ({error})") from None
    verdict, findings = answer.get("verdict"), answer.get("findings") or []
    if verdict not in list(Verdict):
        raise NoVerdictError("its `verdict` is none of those allowed")
    if not isinstance(findings, list):
        raise NoVerdictError("its `findings` are not a list")
    claims = sorted(map(_claim, findings), key=lambda claim: claim.severity)
    return Judgement(
        verdict=Verdict(verdict),
        summary=_text(answer.get("summary")) or "",
        findings=tuple(claims[:_MOST_FINDINGS]),
        rulings=tuple(_rulings(_items(answer.get("differences")))),
        seeds=tuple(_seeds(_items(answer.get("seeds"))))[:_MOST_SEEDS],
    )


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _rulings(given: list[Any]) -> Iterator[Ruling]:
    for each in (each for each in given if isinstance(each, dict)):
        name, word = _text(each.get("id")), each.get("ruling")
        if name and word in ("intended", "unintended", "unclear"):
            yield Ruling(name, word, _text(each.get("reason")) or "")


def _seeds(given: list[Any]) -> Iterator[str]:
    texts = (_text(each, _LONGEST_SCRIPT + 1) for each in given)
    return (text for text in texts if text and len(text) <= _LONGEST_SCRIPT)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(merged := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return merged


def _claim(finding: object) -> Claim:
    fields = finding if isinstance(finding, dict) else {"message": finding}
    if not (message := _text(fields.get("message"))):
        raise NoVerdictError("a finding has no `message`")
    severity, confidence = str(fields.get("severity")).upper(), fields.get("confidence")
    path, script = _text(fields.get("path")), _text(fields.get("script"), _LONGEST_SCRIPT + 1)
    line = re.match(r"[1-9]\d{0,7}", str(fields.get("line")))
    test = _text(fields.get("test"))
    return Claim(
        message=message,
        severity=Severity(severity) if severity in list(Severity) else Severity.P2,
        path=path,
        line=int(line[0]) if line else None,
        fix=_text(fields.get("fix")),
        test=test,
        # Half a script could pass, and so disprove a true finding.
        script=script if script and len(script) <= _LONGEST_SCRIPT and not test else None,
        confidence=next((c for c in _OWN_CONFIDENCES if c == confidence), Confidence.CREDIBLE),
    )


def _text(value: object, longest: int = _LONGEST_TEXT) -> str | None:
    if not isinstance(value, str):
        return None
    return (
        textwrap.dedent(redact(value)).strip()[:longest].encode(errors="replace").decode() or None
    )
