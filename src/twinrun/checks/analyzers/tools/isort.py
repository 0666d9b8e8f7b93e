"""isort. A file is one finding, so one that was already unsorted stays old."""

import re
from collections.abc import Iterator

from twinrun.checks.analyzers import Analyzer, Launch, NothingChecked, Stopped
from twinrun.model.finding import Observation
from twinrun.system.process import Completed

_UNSORTED = re.compile(r"ERROR\S*: (.+?) Imports are incorrectly sorted")


class Isort(Analyzer):
    program = ("isort",)
    suffixes = (".py", ".pyi", ".pyx", ".pxd", ".isort.cfg")
    widening = "(supported-)?extensions?"
    dropped = (
        "-c --check --check-only --df --diff --color -q --quiet -v --verbose --interactive"
        " -rc --recursive -y --apply --om --only-modified --filter-files"
    )
    # With --filename, it would pass over a file that is not yet there.
    from_stdin = ("-",)

    def fixing(self, launch: Launch) -> list[str]:
        return ["--quiet"]

    def arguments(self, launch: Launch) -> list[str]:
        # Only when verbose does isort say that it looked at a file.
        arguments = ["--check-only", "--verbose"]
        return [*arguments, "--filter-files"] if launch.filters_targets else arguments

    def read(self, launch: Launch, completed: Completed) -> Iterator[Observation]:
        unsorted = _UNSORTED.findall(completed.output)
        for file in unsorted:
            yield launch.observe(file, "unsorted", "`isort` would change its imports")
        if "Traceback (most recent launch last)" in completed.stderr:
            raise Stopped
        says_nothing_of_sorted_files = "only_modified" in str(launch.settings)
        if (
            completed.ok
            and "Looks Good" not in completed.stdout
            and not says_nothing_of_sorted_files
        ):
            raise NothingChecked


CHECK = Isort()
