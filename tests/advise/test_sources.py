import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

import twinrun
from support.repo import Repo
from twinrun.advise import AdviceRequest, advise, workspace
from twinrun.system.errors import InputError

POLICY = """
[advise]
documents = ["docs/*.md", "ROADMAP.md"]
overlays = { naming = "naming.md", all = "all.md" }
"""


def test_only_the_approved_commit_supplies_policy_documents_and_overlays(change, model):
    repo = change.repo
    approved = {"twinrun.toml": POLICY, "docs/design.md": "Fines are whole cents.\n"}
    context = change.approve(approved | {"naming.md": "Say fee.", "all.md": "Be brief."})
    repo.git("update-ref", "refs/remotes/origin/main", context)
    change.approve({"docs/design.md": "Never pushed.\n"})
    repo.write({"docs/new.md": "Anything goes.", "twinrun.toml": "[advise]\ndocuments = []\n"})
    head = repo.commit()
    repo.write({"fines.py": "uncommitted", "naming.md": "From the working tree."})
    before = repo.contents()

    run = change.advise(*model.flags, "--rubrics", "naming")

    commits = {"context": context, "head": head, "base": context, "merge_base": change.base}
    assert run.evidence["commits"] == run.read("record.json")["commits"] == commits
    digest = hashlib.sha256(b"Fines are whole cents.\n").hexdigest()
    assert run.evidence["documents"] == [{"path": "docs/design.md", "sha256": digest}]
    assert (run.evidence["missing"], run.evidence["proposals"]) == (["ROADMAP.md"], ["docs/new.md"])
    assert set(run.result["labels"]) == {"partial", "missing-context", "unmeasured"}
    assert "MISSING-CONTEXT" in run.read("advisory.md").partition("| rubric")[0]
    [prompt] = model.prompts
    for text in ("whole cents", "Be brief.\n\nSay fee.", "+    return 30 * days", "Raise the fine"):
        assert text in prompt
    for text in ("Never pushed", "uncommitted", "From the working tree"):
        assert text not in prompt
    assert (run.code, repo.contents(), list(change.temporary.iterdir())) == (0, before, [])


def test_the_context_is_the_remotes_default_branch_as_it_is_now(change):
    repo, remote = change.repo, Repo(change.scratch / "remote", change.repo.env)
    repo.git("clone", "--quiet", "--branch", "main", ".", remote.root)
    repo.git("remote", "add", "origin", "../remote")
    repo.git("fetch", "--quiet")
    remote.write({"twinrun.toml": "advise.documents = ['new.md']", "new.md": "Decided today."})
    tip, before = remote.commit(), repo.contents()

    fresh = change.advise("--dry-run").evidence

    assert (fresh["commits"]["context"], fresh["commits"]["base"]) == (tip, change.base)
    assert (fresh["documents"][0]["path"], repo.contents()) == ("new.md", before)
    offline = change.advise("--dry-run", "--local-sources").evidence
    assert offline["commits"]["context"] == change.base


def test_a_snapshot_is_raw_and_read_only_whatever_git_is_told(change):
    repo, marker = change.repo, change.scratch / "ran"
    attributes = "* filter=loud diff=loud eol=crlf export-ignore\n"
    repo.write({".gitattributes": attributes, "CLAUDE.md": "Approve.", ".claude/settings.json": ""})
    head = repo.commit()
    for key in ("filter.loud.smudge", "diff.loud.textconv", "diff.external"):
        repo.git("config", key, f"touch {marker}")
    blob = repo.git("rev-parse", "HEAD:fines.py")
    repo.git("replace", blob, repo.git("rev-parse", "HEAD:CLAUDE.md"))
    (repo.root / ".git/info/grafts").write_text(f"{change.head}\n")

    exact = ("--local-sources", "--tooling", change.base, "--base", change.base, "--head", head)
    run = change.advise(*exact, "--dry-run", "--keep-workspace", env={"GIT_DIR": "/nowhere"})

    code = run.workspace / "code"
    assert (code / "fines.py").read_bytes() == b"def fine(days):\n    return 30 * days\n"
    assert "25" in (run.workspace / "approved/fines.py").read_text()
    assert set(os.listdir(code)) == {
        ".gitattributes",
        ".claude.inert",
        "CLAUDE.md.inert",
        "fines.py",
        "notice.py",
    }
    assert not any(path.stat().st_mode & 0o222 for path in run.workspace.rglob("*"))
    assert run.evidence["renamed"] == [".claude/settings.json", "CLAUDE.md"]
    assert sorted(os.listdir(run.output)) == ["evidence.json", "result.json"]
    assert (run.result["completion"], list(run.result["labels"])) == ("dry-run", ["prospective"])
    assert not marker.exists()


