"""Which files each specialist reads next, and what waits."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from twinrun.codemap import paths
from twinrun.codemap.claims import Claims
from twinrun.codemap.inventory import File
from twinrun.codemap.roles import RECONCILER, ROLES, RoleName, roles_for
from twinrun.codemap.schema import ClaimId
from twinrun.system import store
from twinrun.system.turns import in_turn

MAX_TASKS = 12
MAX_TASK_FILES = 25
MAX_TASK_LINES = 4000
_MOST_TASK_CLAIMS = 60


class ReadingTask(Struct, frozen=True, kw_only=True):
    id: ClaimId
    role: RoleName
    snapshot: str
    status: Literal["pending", "done"] = "pending"
    files: tuple[str, ...]
    # The claims that a reconciler is to settle.
    claims: tuple[str, ...] = ()


class ReadingPlan(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    snapshot: str = ""
    focus: str | None = None
    tasks: tuple[ReadingTask, ...] = ()
    backlog: tuple[ReadingTask, ...] = ()

    @property
    def pending(self) -> list[ReadingTask]:
        return [task for task in self.tasks if task.status == "pending"]


class Planner(Struct, frozen=True):
    files: Mapping[str, File]
    snapshot: str
    # Role and path, where that role has read the file as it is now.
    read: Collection[tuple[RoleName, str]]
    claims: Claims

    def whole(self) -> ReadingPlan:
        return self._plan(self._tasks(self._unread(self.files)), [])

    def after_change(self, old: ReadingPlan, urgent: Collection[str]) -> ReadingPlan:
        """Plan again, with the changed files and those of unfinished tasks first."""
        first = self._tasks(self._unread(path for path in self.files if path in urgent))
        rest = self._tasks(self._unread(path for path in self.files if path not in urgent))
        return self._plan(first, rest, old.focus if old.pending else None)

    def unchanged(self, old: ReadingPlan) -> ReadingPlan:
        """Keep the unfinished tasks or, once none is left, take more from the backlog."""
        if old.pending:
            return self._with_reconcilers(old)
        return self._plan([task for task in old.backlog if not self._is_read(task)], [])

    def focused(self, old: ReadingPlan, topic: str, scope: Collection[str]) -> ReadingPlan:
        tasks = self._tasks(
            (role, path) for path in scope for role in roles_for(self.files[path]) or ["domain"]
        )
        chosen = {task.id for task in tasks}
        wider = (task for task in (*old.pending, *old.backlog) if task.role != RECONCILER)
        return self._plan(tasks, [task for task in wider if task.id not in chosen], topic)

    def answered(self, old: ReadingPlan, task: ReadingTask) -> ReadingPlan:
        done = replace(task, status="done")
        tasks = [done if each.id == task.id else each for each in old.tasks]
        if done not in tasks:
            tasks.append(done)
        backlog = tuple(each for each in old.backlog if each.id != task.id)
        return self._with_reconcilers(replace(old, tasks=tuple(tasks), backlog=backlog))

    def _plan(
        self, first: list[ReadingTask], rest: list[ReadingTask], focus: str | None = None
    ) -> ReadingPlan:
        tasks, backlog = tuple(first[:MAX_TASKS]), (*first[MAX_TASKS:], *rest)
        plan = ReadingPlan(snapshot=self.snapshot, focus=focus, tasks=tasks, backlog=backlog)
        return self._with_reconcilers(plan)

    def _with_reconcilers(self, plan: ReadingPlan) -> ReadingPlan:
        troubled = self.claims.troubled
        kept = [
            task
            for task in plan.tasks
            if not task.claims or task.status == "done" or troubled.keys() & task.claims
        ]
        assigned = {name for task in kept if task.status == "pending" for name in task.claims}
        new = list(self._reconcilers([name for name in troubled if name not in assigned]))
        reopened = {task.id for task in new}
        return replace(plan, tasks=(*new, *(task for task in kept if task.id not in reopened)))

    def _reconcilers(self, names: list[str]) -> Iterator[ReadingTask]:
        """Yield tasks for these claims. Connected ones share a task, to be settled together."""
        group_of = {name: [name] for name in names}
        for relation in self.claims.relations:
            for end in (relation.source, relation.target):
                ours, theirs = group_of.get(relation.id), group_of.get(end)
                if ours and theirs and ours is not theirs:
                    theirs += ours
                    group_of |= dict.fromkeys(ours, theirs)
        batches: list[list[str]] = []
        for group in {id(group): group for group in group_of.values()}.values():
            if not batches or len(batches[-1]) + len(group) > _MOST_TASK_CLAIMS:
                batches.append([])
            batches[-1] += group
        for batch in batches:
            cited = {path for name in batch for path in self.claims.files_of(name)}
            yield self._task(RECONCILER, cited & self.files.keys(), batch)

    def _unread(self, scope: Iterable[str]) -> list[tuple[RoleName, str]]:
        wanted = ((role, path) for path in scope for role in roles_for(self.files[path]))
        return [each for each in wanted if each not in self.read]

    def _is_read(self, task: ReadingTask) -> bool:
        return all((task.role, path) in self.read for path in task.files)

    def _tasks(self, work: Iterable[tuple[RoleName, str]]) -> list[ReadingTask]:
        """Return tasks whose roles alternate, so that the first few cover every aspect."""
        by_role = defaultdict(list)
        for role, path in work:
            by_role[role].append(path)
        queues = ([self._task(role, b) for b in self._batches(by_role[role])] for role in ROLES)
        return list(in_turn(queues))

    def _batches(self, scope: list[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        lines = 0
        for path in sorted(scope, key=lambda p: (paths.is_peripheral(p), paths.folder_of(p), p)):
            size = self.files[path].reading.lines
            if batch and (len(batch) == MAX_TASK_FILES or lines + size > MAX_TASK_LINES):
                yield batch
                batch, lines = [], 0
            batch.append(path)
            lines += size
        if batch:
            yield batch

    def _task(
        self, role: RoleName, scope: Iterable[str], claims: Iterable[str] = ()
    ) -> ReadingTask:
        files, names = tuple(sorted(scope)), tuple(sorted(claims))
        name = f"{role}-{store.digest([role, files, names, self.snapshot])[:16]}"
        return ReadingTask(id=name, role=role, snapshot=self.snapshot, files=files, claims=names)
