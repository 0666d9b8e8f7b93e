"""Each manager words a failure in its own way; the capability must come out the same."""

import pytest

from support.runtime import PrivateIndex, manifest, prepare

IMPATIENT = {"UV_HTTP_RETRIES": "0", "PIP_RETRIES": "0"}


def project_with_index(manager, url):
    plain = manifest(dependencies=["fruit"], backend="")
    return {
        "uv": {"pyproject.toml": f'{plain}[[tool.uv.index]]\nurl = "{url}"\ndefault = true'},
        "poetry": {
            "pyproject.toml": f'{plain}[tool.poetry]\nsource = [{{ name = "own", url = "{url}" }}]'
        },
        "hatch": {
            "hatch.toml": '[envs.default]\ndetached = true\ndependencies = ["fruit"]\n'
            f'env-vars.PIP_INDEX_URL = "{url}"'
        },
        "pdm": {"pyproject.toml": f'{plain}[[tool.pdm.source]]\nname = "pypi"\nurl = "{url}"'},
        "pip": {"requirements.txt": f"--index-url {url}\nfruit"},
    }[manager]


@pytest.mark.parametrize("manager", ["uv", "poetry", "hatch", "pdm", "pip"])
def test_a_refusal_is_told_from_an_unreachable_index(repo, tmp_path, manager):
    with PrivateIndex(tmp_path, "phrase") as index:
        repo.write(project_with_index(manager, f"{index.origin}/simple"))
        refused = prepare(repo, "--manager", manager, env=IMPATIENT)["failure"]
        index.drops_connections = True
        unreachable = prepare(repo, "--manager", manager, env=IMPATIENT)["failure"]
    assert (refused["capability"], unreachable["capability"]) == ("credentials", "network")
    assert refused["remedy"] != unreachable["remedy"]


def test_a_version_of_the_manager_that_does_not_exist(repo):
    repo.write({"pyproject.toml": manifest(more='[tool.uv]\nrequired-version = ">=99"')})
    assert prepare(repo)["failure"]["capability"] == "manager"