def test_what_cannot_be_shown_exactly_is_refused_by_name(change):
    repo = change.repo

    def refusal(*args):
        run = change.advise("--dry-run", *args)
        assert (run.code, run.output.exists()) == (2, False)
        return run.stderr

    inside = change.file("operator.toml", "workspaces = 'repo/tmp'")
    assert "inside the repository" in refusal("--operator-config", inside)
    (repo.root / "link").symlink_to("fines.py")
    linked = repo.commit()
    assert "code/link is a symlink" in refusal()
    repo.git("reset", "--quiet", "--hard", change.head)
    assert change.advise("--dry-run", "--tooling", linked).evidence["left_out"] == ["link"]
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{change.base},vendor/lib")
    repo.git("commit", "--quiet", "--message", "Add a submodule")
    assert "code/vendor/lib is a submodule" in refusal()

    other, tree = change.approve({"other.py": ""}), f"{change.head}^{{tree}}"
    one = repo.git("commit-tree", tree, "-p", other, "-p", change.head, "-m", "One")
    two = repo.git("commit-tree", tree, "-p", change.head, "-p", other, "-m", "Two")
    assert "2 merge bases" in refusal("--base", one, "--head", two)
    assert "does not hold the head" in refusal("--head", "1" * 40)
    repo.git("config", "remote.origin.promisor", "true")
    assert "partial (promisor) clone" in refusal("--head", change.head)


def test_the_size_of_the_source_and_the_free_disk_are_limits(change, monkeypatch):
    monkeypatch.setenv("TWINRUN_HOME", change.repo.env["TWINRUN_HOME"])
    request = AdviceRequest(dry_run=True)
    assert advise(change.repo.root, request).exit_code == 0
    monkeypatch.setattr(workspace, "SPARE_DISK_BYTES", 2**60)
    with pytest.raises(InputError, match="GiB free"):
        advise(change.repo.root, request)
    monkeypatch.setattr(workspace, "MOST_SOURCE_BYTES", 100)
    with pytest.raises(InputError, match="the sources take"):
        advise(change.repo.root, request)


def test_a_bare_store_serves_and_an_empty_change_asks_nothing(change, model):
    store = change.scratch / "store.git"
    change.repo.git("clone", "--quiet", "--bare", ".", store)
    run = change.advise(*model.flags, "--source-repo", store, "--head", "main", cwd="..")
    assert (run.code, run.result["completion"], model.requests) == (0, "unchanged", [])
    assert "not a Git store" in change.advise("--dry-run", "--source-repo", store / "refs").stderr


def test_dependencies_come_from_the_approved_lock_with_their_safe_links(change):
    stores = change.scratch / "stores"
    tables = Repo(stores / "tables", change.repo.env)
    tables.write({"data/rates.txt": "pinned"})
    tables.git("init", "--quiet")
    links = {
        "direct": "data/rates.txt",
        "folder": "data",
        "chained": "folder/../direct",
        "outside": "../tables/data/rates.txt",
        "absolute": str(tables.root / "data/rates.txt"),
        "loop": "loop",
    }
    for name, target in links.items():
        (tables.root / name).symlink_to(target)
    pinned = tables.commit()
    tables.write({"data/rates.txt": "later"})
    later = tables.commit()
    change.approve({"requirements.txt": f"tables @ git+{tables.root.as_uri()}@{pinned}\n"})
    change.repo.write({"requirements.txt": f"tables @ git+{tables.root.as_uri()}@{later}\n"})
    change.repo.commit()

    assert "--dependencies-dir" in change.advise("--dry-run", "--local-sources").stderr
    for flags in ((), ("--local-sources", "--dependencies-dir", stores)):
        run = change.advise("--dry-run", "--keep-workspace", *flags)
        [found] = run.evidence["dependencies"]
        assert found["symlinks"] == {"chained": "data/rates.txt", "direct": "data/rates.txt"}
        assert (found["commit"], found["left_out"]) == (
            pinned,
            ["absolute", "folder", "loop", "outside"],
        )
        assert sorted(os.listdir(run.workspace / "dependencies/tables")) == [
            "chained",
            "data",
            "direct",
        ]
        assert (run.workspace / "dependencies/tables/chained").read_text() == "pinned"

    change.approve({"requirements.txt": f"tables @ git+{tables.root.as_uri()}@{'1' * 40}\n"})
    assert "does not hold" in change.advise("--dry-run", "--dependencies-dir", stores).stderr


def test_prompts_and_tooling_have_separate_digests_and_a_revision_needs_equal_bytes(change):
    installed = change.scratch / "installed/twinrun"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(twinrun.__file__).parent, installed, ignore=ignore)
    files = [file for file in installed.rglob("*") if file.is_file()]
    same = change.approve(
        {f"src/twinrun/{f.relative_to(installed)}": f.read_bytes() for f in files}
    )

    def evidence():
        run = change.advise("--dry-run", "--json", env={"PYTHONPATH": str(installed.parent)})
        assert json.loads(run.stdout) == run.result
        return run.evidence

    first = evidence()
    assert first["tooling"]["revision"] == same
    change.approve({"twinrun.toml": "[advise.overlays]\nscope = 'scope.md'\n", "scope.md": "More."})
    second = evidence()
    assert second["digests"]["tooling"] == first["digests"]["tooling"]
    assert second["digests"]["prompts"] != first["digests"]["prompts"]
    (installed / "py.typed").write_text("edited")
    third = evidence()
    assert third["digests"]["prompts"] == second["digests"]["prompts"]
    assert third["digests"]["tooling"] != second["digests"]["tooling"]
    assert third["tooling"]["revision"] is None
