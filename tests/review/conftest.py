import json

import pytest


@pytest.fixture
def add_command(library):
    """Declare a custom command that runs a shell script."""

    def add(name, script, **settings):
        table = {"command": ["sh", "-c", script], **settings}
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        library.append("twinrun.toml", f"\n[checks.{name}]\n{lines}")

    return add
