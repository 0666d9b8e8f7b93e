import os
import re
from urllib.parse import unquote

from support.mapping import RATES, entity
from twinrun.codemap import inventory, plan

MORE = {
    "src/inn/web/app.py": """
        import os, fastapi
        from ..rates import rate

        type Nights = int
        app = FastAPI()
        open("ran", "w")

        class Settings(BaseSettings):
            password: str = "hunter2hunter2"

        def create[T](kind: T):
            @app.get("/rates/{nights}")
            def show(nights):
                return os.environ.get("INN_CURRENCY", "hunter2hunter2")

        def _hidden(): ...
        """,
    "src/inn/web/urls.py": "urlpatterns = [path('rooms/', views.rooms)]\n",
    "src/inn/build/__init__.py": "",
    "src/inn/old.py": "print 'x'\n",
    "ui/my page (1).ts": "export function book() {}\napp.post('/book', book)\n",
    "logo.png": b"\x89PNG\0",
    "big.py": "#" * 2**20 + "\n",
    "build/lib/copy.py": "",
    "node_modules/a/index.js": "",
    "deploy/secrets.yaml": "key: hunter2hunter2\n",
    "private/plan.py": "def takeover(): ...\n",
    ".twinrunignore": "private/\n",
    os.fsdecode(b"caf\xe9.py"): "",
}


def test_with_no_model_the_map_lists_what_the_source_holds_and_what_it_left_out(inn):
    inn.repo.write(MORE)
    assert inn.run("bootstrap", "--write-mode", "local").code == 0
    files = {file["path"]: file for file in inn.meta("inventory")["files"]}
    app = files["src/inn/web/app.py"]
    assert (app["module"], app["imports"]) == ("inn.web.app", [RATES])
    assert [(fact["kind"], fact["name"]) for fact in app["reading"]["facts"]] == [
        ("symbol", "Nights"),
        ("entry-point", "app"),
        ("symbol", "Settings"),
        ("setting", "Settings.password"),
        ("symbol", "create"),
        ("route", "GET /rates/{nights}"),
        ("setting", "INN_CURRENCY"),
    ]
    assert "src/inn/build/__init__.py" in files
    assert "inn.bills:main" in inn.page("entry-points.md")
    assert re.search(r"`rooms/` \| views.rooms", inn.page("routes.md"))
    assert re.search(r"/book.*heuristic", inn.page("routes.md"))
    assert "test_bills.py" in inn.page("tests.md")
    assert re.search(r"```mermaid\nflowchart LR\n[^`]*-->", inn.page("README.md"))
    gaps = {gap.get("path"): gap["summary"] for gap in inn.meta("gaps")["gaps"]}
    left_out = {"build/", "node_modules/", "deploy/secrets.yaml", "private/", "big.py"}
    assert left_out < gaps.keys()
    assert "does not parse" in gaps["src/inn/old.py"]
    assert not any(b"hunter2" in data or b"takeover" in data for data in inn.contents().values())
    assert not (inn.repo.root / "ran").exists()
    for page in inn.folder.rglob("*.md"):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / unquote(target)).exists(), (page, target)


def test_evidence_is_bound_to_the_whole_file_and_refuses_what_the_map_leaves_out(inn, tmp_path):
    first = inn.cite(RATES)
    inn.repo.append(RATES, "# After the excerpt.\n")
    second = inn.cite(RATES)
    assert first["excerpt_sha256"] == second["excerpt_sha256"]
    assert first["id"] != second["id"]
    inn.repo.write(MORE | {".gitignore": "local.py\n", "local.py": "x\n", "../out/a.py": "x\n"})
    (inn.repo.root / "via").symlink_to(tmp_path / "out")
    refused = ["via/a.py", "../out/a.py", tmp_path / "out/a.py", ".git/config", "local.py", "src"]
    for path in (*refused, "deploy/secrets.yaml", "private/plan.py", "logo.png", "big.py"):
        assert inn.run("evidence", path, "--start", 1, "--end", 1).code == 2, path
    for start, end in ((0, 1), (3, 2), (1, 99)):
        assert inn.run("evidence", RATES, "--start", start, "--end", end).code == 2


def test_focus_carries_wider_tasks_to_the_backlog_and_update_brings_them_back(mapped):
    wide = mapped.meta("plan")["tasks"]
    mapped.run("update")
    assert mapped.meta("plan")["tasks"] == wide
    assert mapped.run("focus", "nowhere").code == mapped.run("focus", "src/none").code == 2
    assert mapped.run("focus", "rates").code == 0
    assert RATES in mapped.meta("plan")["tasks"][0]["files"]
    mapped.run("focus", RATES)
    mapped.run("update")
    narrow = mapped.meta("plan")
    assert [task["files"] for task in narrow["tasks"]] == [[RATES]]
    assert all(task in narrow["backlog"] for task in wide)
    assert "Backlog" in mapped.run("status").stdout
    mapped.apply(entity("rate", mapped.cite(RATES)))
    mapped.run("update")
    assert all(task in mapped.meta("plan")["tasks"] for task in wide)


def test_after_a_change_only_the_changed_files_are_read_again(mapped):
    for task in mapped.meta("plan")["tasks"]:
        mapped.apply(role=task["role"])
    mapped.repo.append(RATES, "TAX = 1\n")
    mapped.run("update")
    after = mapped.meta("plan")
    assert ([task["files"] for task in after["tasks"]], after["backlog"]) == ([[RATES]], [])


def test_what_is_past_a_bound_is_a_gap(inn, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_FILES", 5)
    monkeypatch.setattr(plan, "MAX_TASKS", 1)
    status = inn.run("bootstrap", "--write-mode", "local", "--json").json
    assert (status["files"], len(status["tasks"]), len(status["backlog"])) == (5, 1, 2)
    assert "past the limit" in inn.page("gaps.md")
    assert "deferred" in inn.page("gaps.md")


def test_impact_takes_folders_and_deleted_files_from_any_folder(inn, monkeypatch):
    inn.repo.git("rm", "-q", RATES)
    inn.repo.commit()
    monkeypatch.chdir("src")
    assert inn.run("impact", "inn/rates.py", "--json").json["tests"] == ["tests/test_bills.py"]
    assert "tests/test_bills.py" in inn.run("impact", "inn").stdout
    assert "Did you mean" in inn.run("impact", "inn/bils.py").stderr
    assert not inn.folder.exists()
