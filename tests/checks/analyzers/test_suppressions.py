import pytest

from support.findings import notebook, seen
from twinrun.checks.suppressions.hints import files_with_edited_marks
from twinrun.checks.suppressions.source import new_marks
from twinrun.source.git import Repository, Source, diff_sources

SUPPRESSIONS = ("--check", "suppressions")
TESTS = "import pytest\n\n\n{}def test_a():\n    pass\n\n\n{}def test_b():\n    pass\n"
SKIP = "@pytest.mark.skipif(WINDOWS, reason='slow')\n"


@pytest.fixture
def added(repo):
    """The marks that are new from one set of files to another."""

    def compare(before, after):
        empty = Source.empty(Repository.find(repo.root))
        base, head = (
            empty.with_files(
                {"a.py": each.encode()} if isinstance(each, str) else each,
            )
            for each in (before, after)
        )
        diff = diff_sources(base, head)
        files = files_with_edited_marks(diff)
        return [(each.rule, each.line) for each in new_marks(files, diff.paths)] if files else []

    return compare


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("noqa", "import os  # NOQA:F401"),
        ("noqa", "# ruff: noqa"),
        ("noqa", "# flake8: noqa"),
        ("type-ignore", "a = f()  # type:ignore[misc]"),
        ("type-ignore", "a = f()  # Why. # pyright: ignore"),
        ("type-ignore", "a = f()  # ty: ignore[x]"),
        ("type-ignore", "# mypy: ignore-errors"),
        ("type-ignore", "# pyright: reportPrivateUsage=false"),
        ("pylint-disable", "# pylint: disable-next=invalid-name"),
        ("nosec", "eval(a)  # nosec B307"),
        ("no-format", "# fmt: off"),
        ("no-format", "import os  # isort: skip"),
        ("no-cover", "if a: pass  # pragma: no cover"),
        ("skip", "pytestmark = pytest.mark.skip"),
        ("skip", "from pytest import importorskip as need; need('numpy')"),
        ("skip", "import unittest as u; raise u.SkipTest"),
        ("skip", "def test(self): self.skipTest('later')"),
        ("skip", "__test__ = False"),
        ("skip", "collect_ignore.append('test_slow.py')"),
        ("xfail", "CASES = [pytest.param(1, marks=pytest.mark.xfail(strict=False))]"),
        ("noqa", "type Alias[T] = list[T]  # noqa"),
    ],
)
def test_each_mark_is_seen(added, rule, code):
    assert added("", code) == [(rule, 1)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'HELP = """\nWrite  # noqa, or @pytest.mark.skip.\n"""\n'),
        ("", "# Remove the noqa once we can.\n# pyright: strict\nreader.skip(3)\n"),
        ("import os  # noqa\n", "if a:\n    import os  # noqa\n"),
        ("import os  # noqa\nb()\nc()\n", "b()\nc()\nimport os  # noqa\n"),
        ("f(a)  # type: ignore\n", "f(a)  # type: ignore[arg-type]\n"),
        ("total(a, b)  # noqa: E1, E2\n", "total(a, c)  # noqa: E2\n"),
        ("total(a, b)  # noqa\n", "total(  # noqa\n    a,\n    b,\n)\n"),
        ({"a.py": b"import os  # noqa\n", "b.py": b""}, {"a.py": b"", "b.py": b"import os # noqa"}),
        (TESTS.format(SKIP, ""), TESTS.format(SKIP.replace("slow", "flaky"), "")),
        (TESTS.format(SKIP, ""), TESTS.format(SKIP, "").replace("test_a", "test_c")),
    ],
)
def test_what_is_only_text_moved_or_narrowed_is_not_new(added, before, after):
    assert added(before, after) == []


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("f()  # noqa\n", "f()  # noqa\nf()  # noqa\n", 2),
        ("f()  # noqa: E1\n", "f()  # noqa: E1, E2\n", 1),
        ("f()  # type: ignore[misc]\n", "f()  # type: ignore\n", 1),
        ("f(1)  # noqa\nf(2)\n", "f(1)\nf(2)  # noqa\n", 2),
        (
            {"a.py": b"# ruff: noqa\na\n", "b.py": b"b\n"},
            {"a.py": b"a\n", "b.py": b"# ruff: noqa"},
            1,
        ),
        (TESTS.format(SKIP, ""), TESTS.format("", SKIP), 8),
        (TESTS.format(SKIP, ""), TESTS.format(SKIP.replace("WINDOWS", "True"), ""), 4),
        ("slow = pytest.mark.skip()\n", "slow = pytest.mark.skip()\n@slow\ndef test(): ...", 2),
        ({}, {"a.ipynb": notebook("a = 1\nimport os  # noqa\n")}, 10),
    ],
)
def test_a_copied_widened_or_transferred_mark_is_new(added, before, after, line):
    assert [found for _, found in added(before, after)] == [line]


