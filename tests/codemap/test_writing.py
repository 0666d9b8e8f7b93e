import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.mapping import RATES, ROOMS, entity, relation
from support.repo import TWINRUN

END = "<!-- notes:end -->"


def test_by_default_the_map_is_in_its_own_worktree_and_is_found_there(inn):
    repo, head = inn.repo, inn.repo.git("rev-parse", "HEAD")
    assert "map bootstrap" in repo.twinrun("map", "status").stderr
    inn.folder = Path(repo.twinrun("map", "bootstrap", "--json").json["folder"])
    assert (inn.folder / "../../src/inn/rates.py").exists()
    assert inn.apply(entity("rate", inn.cite(RATES))).code == 0
    assert inn.run("impact", RATES, "--json").json["concepts"] == ["rate"]
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("rev-list", "--all") == head
    assert len(repo.git("worktree", "list").splitlines()) == 2

    repo.append(ROOMS, "BEDS = 20\n")
    repo.commit()
    assert inn.run("verify").code == 1
    inn.run("update")
    assert "BEDS" in (inn.folder / "../.." / ROOMS).read_text()

    worktree, inn.folder = inn.folder.parent.parent, repo.root / "docs/codebase"
    inn.run("update", "--write-mode", "local")
    assert inn.run("status", "--json").json["write_mode"] == "local"
    assert inn.statuses() == {"rate": "current"}
    shutil.rmtree(worktree)
    assert inn.run("update", "--write-mode", "worktree").code == 0


def test_notes_and_other_files_survive_every_rewrite(mapped):
    pages = ["README.md", "packages/src-inn.md"]
    for name in pages:
        mapped.repo.replace(f"docs/codebase/{name}", END, f"Ask *Ada*.\n{END}")
    mapped.repo.write({"docs/codebase/mine/sketch.md": "Mine.\n"})
    assert mapped.run("verify").code == 0
    mapped.apply(entity("rate", mapped.cite(RATES)))
    mapped.repo.git("mv", "src/inn", "src/hotel")
    for command in ("update", "bootstrap"):
        mapped.run(command)
        assert all("Ask *Ada*." in mapped.page(name) for name in pages)
    assert "gone" in mapped.page(pages[1])
    assert mapped.page("mine/sketch.md") == "Mine.\n"

    mapped.repo.replace("docs/codebase/README.md", END, "")
    before = mapped.contents()
    assert (mapped.run("verify").code, mapped.run("update").code) == (1, 2)
    assert mapped.contents() == before


def test_an_edit_to_generated_text_fails_verify_and_cannot_change_a_claim(mapped):
    mapped.apply(entity("rate", mapped.cite(RATES)))
    written = mapped.contents()
    for name in ("features/rate.md", "_meta/entities.json"):
        mapped.repo.replace(f"docs/codebase/{name}", "About rate", "Forged")
        failed = mapped.run("verify")
        assert (failed.code, f"{name} was edited" in failed.stdout) == (1, True)
        saved = mapped.run("update", "--json").json["edits_saved_in"]
        assert "Forged" in Path(saved, name).read_text()
        assert mapped.contents() == written
    [archived] = (mapped.folder / "_meta/responses").iterdir()
    archived.write_text(archived.read_text().replace("About rate", "Forged"))
    assert (mapped.run("verify").code, mapped.run("update").code) == (1, 2)


def test_a_committed_map_is_fresh_in_another_clone_with_crlf(mapped, monkeypatch):
    mapped.apply(entity("rate", mapped.cite(RATES)))
    mapped.repo.commit()
    mapped.run("update")
    assert mapped.repo.git("status", "--porcelain") == ""
    mapped.repo.git("clone", "-q", "-c", "core.autocrlf=true", ".", "../clone")
    monkeypatch.chdir("../clone")
    assert mapped.run("verify", "--strict").code == 0


