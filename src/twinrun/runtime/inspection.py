"""Decide how a project will be prepared. This reads only, and runs none of the project's code."""

import contextlib
import logging
import os
from datetime import date
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twinrun.model.config import Config
from twinrun.model.project import Capability, Choice, Failure
from twinrun.project.errors import PreparationError
from twinrun.project.files import ProjectFiles
from twinrun.project.memo import remembered
from twinrun.project.python import Wish, pinned_python, required_python
from twinrun.runtime import existing, managers
from twinrun.runtime.environments.indexes import pips_local_folders
from twinrun.runtime.environments.interpreter import Interpreter
from twinrun.runtime.environments.search import find_interpreter, is_path, meets
from twinrun.runtime.managers.detection import detect_manager, unsupported
from twinrun.runtime.outside import with_outside_paths
from twinrun.runtime.plan import ProjectPlan, Selection
from twinrun.source.git import Source
from twinrun.system import redact
from twinrun.system.errors import InputError

_log = logging.getLogger(__name__)


class _Outline(msgspec.Struct, frozen=True):
    manager: Choice
    # The strongest first.
    wishes: tuple[Wish, ...]


def plan_project(
    source: Source, project: str, config: Config, *, may_borrow: bool = True
) -> ProjectPlan:
    """Plan how to prepare a project, or why that fails.

    `may_borrow` allows the user's environment.
    """
    planner = _Planner(ProjectFiles(source, project), config, may_borrow)
    failure = None
    try:
        planner.run()
    except PreparationError as error:
        failure = error.failure
    except InputError as error:
        failure = redact.redact(Failure(Capability.MANAGER, error.message, error.remedy))
    where = f"{project} in {source.label}"
    for choice in planner.plan.choices:
        _log.info("%s: %s is %s (%s)", where, choice.subject, choice.value, choice.reason)
    if python := planner.plan.interpreter:
        _log.info("%s: the interpreter is %s", where, python.executable)
    if failure:
        _log.info("%s cannot be prepared: %s", where, failure.message)
    return replace(planner.plan, failure=failure)


def _dated(selection: Selection, day: date) -> Selection:
    if not managers.load(selection.manager).can_date:
        message = f"{selection.manager} cannot install as of a day"
        raise PreparationError(Capability.MANAGER, message, "Lock the project, or drop `as_of`.")
    reason = "selected"
    if selection.manager in ("pip", "hatch") and (folders := pips_local_folders()):
        reason += f", but pip takes any release that it finds in {', '.join(folders)}"
    choices = (*selection.choices, Choice("releases", f"as of {day}", reason))
    return replace(selection, as_of=day, choices=choices)


