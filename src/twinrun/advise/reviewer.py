"""Choose the model, and call it within the budget and in a private home folder."""

import math
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise.ledger import Account
from twinrun.advise.prompt import Prompt
from twinrun.advise.providers import PROVIDERS
from twinrun.advise.providers.local import is_loopback
from twinrun.advise.providers.protocol import (
    Access,
    Auth,
    Price,
    Provider,
    ProviderAnswer,
    ProviderCall,
    Tokens,
)
from twinrun.advise.request import AdviceRequest, Preferences
from twinrun.advise.result import Estimate
from twinrun.system import redact, store, userfiles
from twinrun.system.errors import InputError, TwinrunError

_FREE = Price(0, 0)
_DAILY_CAP_USD = 20.0
_TIMEOUT_MINUTES = 30
_CHARACTERS_A_TOKEN = 3
_LONGEST_FAILURE = 400
# What a call is assumed to use beyond its prompt, as the model reads around the change.
_EXTRA_TOKENS = Tokens(input=30_000, output=4_000, cached=100_000)


class Reviewer(Struct, frozen=True):
    name: str
    provider: Provider
    access: Access
    price: Price
    preferences: Preferences

    @property
    def is_paid(self) -> bool:
        return self.provider.price is not None or self.price.of(_EXTRA_TOKENS) > 0

    def estimate(self, prompt: Prompt) -> float:
        return _reservation(self.price, prompt, self.preferences) if self.is_paid else 0.0

    def ask(
        self,
        rubric: str,
        prompt: Prompt,
        account: Account,
        workspace: Path,
        home: Path,
        share: float,
    ) -> ProviderAnswer:
        """Call the model and record the cost, or raise OverBudgetError before calling.

        `share` is the most that it may spend, since other calls may run beside it.
        """
        entry, left = account.reserve(rubric, self.name, self.access.model, self.estimate(prompt))
        timeout = 60 * (self.preferences.timeout_minutes or _TIMEOUT_MINUTES)
        budget_left = min(left, share) if self.is_paid else None
        store.remove(home)
        home.mkdir(mode=0o700, parents=True)
        try:
            call = ProviderCall(
                self.access,
                prompt.text,
                workspace,
                home,
                timeout,
                budget_left,
                self.price,
                prompt.trusted,
            )
            response = self.provider.ask(call)
        except TwinrunError as error:  # It never started.
            response = ProviderAnswer(failure=error.message, permanent=True, cost=0)
        finally:
            store.remove(home)
        account.settle(entry, response, self.price)
        if response.failure:  # Masked first, so that the cut cannot leave half a secret.
            return replace(response, failure=redact.redact(response.failure)[:_LONGEST_FAILURE])
        return response


def estimate_of(prompts: Sequence[Prompt], preferences: Preferences) -> Estimate:
    """Return what the prompts would take. It needs no program and no credential."""
    provider = PROVIDERS.get(preferences.provider or "")
    model = preferences.model or (provider.default_model if provider else None)
    price = (preferences.prices or {}).get(model or "") or (provider.price if provider else None)
    return Estimate(
        calls=len(prompts),
        prompt_tokens=sum(_tokens(each.text) for each in prompts),
        shared_tokens=max((_tokens(each.trusted + each.material) for each in prompts), default=0),
        usd=round(sum(_reservation(price, p, preferences) for p in prompts), 2) if price else None,
    )


def _reservation(price: Price, prompt: Prompt, preferences: Preferences) -> float:
    usage = _EXTRA_TOKENS + Tokens(input=_tokens(prompt.text))
    return preferences.reserve_usd or max(round(price.of(usage), 2), 0.01)


def _tokens(text: str) -> int:
    return len(text) // _CHARACTERS_A_TOKEN


def limits(request: AdviceRequest) -> tuple[float, float]:
    """Return the run's budget, which is 0 by default, and the daily cap."""
    preferences = request.preferences
    budget = request.shadow_budget_usd if request.shadow else preferences.budget_usd
    cap = _DAILY_CAP_USD if preferences.daily_cap_usd is None else preferences.daily_cap_usd
    for flag, amount in ((_budget_flag(request), budget or 0), ("--daily-cap-usd", cap)):
        if not 0 <= amount < math.inf:
            raise InputError(f"{flag} {amount} is not an amount of money", "Give one, such as 5.")
    return budget or 0.0, cap


def choose_reviewer(request: AdviceRequest) -> Reviewer | None:
    """Return the checked provider and model, or None for a dry run."""
    preferences, name = request.preferences, request.preferences.provider
    known = f"The providers are {', '.join(PROVIDERS)}."
    if name is not None and name not in PROVIDERS:
        remedy = userfiles.suggest(name, set(PROVIDERS)) or known
        raise InputError(f"there is no provider `{name}`", remedy)
    if request.dry_run:
        return None
    if name is None:
        raise InputError("name a model with --provider, or call none with --dry-run", known)
    provider = PROVIDERS[name]
    model = preferences.model or provider.default_model
    if not model or model.startswith("-"):
        raise InputError(f"the provider `{name}` needs a model's name", "Give it with --model.")
    access = Access(model, preferences.auth or Auth.SUBSCRIPTION, _address(preferences.base_url))
    price = (preferences.prices or {}).get(model) or provider.price or _unpriced(access)
    reviewer = Reviewer(name, provider, access, price, preferences)
    if reviewer.is_paid and not limits(request)[0]:
        flag = _budget_flag(request)
        raise InputError(
            f"`{name}` is a paid provider, and needs a positive {flag}",
            f"Say what this run may spend, such as `{flag} 5`. A subscription's use counts too.",
        )
    provider.check(access)
    return reviewer


def _budget_flag(request: AdviceRequest) -> str:
    return "--shadow-budget-usd" if request.shadow else "--budget-usd"


def _address(url: str | None) -> str | None:
    if url is None:
        return None
    redact.remember(redact.secrets_in({"url": url}))
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise InputError(f"--base-url {url} is not a URL", "Write it as http://HOST:PORT/v1.")


def _unpriced(access: Access) -> Price:
    """Return a price of zero, but refuse a remote server with a key, which may charge."""
    if access.auth is Auth.API and access.base_url and not is_loopback(access.base_url):
        raise InputError(
            f"the price of `{access.model}` is not known, so no budget can be kept",
            f'In --operator-config, add prices."{access.model}" = {{ input = 0, output = 0 }} '
            "with its dollars for a million tokens.",
        )
    return _FREE
