"""A small uv project to review."""

MANIFEST = """
[project]
name = "library"
version = "1.0"
requires-python = ">=3.9"

[dependency-groups]
dev = ["pytest", "ruff"]

[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[tool.ruff.lint]
select = ["F"]

[tool.pytest.ini_options]
testpaths = ["tests"]
"""

LOANS = "src/library/loans.py"

SOURCES = {
    ".gitignore": ".venv/\n.env\n",
    "README.md": "# library\n",
    "src/library/__init__.py": "",
    LOANS: """
        def fine(days_late: int) -> int:
            if days_late <= 3:
                return 0
            return 25 * days_late


        def longest(days: list[int]) -> int:
            return max(days, default=0)
        """,
    "src/library/shelves.py": """
        import json


        def shelf(title: str) -> str:
            return title[:1].upper()
        """,
    "tests/test_library.py": """
        from library.loans import fine, longest
        from library.shelves import shelf


        def test_fine():
            assert fine(1) == 0
            assert fine(10) == 250


        def test_longest():
            assert longest([3, 9]) == 9


        def test_shelf():
            assert shelf("emma") == "E"
        """,
}