@pytest.mark.parametrize("failing", [".codebase.stage", "codebase"])
def test_a_failed_swap_rolls_back(mapped, monkeypatch, failing):
    before, rename = mapped.contents(), Path.rename

    def refuse(path, target):
        if path.name == failing:
            raise OSError("refused")
        return rename(path, target)

    mapped.repo.append(ROOMS, "BEDS = 20\n")
    monkeypatch.setattr(Path, "rename", refuse)
    with pytest.raises(OSError, match="refused"):
        mapped.run("update")
    assert mapped.contents() == before


def test_the_next_run_recovers_from_a_kill_in_the_middle_of_the_swap(mapped):
    mapped.apply(entity("rate", mapped.cite(RATES)))
    before = mapped.contents()
    mapped.repo.append(ROOMS, "BEDS = 20\n")
    die = """
import os, sys
from twinrun.cli import main
sys.addaudithook(lambda e, a: e == "os.rename" and str(a[0]).endswith(".stage") and os._exit(9))
main()
"""
    assert mapped.repo.run(sys.executable, "-c", die, "map", "update").code == 9
    assert not mapped.folder.exists()
    assert mapped.run("status", "--json").json["claims"] == {"EXTRACTED": 1}
    assert mapped.contents() == before


def test_responses_applied_at_once_are_all_kept(mapped):
    files = [
        mapped.response(entity(name, mapped.cite(RATES))).rename(f"../{name}.json")
        for name in "abc"
    ]
    commands = ([TWINRUN, "map", "apply", "--findings", file] for file in files)
    running = [subprocess.Popen(argv, env=mapped.repo.env) for argv in commands]
    assert [each.wait() for each in running] == [0, 0, 0]
    assert mapped.statuses().keys() == set("abc")


@pytest.mark.parametrize("link", ["docs", "docs/codebase", "docs/codebase/packages"])
def test_nothing_is_written_through_a_link(inn, tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (inn.repo.root / link).parent.mkdir(parents=True, exist_ok=True)
    (inn.repo.root / link).symlink_to(outside)
    assert "symbolic link" in inn.run("bootstrap", "--write-mode", "local").stderr
    assert not list(outside.iterdir())


def test_someone_s_own_page_and_a_newer_map_are_left_alone(inn):
    inn.repo.write({"docs/codebase/README.md": "Mine.\n"})
    assert inn.run("bootstrap", "--write-mode", "local").code == 2
    inn.repo.write({"docs/codebase/_meta/manifest.json": '{"schema_version": 2}'})
    assert "Upgrade" in inn.run("update").stderr
    assert inn.page("README.md") == "Mine.\n"


def test_a_manifest_that_lost_a_response_in_a_merge_leaves_no_unchecked_claim(mapped):
    manifest = mapped.folder / "_meta/manifest.json"
    older, rates = manifest.read_text(), mapped.cite(RATES)
    mapped.apply(entity("a", rates), entity("b", rates))
    mapped.apply(relation("a", "calls", "b", rates))
    newer = mapped.meta("manifest")
    manifest.write_text(json.dumps(newer | {"responses": newer["responses"][1:]}))
    assert "lacks what its claim" in mapped.run("verify").stdout

    manifest.write_text(older)
    assert "features/a.md is not in the manifest" in mapped.run("verify").stdout
    mapped.run("update")
    assert not (mapped.folder / "features").exists()
    assert len(list((mapped.folder / "_meta/responses").iterdir())) == 2


def test_the_worktree_takes_up_a_newer_map_that_was_committed_elsewhere(inn, monkeypatch):
    repo, own = inn.repo, Path(inn.run("bootstrap", "--json").json["folder"])
    repo.sh("git", "add", "--all", cwd=own)
    repo.sh("git", "commit", "-qm", "Map", cwd=own)
    repo.git("merge", "-q", repo.sh("git", "rev-parse", "HEAD", cwd=own))
    with monkeypatch.context() as colleague:
        colleague.setenv("TWINRUN_HOME", str(repo.root.parent / "other-home"))
        inn.apply(entity("rate", inn.cite(RATES)))
    repo.commit()
    status = inn.run("update", "--json").json
    assert (status["folder"], status["claims"]) == (str(own), {"EXTRACTED": 1})
