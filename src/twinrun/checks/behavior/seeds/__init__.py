"""Programs to start from: what the project's tests and documents do, on either side."""

from twinrun.checks.behavior.seeds.supply import Seeds, Supply

__all__ = ["Seeds", "Supply"]
