import contextlib

import pytest

from support.behavior import Change


@pytest.fixture
def change(tmp_path):
    """Starts the workers for a module and some edits to it."""
    with contextlib.ExitStack() as stack:
        yield lambda *args: stack.enter_context(Change(*args).running(tmp_path))
