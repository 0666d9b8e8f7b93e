import json
import os
import sys
from pathlib import Path

import pytest

from support import fake_provider
from support.advising import Change, FakeModel

CREDENTIALS = ("ANTHROPIC", "CLAUDE", "CODEX", "OPENAI", "OPENROUTER", "KIRO", "PI_", "XDG_DATA")


class Programs:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        source = f"#!{sys.executable} -IS\n{Path(fake_provider.__file__).read_text()}"
        for name in ("claude", "codex", "kiro-cli", "pi"):
            (folder / name).write_text(source)
            (folder / name).chmod(0o755)
        self.plan()

    def plan(self, **plan):
        (self.folder / "plan.json").write_text(json.dumps(plan))

    @property
    def calls(self):
        log = self.folder / "calls.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [json.loads(line) for line in lines]


@pytest.fixture
def programs(tmp_path):
    return Programs(tmp_path / "programs")


@pytest.fixture
def change(repo, programs, tmp_path):
    """No real provider or login can be reached: the fakes come first, and the home is empty."""
    repo.env = {name: value for name, value in repo.env.items() if not name.startswith(CREDENTIALS)}
    (tmp_path / "home").mkdir()
    repo.env["HOME"] = str(tmp_path / "home")
    repo.env["PATH"] = f"{programs.folder}{os.pathsep}{repo.env['PATH']}"
    return Change(repo)


@pytest.fixture
def model():
    with FakeModel() as server:
        yield server
