import json
import subprocess
from pathlib import Path

from support.projects import LOANS
from support.repo import TWINRUN

ROOT = Path(__file__).parents[2]


def hook(repo, data, *args):
    argv = [TWINRUN, "hook", "stop", "--depth", "quick", *args]
    return subprocess.run(argv, input=data, cwd=repo.root.parent, env=repo.env, capture_output=True)


def stop(repo, **fields):
    done = hook(repo, json.dumps({"cwd": str(repo.root)} | fields).encode("utf-8-sig"))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "{}")


def test_a_broken_change_is_held_back_once_and_then_the_person_is_told(library):
    library.twinrun("skill", "install", "--hooks")
    assert stop(library) == {}
    library.replace(LOANS, "25 *", "26 *")
    held = stop(library, stop_hook_active=False)
    assert (held["decision"], "test_fine" in held["reason"]) == ("block", True)
    [told] = stop(library, stop_hook_active=True).items()
    assert (told[0], "1 blocking" in told[1]) == ("systemMessage", True)

    cursor = {"cwd": None, "workspace_roots": [str(library.root)], "status": "completed"}
    assert "test_fine" in stop(library, **cursor, loop_count=0)["followup_message"]
    assert stop(library, **cursor, loop_count=1) == {}
    assert stop(library, **cursor | {"status": "aborted"}, loop_count=0) == {}

    library.replace(LOANS, "26 *", "(20 + 5) *")
    assert stop(library) == {}


def test_the_person_hears_of_a_review_that_could_not_finish(library):
    library.write({"twinrun.toml": 'checks.own.command = ["no-such-program"]'})
    assert list(told := stop(library)) == ["systemMessage"]
    assert "no-such-program" in told["systemMessage"]
    library.write({"twinrun.toml": "["})
    assert "twinrun.toml" in stop(library)["systemMessage"]


def test_it_is_silent_outside_a_python_project_and_a_mistake_never_blocks(repo):
    repo.write({"index.js": ""})
    assert stop(repo) == stop(repo, cwd=str(repo.root.parent)) == {}
    # An agent takes the status 2 for a block.
    assert hook(repo, b"{").returncode == hook(repo, b"{}", "--nonsense").returncode == 1


def test_install_adds_the_hook_once_and_keeps_all_other_settings(repo):
    mine = {"hooks": [{"type": "command", "command": "make café"}]}
    settings = {"model": "x", "hooks": {"Stop": [mine], "PreToolUse": []}}
    text = json.dumps(settings, indent=4, ensure_ascii=False).replace("\n", "\r\n")
    repo.write({".claude/settings.json": text.encode()})
    repo.commit()
    agents = ("--agent", "claude", "--agent", "codex", "--agent", "cursor")
    install = ("skill", "install", "--hooks", *agents)
    repo.twinrun(*install[:2], *agents)
    assert repo.twinrun(*install, "--check").code == 1
    assert repo.twinrun(*install).code == 0
    before = repo.contents()
    assert (repo.twinrun(*install).code, repo.contents()) == (0, before)

    def read(name):
        return json.loads((repo.root / name).read_text())

    [ours] = read(".codex/hooks.json")["hooks"]["Stop"]
    settings["hooks"]["Stop"].append(ours)
    assert read(".claude/settings.json") == settings
    assert '\r\n    "model"' in (repo.root / ".claude/settings.json").read_bytes().decode()
    assert read(".cursor/hooks.json")["hooks"]["stop"][0]["command"] == "twinrun hook stop"
    assert json.loads((ROOT / ".claude-plugin/plugin.json").read_text())["hooks"] == {
        "Stop": [ours]
    }

    assert repo.review().json["source"]["files"] == []
    repo.replace(".claude/settings.json", '"x"', '"y"')
    assert [f["path"] for f in repo.review().json["source"]["files"]] == [".claude/settings.json"]


def test_settings_that_cannot_be_read_are_left_alone(repo):
    for text in ('{"a": 1, // mine\n}', '{"hooks": {"Stop": 3}}', "[]"):
        repo.write({".claude/settings.json": text})
        before = repo.contents()
        refused = repo.twinrun("skill", "install", "--hooks")
        assert (refused.code, repo.contents()) == (2, before)
