"""Search for calls that break icontract contracts, with CrossHair, and replay what it finds.

Usage: check_contracts.py REQUEST ANSWER. CrossHair's guard against side effects is on from
before the first import of the project's code.
"""

from __future__ import annotations

import dataclasses
import inspect
import json
import os
import re
import sys
import traceback
from importlib import import_module
from typing import Any, Iterator

COUNTEREXAMPLE = re.compile(r"when calling \w+(\(.*?\))(?: \(which returns (.*)\))?$", re.DOTALL)
VIOLATIONS = ("post_fail", "post_err", "exec_err")
MOST_CRASHES = 3


class Enforcement:
    """A block in which icontract's own checks are on. Importing CrossHair turns them off."""

    def __init__(self) -> None:
        self._checkers = vars(import_module("icontract._checkers"))
        self._on = dict(self._checkers)
        import_module("crosshair.core_and_libs")
        self._off = dict(self._checkers)

    def __enter__(self) -> None:
        self._checkers.update(self._on)

    def __exit__(self, *_: object) -> None:
        self._checkers.update(self._off)


def locate(target: dict[str, Any]) -> tuple[Any, Any, str]:
    owner = module = import_module(target["module"])
    *classes, name = target["name"].split(".")
    for each in classes:
        owner = getattr(owner, each)
    return module, owner, name


def search(target: dict[str, Any], options: dict[str, Any]) -> list[dict[str, Any]]:
    crosshair = import_module("crosshair.core_and_libs")
    settings = import_module("crosshair.options")
    _, owner, name = locate(target)
    descriptor = inspect.getattr_static(owner, name)
    function = import_module("crosshair.fnutil").FunctionInfo(owner, name, descriptor)
    chosen = settings.AnalysisOptionSet(analysis_kind=[settings.AnalysisKind.icontract], **options)
    # CrossHair writes the call of a method with `self` or `cls` as its first argument.
    reach = {classmethod: ".__func__", property: ".fget"}.get(type(descriptor), "")
    results = []
    for checkable in crosshair.analyze_function(function, chosen):
        conditions = getattr(checkable, "conditions", None)
        condition = conditions.post[0].expr_source if conditions else ""
        for message in analyze_past_crashes(checkable):
            result = {"state": message.state.value, "text": message.message, "condition": condition}
            found = COUNTEREXAMPLE.search(message.message)
            if found:
                call = target["name"] + reach + found.group(1)
                result.update(call=call, returns=found.group(2))
            results.append(result)
    return results


def analyze_past_crashes(checkable: Any) -> Iterator[Any]:
    """Yield CrossHair's messages, searching on after each kind of crash.

    CrossHair stops at its first find, and an old crash must not hide what the change broke.
    """
    messages = list(checkable.analyze())
    yield from messages
    for _ in range(MOST_CRASHES):
        names = {m.message.partition(":")[0] for m in messages if m.state.value == "exec_err"}
        crashes = {kind for kind in subclasses(Exception) if kind.__name__ in names}
        if not crashes:
            return
        conditions = checkable.conditions
        lenient = dataclasses.replace(conditions, raises=conditions.raises | crashes)
        checkable = dataclasses.replace(checkable, conditions=lenient)
        # With a crash allowed, "confirmed" would claim too much.
        messages = [m for m in checkable.analyze() if m.state.value in VIOLATIONS]
        yield from messages


def subclasses(kind: type) -> Iterator[type]:
    yield kind
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield from subclasses(child)


def replay(module: Any, call: str) -> dict[str, Any]:
    """Make the call with real values, and the project's own contracts in force."""
    try:
        return {"value": repr(eval(call, dict(vars(module))))[:200]}
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        is_violation = "icontract" in frames[-1].filename
        return {
            "error": type(error).__name__,
            "text": str(error)[:1000],
            # The call itself could not be put together.
            "unusable": frames[-1].filename in ("<string>", __file__),
            "deliberate": not is_violation and (frames[-1].line or "").startswith("raise "),
        }


def examine(
    target: dict[str, Any], options: dict[str, Any], enforced: Enforcement
) -> dict[str, Any]:
    try:
        with import_module("crosshair.pure_importer").prefer_pure_python_imports():
            module, _, _ = locate(target)
    except BaseException as error:
        return {"failure": f"cannot import {target['module']}: {type(error).__name__}: {error}"}
    results = search(target, options) if target["search"] else []
    with enforced:
        for result in results:
            result["replay"] = replay(module, result["call"]) if "call" in result else None
        return {"results": results, "replays": [replay(module, call) for call in target["replay"]]}


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [*(path for path in sys.path if path != here), *request["fallbacks"]]
    # Opened first, since the guard lets nothing be opened for writing.
    with open(sys.argv[2], "w", encoding="utf-8") as file:
        enforced = Enforcement()
        import_module("crosshair.auditwall").engage_auditwall()
        json.dump([examine(t, request["options"], enforced) for t in request["targets"]], file)
    os._exit(0)


if __name__ == "__main__":
    main()
