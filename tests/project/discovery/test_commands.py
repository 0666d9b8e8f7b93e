"""The arguments, files and companions that a project's commands give its tools."""

import pytest

from twinrun.project.discovery.commands import runs_in_script
from twinrun.project.discovery.targets import product_code, selected_files


@pytest.mark.parametrize(
    ("line", "calls"),
    [
        ("uv run --frozen --group lint ruff check src", [("ruff", "src")]),
        ("uvx ruff@0.6.9 format --check", [("ruff-format", "--check")]),
        ("A=1 poetry run python -W error -m mypy -p app 2>&1 | tee log", [("mypy", "-p app")]),
        (
            "coverage run --source app -m pytest -x && isort -c .",
            [("pytest", "-x"), ("isort", "-c .")],
        ),
        ("mypy --python-version ${{ matrix.python }} \\\n  src", [("mypy", "src")]),
        ("python manage.py test shop", [("unittest", "shop")]),
        ("ruff clean; ty server; pyright --verifytypes app; echo mypy; mypy 'open", []),
    ],
)
def test_a_tool_is_recognised_behind_its_launchers(line, calls):
    assert [(call.tool, " ".join(call.words)) for call in runs_in_script(line)] == calls


def test_tox_ini(found):
    tox = """
        [base]
        paths = app gone

        [testenv]
        deps =
            lint: flake8==7.1.1
            lint: flake8-bugbear
            pytest
        setenv =
            DJANGO_SETTINGS_MODULE = app.settings
            COVERAGE_FILE = {envtmpdir}/coverage
        commands =
            !lint: pytest -v --basetemp {envtmpdir} -m "not slow" --cov app {posargs:app}
            lint: flake8 --max-line-length \\
                99 {[base]paths}

        [testenv:format]
        commands = black .

        [testenv:types]
        deps = -r{toxinidir}/types.txt
        commands =
            {envpython} -m mypy --config-file {toxinidir}/types.ini app
            black --check app
        """
    checks = found({"tox.ini": tox, "types.txt": "mypy<2\ntypes-six\nblack\n", "types.ini": ""})
    assert {name: each.args for name, each in checks.items()} == {
        "flake8": ("--max-line-length", "99", "app"),
        "black": ("--check", "app"),
        "mypy": ("--config-file", "./types.ini", "app"),
        "pytest": ("-m", "not slow", "app"),
    }
    flake8, mypy = checks["flake8"], checks["mypy"]
    assert (flake8.version, flake8.companions) == ("==7.1.1", ("flake8-bugbear",))
    assert (mypy.version, mypy.companions) == ("<2", ("types-six",))
    assert (mypy.source, mypy.reason) == ("tox.ini", "run by the tox environment `types`")
    assert checks["pytest"].env == {"DJANGO_SETTINGS_MODULE": "app.settings"}


def test_tox_in_toml_and_hatch_scripts(found):
    manifest = """
        [dependency-groups]
        typing = ["mypy", { include-group = "stubs" }]
        stubs = ["types-six"]

        [tool.tox.env.typing]
        dependency_groups = ["typing"]
        commands = [
          ["mypy", { replace = "posargs", default = ["app"], extend = true }],
          ["mypy", "--platform", "win32", "app"],
        ]

        [tool.hatch.envs.lint]
        dependencies = ["ruff==0.6.9"]
        scripts.fix = "ruff check --select I --fix {args:.}"
        scripts.check = ["ruff check {args:app}", "- pylint app"]
        """
    checks = found({"pyproject.toml": manifest})
    assert set(checks) == {"mypy", "ruff"}
    assert [each.options for each in checks["mypy"].invocations] == [(), ("--platform", "win32")]
    assert checks["mypy"].companions == ("types-six",)
    assert (checks["ruff"].args, checks["ruff"].version) == (("app",), "==0.6.9")


def test_pre_commit_hooks(repo, found, files):
    hooks = """
        exclude: ^vendor/
        repos:
          - repo: https://github.com/pre-commit/mirrors-mypy
            rev: v1.11.2
            hooks:
              - id: mypy
                exclude: |
                  (?x)^(
                    docs/
                  )
                additional_dependencies: [types-six, attrs>=23]
          - repo: local
            hooks:
              - id: lint
                entry: uv run pylint -j2
                args: [app]
                language: system
                pass_filenames: false
        """
    written = dict.fromkeys(("vendor/a.py", "docs/conf.py", "app/b.pyi", "notes"), "")
    repo.write({"bin/tool": "#!/usr/bin/env python3\n"})
    (repo.root / "bin/tool").chmod(0o755)
    checks = found(written | {".pre-commit-config.yaml": hooks})
    mypy, pylint = checks["mypy"], checks["pylint"]
    assert mypy.args == ("--ignore-missing-imports", "--scripts-are-modules")
    assert (mypy.version, mypy.companions) == ("==1.11.2", ("attrs>=23", "types-six"))
    assert sorted(selected_files(files({}), mypy.invocations[0])) == [
        "app/__init__.py",
        "app/b.pyi",
        "bin/tool",
    ]
    assert (pylint.args, pylint.invocations[0].selection) == (("-j2", "app"), None)


def test_nox_sessions_and_workflow_steps(found):
    noxfile = """
        CODE = ["app"]

        def types(session):
            session.install("mypy==1.11.2", "-e", ".", "types-six")
            session.run("mypy", "--strict", f"--python-version={session.python}", *CODE)
        """
    workflow = """
        jobs:
          lint:
            steps:
              - run: |
                  pip install flake8==7.1.1
                  flake8 app --select=E9,F
        """
    checks = found({"noxfile.py": noxfile, ".github/workflows/lint.yaml": workflow})
    assert {name: (each.args, each.version) for name, each in checks.items()} == {
        "mypy": (("--strict", "app"), "==1.11.2"),
        "flake8": (("--select=E9,F", "app"), "==7.1.1"),
    }


def test_a_recipe_gives_arguments_to_a_declared_tool(found):
    makefile = "CODE := app\n\nlint:\n\t@$(PYTHON) -m mypy --strict $(CODE)\n"
    assert found({"Makefile": makefile, "mypy.ini": "[mypy]\n"})["mypy"].args == ("--strict", "app")


def test_with_no_path_named_a_type_checker_gets_the_product(files):
    others = ("setup.py", "tests/__init__.py", "docs/conf.py", "ci/deploy.py", "single.py")
    assert product_code(files(dict.fromkeys(others, "")), ["."]) == ["app", "single.py"]
    assert product_code(files({"src/space/a.py": ""}), ["src"]) == ["src/space"]


def test_hatchs_own_checks_stand_for_ruff(found):
    own = '[envs.hatch-check-code]\nconfig-path = "none"\ndependencies = ["ruff==0.6.9"]\n'
    [(name, ruff)] = found({"hatch.toml": own}).items()
    assert (name, ruff.version, ruff.hatch.version, ruff.hatch.rules) == (
        "ruff",
        "==0.6.9",
        False,
        False,
    )
    declared = found({"hatch.toml": "", "tox.ini": "[testenv]\ncommands = hatch fmt -f app\n"})
    assert {name: each.args for name, each in declared.items()} == {
        "ruff-format": ("--check", "app")
    }
