"""Find models that changed with no migration, conflicting migrations, and ones that lose data."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from twinrun.checks.db_schema.revisions import losses_in
from twinrun.checks.protocol import PairCheck, Task
from twinrun.model.check import ExecutedOn, Outcome, Unchecked
from twinrun.model.finding import Confidence, Observation, Severity
from twinrun.runtime.guests import NoAnswerError, ask_guest
from twinrun.runtime.session import Work
from twinrun.runtime.side import Side
from twinrun.source.git import Diff, FileChange
from twinrun.source.python.roles import FileRoles
from twinrun.system.process import lasting_environment

_MAY_SHAPE_TABLES = re.compile(
    rb"django\.db|\bmodels\.\w+\(|sqlalchemy|sqlmodel|alembic|\bdb\.Model\b"
)
_SETTINGS = re.compile(rb"""DJANGO_SETTINGS_MODULE["']?\s*[,=\]]+\s*["']?([\w.]+)""")
_NAMING_SETTINGS = (
    "manage.py",
    "src/manage.py",
    "pyproject.toml",
    "pytest.ini",
    "setup.cfg",
    "tox.ini",
)


class _Problem(NamedTuple):
    rule: str
    # What tells it from another problem of its rule.
    subject: str
    message: str
    # A file or, from Alembic, a table's name.
    place: str | None
    line: int | None


class _Answer(Struct, frozen=True):
    problems: tuple[_Problem, ...] = ()
    # Why the models could not be compared with the migrations.
    obstacle: str | None = None


class _Tool(NamedTuple):
    script: str
    # Its settings module, or its configuration file from the repository root.
    configuration: str
    work: Work


class DbSchema(PairCheck):
    usual_seconds = 3
    default_timeout = 300

    def inputs(self, side: Side, task: Task) -> object | None:
        if not (_changes(side, task.focus) and _tool_of(side, task)):
            return None
        files = side.source.identity, side.environment.ignored_files()
        return files, side.environment.identity(), lasting_environment(), side.config

    def run(self, base: Side | None, head: Side, task: Task) -> Outcome:
        changes = _changes(head, task.focus)
        if not changes or not (tool := _tool_of(head, task)):
            return Outcome.not_applicable(
                "none", "no model or migration of Django or Alembic changed"
            )
        new = [change for change in changes if change.status == "added" and base]
        try:
            after, executed_on = self._ask(head, tool, new, task)
        except NoAnswerError as error:
            return error.outcome
        old = self._old_problems(base, task) if after.problems else set()
        problems = [each for each in after.problems if each[:2] not in old]
        if tool.script == "alembic_schema.py":
            problems += _in_new_revisions(new)
        remedy = f"Run `alembic check` yourself. The migrations stopped with {after.obstacle}"
        return Outcome(
            executed_on=executed_on,
            observations=tuple(_observe(each, head, changes) for each in problems),
            unchecked=(Unchecked("the models", "the migrations do not run on SQLite", remedy),)
            * bool(after.obstacle),
        )

    def _old_problems(self, base: Side | None, task: Task) -> set[tuple[str, str]]:
        if not base or not (tool := _tool_of(base, task)):
            return set()
        return {each[:2] for each in self._ask(base, tool, [], task)[0].problems}

    def _ask(
        self, side: Side, tool: _Tool, new: list[FileChange], task: Task
    ) -> tuple[_Answer, ExecutedOn]:
        env = {**side.authority.discovery.declaration("pytest").env, **(task.settings.env or {})}
        if tool.script == "django_schema.py":
            env["DJANGO_SETTINGS_MODULE"] = tool.configuration
        with side.session(tool.work) as session:
            root = session.root
            request = {
                "roots": [session.directory, *(root / each for each in side.import_roots)],
                "new": [root / change.path for change in new],
                "configuration": root / tool.configuration,
            }
            doing, timeout = "reading the migrations", self.timeout(task)
            answer = ask_guest(
                session, tool.script, request, _Answer, doing=doing, timeout=timeout, env=env
            )
        problems = (
            p._replace(place=p.place and p.place.removeprefix(f"{root}/")) for p in answer.problems
        )
        return _Answer(tuple(problems), answer.obstacle), session.executed_on


def _changes(side: Side, diff: Diff) -> list[FileChange]:
    roles = FileRoles(side.source)
    python = (c for c in diff if c.path.endswith(".py") and not roles.holds_tests(c.path))
    return [change for change in python if _MAY_SHAPE_TABLES.search(change.old + change.new)]


def _tool_of(side: Side, task: Task) -> _Tool | None:
    paths = side.source.files(side.project)
    if any(re.search(r"/migrations/\d\w+\.py$", path) for path in paths):
        stated = {**side.authority.discovery.declaration("pytest").env, **(task.settings.env or {})}
        named = (_SETTINGS.search(side.read(name) or b"") for name in _NAMING_SETTINGS)
        if settings := stated.get("DJANGO_SETTINGS_MODULE") or next(
            (m[1].decode() for m in named if m), None
        ):
            return _Tool("django_schema.py", settings, Work.OWN_CHECK)
    files = sorted((p for p in paths if posixpath.basename(p) == "alembic.ini"), key=len)
    files += [side.path("pyproject.toml")] * (
        b"[tool.alembic" in (side.read("pyproject.toml") or b"")
    )
    # A project's `env.py` can connect in ways that cannot be redirected.
    return _Tool("alembic_schema.py", files[0], Work.OBSERVED) if files else None


def _in_new_revisions(new: list[FileChange]) -> Iterator[_Problem]:
    for change in (change for change in new if b"down_revision" in change.new):
        for rule, message, line in losses_in(change.new):
            yield _Problem(rule, message, message, change.path, line)


def _observe(problem: _Problem, head: Side, changes: list[FileChange]) -> Observation:
    path, line = problem.place, problem.line
    if path not in head.source.tree:
        naming = (c for c in changes if (path or "").encode() in c.new.lower() and c.added_lines)
        change = next(naming, changes[0])
        path, line = change.path, min(change.added_lines, default=None)
    return Observation(
        message=problem.message,
        severity=Severity.P2,
        rule=problem.rule,
        path=path,
        line=line,
        confidence=Confidence.CONFIRMED,
    )


CHECK = DbSchema()
