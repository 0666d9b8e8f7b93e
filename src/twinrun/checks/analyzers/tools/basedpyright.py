"""basedpyright, which brings its own Node.js."""

from collections.abc import Mapping

from twinrun.checks.analyzers import Launch
from twinrun.checks.analyzers.setup import Setup
from twinrun.checks.analyzers.tools.pyright import Pyright
from twinrun.project.discovery.arguments import values_of
from twinrun.project.files import join
from twinrun.runtime.side import Side

_BASELINE = ".basedpyright/baseline.json"


class BasedPyright(Pyright):
    program = ("basedpyright",)
    suffixes = (".py", ".pyi", ".ipynb", _BASELINE)

    def extras(self, side: Side, setup: Setup) -> str:
        return ""

    def arguments(self, launch: Launch) -> list[str]:
        arguments = super().arguments(launch)
        configured = str(launch.settings.get("baselineFile", _BASELINE))
        name = next(iter(values_of(launch.options, ["--baselinefile"])), configured)
        baseline = launch.files.source.read(join(launch.folder, name))
        if baseline is None:
            return arguments
        # It rewrites its baseline as soon as an old error is gone, so it gets a copy.
        return [*arguments, "--baselinefile", launch.scratch_file("baseline.json", baseline)]

    def environment(self, launch: Launch) -> Mapping[str, str | None]:
        # In CI it would fail for a baseline that lists an error now mended.
        return {"CI": "false"}

    def fails_on_warnings(self, launch: Launch) -> bool:
        is_strict = launch.settings.get("typeCheckingMode", "all") in ("recommended", "all")
        return launch.has("--warnings") or bool(launch.settings.get("failOnWarnings", is_strict))


CHECK = BasedPyright()
