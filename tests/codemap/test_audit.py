SOUND = """
    Prices are in `src/inn/rates.py:2`, or `rates.py` for short; see [the tests](tests/).
    Branch from `origin/main`, call `inn.bills.bill`, and send `application/json`.
    Add a file such as `src/inn/spa.py`. Coverage lands in `htmlcov/`.
    Use uv for everything. Always run the tests before committing.
    Never use pip.

    ```sh
    make test lint-docs   # all of it
    uv run python -m inn.bills
    mkdir src/inn/new
    ```

    ```python
    open("src/inn/none.py")
    ```
    """
FAULTY = """
    Rooms are in `src/hotel/rooms.py` and [here](docs/rooms.md).
    Run `make tset`, `npm run build` or `python -m inn.gone`.
    - Never run tests before committing.
    - Use poetry.
    """


def test_audit_finds_dead_references_contradictions_and_size_and_changes_nothing(inn):
    assert "no agent instruction file" in inn.run("audit").stdout
    makefile = "test:\n\ttouch ran\nlint-%:\n\ttrue\n"
    inn.repo.write({"AGENTS.md": SOUND, "Makefile": makefile, ".gitignore": "htmlcov/\n"})
    assert inn.run("audit", "--json").json["observations"] == []

    inn.repo.write({"CLAUDE.md": FAULTY, "tests/AGENTS.md": "Use pip.\n" + "Be brief.\n" * 200})
    before = inn.repo.contents()
    found = inn.run("audit", "--json").json["observations"]
    assert [(each["path"], each["line"], each["kind"]) for each in found] == [
        *[("CLAUDE.md", 1, "dead-path")] * 2,
        *[("CLAUDE.md", 2, "dead-command")] * 3,
        ("CLAUDE.md", 3, "contradiction"),
        ("CLAUDE.md", 4, "contradiction"),
        ("tests/AGENTS.md", 1, "size"),
    ]
    assert [each["recommendation"] for each in found[1:3]] == [
        "Did you mean `src/inn/rooms.py`?",
        "Did you mean `test`?",
    ]
    assert inn.repo.contents() == before
