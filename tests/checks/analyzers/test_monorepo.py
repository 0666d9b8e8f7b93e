from support.findings import seen

ROOT = """
    [tool.ruff]
    exclude = ["services/legacy"]
    lint.select = ["F"]
    """
MEMBER = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.9"\n[tool.uv]\n'


def test_members_take_the_roots_settings_and_a_fault_is_reported_once(app):
    names = ("api", "legacy")
    files = {f"services/{name}/pyproject.toml": MEMBER.format(name) for name in names}
    repo = app(files | {f"services/{name}/main.py": "import os\n" for name in names}, ROOT)
    edited = ("app", *(f"services/{name}" for name in names))
    repo.write({f"{folder}/new.py": "import sys\n" for folder in edited})
    result = repo.review("--check", "ruff")
    assert seen(result, fields=("project", "path")) == [
        (".", "app/new.py"),
        ("services/api", "services/api/new.py"),
    ]
    assert {each["project"]: each["status"] for each in result.json["checks"]} == {
        ".": "completed",
        "services/api": "completed",
        "services/legacy": "not_applicable",
    }
