"""Add up a tool's runs into one outcome."""

from collections import Counter
from collections.abc import Hashable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from twinrun.model.check import Outcome, Status
from twinrun.model.finding import Observation, Severity
from twinrun.project.files import ProjectFiles
from twinrun.source.git.diff import is_under


class Tally(Struct):
    name: str
    files: ProjectFiles
    # Settings that serve a whole monorepo may leave one of its projects out.
    may_be_excluded: bool
    checked_a_file: bool = False
    # The Pythons that the tool would not check for, though it did for others.
    refused: list[str] = []
    _observations: list[Observation] = []
    _trouble: Outcome | None = None

    def add(self, observations: Iterable[Observation], *, tool_passed: bool) -> None:
        """Add a run's findings, but not those of an earlier run, as for another Python."""
        earlier = Counter(map(_key, self._observations))
        for each in filter(self._is_about_the_project, observations):
            if earlier[_key(each)] > 0:
                earlier[_key(each)] -= 1
            elif tool_passed and each.severity is Severity.P1:
                # The project lets these through, with a threshold or `--exit-zero`.
                self._observations.append(replace(each, severity=Severity.P2))
            else:
                self._observations.append(each)

    def stop(self, status: Status, reason: str, remedy: str) -> None:
        self._trouble = self._trouble or Outcome(status=status, reason=reason, remedy=remedy)

    def outcome(self) -> Outcome:
        if not self.checked_a_file and not self._trouble and self.may_be_excluded:
            return Outcome(status=Status.NOT_APPLICABLE, reason="its settings exclude this project")
        if not self.checked_a_file:
            self.stop(
                Status.FAILED,
                f"{self.name} checked no file",
                f"Look at its excludes, or name the paths in `args` under [checks.{self.name}].",
            )
        # A file that does not parse hides all its other faults.
        unparsed = {e.path for e in self._observations if e.path and e.severity is Severity.P0}
        return replace(
            self._trouble or Outcome(),
            summary=f"refuses Python {', '.join(self.refused)}" if self.refused else None,
            observations=tuple(self._observations),
            blind_spots=tuple(sorted(unparsed)),
        )

    def _is_about_the_project(self, observation: Observation) -> bool:
        """Return whether a finding is in the project. Ignored files are in no snapshot."""
        path, files = observation.path, self.files
        if path is None:
            return True
        return path in files.source.tree and (
            observation.prevented_run or is_under(path, (files.project,))
        )


def _key(seen: Observation) -> Hashable:
    return seen.path, seen.line, seen.column, seen.rule, seen.message
