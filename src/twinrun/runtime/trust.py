"""The trust table: where each kind of work may run, and which gates it needs."""

import logging

from twinrun.model.check import ExecutedOn
from twinrun.runtime import sandbox
from twinrun.runtime.session import Trust, Work
from twinrun.system.errors import UnavailableError

_log = logging.getLogger(__name__)


def place(work: Work, trust: Trust) -> ExecutedOn:
    """Return where some work runs. Raises UnavailableError if it may run nowhere."""
    found = _place(work, trust)
    _log.info("work of the kind `%s` runs on: %s", work.name.lower(), found)
    return found


def _place(work: Work, trust: Trust) -> ExecutedOn:
    if work is Work.OWN_CHECK and not trust.untrusted:
        return ExecutedOn.HOST
    try:
        sandbox.verified(sandbox.ISOLATION if trust.untrusted else sandbox.CONTAINMENT)
    except UnavailableError as error:
        _log.info("there is no sandbox: %s", error.message)
        if trust.untrusted or trust.sandbox_only or work is Work.GENERATED:
            raise
        if work in (Work.CONTRACTS, Work.OBSERVED):
            return ExecutedOn.HOST
        if trust.allow_host:
            return ExecutedOn.TRUSTED_HOST
        remedy = f"{error.remedy} Or, to run it with no isolation: --allow-trusted-host-execution."
        raise UnavailableError(error.message, remedy) from None
    return ExecutedOn.SANDBOX
