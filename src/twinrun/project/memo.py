"""Reuse what was read from a project's files, for as long as those files give the same answers."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from twinrun.project.files import ProjectFiles
from twinrun.system import store
from twinrun.system.redact import redact

T = TypeVar("T")

# Enough for the sides of a review, and a few branches.
_KEPT = 6


class _Entry(msgspec.Struct, array_like=True):
    answers: list[tuple[str, str, str]]
    value: bytes


def remembered(
    files: ProjectFiles, key: object, shape: type[T], derive: Callable[[ProjectFiles], T]
) -> T:
    """Return a kept value, or derive it from nothing but `key` and the files."""
    if files.source.is_untrusted:
        return derive(files)
    name = store.digest([store.installation(), files.project, key])[:24]
    file = store.repository_cache(files.source.repository.root) / "declared" / name
    entries = store.load_cached(file, list[_Entry]) or []
    for entry in entries:
        if all(store.digest(files.ask(kind, about)) == seen for kind, about, seen in entry.answers):
            return msgspec.msgpack.decode(entry.value, type=shape)
    asking = ProjectFiles(files.source, files.project)
    value = derive(asking)
    if redact(value) == value:
        answers = [(*question, store.digest(answer)) for question, answer in asking.asked.items()]
        try:
            entries.insert(0, _Entry(answers, msgspec.msgpack.encode(value)))
        except UnicodeEncodeError:  # A file name that is not UTF-8.
            return value
        store.save_cached(file, entries[:_KEPT])
    return value
