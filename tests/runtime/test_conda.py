import json
import shutil

import pytest
import yaml

from support.runtime import NEEDS_NEW_SIX, evaluate, failed_tests, is_stale, manifest, prepare
from twinrun.project.conda import Package, as_requirement, subdir

ENVIRONMENT = """
    channels: [conda-forge]
    dependencies:
      - python=3.12
      - pytest
      - pip
      - pip:
          - -r pins.txt
    variables:
      MODE: test
    """
SMALL = "channels: [conda-forge]\ndependencies: [python=3.12, six=1.16]\n"


def test_each_side_has_its_own_environment_in_the_sandbox_too(repo, program, sandbox):
    repo.env["MAMBA_EXE"] = program("micromamba")
    repo.write(
        {
            "environment.yml": ENVIRONMENT,
            "pins.txt": "six==1.16.0",
            "pyproject.toml": manifest(dependencies=["mdurl"]),
            "src/app/__init__.py": "import mdurl, os\nassert os.environ['MODE'] == 'test'",
            "test_six.py": f"import app\n{NEEDS_NEW_SIX}",
        }
    )
    repo.commit()
    repo.append("src/app/__init__.py", "\nassert not os.environ['CONDA_PREFIX']")
    untrusted = repo.review("--check", "pytest", "--untrusted")
    assert (untrusted.code, untrusted.check("pytest")["executed_on"]) == (1, "sandbox")
    assert "CONDA_PREFIX" in untrusted.findings("pytest")[0]["detail"]

    repo.git("restore", ".")
    repo.write({"pins.txt": "six==1.11.0"})
    assert failed_tests(repo) == ["test_six.py::test_six"]
    assert "other dependencies" in repo.review("--check", "pytest", "--untrusted").stdout


def test_conda_itself_installs_the_file(repo, program):
    repo.write({"environment.yml": SMALL})
    repo.env["CONDA_EXE"] = program("conda")
    assert (
        evaluate(repo, "import six, sys; print(sys.version[:4], six.__version__)") == "3.12 1.16.0"
    )
    assert "(conda)" in prepare(repo)["manager"]["version"]


def test_the_users_environment_and_a_lock(repo, program, tmp_path):
    own = tmp_path / "envs/app"
    repo.write({"environment.yml": f"name: app\n{SMALL}"})
    repo.sh(program("micromamba"), "create", "-qy", "--prefix", own, "--file", "environment.yml")
    (own / "etc/conda/activate.d").mkdir(parents=True, exist_ok=True)
    (own / "etc/conda/activate.d/maps.sh").write_text("export MAPS=$CONDA_PREFIX/maps")
    active = {"CONDA_PREFIX": str(own)}
    assert evaluate(repo, "import os; print(os.environ['MAPS'])", env=active) == f"{own}/maps"

    records = (json.loads(file.read_bytes()) for file in own.glob("conda-meta/*.json"))
    packages = [
        {"manager": "conda", "platform": subdir(), "url": each["url"], "hash": {"md5": each["md5"]}}
        for each in records
    ]
    repo.write({"conda-lock.yml": yaml.dump({"package": packages})})
    repo.replace("environment.yml", "six=1.16", "six")
    assert prepare(repo, env=active)["environment"]["kind"] == "existing"
    shutil.rmtree(own)
    assert evaluate(repo, "import six; print(six.__version__)") == "1.16.0"
    repo.replace("environment.yml", "six", "six>=1.17")
    assert is_stale(prepare(repo), "conda-lock")


def test_a_missing_program_is_named(repo, tmp_path):
    repo.write({"environment.yml": SMALL})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(repo.sh("which", "git"))
    (tmp_path / "bin/sh").symlink_to(repo.sh("which", "sh"))
    repo.use_own_home()
    failure = prepare(repo, env={"PATH": str(tmp_path / "bin")})["failure"]
    assert (failure["capability"], "micromamba" in failure["message"]) == ("manager", True)


@pytest.mark.parametrize(
    ("spec", "requirement", "allowed"),
    [
        ("numpy", "numpy", True),
        ("conda-forge::numpy=1.26", "numpy==1.26.*", True),
        ("numpy=1.2", "numpy==1.2.*", False),
        ("numpy 1.26.*", "numpy==1.26.*", True),
        ("numpy==1.26", "numpy==1.26", False),
        ("numpy >= 1.20, < 2", "numpy<2,>=1.20", True),
        ("numpy>=2.*", "numpy>=2", False),
        ("numpy=1.26.4=py312_0", "numpy==1.26.4", True),
        ("numpy * *mkl", "numpy", False),
        ("numpy 1.25.*|1.26.*", "numpy", True),
        ("numpy[version='>1']", "numpy", None),
    ],
)
def test_specs(spec, requirement, allowed):
    assert as_requirement(spec) == requirement
    assert Package.of_file("https://host/numpy-1.26.4-py312_0.conda").meets(spec) is allowed
