import json
import re
import shlex
from pathlib import Path

import click
import jsonschema
import msgspec
import pytest
import yaml

from support.mapping import INN
from twinrun.checks.validation import Suspicion
from twinrun.cli import cli
from twinrun.cli.skill.bundle import build_bundle
from twinrun.cli.skill.install import inspect_copy, write_copies

SHIPPED = Path(__file__).parents[3] / "skills/twinrun"
BUNDLE = build_bundle()
PAGES = {name: data.decode() for name, data in BUNDLE.items() if name.endswith(".md")}


def example(page):
    return re.search(r"```json\n(.*?)```", PAGES[f"references/{page}.md"], re.DOTALL)[1]


def validate(document, schema):
    jsonschema.validate(document, json.loads(BUNDLE[f"schemas/{schema}.schema.json"]))


def test_the_shipped_copy_has_not_drifted():
    files = (file for file in SHIPPED.rglob("*") if file.is_file() and file.name[0] != ".")
    shipped = {file.relative_to(SHIPPED).as_posix(): file.read_text("utf-8") for file in files}
    expected = {name: data.decode() for name, data in BUNDLE.items()}
    assert shipped == expected, "Run: twinrun skill install --dir skills --force"


def test_it_is_an_agent_skill_whose_links_lead_somewhere():
    header = yaml.safe_load(PAGES["SKILL.md"].split("---")[1])
    assert header["name"] == SHIPPED.name
    assert 0 < len(header["description"]) <= 1024
    for name, text in PAGES.items():
        for target in re.findall(r"\]\(([^)]+)\)", text):
            assert (SHIPPED / name).parent.joinpath(target).is_file(), (name, target)


def test_every_command_and_option_that_it_teaches_exists():
    text, context, known = "\n".join(PAGES.values()), click.Context(cli), set()
    for line in re.findall(r"(?:`|```sh\n *)twinrun ([a-z][^`\n]*)", text):
        command, words = cli, shlex.split(line)
        while isinstance(command, click.Group):
            command = command.get_command(context, words.pop(0))
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options, line
        known |= options
    assert set(re.findall(r"`(--[a-z-]+)", text)) <= known


def test_its_examples_work(repo):
    validate(json.loads(example("review")), "suspicions")
    assert msgspec.json.decode(example("review"), type=list[Suspicion])

    repo.write(INN)
    repo.commit()
    tasks = repo.twinrun("map", "bootstrap", "--json").json["tasks"]
    file = next(task["task_file"] for task in tasks if task["role"] == "domain")
    task = json.loads(Path(file).read_text())
    validate(task, "task")
    response = (
        example("map").replace("TASK_ID", task["task_id"]).replace("SNAPSHOT", task["snapshot"])
    )
    validate(json.loads(response), "response")
    with pytest.raises(jsonschema.ValidationError):
        validate(json.loads(response) | {"extra": 1}, "response")
    repo.write({"../response.json": response})
    applied = repo.twinrun("map", "apply", "--findings", "../response.json", "--json")
    assert applied.json["claims"] == {"EXTRACTED": 3}


def test_install_writes_for_each_agent_and_keeps_what_someone_changed(repo, tmp_path):
    assert repo.twinrun("skill", "install", "--check").code == 1
    assert repo.twinrun("skill", "install").code == 0
    for folder in (".claude", ".agents"):
        assert (repo.root / folder / "skills/twinrun/SKILL.md").read_bytes() == BUNDLE["SKILL.md"]
    repo.append(".agents/skills/twinrun/SKILL.md", "Mine.\n")
    before = repo.contents()
    assert "--force" in repo.twinrun("skill", "install").stderr
    assert repo.contents() == before
    assert repo.twinrun("skill", "install", "--force").code == 0
    assert repo.twinrun("skill", "install", "--check").code == 0

    home = tmp_path / "home"
    repo.twinrun("skill", "install", "--user", "--agent", "codex", env={"HOME": str(home)})
    assert [folder.name for folder in home.iterdir()] == [".agents"]


def test_an_upgrade_replaces_and_removes_only_the_old_version_s_files(tmp_path):
    old = {"SKILL.md": b"old", "gone.md": b"old"}
    write_copies([inspect_copy(tmp_path, old)], old, force=False)
    (tmp_path / "mine.md").write_text("Mine.")
    write_copies([inspect_copy(tmp_path, BUNDLE)], BUNDLE, force=False)
    assert {file.name for file in tmp_path.glob("*.md")} == {"SKILL.md", "mine.md"}
    assert not inspect_copy(tmp_path, BUNDLE).outdated


def test_install_does_not_follow_a_link_out_of_the_repository(repo, tmp_path):
    (tmp_path / "outside").mkdir()
    (repo.root / ".claude").symlink_to(tmp_path / "outside")
    assert repo.twinrun("skill", "install").code == 2
    assert not list((tmp_path / "outside").iterdir())
