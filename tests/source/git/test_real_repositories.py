"""Whole reviews of the repositories that people really have, several oddities to each."""

import hashlib
import json
import os
import shutil
import sys

import pytest

from support.projects import LOANS

# Passes on base and fails on head, as long as both sides have the same file.
READS_A_FILE = """
    from pathlib import Path

    from library.loans import fine


    def test_it_is_there():
        assert Path("{path}").read_bytes() == {content!r}


    def test_grace():
        assert Path("{path}").read_bytes() == {content!r} and fine(3) == 0
    """


def reads(path, content):
    return READS_A_FILE.format(path=path, content=content)


def shorten_the_grace(library):
    file = library.root / LOANS
    file.write_bytes(file.read_bytes().replace(b"<= 3", b"<= 2"))


def blamed(result):
    return sorted(each["symbol"] or f"{each['path']}:{each['line']}" for each in result.findings())


def notebook(*sources):
    blank = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    cells = [blank | {"source": source.splitlines(keepends=True)} for source in sources]
    document = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1)


def test_odd_names_encodings_and_notebooks_in_another_projects_shell(library, tmp_path):
    library.root = library.root.rename(tmp_path / "my bibliothèque")
    latin = b"# -*- coding: latin-1 -*-\nNAME = 'caf\xe9'\n"
    names = ["-dash.py", "my scripts/a b.py", "src/library/café.py"]
    library.write(dict.fromkeys(names, "import os\n"))
    library.write(
        {
            "src/library/latin.py": latin,
            "src/library/marked.py": b"\xef\xbb\xbfimport os\r\n",
            "notes.ipynb": notebook("%matplotlib inline\nimport os"),
            "tests/test_é.py": "from library.latin import NAME\n\n\n"
            "def test_é():\n    assert NAME == 'café'\n",
            "../other/library/__init__.py": "raise SystemExit('another project')\n",
        }
    )
    library.commit()
    library.write(dict.fromkeys(names, "import sys\nimport os\n"))
    library.write(
        {
            "src/library/latin.py": latin.replace(b"caf", b"th"),
            "src/library/marked.py": b"\xef\xbb\xbfimport sys\r\nimport os\r\n",
            "notes.ipynb": notebook("x = 1", "%matplotlib inline\nimport os\nimport re"),
            "intended.py": "import re\n",
        }
    )
    library.git("add", "--intent-to-add", "intended.py")
    other = str(tmp_path / "other")
    result = library.review(env={"LC_ALL": "C", "PYTHONPATH": other, "VIRTUAL_ENV": other})
    new = [f"{name}:1" for name in (*names, "intended.py", "src/library/marked.py")]
    assert blamed(result) == sorted([*new, "notes.ipynb:20", "tests/test_é.py::test_é"])
    assert result.json["complete"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8_is_pointed_out_and_survives_the_report(repo):
    name = os.fsdecode(b"caf\xe9.py")
    repo.write({name: "x = 1\n"})
    report = repo.review().json
    assert report["source"]["files"][0]["path"] == name
    assert "caf\\udce9.py is not UTF-8" in repo.twinrun("report", "show").stdout


def test_a_sparse_checkout_is_reviewed_whole_beside_its_own_environment(library):
    library.write({"data/rate": b"25", "tests/far/test_far.py": reads("data/rate", b"25")})
    library.commit()
    library.sh("uv", "sync", "--quiet")
    library.git("sparse-checkout", "set", "--sparse-index", "src", "tests/near")
    shorten_the_grace(library)
    assert blamed(library.review("--check", "pytest")) == ["tests/far/test_far.py::test_grace"]


def test_what_git_converts_on_checkout_is_the_same_on_both_sides(library):
    large = b"\x00large"
    name = hashlib.sha256(large).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {len(large)}\n"
    library.append("pyproject.toml", '[tool.ruff.format]\nline-ending = "lf"\n')
    library.write(
        {
            ".gitattributes": "tests export-ignore\n*.bin filter=lfs -text\n",
            "large.bin": pointer,
            f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": large,
            "lines.txt": "a\n",
            "tests/test_large.py": reads("large.bin", large),
            "tests/test_lines.py": reads("lines.txt", b"a\r\n"),
        }
    )
    library.commit()
    library.git("config", "core.autocrlf", "true")
    library.git("rm", "-rq", ".")
    library.git("reset", "-q", "--hard")
    library.write({"large.bin": large})
    shorten_the_grace(library)
    result = library.review()
    assert blamed(result) == ["tests/test_large.py::test_grace", "tests/test_lines.py::test_grace"]
    assert [file["path"] for file in result.json["source"]["files"]] == [LOANS]
    assert not result.findings("pytest", "existing")
    assert not result.json["notes"]

    shutil.rmtree(library.root / ".git/lfs")
    [note] = library.review("--check", "ruff").json["notes"]
    assert "git lfs fetch" in note


def test_a_linked_worktree_finds_the_submodule_that_the_main_one_fetched(library, tmp_path):
    library.write({"../rates/rate": b"25", "tests/test_rate.py": reads("vendor/rate", b"25")})
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Rate"]):
        library.git("-C", "../rates", *command)
    library.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../rates", "vendor")
    library.commit()
    library.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    library.root = tmp_path / "linked"
    shorten_the_grace(library)
    result = library.review("--check", "pytest")
    assert blamed(result) == ["tests/test_rate.py::test_grace"]
    assert not result.json["notes"]


def test_a_rebase_in_progress_blames_only_the_resolution(library):
    library.git("switch", "-qc", "topic")
    library.write({"README.md": "ours\n", "ours.py": "import os\n"})
    library.commit()
    library.git("switch", "-q", "main")
    library.write({"README.md": "theirs\n", "theirs.py": "import os\n"})
    library.commit()
    assert library.run("git", "rebase", "main", "topic").code == 1
    library.write({"resolution.py": "import os\n"})
    assert blamed(library.review("--check", "ruff")) == ["resolution.py:1"]
    assert "unresolved conflicts" in library.review("--scope", "index").stderr


def test_a_syntax_error_blocks_on_head_and_is_named_on_base(library):
    library.write({"draft.py": "import os\ndef broken(:\n"})
    result = library.review("--check", "ruff")
    assert {(each["severity"], each["path"]) for each in result.findings()} == {("P0", "draft.py")}
    library.commit()
    library.write({"draft.py": "import os\n"})
    [unknown] = library.review("--check", "ruff").findings(change="unknown")
    assert unknown["reason"] == "draft.py does not parse on base"
