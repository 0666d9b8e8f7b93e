import pytest

MANIFEST = """
[project]
name = "app"
version = "1.0"
requires-python = ">=3.9"
dependencies = ["idna"]

[tool.uv]
package = false
"""


@pytest.fixture
def app(repo):
    """A function that commits a small project, which has no tool of its own, with more files."""

    def commit(files=None, settings=""):
        clean = {"app/__init__.py": "", "app/old.py": "LIMIT = 1\n", "README.md": "# app\n"}
        repo.write(clean | {"pyproject.toml": MANIFEST} | (files or {}))
        repo.append("pyproject.toml", settings)
        repo.commit()
        return repo

    return commit
