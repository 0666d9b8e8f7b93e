"""Small applications whose tests need fixtures, a database, files or mocks."""

MANIFEST = """
[project]
name = "app"
version = "1.0"
requires-python = ">=3.11"
dependencies = {}

[tool.uv]
package = false
"""
PYTEST = '\n[tool.pytest.ini_options]\npythonpath = ["."]\n'


def commit_application(repo, files, *requirements):
    manifest = MANIFEST.format(list(requirements)) + PYTEST * ("pytest" in requirements)
    repo.write(files | {"pyproject.toml": manifest, ".gitignore": "__pycache__/\nuv.lock\n"})
    repo.commit()
    return repo


TICKETS = {
    "tickets/__init__.py": "",
    "tickets/api.py": """
        import sqlite3
        import time
        import uuid

        from fastapi import FastAPI, Header, HTTPException


        def create_app(path):
            app = FastAPI()

            @app.get("/tickets")
            async def listing(page: int = 1):
                rows = list(sqlite3.connect(path).execute("select title from ticket order by id"))
                shown = rows[page * 2 - 2 :][:2]
                return {"at": time.time(), "key": uuid.uuid4().hex, "rows": shown}

            @app.get("/tickets/{number}")
            def detail(number: int, x_user: str = Header()):
                query = "select owner, title from ticket where id = ?"
                row = sqlite3.connect(path).execute(query, [number]).fetchone()
                if row is None:
                    raise HTTPException(404)
                if row[0] != x_user:
                    raise HTTPException(403)
                return {"title": row[1]}

            @app.post("/tickets/{number}/close")
            def close(number: int):
                with sqlite3.connect(path) as database:
                    database.execute("update ticket set open = 0 where id = ?", [number])
                database.close()

            return app
        """,
    "tests/test_api.py": """
        import sqlite3

        import pytest
        from fastapi.testclient import TestClient

        from tickets.api import create_app


        @pytest.fixture
        def client(tmp_path):
            with sqlite3.connect(tmp_path / "db") as database:
                database.execute("create table ticket (id integer primary key, owner, title, open)")
                rows = [(n, "ab"[n % 2], f"ticket {n}", 1) for n in range(1, 7)]
                database.executemany("insert into ticket values (?, ?, ?, ?)", rows)
            database.close()
            return TestClient(create_app(tmp_path / "db"))


        def test_listing(client):
            assert client.get("/tickets").status_code == 200


        def test_detail(client):
            assert client.get("/tickets/1", headers={"X-User": "b"}).status_code == 200


        def test_close(client):
            assert client.post("/tickets/1/close").status_code == 200
        """,
}


def rooms(database):
    """A Django project that is tested with Django's own runner."""
    return {
        "manage.py": """
            import os
            from django.core.management import execute_from_command_line

            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "rooms.settings")
            execute_from_command_line()
            """,
        "rooms/__init__.py": "",
        "rooms/settings.py": f"""
            SECRET_KEY = "for tests"
            ROOT_URLCONF = "rooms.views"
            INSTALLED_APPS = ["rooms"]
            DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
            ENGINE = "django.template.backends.django.DjangoTemplates"
            TEMPLATES = [{{"BACKEND": ENGINE, "DIRS": ["templates"]}}]
            DATABASES = {{"default": {database!r}}}
            """,
        "rooms/models.py": """
            from django.db import models


            class Room(models.Model):
                name = models.CharField(max_length=40)
                above = models.ForeignKey("self", models.CASCADE, null=True)
            """,
        "rooms/migrations/__init__.py": "",
        "rooms/migrations/0001_first.py": """
            from django.db import migrations, models


            class Migration(migrations.Migration):
                operations = [
                    migrations.CreateModel("Room", [
                        ("id", models.AutoField("ID", primary_key=True, auto_created=True)),
                        ("name", models.CharField(max_length=40)),
                        ("above", models.ForeignKey("rooms.room", models.CASCADE, null=True)),
                    ])
                ]
            """,
        "rooms/signals.py": "from django.dispatch import Signal\n\nlisted = Signal()\n",
        "rooms/views.py": """
            from django.http import HttpResponse
            from django.shortcuts import render
            from django.urls import path

            from rooms.models import Room
            from rooms.signals import listed


            def listing(request):
                listed.send(Room, page=1)
                rooms = Room.objects.select_related("above").order_by("name")
                return render(request, "rooms.html", {"rooms": rooms})


            def rename(request, name):
                Room.objects.filter(name=name).update(name=request.POST["name"])
                return HttpResponse(status=204)


            urlpatterns = [path("rooms/", listing), path("rooms/<name>/", rename)]
            """,
        "templates/rooms.html": """
            <h1>Rooms</h1>
            {% for room in rooms %}
              <p>{{ room.name }} is under {{ room.above.name }}</p>
            {% endfor %}
            """,
        "rooms/tests.py": """
            from django.test import TestCase

            from rooms.models import Room


            class Pages(TestCase):
                @classmethod
                def setUpTestData(cls):
                    attic = Room.objects.create(name="attic")
                    for name in ("bath", "hall", "study", "yard"):
                        Room.objects.create(name=name, above=attic)

                def test_listing(self):
                    self.assertContains(self.client.get("/rooms/"), "Rooms")

                def test_rename(self):
                    response = self.client.post("/rooms/hall/", {"name": "den"})
                    self.assertEqual(response.status_code, 204)
            """,
    }


REPORTS = {
    "reports/__init__.py": "",
    "reports/cli.py": """
        import argparse
        import os
        from pathlib import Path


        def main(argv):
            parser = argparse.ArgumentParser()
            parser.add_argument("source", type=Path)
            source = parser.parse_args(argv).source
            if not source.exists():
                return 2
            print(f"saved {len(source.read_text().split())} rows to {source}")
            return 0


        def notify(mailer, names):
            mailer.send(", ".join(names), urgent=False)


        def limit():
            return int(os.environ.get("REPORT_LIMIT") or 10)


        def distinct(codes):
            seen, kept = set(), []
            for code in codes:
                if code not in seen:
                    seen.add(code)
                    kept.append(code)
            return kept
        """,
    "tests/test_cli.py": """
        from unittest.mock import Mock

        from reports.cli import distinct, limit, main, notify


        def test_main(tmp_path):
            (tmp_path / "in.txt").write_text("a b c")
            assert main([str(tmp_path / "in.txt")]) == 0


        def test_notify():
            notify(Mock(), ["a", "b"])


        def test_limit():
            assert limit() == 10


        def test_distinct():
            assert distinct([1, 2, 1]) == [1, 2]
        """,
}
