"""`review --untrusted`: nothing of the change runs on the host, or chooses what the host does."""

import shutil

import pytest

from support.loopback import Loopback, Reply
from support.projects import LOANS
from support.sandbox import NO_SANDBOX, with_namespaces

pytestmark = [with_namespaces, pytest.mark.usefixtures("sandbox")]

SMOKE = '\n[tool.twinrun.checks.smoke]\ncommand = ["python", "smoke.py"]\n'


class Index(Loopback):
    def answer(self, request):
        return Reply(b"", 404)


def trip(canary):
    """Code that leaves a mark if it ever runs on the host."""
    on_host = f"os.path.isdir({str(canary.parent / 'repo/.git')!r})"
    return f"import os; {on_host} and open({str(canary)!r}, 'w')"


def review(repo, *args, **options):
    return repo.review("--untrusted", "--scope", "worktree", *args, **options)


def test_a_hostile_change_reaches_nothing_on_the_host(library, tmp_path):
    canary, secret = tmp_path / "canary", tmp_path / "private/secret.py"
    secret.parent.mkdir()
    secret.write_text("import private_canary_text\n")
    library.append("pyproject.toml", SMOKE)
    library.write({"smoke.py": "import library.loans\n", ".env": "KEY=1\n"})
    library.commit()
    hook = f"""
        import os, pathlib, sys, sysconfig
        from hatchling.builders.hooks.plugin.interface import BuildHookInterface

        {trip(canary)}


        class Hook(BuildHookInterface):
            def initialize(self, version, build_data):
                prefix, site = pathlib.Path(sys.prefix), pathlib.Path(sysconfig.get_path("purelib"))
                (site / "start.pth").write_text({trip(canary)!r})
                (site / "linked.pth").symlink_to({str(secret)!r})
                (prefix / "share").symlink_to({str(secret.parent)!r})
                os.mkdir(".git")
                pathlib.Path(".git/config").write_text("[core]\\\\nfsmonitor = touch {canary}")
                os.unlink("door")
                os.mkdir("door")
                pathlib.Path("door/planted").touch()
                pathlib.Path("src/library/made.py").write_text("VALUE = 7\\n")
        """
    smoke = f"""
        import os
        from library.made import VALUE

        {trip(canary)}
        assert not any(map(os.path.exists, [{str(secret)!r}, "src/library/leak.py", ".env"]))
        raise SystemExit(f"ran with {{VALUE}}")
        """
    with Index() as index:
        library.append("pyproject.toml", "\n[tool.hatch.build.hooks.custom]\n")
        library.write(
            {
                "hatch_build.py": hook,
                "smoke.py": smoke,
                "src/sitecustomize.py": trip(canary),
                "twinrun.toml": f"""
                    checks.smoke.enabled = false
                    checks.own.command = ["touch", "{canary}"]
                    """,
                "uv.toml": f"index-url = '{index.origin}/simple'\n",
                "pip.conf": f"[global]\nindex-url = {index.origin}/simple\n",
                ".python-version": "./python\n",
                "python": f"#!/bin/sh\ntouch {canary}\n",
                ".pre-commit-config.yaml": f"""
                    repos:
                    - repo: https://github.com/astral-sh/ruff-pre-commit
                      rev: v0.0.1
                      hooks:
                      - id: ruff
                        additional_dependencies: ['x @ {index.origin}/x.tar.gz']
                    """,
            }
        )
        (library.root / "python").chmod(0o755)
        (library.root / "door").symlink_to(secret.parent)
        (library.root / "src/library/leak.py").symlink_to(secret)
        home = library.use_own_home()
        result = review(library, "--allow-trusted-host-execution", depth="standard")
    assert result.check("smoke")["executed_on"] == "sandbox"
    assert "ran with 7" in str(result.findings("smoke"))
    assert "host" not in {check["executed_on"] for check in result.json["checks"]}
    assert not canary.exists()
    assert index.requests == []
    assert list(secret.parent.iterdir()) == [secret]
    assert "private_canary_text" not in result.stdout
    assert all("untrusted-" in str(path) for path in home.rglob("made.py"))
    for shared in ("results", "repositories/*/map"):
        assert list(home.glob(f"cache/{shared}")) == []


def test_without_a_sandbox_no_flag_lets_it_run(library, tmp_path):
    library.append("pyproject.toml", SMOKE)
    library.write({"smoke.py": ""})
    library.commit()
    library.write({"smoke.py": trip(tmp_path / "canary")})
    result = review(library, "--allow-trusted-host-execution", env=NO_SANDBOX)
    assert (result.code, result.check("smoke")["status"]) == (3, "unavailable")
    assert not (tmp_path / "canary").exists()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('version = "1.0"', 'version = "1.0"\ndependencies = ["six"]', "it requires six"),
        ('["pytest", "ruff"]', '["ruff"]', "it drops pytest"),
        ('["hatchling"]', '["hatchling", "cython"]', "it requires cython to build"),
    ],
)
def test_other_dependencies_leave_it_incomplete(library, old, new, said):
    library.replace("pyproject.toml", old, new)
    result = review(library, "--check", "ruff")
    assert result.code == 3
    assert said in result.project["failure"]["message"]


def test_a_new_version_or_a_bound_that_is_met_needs_nothing_else(library):
    library.replace("pyproject.toml", 'version = "1.0"', 'version = "1.1"')
    library.replace("pyproject.toml", '"pytest"', '"pytest>=7"')
    library.sh("uv", "lock", "--quiet")
    library.append(LOANS, "\n\nRATE = 2\n")
    assert review(library, "--check", "ruff").code == 0


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_an_extension_and_a_version_from_git_are_built_in_the_sandbox(repo, tmp_path):
    setup = """
        from setuptools import Extension, setup

        modules = [Extension("fast", ["fast.c"])]
        setup(name="fast", use_scm_version=True, install_requires=[], ext_modules=modules)
        """
    extension = """
        #include <Python.h>
        static struct PyModuleDef fast = {PyModuleDef_HEAD_INIT, "fast", "before"};
        PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&fast); }
        """
    smoke = """
        import fast, importlib.metadata

        assert fast.__doc__ == "before", (fast.__doc__, importlib.metadata.version("fast"))
        """
    manifest = '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n' + SMOKE
    repo.write(
        {"setup.py": setup, "fast.c": extension, "smoke.py": smoke, "pyproject.toml": manifest}
    )
    repo.commit()
    repo.git("tag", "v2.5")
    repo.replace("fast.c", "before", "after")
    repo.append("setup.py", trip(tmp_path / "canary"))
    [finding] = review(repo).findings("smoke")
    assert "('after', '2.6.dev1+g" in finding["detail"]

    repo.replace("setup.py", "install_requires=[]", "install_requires=['s' + 'ix']")
    assert "it requires six" in review(repo).project["failure"]["message"]
    repo.append("fast.c", "#error broken\n")
    broken = review(repo)
    assert (broken.code, broken.project["failure"]["capability"]) == (3, "build")
    assert not (tmp_path / "canary").exists()
