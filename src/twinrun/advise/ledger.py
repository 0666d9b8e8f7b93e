"""What was spent: one file for each call to a model, in a folder for each day (UTC).

An entry is written before its call, at the estimate, and replaced after it. A run that is killed
leaves the estimate standing.
"""

import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from twinrun.advise import storage
from twinrun.advise.providers.protocol import Dollars, Price, ProviderAnswer, Tokens
from twinrun.advise.result import Spending
from twinrun.system import locks

_log = logging.getLogger(__name__)

CAVEAT = "Costs are estimates, not a billing limit: set one with your provider."


class LedgerEntry(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    at: datetime
    run: str
    attempt: int
    repository: str
    subject: str
    arm: str
    rubric: str
    provider: str
    model: str
    usd: Dollars
    # Where the figure is from.
    source: Literal["estimate", "tokens", "provider"] = "estimate"
    outcome: Literal["unfinished", "answered", "failed"] = "unfinished"
    usage: Tokens | None = None


class OverBudgetError(Exception):
    pass


def entries(storage_dir: Path, day: str = "*") -> Iterator[LedgerEntry]:
    for file in sorted(storage_dir.glob(f"ledger/{day}/[!.]*.json")):
        yield storage.load(file, LedgerEntry)


class Account(Struct):
    """One run's part of the ledger. The daily cap is shared by every repository and arm."""

    storage_dir: Path
    run: str
    repository: str
    subject: str
    arm: str
    budget: float
    daily_cap: float
    _own: dict[int, LedgerEntry] = {}

    def spent(self, rubric: str | None = None) -> float:
        own = list(self._own.values())  # Another call may add one meanwhile.
        return round(sum(e.usd for e in own if rubric in (None, e.rubric)), 6)

    def left(self) -> float:
        return min(self._limits().values())

    def spending(self) -> Spending:
        return Spending(self.spent(), self.budget, self._spent_today(), self.daily_cap)

    def reserve(
        self, rubric: str, provider: str, model: str, estimate: float
    ) -> tuple[LedgerEntry, float]:
        """Record the estimate, and return its entry and the money left. Raise if it is too much."""
        with locks.locked(self.storage_dir / "ledger.lock"):
            limits = self._limits()
            for limit, left in limits.items():
                if estimate and estimate > round(left, 6):
                    raise OverBudgetError(
                        f"a call is estimated at ${estimate:.2f}, and {limit} has "
                        f"${max(left, 0):.2f} left"
                    )
            entry = LedgerEntry(
                at=storage.now(),
                run=self.run,
                attempt=len(self._own) + 1,
                repository=self.repository,
                subject=self.subject,
                arm=self.arm,
                rubric=rubric,
                provider=provider,
                model=model,
                usd=estimate,
            )
            self._write(entry)
        return entry, min(limits.values())

    def settle(self, entry: LedgerEntry, response: ProviderAnswer, price: Price) -> None:
        """Replace the estimate with the call's cost, if the answer tells it."""
        outcome = "failed" if response.failure else "answered"
        entry = replace(entry, outcome=outcome, usage=response.usage)
        if response.cost is not None:
            entry = replace(entry, usd=response.cost, source="provider")
        elif response.usage and response.usage != Tokens():
            entry = replace(entry, usd=round(max(price.of(response.usage), 0), 6), source="tokens")
        if response.timed_out:  # The turn that was cut off is in no count.
            entry = replace(entry, usd=max(entry.usd, self._own[entry.attempt].usd))
        self._write(entry)

    def _limits(self) -> dict[str, float]:
        return {
            f"the budget of ${self.budget:.2f}": self.budget - self.spent(),
            f"the daily cap of ${self.daily_cap:.2f}": self.daily_cap - self._spent_today(),
        }

    def _write(self, entry: LedgerEntry) -> None:
        _log.info(
            "call %d is %s: $%.4f, by %s", entry.attempt, entry.outcome, entry.usd, entry.source
        )
        self._own[entry.attempt] = entry
        name = f"{entry.at:%Y-%m-%d}/{entry.run}-{entry.attempt:02}.json"
        storage.save(self.storage_dir / "ledger" / name, entry)

    def _spent_today(self) -> float:
        return round(sum(e.usd for e in entries(self.storage_dir, f"{storage.now():%Y-%m-%d}")), 6)
