"""Git hooks, by hand and through the hook managers, and shell completion."""

import os
import shutil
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


def test_the_hook_of_a_merge_does_not_blame_it_for_the_other_parent(library):
    library.git("switch", "-qc", "theirs")
    library.write({"theirs.py": "import sys\n"})
    library.commit()
    library.git("switch", "-q", "main")
    hook = ".git/hooks/pre-merge-commit"
    library.write({hook: f"#!/bin/sh\nexec {TWINRUN} review --scope index --check ruff\n"})
    (library.root / hook).chmod(0o755)
    merged = library.run("git", "merge", "--no-ff", "--no-edit", "theirs")
    assert (merged.code, "2 already there" in merged.stderr) == (0, True)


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


# Each prints what its shell offers after the words in TYPED.
COMPLETERS = {
    "bash": """
        eval "$(_TWINRUN_COMPLETE=bash_source twinrun)"
        COMP_WORDS=(twinrun $TYPED); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _twinrun_completion twinrun
        echo "${COMPREPLY[@]}"
        """,
    "fish": """
        _TWINRUN_COMPLETE=fish_source twinrun | source
        complete --do-complete "twinrun $TYPED" | cut -f 1
        """,
    # zsh completes only in its line editor, so these stand in for what shows the offers.
    "zsh": """
        autoload -U compinit; compinit -D -u
        eval "$(_TWINRUN_COMPLETE=zsh_source twinrun)"
        compadd() { print -l $completions }
        _describe() { print -l ${completions_with_descriptions%%:*} }
        words=(twinrun ${=TYPED}); CURRENT=$#words
        $_comps[twinrun]; true
        """,
}


@pytest.mark.parametrize("shell", COMPLETERS)
def test_a_shell_completes_commands_checks_and_choices(repo, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    env = {"PATH": f"{Path(TWINRUN).parent}{os.pathsep}{repo.env['PATH']}", "HOME": str(tmp_path)}
    for typed, offered in {
        "re": {"review", "reproduce", "report"},
        "review --check pub": {"public-api"},
        "report show --format g": {"github", "gitlab"},
    }.items():
        said = repo.sh(shell, "-c", COMPLETERS[shell], env=env | {"TYPED": typed})
        assert set(said.split()) == offered
