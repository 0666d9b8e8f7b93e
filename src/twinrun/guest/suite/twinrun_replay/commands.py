"""See the command lines that a test hands to click, Typer or argparse."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from .fields import steady
from .inputs import varied
from .journal import Channel, Event, Journal


def command_words(event: Event, program: str, words: Any) -> Any:
    """Note a command line as an event's input, and return it as the event's change has it."""
    words = list(sys.argv[1:] if words is None else words)
    if "words" in event.change:
        words = varied(words, *event.change["words"])
    texts = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in words]
    event.inputs["<words>"] = ["words", [(steady(text), os.path.isfile(text)) for text in texts]]
    event.label = steady(" ".join([program, *texts]))
    return words


class Commands(Channel):
    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._patched: set[type] = set()

    def before_test(self) -> None:
        for module, name, patch in (
            ("click.core", "Command", self._patch_main),
            ("typer.core", "TyperCommand", self._patch_main),
            ("typer.core", "TyperGroup", self._patch_main),
            ("argparse", "ArgumentParser", self._patch_parser),
        ):
            kind = getattr(sys.modules.get(module), name, None)
            if kind and kind not in self._patched:
                self._patched.add(kind)
                patch(kind)

    def _patch_main(self, kind: Any) -> None:
        original = kind.main

        @functools.wraps(original)
        def main(command: Any, args: Any = None, *more: Any, **options: Any) -> Any:
            with self.journal.event(f"command {command.name}") as event:
                words = command_words(event, str(command.name), args) if event else args
                return original(command, words, *more, **options)

        kind.main = main

    def _patch_parser(self, kind: Any) -> None:
        original = kind.parse_known_args

        @functools.wraps(original)
        def parse_known_args(parser: Any, args: Any = None, namespace: Any = None) -> Any:
            event = self.journal.current
            if event and "<words>" not in event.inputs:
                args = command_words(event, event.label.partition("(")[0], args)
            return original(parser, args, namespace)

        kind.parse_known_args = parse_known_args
