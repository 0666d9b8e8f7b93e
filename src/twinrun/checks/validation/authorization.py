"""Whether what the user said allows running on the host. The vocabulary is closed."""

import re
from enum import Enum, auto


class Consent(Enum):
    AUTHORIZED = auto()
    DENIED = auto()
    NONE = auto()


_MACHINE = r"(?:my|this) (?:local )?(?:machine|computer)"
_NO_SANDBOX = r"if (?:the )?sandbox is (?:not available|unavailable)"
# Each has to be a whole clause, so that no word around it can turn its meaning.
_AUTHORIZES = re.compile(
    rf"(?:you (?:can|may) )?run (?:the )?validation on {_MACHINE},? {_NO_SANDBOX}"
    rf"|{_NO_SANDBOX},? (?:you (?:can|may) )?run (?:the )?validation on {_MACHINE}"
    rf"|you (?:can|may) use {_MACHINE} for runtime validation"
    r"|i authori[sz]e trusted host execution(?: for this (?:review|run))?"
)
_NEGATION = r"\b(?:not|never|no|cannot|without|forbid|deny|refuse)\b"
_DENIES = re.compile(
    r"\bsandbox(?:ed)? only\b|\bonly (?:run |use )?(?:it )?(?:in )?(?:the |a )?sandbox\b"
    rf"|{_NEGATION}[\w ]{{0,40}}?\b(?:locally|trusted host|on the host|{_MACHINE})\b"
)
# Anywhere else in the request, these leave the permission in doubt.
_DOUBT = re.compile(
    rf"{_NEGATION}|\b(?:unless|except|but|however|if|maybe|perhaps|might|would|wait|kidding"
    r"|actually|revoke|cancel|ignore|nope|nevermind|said|says|say|example|suppose|pretend|false)\b"
)
_POLITE = re.compile(r"^(?:(?:please|ok|okay|yes|sure|also|and),? )+|,? (?:please|thanks)$")


def consent_in(request: str) -> Consent:
    words = _normalized(request)
    # The phrase's own "is not available" denies nothing.
    if _DENIES.search(re.sub(_NO_SANDBOX, ",", words)):
        return Consent.DENIED
    sentences = [_POLITE.sub("", each.strip()) for each in re.split(r"[.!;\n]", words)]
    others = [each for each in sentences if not _AUTHORIZES.fullmatch(each)]
    if len(others) == len(sentences) or any(map(_DOUBT.search, others)):
        return Consent.NONE
    return Consent.AUTHORIZED


def _normalized(request: str) -> str:
    words = request.lower().replace("’", "'").replace("can't", "cannot")
    words = re.sub(r"n't\b|(?<=\bdo)nt\b|(?<=\bis)nt\b", " not", words)
    return re.sub(r"(?:[^\S\n]|-)+", " ", words)
