"""Profiles, from a provider package that is really built and installed."""

import sys

import pytest

from support.repo import Repo
from support.runtime import chosen, manifest

PROVIDER = """
    class acme:
        @staticmethod
        def discover(root):
            return {
                "version": 1,
                "selection": {"manager": "uv", "groups": ["acme"]},
                "configuration": {"ruff": "acme.toml"},
                "checks": {"name": {"command": ["sh", "-c", f"echo {root.name}; exit 1"]}},
            }

    class future:
        discover = staticmethod(lambda root: {"version": 2})

    class sloppy:
        discover = staticmethod(lambda root: {"version": 1, "selection": {"manger": "uv"}})
    """
POINTS = ("acme", "future", "sloppy", "broken")


@pytest.fixture(scope="module")
def installed(tmp_path_factory, user_env):
    package = Repo(tmp_path_factory.mktemp("provider"), user_env)
    points = "".join(f'{name} = "provider:{name}"\n' for name in POINTS)
    table = f'[project.entry-points."twinrun.project_profiles"]\n{points}'
    package.write({"pyproject.toml": manifest("provider", more=table)})
    package.write({"provider/__init__.py": PROVIDER})
    package.sh("uv", "pip", "install", "--python", sys.executable, "--target", "site", ".")
    return {"PYTHONPATH": str(package.root / "site")}


@pytest.fixture
def project(repo, installed):
    groups = "[dependency-groups]\nacme = []\nown = []\n"
    repo.write({"pyproject.toml": manifest(more=groups, backend="")})
    repo.write({"acme.toml": 'lint.select = ["T20"]', "app.py": "print(1)\n"})
    repo.env |= installed
    return repo


def test_a_selected_profile_supplies_defaults_configuration_and_commands(project):
    assert project.twinrun("runtime", "inspect", "--json").project["manager"]["name"] == "pip"
    result = project.review("--scope", "full", "--profile", "acme")
    assert chosen(result.project, "manager", "group") == ["uv", "acme"]
    assert [f["rule"] for f in result.findings("ruff")] == ["T201"]
    assert [f["detail"] for f in result.findings("name")] == ["repo"]

    project.write({"twinrun.toml": 'profile = "acme"\ngroups = ["own"]'})
    assert chosen(project.twinrun("runtime", "inspect", "--json").project, "group") == ["own"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--profile", "acne"], "Did you mean `acme`?"),
        (["--profile", "future"], "has version 2"),
        (["--profile", "sloppy"], "Did you mean `manager`?"),
        (["--profile", "broken"], "failed: AttributeError"),
        (["--profile", "acme", "--manager", "pip"], "is for uv"),
    ],
)
def test_a_profile_that_cannot_be_used_is_an_error_with_a_remedy(project, args, words):
    result = project.twinrun("runtime", "inspect", *args)
    assert (result.code, words in result.stderr) == (2, True)
