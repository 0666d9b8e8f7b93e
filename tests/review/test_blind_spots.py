"""A review says what it did not look at."""

from support.projects import LOANS


def test_a_step_of_ci_that_is_not_run_is_named_until_the_configuration_adds_it(library):
    steps = "on: push\njobs:\n  ci:\n    steps:\n      - run: uv run python tools/check_names.py\n"
    library.write({".github/workflows/ci.yml": steps, "tools/check_names.py": ""})
    library.commit()
    library.append(LOANS, "# A remark.\n")
    [step] = library.review().json["not_run"]
    assert step["source"] == {"path": ".github/workflows/ci.yml", "line": 5}
    printed = library.twinrun("report", "show").stdout
    assert 'command = ["python", "tools/check_names.py"]' in printed
    assert printed.endswith("1 step of CI not run\n")

    library.append("pyproject.toml", f"\n{step['configuration']}\n")
    result = library.review()
    assert (result.json["not_run"], result.check("check_names")["status"]) == ([], "completed")


def test_a_changed_module_that_cannot_be_parsed_is_a_gap(library):
    library.write({"twinrun.toml": "[checks.ruff]\nenabled = false\n"})
    library.commit()
    library.write({"src/library/future.py": "def f(x) => x\n"})
    result = library.review(depth="standard")
    [gap] = result.json["gaps"]
    assert (result.code, "cannot parse src/library/future.py" in gap["message"]) == (3, True)


def test_an_unpinned_linter_that_finds_much_on_base_is_pointed_out(repo):
    unused = "".join(f"import unused_{number}\n" for number in range(12))
    repo.write({"requirements.txt": "", "ruff.toml": "lint.select = ['F']\n", "app.py": unused})
    repo.commit()
    repo.append("app.py", "# A remark.\n")
    result = repo.review()
    [note] = result.json["notes"]
    assert result.check("ruff")["tool"]["version"] in note
    assert "--as-of" in note


def test_many_suppressions_take_one_line_below_the_other_findings(library):
    library.append(LOANS, "\nA = 1  # noqa: E1\nB = 2  # noqa: E2\nC = missing\n")
    lines = library.twinrun("review", "--depth", "quick").stdout.splitlines()
    assert [line for line in lines if line.startswith("P2")] == [
        f"P2 2 new suppressions (2 noqa) in {LOANS} (--show-existing lists them)"
    ]


def test_a_latin_1_patch_is_shown_as_it_was_typed(library):
    library.write({"notes.txt": b"caf\xe9\n", "old.py": b"# coding: koi8-r\nA = '\xc4\xc1'\n"})
    patches = {
        f["path"]: f["patch"] for f in library.review("--check", "ruff").json["source"]["files"]
    }
    assert patches["notes.txt"].endswith("+café")
    assert patches["old.py"].endswith("+A = 'да'")


def test_a_formatter_that_ci_leaves_out_does_not_block(library):
    library.append("pyproject.toml", "\n[tool.ruff.format]\nquote-style = 'double'\n")
    library.write({"tox.ini": "[testenv:lint]\ncommands = ruff check\n"})
    library.commit()
    library.write({"src/library/new.py": "A  =  1\n"})
    assert [(f["check"], f["severity"]) for f in library.review().findings()] == [
        ("ruff-format", "P2")
    ]


def test_a_very_large_module_is_passed_over_by_name(library):
    table = "ROWS = [\n" + "    'a row of a table that a program wrote',\n" * 30_000 + "]\n"
    library.write({"src/library/table.py": table})
    library.commit()
    library.append("src/library/table.py", "MORE = 1\n")

    result = library.review("--check", "pytest,public-api", depth="standard")

    assert result.json["verdict"] == "pass"
    assert ["src/library/table.py, since it is over 1 MB" in n for n in result.json["notes"]] == [
        True
    ]
