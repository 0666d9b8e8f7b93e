"""Programs to start from: what the project's tests and documents do, on either side."""

from twinrun.checks.behavior.seeds.collect import SeedCollector, Seeds

__all__ = ["SeedCollector", "Seeds"]
