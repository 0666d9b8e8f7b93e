"""Errors that a user can act on. Library code raises them; only the CLI prints them."""


class TwinrunError(Exception):
    """What went wrong, and what to do about it."""

    exit_code = 3

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy


class InputError(TwinrunError):
    """A usage error, or input that twinrun refuses."""

    exit_code = 2


class UnavailableError(TwinrunError):
    """Something that the work needs is missing: a tool, an environment, the sandbox."""


class DamagedCacheError(UnavailableError):
    """Work failed on a damaged cache. The damage is removed, so a second try can succeed."""
