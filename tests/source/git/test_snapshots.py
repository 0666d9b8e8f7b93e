import os

from twinrun.source.git import open_snapshot

ODD_NAMES = ["café.py", "a b/-c.py", 'quo"te\n.py', os.fsdecode(b"latin-\xe9.py")]


def files(root):
    paths = (path for path in root.rglob("*") if ".git" not in path.relative_to(root).parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in paths if path.is_file()}


def test_a_snapshot_holds_the_exact_bytes_of_its_commit(repo, compare):
    attributes = b"kept.py export-ignore\nstamp.txt export-subst\n*.txt eol=crlf\n"
    written = {".gitattributes": attributes, "kept.py": b"\xff\x00", "stamp.txt": b"$Format:%H$\n"}
    written |= dict.fromkeys(ODD_NAMES, b"x = 1\n")
    repo.write(written)
    (repo.root / "kept.py").chmod(0o755)
    (repo.root / "dangling").symlink_to("../nowhere")
    repo.commit()
    before = repo.contents()
    with open_snapshot(compare()[0].base, "base") as snapshot:
        assert files(snapshot.root) == written
        assert os.access(snapshot.root / "kept.py", os.X_OK)
        assert os.readlink(snapshot.root / "dangling") == "../nowhere"
        assert not snapshot.root.is_relative_to(repo.root)
    assert repo.contents() == before


def test_an_update_rewrites_what_changed_and_removes_what_a_test_left(repo, compare):
    repo.write(
        {"same.py": "s = 1\n", "edited.py": "e = 1\n", "old/gone.py": "", "spoilt.py": "p\n"}
    )
    with open_snapshot(compare()[0].head, "head") as first:
        (first.root / "_version.py").write_text("built\n")
        first.keep_outputs()
        (first.root / "left-by-a-test").write_text("")
        (first.root / "spoilt.py").write_text("q\n")
        times = {name: (first.root / name).stat().st_mtime for name in ("same.py", "edited.py")}
    repo.write({"edited.py": "e = 2\n"})
    (repo.root / "old/gone.py").unlink()
    with open_snapshot(compare()[0].head, "head") as second:
        assert second.root == first.root
        assert files(second.root) == files(repo.root) | {"_version.py": b"built\n"}
        assert not (second.root / "old").exists()
        assert (second.root / "same.py").stat().st_mtime == times["same.py"]
        assert (second.root / "edited.py").stat().st_mtime >= times["edited.py"] + 1
        second.discard_outputs()
        assert files(second.root) == files(repo.root)


def test_two_reviews_never_share_a_snapshot(repo, compare):
    repo.write({"a.py": ""})
    source = compare()[0].head
    with open_snapshot(source, "head") as one, open_snapshot(source, "head") as other:
        assert one.root != other.root


def test_a_snapshot_knows_its_history(repo, compare):
    repo.write({"a.py": ""})
    repo.commit()
    repo.git("tag", "-a", "v1.2", "-m", "Release")
    repo.commit()
    with open_snapshot(compare()[0].base, "base") as snapshot:
        assert repo.git("-C", snapshot.root, "describe", "--dirty") == repo.git("describe")