HOOKS = """
    repos:
      - repo: https://github.com/psf/black
        rev: 24.10.0
        hooks: [{id: black}]
      - repo: https://github.com/PyCQA/isort
        rev: 5.13.2
        hooks: [{id: isort}]
      - repo: https://github.com/codespell-project/codespell
        rev: v2.3.0
        hooks: [{id: codespell}]
    """
SETTINGS = """
    [tool.mypy]
    strict = true

    [tool.pytest.ini_options]
    addopts = "-ra"

    [tool.twinrun.checks.audit]
    command = ["true"]
    """


def test_changes_to_the_checks_themselves(app):
    coverage = "[report]\nfail_under = 90\n"
    repo = app({".pre-commit-config.yaml": HOOKS, ".coveragerc": coverage}, SETTINGS)
    repo.replace("pyproject.toml", "strict = true", "strict = false")
    repo.replace("pyproject.toml", '"-ra"', '"-ra --deselect tests/test_slow.py"')
    repo.replace("pyproject.toml", '["true"]', '["true"]\nenabled = false')
    repo.replace(".pre-commit-config.yaml", "{id: black}", "{id: black, exclude: old}")
    for hook in ("isort", "codespell"):
        repo.replace(".pre-commit-config.yaml", f"[{{id: {hook}}}]", "[]")
    repo.write({".coveragerc": coverage.replace("90", "50"), ".gitignore": "build/\nold.py\n"})
    result = repo.review(*SUPPRESSIONS)
    assert seen(result, fields=("path", "message")) == [
        (".coveragerc", "coverage's configuration changed: report.fail_under"),
        (".gitignore", "`old.py` hides app/old.py from the tools that read .gitignore"),
        (
            ".pre-commit-config.yaml",
            "isort is no longer run by the pre-commit hook `isort`",
        ),
        (".pre-commit-config.yaml", "the pre-commit hook `codespell` no longer runs"),
        (".pre-commit-config.yaml", "the way black runs changed: exclude"),
        ("pyproject.toml", "mypy's configuration changed: strict"),
        ("pyproject.toml", "pytest's configuration changed: ini_options.addopts"),
        ("pyproject.toml", "twinrun's configuration changed: checks.audit.enabled"),
    ]
    assert set(seen(result, fields=["severity"])) == {("P2",)}


def test_comments_upgrades_and_new_checks_weaken_nothing(app):
    repo = app({".pre-commit-config.yaml": HOOKS}, SETTINGS)
    repo.replace("pyproject.toml", "strict = true", "# Why.\nstrict=true")
    repo.replace("pyproject.toml", '"1.0"', '"1.1"')
    repo.append("pyproject.toml", "[tool.twinrun.checks.more]\ncommand = ['true']\n[tool.ty]\n")
    repo.replace(".pre-commit-config.yaml", "24.10.0", "25.1.0")
    assert repo.review(*SUPPRESSIONS).findings() == []


def test_a_mark_that_leaves_a_string_is_new(added):
    assert added('"""\nimport os  # noqa\n"""\n', '""""""\nimport os  # noqa\n') == [("noqa", 2)]


def test_an_ignore_file_is_read_as_git_reads_it(repo):
    repo.write({"pyproject.toml": "", "app/a.py": "", "app/deep/b.py": "", "apps/c.py": ""})
    repo.commit()
    repo.write({"app/.gitignore": "*\n!*/\n!*.py\nc.py\n", ".gitignore": "/**/b.py\n"})
    assert seen(repo.review(*SUPPRESSIONS), fields=("path", "message")) == [
        (".gitignore", "`/**/b.py` hides app/deep/b.py from the tools that read .gitignore")
    ]
