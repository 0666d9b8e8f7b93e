"""The trust table: where each kind of work may run."""

from twinrun.model.check import ExecutedOn
from twinrun.runtime import sandbox
from twinrun.runtime.session import Trust, Work
from twinrun.system.errors import UnavailableError


def place(work: Work, trust: Trust) -> ExecutedOn:
    """Raises UnavailableError, with the gate that failed, for work that may run nowhere."""
    if work is Work.OWN_CHECK and not trust.untrusted:
        return ExecutedOn.HOST
    try:
        sandbox.verified()
    except UnavailableError as error:
        if trust.untrusted or trust.sandbox_only or work is Work.GENERATED:
            raise
        if work is Work.CONTRACTS:
            return ExecutedOn.HOST
        if trust.allow_host:
            return ExecutedOn.TRUSTED_HOST
        remedy = f"{error.remedy} Or, to run it with no isolation: --allow-trusted-host-execution."
        raise UnavailableError(error.message, remedy) from None
    return ExecutedOn.SANDBOX
