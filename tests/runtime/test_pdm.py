from support.runtime import NEEDS_NEW_SIX, evaluate, failed_tests, is_stale, manifest, prepare

APPLICATION = '[tool.pdm]\ndistribution = false\ndev-dependencies.test = ["pytest"]\n'
BACKEND = '[build-system]\nrequires = ["pdm-backend"]\nbuild-backend = "pdm.backend"\n'
SCRIPTS = """
[tool.pdm.dev-dependencies]
dev = ["-e file:///${PROJECT_ROOT}/core#egg=core"]

[tool.pdm.scripts]
_.env = { GREETING = "hello ${WHO}" }
_.env_file = "local.env"
post_install = { composite = ["generate"] }
generate = { shell = "echo 'MADE = 1' > app/made.py" }
"""


def test_each_side_has_its_own_lock_and_a_stale_one_is_refused(repo):
    repo.write({"test_six.py": NEEDS_NEW_SIX, ".gitignore": ".venv\n.pdm-python\n"})
    repo.write({"pyproject.toml": manifest("app", ["six==1.16.0"], APPLICATION, backend="")})
    repo.sh("pdm", "install", "--no-self")
    repo.commit()
    assert prepare(repo)["environment"]["path"] == str(repo.root / ".venv")

    repo.replace("pyproject.toml", "six==1.16.0", "six>=1.11")
    assert is_stale(prepare(repo), "pdm lock")
    repo.replace("pyproject.toml", "six>=1.11", "six==1.11.0")
    assert is_stale(prepare(repo), "pdm lock")
    repo.sh("pdm", "lock", "--update-reuse")
    assert failed_tests(repo) == ["test_six.py::test_six"]


def test_unlocked_with_a_local_package_a_hook_and_variables(repo):
    repo.write(
        {
            "pyproject.toml": manifest(more=SCRIPTS, backend=BACKEND),
            "app/__init__.py": "",
            "core/pyproject.toml": manifest("core"),
            "core/core.py": "WORD = 'one'",
            ".gitignore": "local.env\n",
            "local.env": "WHO=you\nKEPT=file\n",
        }
    )
    program = (
        "import app.made, core, os; print(core.WORD, os.environ['GREETING'], os.environ['KEPT'])"
    )
    assert evaluate(repo, program) == "one hello you file"
    repo.replace("core/core.py", "one", "two")
    assert evaluate(repo, program, env={"KEPT": "shell"}) == "two hello you shell"


def test_an_extra_that_the_lock_leaves_out_is_held_to_its_versions(repo):
    extras = '[project.optional-dependencies]\ndates = ["python-dateutil"]\n'
    repo.write({"pyproject.toml": manifest("app", ["six<1.16"], extras + APPLICATION, backend="")})
    repo.sh("pdm", "lock", "--prod")
    program = "import dateutil, six; print(six.__version__)"
    assert evaluate(repo, program, "--extra", "dates") == "1.15.0"


def test_a_python_that_the_newest_pdm_has_dropped(repo, python):
    repo.write({"pyproject.toml": manifest("app", ["six"], APPLICATION, backend="")})
    repo.replace("pyproject.toml", '"pytest"', '"idna"')
    program = "import six, sys; print(sys.version[:3])"
    assert evaluate(repo, program, "--python", python("3.9")) == "3.9"


def test_a_member_of_a_workspace_uses_the_lock_of_its_root(repo):
    workspace = '[tool.pdm]\ndistribution = false\nworkspace.members = ["libs/*"]\n'
    repo.write(
        {
            "pyproject.toml": manifest("top", ["six<1.16"], workspace, backend=""),
            "libs/core/pyproject.toml": manifest("core", ["six"]),
            "libs/core/core.py": "import six",
        }
    )
    repo.sh("pdm", "lock")
    assert evaluate(repo, "import core; print(core.six.__version__)", cwd="libs/core") == "1.15.0"
