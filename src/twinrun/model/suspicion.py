"""A finding of the caller's own, which a review puts to the test."""

from typing import Annotated

from msgspec import Meta, Struct

from twinrun.model.finding import Confidence, Severity


class Suspicion(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`path` is from the repository root. A `test` is preferred to a `script`."""

    path: Annotated[str, Meta(min_length=1, max_length=4096)]
    line: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    severity: Severity
    message: Annotated[str, Meta(min_length=1, max_length=10_000)]
    confidence: Confidence | None = None
    test: Annotated[str, Meta(max_length=4096, pattern=r"^(?![-@])[^\x00\n]*$")] | None = None
    script: Annotated[str, Meta(max_length=2**16)] | None = None
