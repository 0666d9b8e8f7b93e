"""Progress on a terminal: what is running, and findings as they arrive."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import click

from twinrun.cli.verbose import verbosity
from twinrun.model.check import CheckRecord
from twinrun.model.finding import Change, Finding, Observation
from twinrun.render.terminal import finding_line
from twinrun.render.text import one_line
from twinrun.review import Listener
from twinrun.system.redact import redact

STEP = "progress: "
# A review that ends sooner shows no flicker, and does not import rich.
_QUIET_SECONDS = 0.3
_MOST_FINDINGS = 12


class _Progress(Listener):
    def __init__(self) -> None:
        self._done = threading.Event()
        self._running: list[str] = []
        self._activity = ""
        self._findings: list[str] = []
        # By check, the lines that stand in for its findings until it ends.
        self._early: dict[str, list[str]] = {}

    def working(self, what: str) -> None:
        self._activity = what

    def check_started(self, name: str) -> None:
        self._running.append(name)

    def proved(self, check: str, observations: Sequence[Observation]) -> None:
        lines = [_early_line(check, each) for each in observations]
        self._early = self._early | {check: self._early.get(check, []) + lines}

    def check_finished(self, name: str, record: CheckRecord, findings: Sequence[Finding]) -> None:
        self._running.remove(name)
        self._early = self._early | {record.id: []}
        self._activity = ""
        new = [finding for finding in findings if finding.change is not Change.EXISTING]
        self._findings += [finding_line(finding) for finding in redact(new[:_MOST_FINDINGS])]

    def show(self) -> None:
        if self._done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console, Group
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console = Console(stderr=True, color_system=None if os.environ.get("NO_COLOR") else "auto")
        spinner = Spinner("dots")
        with Live(
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as live:
            while not self._done.wait(0.1):
                doing = filter(None, (", ".join(self._running), self._activity))
                spinner.text = Text(one_line(" · ".join(doing)) or "reviewing")
                found = (
                    Text.from_ansi(line, no_wrap=True, overflow="ellipsis")
                    for line in islice(chain(self._findings, *self._early.values()), _MOST_FINDINGS)
                )
                live.update(Group(*found, spinner), refresh=True)

    def stop(self) -> None:
        self._done.set()


class _Lines(Listener):
    def working(self, what: str) -> None:
        click.echo(STEP + one_line(redact(what)), err=True)

    def check_started(self, name: str) -> None:
        self.working(f"{name} started")

    def proved(self, check: str, observations: Sequence[Observation]) -> None:
        for each in observations:
            self.working(_early_line(check, each))

    def check_finished(self, name: str, record: CheckRecord, findings: Sequence[Finding]) -> None:
        self.working(f"{name} {record.status}")


def _early_line(check: str, observation: Observation) -> str:
    place = ":".join(str(each) for each in (observation.path, observation.line) if each)
    return one_line(redact(f"{observation.severity} {place}  {check}  {observation.message}"))


@contextlib.contextmanager
def progress() -> Iterator[Listener]:
    """Show progress until the block ends, if stderr is a terminal that the log does not use."""
    if click.get_current_context().meta.get("progress"):
        yield _Lines()
        return
    if verbosity() or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield Listener()
        return
    listener = _Progress()
    drawing = threading.Thread(target=listener.show, daemon=True)
    drawing.start()
    try:
        yield listener
    finally:
        listener.stop()
        drawing.join()
