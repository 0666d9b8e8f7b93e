"""What one run of the tests is to do. Paths are from the repository root."""

from msgspec import Struct

from twinrun.model.request import Shard


class RunPlan(Struct, frozen=True, kw_only=True):
    """By default: every test, in the project's own order, with no coverage and no tracing."""

    # Just these tests, in this order, and then all those of any file named here.
    only: tuple[str, ...] | None = None
    # Every test up to the last of these.
    through: tuple[str, ...] = ()
    # Tests to leave out. Naming those, and not the others, lets a test that is not known run.
    skip: tuple[str, ...] = ()
    # Collect only these files.
    files: tuple[str, ...] | None = None
    # Unless all of these compile, `skip` and `files` are dropped.
    must_compile: tuple[str, ...] = ()
    shard: Shard | None = None
    durations: dict[str, float] = {}
    # In one process, whatever the project asks of pytest-xdist.
    serial: bool = False
    stop_at_failure: bool = False
    # Leave the project's pytest-cov options in force.
    coverage: bool = False
    trace: bool = False
    # With `trace`: the tests to pass over, since what they touch is known.
    untraced: tuple[str, ...] = ()
    # With `trace`: report the lines that run in the code around these.
    lines: dict[str, tuple[int, ...]] = {}
    # A file in the session's scratch folder that asks for the tests to be replayed and observed.
    replay: str | None = None
