"""Custom commands, and through them the engine's rules for any check."""

from concurrent.futures import ThreadPoolExecutor


def test_a_failure_is_old_only_if_base_fails_the_same_way(library, add_command):
    add_command("same", 'echo "$PWD/a.py:$$: broken after 0.$$ s"; exit 1')
    add_command("worse", "cat README.md; exit 1")
    add_command("new", "! grep More README.md")
    library.commit()
    library.append("README.md", "More.\n")
    result = library.review("--check", "same,worse,new")
    assert [finding["check"] for finding in result.findings()] == ["worse", "new"]
    assert [finding["check"] for finding in result.findings(change="existing")] == ["same"]
    [finding] = result.findings("new")
    assert (finding["path"], finding["line"], finding["detail"]) == (None, None, "More.")
    assert (result.code, result.check("new")["status"]) == (1, "completed")


def test_what_did_not_run_to_its_end_is_never_a_pass(library, add_command):
    add_command("missing", "no-such-program")
    add_command("crashed", "kill -KILL $$")
    add_command("slow", "sleep 600", timeout=0.5)
    library.commit()
    library.append("README.md", "More.\n")
    result = library.review("--check", "missing,crashed,slow")
    assert [check["status"] for check in result.json["checks"]] == [
        "unavailable",
        "failed",
        "timed_out",
    ]
    assert all(check["reason"] and check["remedy"] for check in result.json["checks"])
    assert (result.code, result.json["complete"]) == (3, False)
    shadow = library.review("--check", "missing", "--enforcement", "shadow")
    assert (shadow.code, shadow.json["verdict"]) == (0, "incomplete")


def test_a_base_that_cannot_run_proves_nothing(library, add_command):
    add_command("audit", "./audit.sh")
    library.write({"audit.sh": "#!/bin/sh\nexit 1\n"})
    (library.root / "audit.sh").chmod(0o755)
    result = library.review("--check", "audit")
    [finding] = result.findings(change="unknown")
    assert "did not complete on base" in finding["reason"]
    assert result.code == 3


def test_base_runs_only_when_head_has_something_to_explain(library, add_command, tmp_path):
    add_command("count", f"echo run >> {tmp_path}/runs")
    assert library.review("--check", "count").code == 0
    assert (tmp_path / "runs").read_text() == "run\n"


def test_commands_never_overlap_unless_they_say_so(library, add_command, tmp_path):
    for name in ("a", "b"):
        add_command(name, f"mkdir {tmp_path}/port && sleep 0.3 && rmdir {tmp_path}/port")
    for name, other in ("cd", "dc"):
        meet = f"touch {tmp_path}/{name}; until [ -e {tmp_path}/{other} ]; do sleep 0.1; done"
        add_command(name, meet, parallel=True, timeout=120)
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda _: library.review("--check", "a,b", "-j2"), range(2))
        assert [(result.code, result.json["findings"]) for result in results] == [(0, [])] * 2
    assert library.review("--check", "c,d", "-j2").code == 0


def test_a_source_that_moves_is_incomplete_but_a_new_file_is_not(library, add_command):
    add_command("creates", f"date >> {library.root}/test.log")
    add_command("edits", f"echo '# More.' >> {library.root}/src/library/loans.py")
    for _ in range(2):
        assert library.twinrun("review", "--check", "creates").code == 0
    result = library.twinrun("review", "--json", "--check", "edits")
    assert "src/library/loans.py changed during the review" in result.json["gaps"][0]["message"]
    assert result.code == 3


def test_only_a_command_that_declares_its_inputs_is_cached(library, add_command):
    add_command("declared", "true", inputs=["src/**/*.py"])
    add_command("undeclared", "true")

    def cached(*args):
        result = library.review("--check", "declared,undeclared", *args)
        return [check["id"] for check in result.json["checks"] if check["cached"]]

    assert cached() == []
    library.append("README.md", "More.\n")
    assert cached() == ["declared"]
    assert cached("--no-cache") == []
    library.append("src/library/loans.py", "# More.\n")
    assert cached() == []


def test_no_credential_is_shown_or_stored(library, add_command):
    library.write({".env": "DATABASE_PASSWORD=canary-in-file\n"})
    add_command(
        "leaks", "cat .env; echo $API_TOKEN; echo forge=$GITHUB_TOKEN; exit 1", inputs=["src"]
    )
    home = library.use_own_home()
    secrets = {"API_TOKEN": "canary-in-variable", "GITHUB_TOKEN": "canary-of-forge"}
    result = library.review("--check", "leaks", env=secrets)
    assert result.json["findings"][0]["detail"] == "DATABASE_PASSWORD=***\n***\nforge="
    stored = [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in stored if b"canary-" in path.read_bytes()] == []
