"""A snapshot is built again exactly when its build could come out differently."""

from support.runtime import HATCHLING, evaluate, manifest, prepare

EXTENSION = """
    #include <Python.h>
    #include "answer.h"
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", NULL, -1, NULL};
    PyMODINIT_FUNC PyInit_native(void) {
        PyObject *made = PyModule_Create(&module);
        PyModule_AddIntConstant(made, "answer", ANSWER);
        return made;
    }
    """


def test_a_c_extension_follows_its_sources(repo, tmp_path):
    builds = tmp_path / "builds"
    setup = f"""
        from setuptools import Extension, setup

        open({str(builds)!r}, "a").write(".")
        setup(packages=["app"], ext_modules=[Extension("app.native", ["c/native.c"])])
        """
    repo.write(
        {
            "pyproject.toml": manifest(backend="", more="[tool.uv]\npackage = true"),
            "setup.py": setup,
            "app/__init__.py": "",
            "c/native.c": EXTENSION,
            "c/answer.h": "#define ANSWER 41\n",
        }
    )
    program = "from app import native; print(native.answer)"
    assert evaluate(repo, program) == "41"

    count = builds.read_text()
    repo.write({"app/__init__.py": "EDITED = True\n"})
    assert evaluate(repo, program) == "41"
    assert builds.read_text() == count

    repo.replace("c/answer.h", "41", "42")
    assert evaluate(repo, program) == "42"

    repo.append("c/answer.h", "#include <no_such_library.h>\n")
    failure = prepare(repo)["failure"]
    assert failure["capability"] == "native-library"
    assert "no_such_library.h" in failure["remedy"]

    repo.write({"c/answer.h": "not C"})
    assert prepare(repo)["failure"]["capability"] == "build"


def test_a_generated_module_follows_its_template(repo):
    hook = """
        import pathlib
        from hatchling.builders.hooks.plugin.interface import BuildHookInterface

        class Hook(BuildHookInterface):
            def initialize(self, version, build_data):
                text = pathlib.Path("app/template.py").read_text()
                pathlib.Path("app/generated.py").write_text(text.upper())
        """
    repo.write(
        {
            "pyproject.toml": manifest(
                more="[tool.hatch.build.hooks.custom]\n[tool.uv]\nmanaged=true"
            ),
            "hatch_build.py": hook,
            "app/__init__.py": "",
            "app/template.py": "word = 'one'",
        }
    )
    program = "from app.generated import WORD; print(WORD)"
    assert evaluate(repo, program) == "ONE"
    assert evaluate(repo, program) == "ONE"
    repo.write({"app/template.py": "word = 'two'"})
    assert evaluate(repo, program) == "TWO"


def test_versions_from_git_and_from_the_code_stay_current(repo):
    text = manifest(more='[tool.uv]\npackage = true\n[tool.hatch.version]\nsource = "vcs"\n')
    text = text.replace('version = "1.0"', 'dynamic = ["version"]')
    with_vcs = text.replace(
        HATCHLING, HATCHLING.replace('["hatchling"]', '["hatchling", "hatch-vcs"]')
    )
    repo.write({"pyproject.toml": with_vcs, "app/__init__.py": '__version__ = "7"\n'})
    repo.commit()
    repo.git("tag", "v2.5")
    program = "from importlib.metadata import version; print(version('app'))"
    assert evaluate(repo, program) == "2.5"
    repo.commit()
    repo.git("tag", "v2.6")
    assert evaluate(repo, program) == "2.6"

    repo.write({"pyproject.toml": text.replace('source = "vcs"', 'path = "app/__init__.py"')})
    assert evaluate(repo, program) == "7"
    repo.replace("app/__init__.py", "7", "8")
    assert evaluate(repo, program) == "8"


def test_linked_files_reach_the_snapshot_and_their_secrets_reach_no_report(repo):
    home = repo.use_own_home()
    check = '[checks.show]\ncommand = ["sh", "-c", "cat .env; exit 1"]\n'
    repo.write({".gitignore": ".env\n", ".env": "API_TOKEN=canary-4471\n", "twinrun.toml": check})
    repo.write({"app.py": ""})
    result = repo.review("--scope", "full", "--check", "show")
    assert "API_TOKEN=***" in result.stdout
    assert not [f for f in home.rglob("*") if f.is_file() and b"canary-4471" in f.read_bytes()]

    repo.write({"twinrun.toml": 'link = ["../outside"]'})
    assert repo.twinrun("runtime", "prepare").code == 2
