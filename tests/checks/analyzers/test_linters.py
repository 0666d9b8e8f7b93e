from support.findings import seen

TOOLS = ("flake8", "pylint", "bandit", "black", "isort")
FAULTY = "import sys\nimport os\nVALUE = eval( sys.argv[1])\n"
SETTINGS = """
    [tool.black]
    quiet = true

    [tool.isort]
    profile = "black"

    [tool.pylint.main]
    disable = ["all"]
    enable = ["unused-import", "syntax-error"]
    output-format = "colorized"

    [tool.bandit]
    skips = ["B101"]
    """
FLAKE8 = "[flake8]\nselect = F,E9\noutput-file = flake8.txt\nshow-source = true\ncount = true\n"


def test_each_tool_is_discovered_and_tells_new_from_old(app):
    repo = app({"app/old.py": FAULTY, ".flake8": FLAKE8, ".gitignore": "venv/\n"}, SETTINGS)
    repo.write({"app/old.py": "# Moved down.\n" + FAULTY, "app/new.py": FAULTY + "assert VALUE\n"})
    repo.write({"venv/ignored.py": FAULTY})
    result = repo.review()
    expected = [
        ("bandit", "B307"),
        ("black", "unformatted"),
        ("flake8", "F401"),
        ("isort", "unsorted"),
        ("pylint", "W0611"),
    ]
    for change, path in (("introduced", "app/new.py"), ("existing", "app/old.py")):
        assert seen(result, change=change, fields=("check", "rule", "path", "severity")) == [
            (*each, path, "P1") for each in expected
        ]
    assert result.json["complete"]

    repo.write({"app/new.py": "def f(:\n"})
    result = repo.review()
    assert seen(result, fields=("check", "severity", "path")) == [
        (tool, "P0", "app/new.py") for tool in ("bandit", "black", "flake8", "pylint")
    ]


def test_no_tool_completes_without_checking_a_file(app):
    settings = """
        [tool.black]
        exclude = "app"

        [tool.isort]
        skip = ["app"]

        [tool.pylint.main]
        ignore-paths = ["app"]

        [tool.bandit]
        exclude_dirs = ["app"]
        """
    repo = app({".flake8": "[flake8]\nexclude = app\n"}, settings)
    repo.write({"app/new.py": FAULTY})
    result = repo.review()
    assert [result.check(tool)["reason"] for tool in TOOLS] == [
        f"{tool} checked no file" for tool in TOOLS
    ]
    assert result.code == 3


def test_a_hooks_plugins_are_installed_and_a_tolerated_finding_does_not_block(app):
    hooks = """
        repos:
          - repo: https://github.com/PyCQA/flake8
            rev: 7.1.1
            hooks:
              - {id: flake8, args: [--exit-zero], additional_dependencies: [flake8-bugbear]}
        """
    repo = app({".pre-commit-config.yaml": hooks}, "\n[tool.flake8]\nselect = ['B006']\n")
    repo.write({"app/new.py": "import os\ndef f(items=[]):\n    return items\n"})
    result = repo.review()
    assert seen(result, fields=("rule", "severity")) == [("B006", "P2")]
    assert (result.code, result.check("flake8")["tool"]["version"]) == (0, "7.1.1")


def test_a_broken_hook_file_is_refused_until_it_is_mended(app):
    repo = app({".pre-commit-config.yaml": "repos: [\n", "ruff.toml": "", "a.py": "import os\n"})
    repo.append("README.md", "More.\n")
    result = repo.twinrun("review")
    assert result.code == 2
    assert ".pre-commit-config.yaml is not valid YAML" in result.stderr
    repo.write({".pre-commit-config.yaml": "repos: []\n"})
    assert repo.review().code == 0
