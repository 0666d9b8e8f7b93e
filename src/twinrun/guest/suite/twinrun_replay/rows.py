"""See which rows an event adds, changes and removes, in SQLite and PostgreSQL.

The tables are read before and after it, so any SQL with the same effect looks the same.
"""

from __future__ import annotations

import functools
import importlib
import json
import re
from collections import Counter
from contextlib import closing, suppress
from typing import Any, Callable, Dict, List, Tuple

from .journal import Channel, Event, Journal

MOST_ROWS = 2000
SQLITE_TABLES = "select name from sqlite_master where type = 'table' and name not like 'sqlite_%'"
POSTGRES_TABLES = (
    "select relname from pg_class where relkind = 'r' and has_table_privilege(oid, 'select')"
    " and relnamespace = current_schema()::regnamespace"
)
SQL_VALUE = re.compile(r"'(?:[^']|'')*'|\b\d+(?:\.\d+)?\b|%\(\w+\)s|%s")
# libpq's states of a connection.
IDLE, IN_TRANSACTION = 0, 2

# By table: its columns, and its rows.
Tables = Dict[str, Tuple[List[str], List[Any]]]


class Database:
    """One database, and the connections that the project has made to it."""

    def __init__(self, connect: Callable[[], Any]) -> None:
        self.connect = connect
        self.connections: list[Any] = []

    def usable(self) -> Any:
        """Return the connection that sees the most: one in a transaction, or else the latest."""
        states = [(transaction_state(each), each) for each in self.connections]
        self.connections = [each for state, each in states if state is not None]
        ready = [pair for pair in states if pair[0] in (IDLE, IN_TRANSACTION)]
        return sorted(ready, key=lambda pair: pair[0] or 0)[-1][1] if ready else None

    def read(self) -> Tables:
        if connection := self.usable():
            return read_tables(connection)
        with closing(self.connect()) as own:
            return read_tables(own)


def transaction_state(connection: Any) -> int | None:
    """Return a connection's state, or None if it is closed."""
    if hasattr(connection, "info"):
        return None if connection.closed else int(connection.info.transaction_status)
    try:
        connection.cursor()
    except Exception:
        return None
    return IN_TRANSACTION if connection.in_transaction else IDLE


def read_tables(connection: Any) -> Tables:
    is_postgres, was_idle = hasattr(connection, "info"), transaction_state(connection) == IDLE
    cursor, tables = connection.cursor(), {}

    def rows_of(query: str) -> list[tuple[Any, ...]]:
        cursor.execute(query)
        return [tuple(r.values() if isinstance(r, dict) else r) for r in cursor.fetchall()]

    # A failed query must not spoil the test's own transaction.
    needs_savepoint = is_postgres and not was_idle
    if needs_savepoint:
        cursor.execute("savepoint twinrun")
    try:
        for (name,) in rows_of(POSTGRES_TABLES if is_postgres else SQLITE_TABLES):
            rows = rows_of(f'select * from "{name}" limit {MOST_ROWS}')
            tables[name] = [column[0] for column in cursor.description], rows
    finally:
        if needs_savepoint:
            cursor.execute("rollback to twinrun; release twinrun")
        cursor.close()
        if was_idle and is_postgres:
            connection.rollback()
    return tables


def note_changes(
    event: Event, table: str, columns: list[str], old: list[Any], new: list[Any]
) -> None:
    before, after = ({repr(row[0]): row for row in rows} for rows in (old, new))
    if len(before) < len(old) or len(after) < len(new):
        # The first column is no key, so a changed row is one removed and one added.
        before, after = (by_content(rows) for rows in (old, new))
    order = sorted(before, key=lambda key: (len(key), key))
    for number, key in enumerate(order, 1):
        if key not in after:
            event.note(f"{table} row {number}", "removed")
        for column, was, now in zip(columns, before[key], after.get(key, ())):
            if repr(was) != repr(now):
                event.note(f"{table} row {number}.{column}", stored_value(now))
    for number, row in enumerate((row for key, row in after.items() if key not in before), 1):
        for column, value in zip(columns, row):
            event.note(f"{table} new row {number}.{column}", stored_value(value))


def by_content(rows: list[Any]) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    keyed = {}
    for row in sorted(rows, key=repr):
        counts[repr(row)] += 1
        keyed[f"{row!r} {counts[repr(row)]}"] = row
    return keyed


def stored_value(value: Any) -> Any:
    """Return JSON as what it stands for, in which the order of keys is no difference."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return bytes(value) if isinstance(value, memoryview) else value


class Rows(Channel):
    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self._databases: dict[object, Database] = {}
        self._before: dict[object, Tables] = {}
        self._is_reading = False
        with suppress(ImportError):
            sqlite: Any = importlib.import_module("sqlite3")
            sqlite.connect = sqlite.dbapi2.connect = self._watched(sqlite.connect, is_sqlite=True)
        for name in ("psycopg", "psycopg2"):
            with suppress(ImportError):
                driver: Any = importlib.import_module(name)
                driver.connect = self._watched(driver.connect, is_sqlite=False)
                if name == "psycopg":
                    driver.Cursor.execute = self._counted(driver.Cursor.execute)

    def before_event(self) -> None:
        self._before = {}
        for key, database in list(self._databases.items()):
            if database.usable():
                self._read_before(key)
            elif not database.connections:
                del self._databases[key]

    def after_event(self, event: Event) -> None:
        for key, before in self._before.items():
            with suppress(Exception):
                for table, (columns, rows) in self._databases[key].read().items():
                    note_changes(event, table, columns, before.get(table, ([], []))[1], rows)

    def _read_before(self, key: object) -> None:
        self._is_reading = True
        with suppress(Exception):
            self._before[key] = self._databases[key].read()
        self._is_reading = False

    def _watched(self, original: Any, is_sqlite: bool) -> Any:
        @functools.wraps(original)
        def connect(*args: Any, **options: Any) -> Any:
            if is_sqlite and len(args) < 5:
                # The rows may be read from another thread than the one that wrote them.
                options["check_same_thread"] = False
            connection = original(*args, **options)
            key: object = (
                connection.info.dbname
                if not is_sqlite
                else str([*args, options.get("database")][0])
            )
            if is_sqlite:
                connection.set_trace_callback(self._count)
                key = id(connection) if key in ("", ":memory:") else key
            again = functools.partial(original, *args, **options)
            self._databases.setdefault(key, Database(again)).connections.append(connection)
            if self.journal.current and key not in self._before:
                self._read_before(key)
            return connection

        return connect

    def _counted(self, original: Any) -> Any:
        @functools.wraps(original)
        def execute(cursor: Any, query: Any, *args: Any, **options: Any) -> Any:
            self._count(str(query))
            return original(cursor, query, *args, **options)

        return execute

    def _count(self, query: str) -> None:
        event = self.journal.current
        if event and not self._is_reading and query.lstrip()[:6].lower() == "select":
            event.queries[" ".join(SQL_VALUE.sub("?", query[:2000]).split())] += 1
