import sys

from support.runtime import chosen, evaluate, inspect, manifest, prepare

OWN = "{}.{}".format(*sys.version_info)

ENVIRONMENTS = f"""
    [envs.default]
    installer = "uv"
    dependencies = ["six"]
    env-include = ["APP_*", "HOME", "UV_*", "SSL_*", "*_PROXY", "*_proxy"]
    env-exclude = ["*_SECRET"]
    post-install-commands = ["echo made > made.txt"]
    env-vars = {{ DATA = "{{root}}{{/}}data", MODE = "{{env:OUTER:plain}}" }}

    [envs.default.scripts]
    probe = "python probe.py {{args:default}}"
    both = ["- false", "probe chained"]

    [envs.test]
    matrix = [{{ python = ["3.99", "{OWN}"], flavour = ["idna"] }}]
    overrides.matrix.flavour.dependencies = [
        {{ value = "idna", if = ["idna"] }},
        {{ value = "nonesuch", if = ["other"] }},
    ]
    overrides.matrix.flavour.env-vars = "FLAVOUR"
    """


def test_a_matrix_member_with_its_variables_commands_and_scripts(repo):
    checks = '[checks.chain]\nscript = "both"\n[checks.own]\nscript = "probe"\nargs = ["a b"]\n'
    repo.write(
        {
            "pyproject.toml": manifest(),
            "hatch.toml": ENVIRONMENTS,
            "twinrun.toml": checks + '[checks.typo]\nscript = "prob"\n',
            "src/app/__init__.py": "",
            "probe.py": "import sys\nsys.exit(f'saw {sys.argv[1:]}')\n",
        }
    )
    assert chosen(inspect(repo), "environment") == [f"test.py{OWN}-idna"]
    program = (
        "import app, idna, six, os; e = os.environ; "
        "print(e['DATA'] == os.getcwd() + '/data', e['MODE'], e['FLAVOUR'], "
        "[name for name in e if 'APP_' in name], open('made.txt').read())"
    )
    shell = {"OUTER": "fancy", "APP_MODE": "1", "APP_SECRET": "1", "NOT_APP_MODE": "1"}
    assert evaluate(repo, program, env=shell) == "True fancy idna ['APP_MODE'] made"

    result = repo.review("--scope", "full", "--check=chain", "--check=own", "--check=typo")
    assert [f["detail"] for f in result.findings("chain")] == ["saw ['chained']"]
    assert [f["detail"] for f in result.findings("own")] == ["saw ['a b']"]
    assert result.check("typo")["remedy"] == "Did you mean `probe`?"


def test_the_users_environment_is_found_where_hatch_keeps_it(repo):
    settings = '[envs.default]\ninstaller = "uv"\ndependencies = ["six"]\n'
    repo.write(
        {"pyproject.toml": manifest("My.App"), "hatch.toml": settings, "my_app/__init__.py": ""}
    )
    repo.sh("hatch", "env", "create")
    environment = prepare(repo)["environment"]
    assert (environment["kind"], environment["path"]) == (
        "existing",
        repo.sh("hatch", "env", "find"),
    )
    repo.replace("hatch.toml", '"six"', '"six", "idna"')
    assert inspect(repo)["environment"]["kind"] == "prepared"


def test_a_lock_is_installed_as_it_stands(repo):
    settings = '[envs.default]\ninstaller = "uv"\ndetached = true\nlocked = true\n'
    repo.write(
        {"pyproject.toml": manifest(), "hatch.toml": settings + 'dependencies = ["six<1.16"]'}
    )
    repo.sh("hatch", "env", "lock", "default", env={"HATCH_DATA_DIR": str(repo.root.parent / "h")})
    repo.replace("hatch.toml", "six<1.16", "six")
    assert evaluate(repo, "import six; print(six.__version__)") == "1.15.0"
    repo.replace("hatch.toml", '"six"', '"six>=1.16"')
    assert prepare(repo)["failure"]["capability"] == "lock"
