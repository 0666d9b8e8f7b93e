"""The error for a project whose environment cannot be prepared."""

from twinrun.model.project import Capability, Failure
from twinrun.system.errors import UnavailableError
from twinrun.system.redact import redact


class PreparationError(UnavailableError):
    def __init__(
        self,
        capability: Capability,
        message: str,
        remedy: str,
        candidates: tuple[str, ...] = (),
        detail: str | None = None,
    ) -> None:
        self.failure = redact(Failure(capability, message, remedy, candidates, detail))
        super().__init__(self.failure.message, self.failure.remedy)

    @classmethod
    def of(cls, failure: Failure) -> "PreparationError":
        return cls(
            failure.capability, failure.message, failure.remedy, failure.candidates, failure.detail
        )
