import os

import pytest

from twinrun.system.errors import InputError


def test_each_scope_compares_its_own_two_sources(repo, compare):
    repo.write({"old.py": "old = 1\n"})
    fork = repo.commit()
    repo.write({"later_on_main.py": "main = 1\n"})
    repo.commit()
    repo.git("switch", "-qc", "feature", fork)
    repo.write({"committed.py": "a = 1\n"})
    repo.commit()
    repo.write({"staged.py": "b = 1\n", "intended.py": "c = 1\n", "untracked.py": "d = 1\n"})
    repo.git("add", "staged.py")
    repo.git("add", "--intent-to-add", "intended.py")

    def changed(scope):
        return {path.removesuffix(".py") for path in compare(scope)[1]}

    assert changed("index") == {"staged"}
    assert changed("worktree") == {"staged", "intended", "untracked"}
    assert changed("auto") == {"committed", "staged", "intended", "untracked"}
    assert changed("range") == {"committed"}
    assert changed("full") == {"old", "committed", "staged", "intended", "untracked"}
    assert compare()[0].base.commit == fork


def test_before_the_first_commit_every_file_is_new(repo, compare):
    repo.write({"a.py": "", ".gitignore": "ignored.py\n", "ignored.py": ""})
    repo.write({"env/pyvenv.cfg": "", "env/lib/six.py": "", ".env": "KEY=1\n"})
    repo.write({"conda/conda-meta/history": "", "conda/lib/six.py": ""})
    assert compare()[1] == compare("worktree")[1] == {"a.py": "added", ".gitignore": "added"}
    assert compare("index")[1] == {}


def test_renames_deletions_modes_and_links(repo, compare):
    body = "".join(f"name_{number} = {number}\n" for number in range(10))
    repo.write({"a.py": body, "gone.py": "x = 1\n", "run.sh": "true\n", "same.py": "y = 2\n"})
    (repo.root / "link").symlink_to("a.py")
    repo.commit()
    (repo.root / "a.py").unlink()
    (repo.root / "gone.py").unlink()
    (repo.root / "link").unlink()
    (repo.root / "link").symlink_to("b.py")
    (repo.root / "run.sh").chmod(0o755)
    repo.write({"b.py": f"{body}more = 1\n"})
    os.utime(repo.root / "same.py", (1, 1))
    expected = {"b.py": "renamed", "gone.py": "deleted", "link": "modified", "run.sh": "modified"}
    assert compare()[1] == expected


def test_an_edit_that_git_was_told_to_overlook_is_seen(repo, compare):
    repo.write({"a.py": "x = 1\n"})
    repo.commit()
    repo.git("update-index", "--assume-unchanged", "a.py")
    times = (repo.root / "a.py").stat()
    repo.write({"a.py": "x = 2\n"})
    os.utime(repo.root / "a.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert compare()[1] == {"a.py": "modified"}


def test_line_ends_that_git_converts_are_no_change(repo, compare):
    repo.git("config", "core.autocrlf", "true")
    repo.write({"a.py": b"x = 1\r\n", "b.py": b"y = 1\r\n"})
    repo.commit()
    repo.write({"a.py": b"x = 1\r\n", "b.py": b"y = 2\r\n"})
    comparison, changes = compare()
    assert changes == {"b.py": "modified"}
    assert comparison.base.read("b.py") == b"y = 1\r\n"
    repo.commit()
    # A report vouches for the commit, but no result stands for the other line ends.
    committed = compare("range", base_ref="HEAD")[0].head
    assert committed.record.identity == comparison.head.record.identity
    assert committed.identity != comparison.head.identity


def test_files_outside_a_sparse_checkout_are_not_deleted(repo, compare):
    repo.write({"here/a.py": "a = 1\n", "away/b.py": "b = 1\n"})
    repo.commit()
    repo.git("sparse-checkout", "set", "here")
    comparison, changes = compare()
    assert changes == {}
    assert comparison.head.read("away/b.py") == b"b = 1\n"


def test_a_linked_worktree_with_a_detached_head(repo, compare, tmp_path):
    repo.write({"a.py": "a = 1\n"})
    repo.commit()
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    repo.root = tmp_path / "linked"
    repo.write({"b.py": "b = 1\n"})
    repo.commit()
    assert compare()[1] == {"b.py": "added"}


@pytest.mark.parametrize("name", ["trunk", "production"])
def test_the_default_branch_may_have_any_name(repo, compare, tmp_path, name):
    repo.git("switch", "-qc", name)
    repo.commit()
    repo.git("clone", "-q", repo.root, tmp_path / "clone")
    repo.root = tmp_path / "clone"
    repo.write({"unpushed.py": ""})
    repo.commit()
    assert compare()[1] == {"unpushed.py": "added"}
    repo.git("switch", "-qc", "feature")
    repo.write({"feature.py": "x = 1\n"})
    repo.commit()
    assert compare()[1] == {"feature.py": "added"}


def test_an_unknown_default_branch_is_never_guessed(repo, compare):
    repo.git("switch", "-qc", "red")
    repo.commit()
    repo.git("switch", "-qc", "green")
    with pytest.raises(InputError, match="default branch: green, red"):
        compare()


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("--depth=1 --no-single-branch", "shallow"),
        ("--depth=1", "shallow"),
        ("--single-branch", "single-branch"),
        ("--filter=blob:none", "partial"),
        ("--filter=tree:0", "partial"),
    ],
)
def test_a_clone_that_lacks_base_gets_a_remedy_that_works(repo, compare, tmp_path, options, kind):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.write({"a.py": "a = 1\n"})
    repo.commit()
    repo.git("switch", "-qc", "feature")
    repo.write({"a.py": "a = 2\n"})
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.git("clone", "-q", "-b", "feature", *options.split(), repo.root.as_uri(), tmp_path / "ci")
    repo.root = tmp_path / "ci"
    repo.git("config", "maintenance.auto", "false")
    with pytest.raises(InputError, match=f"this {kind} clone") as refused:
        compare()[0].base.read("a.py")
    repo.sh("sh", "-c", refused.value.remedy.split("`")[1])
    assert compare()[0].base.read("a.py") == b"a = 1\n"


def test_a_huge_untracked_file_is_refused_unread(repo):
    with (repo.root / "dump.sql").open("wb") as hole:
        hole.truncate(2**30 + 1)
    result = repo.twinrun("review")
    assert result.code == 2
    assert "dump.sql is larger than 1 GiB" in result.stderr


def test_each_side_has_its_own_commit_of_a_submodule(repo, compare, tmp_path):
    outer, repo.root = repo.root, tmp_path / "inner"
    repo.write({"lib.py": "version = 1\n"})
    repo.git("init", "-q")
    repo.commit()
    repo.root = outer
    repo.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "inner", "dep"
    )
    repo.commit()
    repo.write({"dep/lib.py": "version = 2\n"})
    repo.git("-C", "dep", "commit", "-qam", "Two")
    repo.commit()
    for scope in ("range", "auto"):
        comparison, changes = compare(scope, base_ref="HEAD~1")
        assert changes == {"dep/lib.py": "modified"}
        assert comparison.base.read("dep/lib.py") == b"version = 1\n"
        assert comparison.head.read("dep/lib.py") == b"version = 2\n"
