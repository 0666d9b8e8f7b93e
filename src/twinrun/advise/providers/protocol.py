"""The interface of a provider, with the values that it takes and returns."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Protocol

from msgspec import Meta, Struct

Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]

# A bad credential, no credit, or no such model: the next rubric would fare no better.
_PERMANENT_STATUSES = (401, 402, 403, 404)


class Auth(StrEnum):
    SUBSCRIPTION = "subscription"
    API = "api"


class Tokens(Struct, frozen=True):
    """Counts of tokens. `input` leaves out those read from a cache."""

    input: int = 0
    output: int = 0
    cached: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input, self.output + other.output, self.cached + other.cached
        )


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """Dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None

    def of(self, usage: Tokens) -> float:
        cached = self.input if self.cached is None else self.cached
        return (usage.input * self.input + usage.output * self.output + usage.cached * cached) / 1e6


class Access(Struct, frozen=True):
    """A model, its server, and the kind of credential to use."""

    model: str
    auth: Auth = Auth.SUBSCRIPTION
    base_url: str | None = None


class ProviderCall(Struct, frozen=True):
    access: Access
    prompt: str
    # What the model may read.
    workspace: Path
    # Empty and private. It stands in for the user's home, and lasts for this call.
    home: Path
    timeout: float
    # What is left of the budget, for a provider that can stop at it. None where it is free.
    budget_left: float | None
    price: Price
    # The start of the prompt: the same in every call of a run, and free of the change's own text.
    trusted: str = ""


class ProviderAnswer(Struct, frozen=True):
    """The model's text, or a failure. `usage` and `cost` are None where they are not known."""

    text: str = ""
    failure: str | None = None
    # Whether the failure would meet every other call too.
    permanent: bool = False
    timed_out: bool = False
    usage: Tokens | None = None
    cost: float | None = None


class Provider(Protocol):
    @property
    def default_model(self) -> str | None: ...

    @property
    def price(self) -> Price | None:
        """Return the price, or None if the provider charges nothing."""

    def check(self, access: Access) -> None:
        """Raise if the program or the credential is missing. Starts and sends nothing."""

    def ask(self, call: ProviderCall) -> ProviderAnswer: ...


def is_permanent(status: int | None) -> bool:
    return status in _PERMANENT_STATUSES


def timed_out(call: ProviderCall, usage: Tokens | None = None) -> ProviderAnswer:
    failure = f"no answer within {call.timeout / 60:g} minutes"
    return ProviderAnswer(failure=failure, timed_out=True, usage=usage)
