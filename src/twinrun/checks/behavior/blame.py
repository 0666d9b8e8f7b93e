"""Decide whether a crash on a generated input may block a change.

It may only if a real caller could pass that input, the error is the project's own, and the change
did not mean it. In any doubt, the finding is one to read.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from twinrun.checks.behavior.causes import Case
from twinrun.checks.behavior.changes import Unit
from twinrun.checks.behavior.difference import Effect
from twinrun.checks.behavior.fit import ArgumentTypes, Fit
from twinrun.checks.behavior.program import Program
from twinrun.checks.behavior.wire import Raised, Step
from twinrun.model.finding import Intent

_FIT_NOTES = {
    Fit.ELSEWHERE: "The input has a type that real calls pass only to other functions.",
    Fit.NONE: "The input passes None where no annotation or real call does. Base accepted it.",
    Fit.NEAR: "The input has a type that no annotation or real call has. Base accepted it.",
}


def is_crash(case: Case) -> bool:
    return case.difference.effect in (Effect.CRASHES, Effect.HANGS)


def doubts(case: Case, usage: ArgumentTypes) -> Iterator[str]:
    """Yield each reason why a difference may be no fault of the change."""
    difference, unit = case.difference, case.spot.target.unit
    if difference.fit is not Fit.RIGHT:
        yield _FIT_NOTES.get(difference.fit, _FIT_NOTES[Fit.NEAR])
    if not is_crash(case):
        return
    if isinstance(difference.after, Raised):
        yield from _doubts_about_error(difference.after, case)
    if difference.is_extreme:
        yield "The input is an extreme number."
    if case.judgement.intent is Intent.INTENDED:
        yield "A test of the change expects this error."
    if case.judgement.is_error_named:
        yield "A test of the change names this error, though for another call."
    if not unit.keeps_signature:
        yield "The change gives the function other parameters."
    if lacking := set(difference.head.absent_variables) - set(difference.base.absent_variables):
        yield f"Head reads the variable {min(lacking)}, which the sandbox does not have."
    steps = difference.base.steps[: difference.index + 1]
    if usage.is_replaced_type(steps) or _passes_an_old_type(steps, unit):
        yield "The input has a type that head's annotations or tests no longer use."
    if usage.is_unreal_combination(steps):
        yield "The input combines types that no real call does."
    program = difference.program
    if keyword := _keyword_new_in_head(program, unit):
        yield f"The input passes `{keyword}`, which base does not know and so ignores."
    if program.is_edited and not program.is_new and program.distance == 0:
        yield "The call is from a test or an example that the change edits or removes."


def _keyword_new_in_head(program: Program, unit: Unit) -> str | None:
    if not unit.file:
        return None
    old, new = (set(re.findall(rb"\w+", data)) for data in (unit.file.old, unit.file.new))
    nodes = (node for each in program.statements for node in ast.walk(each.node))
    keywords = (node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg)
    return next((word for word in keywords if word.encode() in new - old), None)


def _passes_an_old_type(steps: Sequence[Step], unit: Unit) -> bool:
    """Return whether a parameter gets a type that its new annotation no longer names."""
    old, new = (part.annotations if part else {} for part in (unit.old, unit.new))
    replaced = {
        f"{unit.name}:{name}": new[name] for name in old if new.get(name, old[name]) != old[name]
    }
    return any(
        kind.removesuffix("Type").lower() not in replaced.get(place.rstrip("[]{}"), kind).lower()
        for step in steps
        for place, kind, _ in step.arguments
    )


def _doubts_about_error(error: Raised, case: Case) -> Iterator[str]:
    target, classes = case.spot.target, set(error.classes)
    if classes & {"StopIteration", "StopAsyncIteration"}:
        yield "An iterator ends sooner, which is no crash."
    if error.in_program or not error.stack:
        yield "The error comes from the calling code or a dependency, and not from the project."
        return
    path, line = error.stack[-1]
    if "AssertionError" in classes and path == target.unit.path and line in target.edit.new_lines:
        yield "The change itself adds or edits that assertion."
    package = target.unit.module.partition(".")[0]
    is_foreign = "ModuleNotFoundError" in classes and f"'{package}." not in error.message
    if is_foreign or "OSError" in classes:
        yield "It may need a file, a package or a service that the sandbox does not have."
