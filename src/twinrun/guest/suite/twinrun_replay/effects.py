"""See what an event does besides answering: the files it writes, its output, the mocks it calls."""

from __future__ import annotations

import functools
import inspect
import io
import json
import os
import re
import sys
import unittest.mock
from collections import Counter
from contextlib import suppress
from types import FunctionType
from typing import Any

from .fields import as_text, steady
from .journal import Channel, Event, Journal

NO_PRODUCT = re.compile(r"__pycache__|^/(dev|proc)/|\.(log|lock|pyc|db|sqlite3?)\b|\.hypothesis")
LOGGING = re.compile(r"(?i)(\b|_)log(s|ger|ging)?(\b|_)|\.(debug|info|warning|__\w+__)$")


class Files(Channel):
    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        # By path, whether the file was there before the event.
        self._touched: dict[str, bool] = {}
        sys.addaudithook(self._on_audit)

    def before_event(self) -> None:
        self._touched = {}

    def after_event(self, event: Event) -> None:
        for path, existed in self._touched.items():
            name = f"file {steady(path)}"
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    data = file.read(2**20)
                # Archives and images often hold the time at which they were made.
                text = "<binary>" if b"\0" in data else data.decode(errors="replace")
                try:
                    event.note(name, json.loads(text))
                except ValueError:
                    event.note(name, text)
            elif existed:
                event.note(name, "removed")

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.journal.current or event not in ("open", "os.rename", "os.remove"):
            return
        is_write = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        for file in arguments[: 2 if event == "os.rename" else 1] if is_write else ():
            with suppress(TypeError):
                path = os.path.abspath(os.fsdecode(file))
                if not NO_PRODUCT.search(path):
                    self._touched.setdefault(path, os.path.isfile(path))


class Output(Channel):
    """Reads what the test captures. Where it captures nothing, this does."""

    def before_event(self) -> None:
        self._replaced: dict[str, Any] = {}
        self._starts = {}
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if not hasattr(getattr(stream, "buffer", stream), "getvalue"):
                self._replaced[name] = stream
                stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
                setattr(sys, name, stream)
            self._starts[name] = stream, len(captured(stream))

    def after_event(self, event: Event) -> None:
        for name, (stream, start) in self._starts.items():
            text = captured(stream)[start:]
            if name in self._replaced and getattr(sys, name) is stream:
                setattr(sys, name, self._replaced[name])
                self._replaced[name].write(text)
            # Outside a command, stderr has only logs and warnings.
            if text and (name == "stdout" or "<words>" in event.inputs):
                event.note(name, text)


def captured(stream: Any) -> str:
    stream.flush()
    value = getattr(stream, "buffer", stream).getvalue()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


class Mocks(Channel):
    """Notes the calls of mocks, and of the functions that `monkeypatch` puts in place of others."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._counts: Counter[str] = Counter()
        self._has_patched_pytest = False
        mixin: Any = unittest.mock.CallableMixin
        original = mixin._increment_mock_call

        def count_call(mock: Any, /, *args: Any, **options: Any) -> Any:
            self._note(mock._extract_mock_name(), args, options)
            return original(mock, *args, **options)

        mixin._increment_mock_call = count_call

    def before_test(self) -> None:
        patcher: Any = getattr(sys.modules.get("_pytest.monkeypatch"), "MonkeyPatch", None)
        if not patcher or self._has_patched_pytest:
            return
        original, self._has_patched_pytest = patcher.setattr, True

        def set_watched(own: Any, target: Any, *args: Any, **options: Any) -> None:
            if (
                args
                and type(args[-1]) is FunctionType
                and not inspect.iscoroutinefunction(args[-1])
            ):
                name = str([target, *args][-2]).rpartition(".")[2]
                args = (*args[:-1], self._watched(name, args[-1]))
            original(own, target, *args, **options)

        patcher.setattr = set_watched

    def before_event(self) -> None:
        self._counts.clear()

    def _watched(self, name: str, function: Any) -> Any:
        @functools.wraps(function)
        def stand_in(*args: Any, **options: Any) -> Any:
            self._note(name, args, options)
            return function(*args, **options)

        return stand_in

    def _note(self, name: str, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        event = self.journal.current
        if not event or LOGGING.search(name):
            return
        self._counts[name] += 1
        call = f"call {self._counts[name]} of {name}"
        # Reading an argument may call a mock.
        self.journal.current = None
        event.fields[call] = "made"
        for label, value in (*enumerate(args, 1), *options.items()):
            event.note(f"{call}, argument {label}", value)
        self.journal.current = event


class Signals(Channel):
    """Notes the sending of the Django signals that the project or an application defines."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._names: dict[int, str] = {}
        self._is_patched = False

    def before_test(self) -> None:
        signal: Any = getattr(sys.modules.get("django.dispatch"), "Signal", None)
        if not signal or self._is_patched:
            return
        self._is_patched = True
        for name, module in list(sys.modules.items()):
            if name.endswith("signals") and not name.startswith(("django.db", "django.core")):
                self._names.update({id(value): key for key, value in vars(module).items()})
        signal.send, signal.send_robust = map(self._watched, (signal.send, signal.send_robust))

    def _watched(self, original: Any) -> Any:
        @functools.wraps(original)
        def send(signal: Any, *args: Any, **named: Any) -> Any:
            event, name = self.journal.current, self._names.get(id(signal))
            if event and name and name != "template_rendered":
                event.fields[f"signal {name}"] = "sent"
                for key in sorted(named.keys() - {"sender", "request"}):
                    event.note(f"signal {name}, argument {key}", as_text(named[key]) or "an object")
            return original(signal, *args, **named)

        return send
