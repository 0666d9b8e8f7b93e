"""Without namespaces each side runs at paths of its own, which must never tell the sides apart."""

import pytest

from support.projects import LOANS
from support.sandbox import under
from twinrun.runtime.sandbox.relocation import Relocation, files_below
from twinrun.system import store

PLACES = "src/library/places.py"
SOURCE = """
    import os
    import sys
    import tempfile
    from pathlib import Path


    def places(name: str) -> dict[str, object]:
        return {
            "module": __file__,
            "python": sys.prefix,
            "settings": str(Path.home() / name),
            "draft": os.path.join(tempfile.gettempdir(), name),
            "size": len(name),
        }


    def save(text: str) -> None:
        (Path.home() / "notes").write_text(text.strip())
    """
TESTS = """
    from library.places import places, save


    def test_places():
        assert places("a")


    def test_save():
        save(" a ")
    """


@under("landlock:4")
@pytest.mark.usefixtures("sandbox")
def test_the_search_and_the_replay_see_the_change_and_not_the_paths(library):
    library.write({PLACES: SOURCE, "tests/test_places.py": TESTS})
    library.commit()
    library.replace(PLACES, "len(name)", "len(list(name))")
    library.replace(PLACES, "text.strip()", "text.lstrip()")
    result = library.review("--check", "pytest,behavior", depth="standard")
    assert result.check("behavior")["executed_on"] == "sandbox"
    [finding] = result.findings("behavior")
    assert finding["symbol"] == "library.places.save"
    assert "file ~/notes" in finding["message"]


@under("landlock")
@pytest.mark.usefixtures("sandbox")
def test_a_mutant_is_what_the_tests_import(library):
    library.replace(LOANS, "25 * days_late", "days_late * 25")
    result = library.review("--check", "mutation")
    assert result.check("mutation")["summary"] == "2 of 2 mutants caught"


@under("landlock")
@pytest.mark.usefixtures("sandbox")
def test_a_manifest_above_the_copy_does_not_stop_pytest(repo):
    (repo.use_own_home().parent / "pyproject.toml").write_text("[project]\nname = 'stray'\n")
    test = "from fees import fee\n\n\ndef test_fee():\n    assert fee(2) == 6\n"
    files = {"fees.py": "def fee(days):\n    return 3 * days\n", "requirements.txt": "pytest\n"}
    repo.write(files | {"test_fees.py": test})
    repo.commit()
    repo.replace("fees.py", "3 * days", "days * 3")
    check = repo.review("--check", "mutation").check("mutation")
    assert check["summary"] == "2 of 2 mutants caught"


def test_text_and_links_follow_a_moved_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRUN_HOME", str(tmp_path / "état"))
    old, new, env = (store.cache_dir() / name for name in ("tree/shop", "box/shop", "env"))
    env.mkdir(parents=True)
    (env / "a.pth").write_text(f"{old}/src\n{old}-data\n{old.as_uri()}", encoding="utf-8")
    (env / "binary").write_bytes(binary := b"\0" + bytes(old))
    (env / "link").symlink_to(old / "src")
    before = (env / "a.pth").stat().st_mtime_ns
    Relocation({old: new}).rewrite(env, files_below(env))
    assert (env / "a.pth").read_text("utf-8") == f"{new}/src\n{old}-data\n{new.as_uri()}"
    assert (env / "a.pth").stat().st_mtime_ns == before
    assert (env / "binary").read_bytes() == binary
    assert (env / "link").readlink() == new / "src"
