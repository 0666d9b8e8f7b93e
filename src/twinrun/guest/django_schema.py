"""Compare a Django project's models with its migrations, with no look at its database.

Usage: django_schema.py REQUEST ANSWER. The request names the files of the new migrations.
"""

from __future__ import annotations

import inspect
import json
import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, Iterator

# A rule, what it is about, a message, a file and a line.
Problem = Any

# Each kind of column holds less than those after it.
NARROW_TO_WIDE = (
    (
        "BooleanField",
        "SmallIntegerField",
        "IntegerField",
        "BigIntegerField",
        "DecimalField",
        "FloatField",
        "CharField",
        "TextField",
    ),
    ("DateField", "DateTimeField"),
)
DESTRUCTIVE_SQL = re.compile(
    r"\b(drop\s+(table|column)|truncate|delete\s+from)\s+\S+", re.IGNORECASE
)


def start_django() -> None:
    settings = import_module("django.conf").settings
    in_memory = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    settings.DATABASES = {alias: dict(in_memory) for alias in settings.DATABASES or ["default"]}
    import_module("django").setup()


def conflicts(loader: Any) -> Iterator[Problem]:
    for app, names in loader.detect_conflicts().items():
        message = f"{app} has several last migrations: {', '.join(sorted(names))}"
        yield (
            "conflicting-heads",
            app,
            message,
            file_of(loader.disk_migrations[app, max(names)]),
            None,
        )


def missing_migrations(loader: Any) -> Iterator[Problem]:
    apps = import_module("django.apps").apps
    state = import_module("django.db.migrations.state").ProjectState.from_apps(apps)
    questioner = import_module("django.db.migrations.questioner").MigrationQuestioner(
        specified_apps=loader.migrated_apps, defaults={"ask_rename": True}
    )
    detector = import_module("django.db.migrations.autodetector").MigrationAutodetector
    changes = detector(loader.project_state(), state, questioner).changes(
        loader.graph, loader.migrated_apps
    )
    for app, migrations in changes.items():
        config = apps.get_app_config(app)
        for operation in (each for migration in migrations for each in migration.operations):
            file, line = getattr(config.models_module, "__file__", None), None
            with suppress(LookupError, OSError, TypeError, AttributeError):
                model = config.get_model(getattr(operation, "model_name", None) or operation.name)
                file, (lines, line) = inspect.getsourcefile(model), inspect.getsourcelines(model)
                field = re.compile(rf"\s+{re.escape(operation.name)}\s*[=:]")
                line += next((n for n, text in enumerate(lines) if field.match(text)), 0)
            said = operation.describe()
            yield (
                "missing-migration",
                f"{app} {said}",
                f"no migration has this change: {said}",
                file,
                line,
            )


def losses(loader: Any, new_files: set[str]) -> Iterator[Problem]:
    """Yield what the new migrations do to the columns that were there before them."""
    nodes = loader.graph.nodes
    new = [key for key in nodes if os.path.realpath(file_of(nodes[key])) in new_files]
    old = (
        [key for key in nodes if not set(loader.graph.forwards_plan(key)).intersection(new)]
        if new
        else []
    )
    models = loader.graph.make_state(old, real_apps=loader.unmigrated_apps).models if old else {}
    for key in sorted(new):
        operations = (
            o
            for each in nodes[key].operations
            for o in getattr(each, "database_operations", [each])
        )
        for operation in operations:
            if loss := loss_by(operation, key[0], models):
                yield loss[0], f"{key} {loss[1]}", f"it {loss[1]}", file_of(nodes[key]), None


def loss_by(operation: Any, app: str, models: Any) -> tuple[str, str] | None:
    kind = type(operation).__name__
    if kind == "RunSQL" and (found := DESTRUCTIVE_SQL.search(str(operation.sql))):
        return "drops-data", f"runs `{found[0]}`"
    model = models.get(
        (app, str(getattr(operation, "model_name", getattr(operation, "name", ""))).lower())
    )
    if kind == "DeleteModel" and model and not model.options.get("proxy"):
        return "drops-data", f"drops the table of {model.name}"
    if kind not in ("RemoveField", "AlterField") or not model:
        return None
    name, field = f"{model.name}.{operation.name}", dict(model.fields).get(operation.name)
    if field and kind == "RemoveField":
        return "drops-data", f"drops {name} with its data"
    how = narrowing(field, operation.field) if field else None
    return ("narrows-data", f"narrows {name}: {how}") if how else None


def narrowing(old: Any, new: Any) -> str | None:
    was, now = (each.get_internal_type().replace("Positive", "") for each in (old, new))
    if any(was in order and now in order[: order.index(was)] for order in NARROW_TO_WIDE):
        return f"{was} becomes {now}"
    for limit in ("max_length", "max_digits", "decimal_places"):
        before, after = getattr(old, limit, None), getattr(new, limit, None)
        if before is not None and after is not None and after < before:
            return f"{limit} goes from {before} to {after}"
    return "it can no longer be null" if old.null and not new.null else None


def file_of(migration: Any) -> str:
    return str(sys.modules[migration.__module__].__file__)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        request = json.load(file)
    sys.path[:] = [*request["roots"], *sys.path[1:]]
    start_django()
    loader = import_module("django.db.migrations.loader").MigrationLoader(
        None, ignore_no_migrations=True
    )
    problems = list(conflicts(loader)) or list(missing_migrations(loader))
    problems += losses(loader, set(map(os.path.realpath, request["new"])))
    with open(sys.argv[2], "w", encoding="utf-8") as file:
        json.dump({"problems": problems}, file)


if __name__ == "__main__":
    main()
