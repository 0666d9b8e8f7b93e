"""What was asked for."""

from enum import StrEnum

from msgspec import Struct


class Scope(StrEnum):
    AUTO = "auto"
    WORKTREE = "worktree"
    INDEX = "index"
    RANGE = "range"
    FULL = "full"


class Depth(StrEnum):
    QUICK = "quick"
    STANDARD = "standard"
    DEEP = "deep"

    def includes(self, other: "Depth") -> bool:
        order = list(Depth)
        return order.index(self) >= order.index(other)


class Shard(Struct, frozen=True):
    """Part `index` of `count`, from 1."""

    index: int
    count: int


class Request(Struct, frozen=True, kw_only=True):
    scope: Scope = Scope.AUTO
    depth: Depth = Depth.STANDARD
    base_ref: str | None = None
    head_ref: str | None = None
    # From the repository root.
    paths: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    shard: Shard | None = None
    all_tests: bool = False
    select_tests: bool = False
    expect_same_behavior: bool = False
    untrusted: bool = False
    pull_request: int | None = None

    @property
    def selects_tests(self) -> bool:
        """Tell whether tests that the change cannot seem to reach may be left out."""
        return not self.all_tests and (self.select_tests or self.depth is Depth.QUICK)
