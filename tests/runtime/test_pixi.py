from support.runtime import evaluate, failed_tests, is_stale, manifest, prepare
from twinrun.project.conda import subdir

PIXI = f"""
[dependency-groups]
test = ["pytest"]

[tool.pixi]
workspace.channels = ["conda-forge"]
workspace.platforms = ["{subdir()}"]
# Or locking would ask a service for the names that conda's packages have on PyPI.
workspace.conda-pypi-map = {{}}
dependencies = {{ python = "3.12.*", six = "==1.17.0" }}
pypi-dependencies.app = {{ path = ".", editable = true }}
environments.test = ["test"]
activation.scripts = ["activate.sh"]
activation.env.DATA = "$PIXI_PROJECT_ROOT/data.txt"
"""
TESTS = """
    import os

    import app


    def test_six():
        assert app.six.__version__ == "1.17.0"


    def test_activation():
        assert open(os.environ["DATA"]).read() == os.environ["WORD"]
    """


def test_each_side_has_its_own_lock_python_and_activation(repo, program):
    repo.write(
        {
            "pyproject.toml": manifest(more=PIXI),
            "src/app/__init__.py": "import six",
            "test_app.py": TESTS,
            "data.txt": "old",
            "activate.sh": 'export WORD=$(cat "$PIXI_PROJECT_ROOT/data.txt")',
            ".gitignore": ".pixi\n",
        }
    )
    repo.sh(program("pixi"), "install", "--environment", "test")
    repo.commit()
    assert prepare(repo)["environment"]["path"] == str(repo.root / ".pixi/envs/test")

    repo.replace("pyproject.toml", "1.17.0", "1.16.0")
    assert is_stale(prepare(repo), "pixi lock")
    repo.sh("pixi", "lock")
    repo.write({"data.txt": "new"})
    assert failed_tests(repo) == ["test_app.py::test_six"]
    assert (
        evaluate(repo, "import os, sys; print(sys.version[:4], os.environ['WORD'])") == "3.12 new"
    )