class _Planner:
    """Keeps what it had settled when a step fails, since source-only checks can use it."""

    def __init__(self, files: ProjectFiles, config: Config, may_borrow: bool) -> None:
        self.files = files
        self.checkout = files.source.repository.root / files.project
        self.may_borrow = may_borrow
        self.plan = ProjectPlan(files.source, files.project, config)
        self.named = existing.named_environment(config.environment, self.checkout)
        self.config = Config(
            python=config.python,
            manager=config.manager,
            environment=None if self.named else config.environment,
            groups=config.groups,
            extras=config.extras,
            requirements=config.requirements,
            constraints=config.constraints,
        )

    def run(self) -> None:
        key = ["outline", self.config, bool(self.named)]
        outline = remembered(self.files, key, _Outline, self._outline)
        name = outline.manager.value
        self.plan = replace(self.plan, manager=name, choices=(outline.manager,))
        wishes = tuple(self._anchored(wish) for wish in outline.wishes)
        manager = managers.load(name) if name in managers.MANAGERS else None
        if self.named or (self.config.environment and not (manager and manager.names_environments)):
            self._use_named(name, self.named or self.checkout / str(self.config.environment))
            return
        if manager and manager.brings_python:
            if not self._borrow(name, self._select(name, None), ()):
                self._note(Choice("python", f"{name}'s own", "installed with the dependencies"))
            return
        try:
            python = find_interpreter(wishes)
        except PreparationError:
            # The user's environment may stand on a Python that is nowhere on PATH.
            with contextlib.suppress(PreparationError, InputError):
                if manager and self._borrow(name, self._select(name, None), wishes):
                    return
            raise
        self.plan = replace(self.plan, interpreter=python)
        if not manager:
            raise unsupported(outline.manager)
        if not self._borrow(name, self._select(name, python), wishes):
            reason = " ".join(["the first found", *(f"for {wish}" for wish in wishes[:1])])
            self._note(Choice("python", python.version, reason))

    def _outline(self, files: ProjectFiles) -> _Outline:
        try:
            choice = detect_manager(files, self.config)
        except PreparationError:
            if not self.named:
                raise
            choice = Choice("manager", "pip", "an environment was selected")
        known = choice.value in managers.MANAGERS
        pin, limit = (
            managers.load(choice.value).wishes(files, self.config) if known else (None, None)
        )
        selected = Wish((self.config.python,), "selected") if self.config.python else None
        wishes = (selected or pin or pinned_python(files), required_python(files), limit)
        return _Outline(choice, tuple(filter(None, wishes)))

    def _anchored(self, wish: Wish) -> Wish:
        paths = [
            self.checkout / os.path.expanduser(each) for each in wish.requests if is_path(each)
        ]
        for path in paths:
            existing.refuse_if_tracked(path, self.files.source.repository)
        return Wish(tuple(map(str, paths)), wish.source) if paths else wish

    def _select(self, name: str, python: Interpreter | None) -> Selection:
        def select(files: ProjectFiles) -> Selection:
            return with_outside_paths(managers.load(name).select(files, self.config, python), files)

        selection = remembered(self.files, [name, self.config, python], Selection, select)
        if (day := self.plan.config.as_of) and not (selection.lock or self.named):
            selection = _dated(selection, day)
        redact.remember(os.environ.get(each, "") for each in selection.secret_names)
        choices = (self.plan.choices[0], *selection.choices)
        self.plan = replace(self.plan, selection=selection, choices=choices)
        if selection.stale and not self.named:
            raise PreparationError.of(selection.stale)
        return selection

    def _borrow(self, name: str, selection: Selection, wishes: tuple[Wish, ...]) -> bool:
        """Take the user's own environment, if exactly one holds what the project declares."""
        if not self.may_borrow or selection.as_of:
            return False
        before, matching, refused = self.plan, [], []
        for prefix in managers.load(name).usual_places(self.checkout, selection):
            if not (python := existing.interpreter_of(prefix, self.files.source.repository)):
                continue
            unmet = next((wish for wish in wishes if not meets(python, wish)), None)
            problem = f"has Python {python.version}, not {unmet}" if unmet else None
            if not unmet:
                found, problem = existing.examine(
                    prefix, python, self._select(name, python), self.files
                )
            if problem:
                refused.append(Choice("environment", "a separate one", f"{prefix} {problem}"))
            else:
                matching.append(replace(self.plan, interpreter=python, existing=found))
        self.plan = before
        if len(matching) > 1:
            paths = tuple(plan.existing.prefix for plan in matching if plan.existing)
            raise PreparationError(
                Capability.AMBIGUOUS,
                f"{len(paths)} environments match the project: {', '.join(paths)}",
                f'Select one: `environment = "{paths[0]}"` in [tool.twinrun], or --environment.',
                paths,
            )
        if matching and (match := matching[0].existing):
            self.plan = matching[0]
            self._note(Choice("environment", match.prefix, "holds what the project declares"))
            return True
        self._note(*refused)
        return False

    def _use_named(self, name: str, prefix: Path) -> None:
        python = existing.interpreter_of(prefix, self.files.source.repository)
        if python is None:
            raise PreparationError(
                Capability.INTERPRETER,
                f"the selected environment {prefix} has no Python of 3.8 or later that runs",
                "Create it, or correct the path.",
            )
        wish = self._anchored(Wish((self.config.python or "3",), "selected"))
        if not meets(python, wish):
            raise PreparationError(
                Capability.INTERPRETER,
                f"the selected environment {prefix} has Python {python.version}, not {wish}",
                "Select only one of the two.",
            )
        # What conda or pixi would install has no bearing on an environment that is used as it is.
        is_read = name in managers.MANAGERS and not managers.load(name).brings_python
        selection = self._select(name if is_read else "pip", python)
        found, problem = existing.examine(prefix, python, selection, self.files, is_named=True)
        self.plan = replace(self.plan, interpreter=python, existing=found)
        reason = f"selected, although it {problem}" if problem else "selected"
        self._note(Choice("environment", str(prefix), reason))

    def _note(self, *choices: Choice) -> None:
        self.plan = replace(self.plan, choices=(*self.plan.choices, *choices))
