from support.findings import seen

SECURITY = ("--check", "security")
OLD = "def load(text):\n    return eval(text)\n"
NEW = """
    import os
    import subprocess

    import yaml

    TABLE = "users"


    def risky(name, cursor):
        subprocess.run(f"ls {name}", shell=True)
        cursor.execute(f"SELECT * FROM users WHERE name = '{name}'")
        return yaml.load(name)


    def harmless(name, cursor):
        assert name
        subprocess.run("ls -l", shell=True)
        subprocess.run(["ls", name])
        os.system("clear")
        cursor.execute(f"SELECT * FROM {TABLE} WHERE name = ?", [name])
        exec(name)  # nosec
        return eval(name)  # noqa: S307
    """


def test_only_what_the_change_introduced_is_shown_and_it_never_blocks(app):
    repo = app({"app/old.py": "LIMIT = 1\n\n\n" + OLD}, "\n[tool.ruff.lint]\nignore = ['S']\n")
    repo.write({"app/old.py": "LIMIT = 1\n", "app/moved.py": OLD})
    repo.write({"app/new.py": NEW, "tests/test_new.py": NEW})
    result = repo.review(*SECURITY)
    assert seen(result) == [
        ("S506", "app/new.py", 12),
        ("S602", "app/new.py", 10),
        ("S608", "app/new.py", 11),
    ]
    assert set(seen(result, fields=("severity", "origin"))) == {("P2", "supplemental")}
    assert result.code == 0


def test_a_change_with_no_python_is_not_applicable(app):
    repo = app()
    repo.append("README.md", "More.\n")
    assert repo.review(*SECURITY).check("security")["status"] == "not_applicable"
