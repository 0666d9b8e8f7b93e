from support.findings import notebook, seen

RUFF = ("--check", "ruff")
SELECT = "\n[tool.ruff.lint]\nselect = ['F']\n"


def test_settings_that_would_rewrite_or_divert_are_neutralised(app, tmp_path):
    settings = "\n[tool.ruff]\nfix = true\nfix-only = true\ncache-dir = 'cache'\nexclude = ['gen']"
    repo = app({"app/old.py": "import os\n", "a.ipynb": notebook("import os\n")}, settings + SELECT)
    repo.write(
        {
            "-new.py": "import sys\n",
            "gen/made.py": "import sys\n",
            "app/broken.py": "def f(:\n",
            "a.ipynb": notebook("LIMIT = 1\nimport re\n", "import os\n"),
        }
    )
    result = repo.review(*RUFF, env={"RUFF_OUTPUT_FILE": str(tmp_path / "diverted")})
    assert set(seen(result, fields=("rule", "path", "severity"))) == {
        ("F401", "-new.py", "P1"),
        ("F401", "a.ipynb", "P1"),
        ("invalid-syntax", "app/broken.py", "P0"),
    }
    [line] = [each["line"] for each in result.findings() if each["path"] == "a.ipynb"]
    assert "import re" in (repo.root / "a.ipynb").read_text().splitlines()[line - 1]
    assert seen(result, change="existing", fields=["path"]) == [("a.ipynb",), ("app/old.py",)]
    assert result.check("ruff")["tool"]["environment"] == "tool"


def test_a_run_that_checked_nothing_or_crashed_is_incomplete(app):
    repo = app(settings="\n[tool.ruff]\nexclude = ['app', '*.toml']\n")
    repo.write({"app/new.py": "import sys\n"})
    result = repo.review(*RUFF)
    assert (result.code, result.check("ruff")["reason"]) == (3, "ruff checked no file")
    repo.replace("pyproject.toml", "exclude", "exculde")
    result = repo.review(*RUFF)
    assert (result.code, result.check("ruff")["status"]) == (3, "failed")
    assert "exculde" in result.check("ruff")["reason"]


def test_settings_from_outside_the_repository_do_not_apply(app, tmp_path):
    repo = app()
    for stray in (tmp_path / "ruff.toml", tmp_path / "personal/ruff/ruff.toml"):
        stray.parent.mkdir(parents=True, exist_ok=True)
        stray.write_text("lint.select = ['D']\n")
    repo.write({"app/new.py": "import sys\n"})
    result = repo.review(*RUFF, env={"XDG_CONFIG_HOME": str(tmp_path / "personal")})
    assert seen(result) == [("F401", "app/new.py", 1)]


def test_a_hook_runs_at_its_version_on_its_files_with_its_arguments(library):
    hooks = """
        repos:
          - repo: https://github.com/astral-sh/ruff-pre-commit
            rev: v0.6.9
            hooks:
              - {id: ruff, args: [--fix, --extend-select, T20], exclude: ^scripts/}
              - {id: ruff-format}
        """
    library.replace("pyproject.toml", '["pytest", "ruff"]', "[]")
    library.write({".pre-commit-config.yaml": hooks, "ugly.py": "a  =  1\n"})
    library.sh("uv", "lock", "--quiet")
    library.commit()
    library.write(
        {"scripts/a.py": "print(1)\n", "b.py": "print( 1 )\n", "ugly.py": "b  =  2\n\na  =  1\n"}
    )
    library.write({"broken.py": "def f(:\n"})
    result = library.review(*RUFF, "--check", "ruff-format")
    assert result.check("ruff")["tool"]["version"] == "0.6.9"
    assert set(seen(result, fields=("check", "rule", "path"))) == {
        ("ruff", "T201", "b.py"),
        ("ruff", "invalid-syntax", "broken.py"),
        ("ruff-format", "unformatted", "b.py"),
        ("ruff-format", "invalid-syntax", "broken.py"),
    }
    assert seen(result, "ruff-format", "existing") == [("unformatted", "ugly.py", None)]


def test_only_what_the_tool_reads_makes_it_run_again(library):
    def review():
        return library.review(*RUFF)

    library.append("README.md", "One.\n")
    first = review().check("ruff")
    assert (first["cached"], first["tool"]["environment"]) == (False, "project")
    library.append("README.md", "Two.\n")
    assert review().check("ruff")["cached"]
    library.write({"tests/ruff.toml": "lint.select = ['S101']\n"})
    result = review()
    assert {each["rule"] for each in result.findings(change="unknown")} == {"S101"}
    assert seen(result, change="existing", fields=["rule"]) == [("F401",)]


def test_configured_arguments_replace_the_discovered_ones(app):
    repo = app(
        settings=SELECT + "[tool.twinrun.checks.ruff]\nargs = ['--select=T20', '-q', 'app']\n"
    )
    repo.write({"app/new.py": "import os\nprint()\n", "other.py": "print()\n"})
    assert seen(repo.review(*RUFF)) == [("T201", "app/new.py", 2)]


def test_a_file_that_a_commands_pattern_newly_matches_changes_no_rule(app):
    repo = app({"tox.ini": "[testenv:lint]\ncommands = ruff check app *.py\n"}, SELECT)
    repo.write({"new.py": "import os\n", "docs/conf.py": "import os\n"})
    assert seen(repo.review(*RUFF)) == [("F401", "new.py", 1)]


def test_mending_a_syntax_error_is_not_blamed_for_what_it_hid(app):
    repo = app({"app/old.py": "import os\ndef f(:\n    pass\n"}, SELECT)
    repo.replace("app/old.py", "f(:", "f():")
    result = repo.review(*RUFF)
    assert (seen(result), seen(result, change="unknown")) == ([], [("F401", "app/old.py", 1)])


def test_more_files_than_one_command_line_holds(app):
    hooks = "repos: [{repo: local, hooks: [{id: a, entry: ruff check, types: [python]}]}]"
    folder = "/".join(["d" * 200] * 3)
    many = {f"{folder}/m{number}.py": "import os\n" for number in range(700)}
    repo = app({".pre-commit-config.yaml": hooks}, SELECT)
    repo.write(many)
    result = repo.review(*RUFF)
    assert {each["path"] for each in result.findings()} == set(many)
    assert len(result.check("ruff")["command"]) < 30


def test_hatch_fmt_runs_ruff_over_hatchs_own_rules(app):
    workflow = "jobs:\n  lint:\n    steps:\n      - run: hatch fmt --check\n"
    repo = app({".github/workflows/ci.yml": workflow}, "\n[tool.ruff.lint]\nignore = ['F401']\n")
    # Only Hatch's rules forbid `print`, and allow a line of 120 characters.
    repo.write({"app/new.py": f"import os\n\nprint({', '.join(['LIMIT := 1'] * 9)})\n"})
    result = repo.review()
    assert seen(result, fields=("check", "rule")) == [("ruff", "T201")]
    assert result.check("ruff-format")["status"] == "completed"


def test_findings_survive_a_link_on_the_way_to_the_snapshot(app, tmp_path):
    repo = app(settings=SELECT)
    home = repo.use_own_home()
    home.mkdir()
    (tmp_path / "disk").mkdir()
    (home / "cache").symlink_to(tmp_path / "disk")
    repo.write({"app/new.py": "import sys\n"})
    assert seen(repo.review(*RUFF)) == [("F401", "app/new.py", 1)]
