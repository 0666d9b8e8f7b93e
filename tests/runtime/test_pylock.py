from support.runtime import NEEDS_NEW_SIX, evaluate, failed_tests, is_stale, manifest, prepare

GROUPS = '[dependency-groups]\ntest = ["pytest"]\ndocs = ["mdurl"]\n'


def test_each_side_has_its_own_lock_which_need_not_hold_the_tests_needs(repo):
    def lock(version):
        (repo.root.parent / "pins.txt").write_text(f"six=={version}\n")
        repo.sh("uv", "pip", "compile", "--quiet", "-o", "pylock.toml", "../pins.txt")

    repo.write({"pyproject.toml": manifest("app", ["six"], GROUPS, backend="")})
    repo.write({"test_six.py": NEEDS_NEW_SIX})
    lock("1.16.0")
    repo.commit()
    lock("1.11.0")
    assert failed_tests(repo) == ["test_six.py::test_six"]
    repo.replace("pyproject.toml", '"six"', '"six>=1.12"')
    assert is_stale(prepare(repo), "pylock.toml")


def test_the_groups_of_a_lock_that_pdm_wrote(repo):
    repo.write({"pyproject.toml": manifest("app", ["six<1.16"], GROUPS), "app.py": "import six"})
    repo.sh("pdm", "lock", env={"PDM_LOCK_FORMAT": "pylock"})
    program = (
        "import app, importlib.util as u\n"
        "print(app.six.__version__, *filter(u.find_spec, ['pytest', 'mdurl']))"
    )
    assert evaluate(repo, program) == "1.15.0 pytest"
    assert evaluate(repo, program, "--group", "docs") == "1.15.0 mdurl"
