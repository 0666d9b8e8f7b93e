"""Git hooks, by hand and through the hook managers, and shell completion."""

import os
from pathlib import Path

import pytest
import yaml

from support.projects import LOANS
from support.repo import TWINRUN

HOOKS = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
USES_GIT = """
    import os


    def test_no_variable_of_the_hook_is_here():
        assert not {"GIT_INDEX_FILE", "GIT_DIR"} & os.environ.keys()
    """


def gates_commits(library):
    library.write({"tests/test_git.py": USES_GIT})
    library.replace(LOANS, "25 *", "26 *")
    library.git("add", "--all")
    refused = library.run("git", "commit", "--message", "Dearer")
    assert refused.code == 1
    assert "test_fine" in refused.stdout + refused.stderr
    library.git("restore", "--staged", LOANS)
    library.git("commit", "--message", "Only the test")
    assert library.git("show", "--name-only", "--format=") == "tests/test_git.py"
    assert library.git("status", "--short") == f"M {LOANS}"


def test_a_plain_hook_judges_what_is_staged(library):
    hook = ".git/hooks/pre-commit"
    library.write({hook: f"#!/bin/sh\nexec {TWINRUN} review --scope index --depth quick\n"})
    (library.root / hook).chmod(0o755)
    gates_commits(library)


@pytest.mark.parametrize("manager", ["pre-commit", "prek"])
def test_the_published_hook_under_a_hook_manager(library, tmp_path, manager):
    # As published, but for using this twinrun in place of installing another.
    hooks = [hook | {"language": "system"} for hook in HOOKS]
    library.write(
        {".pre-commit-config.yaml": yaml.dump({"repos": [{"repo": "local", "hooks": hooks}]})}
    )
    library.commit()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/twinrun").symlink_to(TWINRUN)
    library.env |= {
        "PATH": f"{tmp_path / 'bin'}{os.pathsep}{library.env['PATH']}",
        "PRE_COMMIT_HOME": str(tmp_path / "hooks"),
        "PREK_HOME": str(tmp_path / "hooks"),
    }
    library.sh("uv", "tool", "run", manager, "install")
    gates_commits(library)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", ["review", "reproduce", "report"]),
        ("review --check pub", ["public-api"]),
        ("report show --format g", ["github", "gitlab"]),
    ],
)
def test_bash_completes(repo, typed, offered):
    script = f"""
        eval "$(_TWINRUN_COMPLETE=bash_source {TWINRUN})"
        COMP_WORDS=(twinrun {typed}) COMP_CWORD={len(typed.split())}
        _twinrun_completion {TWINRUN}
        echo "${{COMPREPLY[@]}}"
        """
    assert repo.sh("bash", "-c", script).split() == offered
