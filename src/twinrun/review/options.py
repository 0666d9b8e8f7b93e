"""How a review runs, as opposed to what it reviews."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from twinrun.model.check import CheckRecord
from twinrun.model.config import Config
from twinrun.model.finding import Finding, Observation
from twinrun.model.suspicion import Suspicion
from twinrun.runtime.session import Trust
from twinrun.source.git import Source


class Listener:
    """Receives a review's progress, from any thread. This base class ignores it."""

    def working(self, what: str) -> None:
        pass

    def check_started(self, name: str) -> None:
        pass

    def proved(self, check: str, observations: Sequence[Observation]) -> None:
        """Take what a check has proved while it still runs. Its findings will hold these too."""

    def check_finished(self, name: str, record: CheckRecord, findings: Sequence[Finding]) -> None:
        pass


class Options(Struct, frozen=True):
    # Flags and --project-config, which beat the repository's configuration.
    overrides: Config = field(default_factory=Config)
    trust: Trust = field(default_factory=Trust)
    # Where an untrusted review takes its configuration and dependencies. By default, base.
    policy: Source | None = None
    # Python that calls the changed code, for the search to start from, by the name of its file.
    seeds: Mapping[str, str] = {}
    suspicions: tuple[Suspicion, ...] = ()
    # The author's own words on the change, by what to call each text.
    context: Mapping[str, str] = {}
    jobs: int | None = None
    # Seconds after which the review stops, and reports what it has.
    time_limit: float | None = None
    use_cache: bool = True
    durations: Mapping[str, float] = {}
    listener: Listener = field(default_factory=Listener)

    @property
    def may_cache(self) -> bool:
        return self.use_cache and not self.trust.untrusted
