import os
import pty
import subprocess

from support.projects import LOANS
from support.repo import TWINRUN

SHELVES = "src/library/shelves.py"


def test_the_terminal_shows_what_is_new_and_counts_what_is_old(library):
    library.replace(LOANS, "def fine", "import sys\n\n\ndef fine")
    library.replace(LOANS, "25 *", "20 *")
    result = library.twinrun("review", "--depth", "quick", cwd="tests")
    heading, *lines, states, verdict = result.stdout.splitlines()
    assert heading.startswith("library · uv · Python 3.")
    assert heading.endswith("→ working tree · 1 file")
    assert f"P1 {LOANS}:1  ruff F401  `sys` imported but unused" in lines
    assert states.startswith("ruff ✗  pytest ✗")
    assert verdict == "FAIL  2 blocking, 1 already there (--show-existing)"
    assert (result.code, result.stderr) == (1, "")
    assert f"{SHELVES}:1" not in result.stdout
    assert f"{SHELVES}:1" in library.twinrun("report", "show", "--show-existing").stdout


def test_a_terminal_gets_colour_unless_told_not_to(library):
    def on_a_terminal(**env):
        screen, terminal = pty.openpty()
        env = library.env | {"TERM": "xterm", "NO_COLOR": ""} | env
        subprocess.run([TWINRUN, "review"], cwd=library.root, env=env, stdout=terminal, check=True)
        text = os.read(screen, 4096)
        os.close(screen)
        os.close(terminal)
        return text

    assert b"\x1b[32m" in on_a_terminal()
    assert b"\x1b" not in on_a_terminal(NO_COLOR="1")


def test_nothing_changed_suggests_a_scope(library):
    result = library.twinrun("review")
    assert result.code == 0
    assert "Nothing changed" in result.stdout
    assert "--scope full" in result.stdout
    full = library.review("--scope", "full", "--check", "ruff")
    assert (full.code, [finding["path"] for finding in full.findings()]) == (1, [SHELVES])


def test_a_path_is_reviewed_whether_or_not_it_changed(library):
    library.write({"src/library/other.py": "import sys\n"})
    result = library.twinrun("review", "--check", "ruff", "shelves.py", cwd="src/library")
    assert f"{SHELVES}:1" in result.stdout
    assert "other.py" not in result.stdout
    assert result.code == 0


def test_finding_no_check_to_run_is_incomplete(repo):
    repo.write({"script.py": "print(1)\n"})
    result = repo.twinrun("review", "--depth", "quick")
    assert result.code == 3
    assert "--check" in result.stdout


def test_a_finding_of_either_parent_of_a_merge_is_not_new(library):
    library.git("switch", "-qc", "theirs")
    library.write({"theirs.py": "import sys\n"})
    library.commit()
    library.git("switch", "-q", "main")
    library.git("merge", "-q", "--no-ff", "--no-commit", "theirs")
    library.write({"resolution.py": "import os\n"})
    library.git("add", "resolution.py")
    for scope in ("index", "auto"):
        result = library.review("--scope", scope, "--check", "ruff")
        assert [finding["path"] for finding in result.findings()] == ["resolution.py"]


def test_an_accepted_finding_stays_visible_and_does_not_block(library):
    library.write({"new.py": "import sys\n"})
    [finding] = library.review("--check", "ruff").findings()
    library.write(
        {"twinrun.toml": f'[[accept]]\nid = "{finding["id"]}"\nreason = "For plugins."\n'}
    )
    library.write({"new.py": "# Shifted.\nimport sys\n"})
    result = library.review("--check", "ruff")
    assert (result.code, [each["accepted"] for each in result.findings()]) == (0, ["For plugins."])


def test_refused_input_exits_2_with_its_cause(library, tmp_path):
    library.append("README.md", "More.\n")
    (tmp_path / "key.toml").write_text("manger = 'uv'\n")
    (tmp_path / "table.toml").write_text("[checks.pytets]\ntimeout = 5\n")
    (tmp_path / "broken.toml").write_text("python = \n")
    for args, cause in [
        (["--base-ref", "nowhere"], "`nowhere` is not a commit"),
        (["--head-ref", "main"], "--scope range"),
        (["--check", "rufff"], "Did you mean `ruff`?"),
        (["--shard", "3/2"], "I/N"),
        (["missing.py"], "missing.py is not in"),
        ([tmp_path], "outside the repository"),
        (["--out", tmp_path / "no/report.json"], "folder does not exist"),
        (["--project-runtime", "python3"], "--project-config"),
        (["--project-config", tmp_path / "key.toml"], "Did you mean `manager`?"),
        (["--project-config", tmp_path / "table.toml"], "Did you mean `pytest`?"),
        (["--project-config", tmp_path / "broken.toml"], "not valid TOML"),
    ]:
        result = library.twinrun("review", *args)
        assert (result.code, result.stdout) == (2, "")
        assert cause in result.stderr
    outside = library.twinrun("review", cwd=tmp_path)
    assert (outside.code, "not a Git repository" in outside.stderr) == (2, True)
    inside = library.twinrun("review", env={"TWINRUN_HOME": str(library.root / "state")})
    assert (inside.code, "inside the repository" in inside.stderr) == (2, True)
