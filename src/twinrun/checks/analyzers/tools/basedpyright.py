"""basedpyright, which brings its own Node.js."""

from collections.abc import Mapping

from twinrun.checks.analyzers import Call
from twinrun.checks.analyzers.setup import Setup
from twinrun.checks.analyzers.tools.pyright import Pyright
from twinrun.project.discovery.arguments import values_of
from twinrun.project.discovery.files import join
from twinrun.runtime.side import Side

_BASELINE = ".basedpyright/baseline.json"


class BasedPyright(Pyright):
    program = ("basedpyright",)
    suffixes = (".py", ".pyi", ".ipynb", _BASELINE)

    def extras(self, side: Side, setup: Setup) -> str:
        return ""

    def arguments(self, call: Call) -> list[str]:
        arguments = super().arguments(call)
        configured = str(call.settings.get("baselineFile", _BASELINE))
        name = next(iter(values_of(call.options, ["--baselinefile"])), configured)
        baseline = call.files.source.read(join(call.folder, name))
        if baseline is None:
            return arguments
        # It rewrites its baseline as soon as an old error is gone, so it gets a copy.
        return [*arguments, "--baselinefile", call.scratch_file("baseline.json", baseline)]

    def environment(self, call: Call) -> Mapping[str, str | None]:
        # In CI it would fail for a baseline that lists an error now mended.
        return {"CI": "false"}

    def fails_on_warnings(self, call: Call) -> bool:
        is_strict = call.settings.get("typeCheckingMode", "all") in ("recommended", "all")
        return call.has("--warnings") or bool(call.settings.get("failOnWarnings", is_strict))


CHECK = BasedPyright()
