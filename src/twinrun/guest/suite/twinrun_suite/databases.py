"""Give a run test databases of its own, where a Django project keeps one between runs.

A kept database would carry one side's migrations over to the other. It is the user's, so it is
neither used nor destroyed.
"""

from __future__ import annotations

import os
from importlib import import_module
from typing import Any
from zlib import crc32

from .plan import Plan

# PostgreSQL cuts a name at 63 characters.
_LONGEST_STEM = 40


def use_own_databases(plan: Plan) -> None:
    try:
        utils: Any = import_module("django.test.utils")
    except ImportError:
        return
    original = utils.get_unique_databases_and_mirrors

    def with_own_names(*args: object, **kwargs: object) -> object:
        for connection in import_module("django.db").connections.all():
            _rename(connection, plan)
        return original(*args, **kwargs)

    utils.get_unique_databases_and_mirrors = with_own_names


def _rename(connection: Any, plan: Plan) -> None:
    if connection.settings_dict["ENGINE"] == "django.db.backends.dummy":
        return
    name = str(connection.creation._get_test_db_name())
    tag = f"twinrun_{crc32(f'{plan.root} {name}'.encode(errors='replace')):08x}"
    if connection.vendor != "sqlite":
        connection.settings_dict["TEST"]["NAME"] = f"{name[:_LONGEST_STEM]}_{tag}"
    elif not connection.creation.is_in_memory_db(name):
        connection.settings_dict["TEST"]["NAME"] = os.path.join(plan.folder, f"{tag}.sqlite3")
