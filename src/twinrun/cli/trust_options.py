"""The options that say what may run on the host. They are the only way to say it."""

import functools
from typing import Any

import click

from twinrun.checks.validation.authorization import Consent, consent_in
from twinrun.cli.options import Decorated, stacked
from twinrun.runtime.session import Trust

_options = stacked(
    click.option(
        "--allow-trusted-host-execution",
        "allow_host",
        is_flag=True,
        help="If there is no sandbox, run declared commands and reproductions with no isolation.",
    ),
    click.option(
        "--request",
        "words",
        metavar="WORDS",
        help="What the user said, which may allow or forbid that.",
    ),
    click.option("--sandbox-only", is_flag=True, help="Refuse every fallback to the host."),
)


def trust_options(function: Decorated) -> Decorated:
    """Add the options, and pass them to the command as `trust`."""

    @functools.wraps(function)
    def collect(
        *args: Any, allow_host: bool, words: str | None, sandbox_only: bool, **kwargs: Any
    ) -> Any:
        if words:
            consent = consent_in(words)
            allow_host |= consent is Consent.AUTHORIZED
            sandbox_only |= consent is Consent.DENIED
        trust = Trust(allow_host=allow_host and not sandbox_only, sandbox_only=sandbox_only)
        return function(*args, trust=trust, **kwargs)

    return _options(collect)
