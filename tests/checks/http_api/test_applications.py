"""Real frameworks, through the command line."""

import shutil

import pytest

from support.repo import Repo

MANIFEST = """
[project]
name = "desk"
version = "1.0"
requires-python = ">=3.11"
dependencies = ["django", "djangorestframework", "fastapi", "flask"]
"""

FASTAPI = """
    from pathlib import Path

    from fastapi import APIRouter, FastAPI
    from pydantic import BaseModel

    Path("made-on-import.db").touch()
    app = FastAPI()
    staff = FastAPI()
    books = APIRouter(prefix="/books")


    class Book(BaseModel):
        title: str
        year: int


    @books.get("/")
    def search(limit: int = 10) -> list[Book]: ...


    @books.get("/{book_id}")
    def read(book_id: str) -> Book: ...


    @books.delete("/{book_id}", status_code=204)
    def remove(book_id: str): ...


    @app.get("/health", include_in_schema=False)
    def health(): ...


    @staff.get("/totals")
    def totals():
        return {"loans": 1, "fines": 2}


    app.include_router(books)
    app.mount("/staff", staff)
    """

FLASK = """
    from flask import Flask, jsonify, request


    def create_app():
        app = Flask(__name__)

        @app.get("/api/books/<book_id>")
        def read(book_id):
            if book_id == "0":
                return {"error": "no such book"}, 404
            language = request.args.get("language")
            return jsonify(title="Emma", year=1815)

        @app.route("/api/loans", methods=["GET", "POST"])
        def loans():
            return []

        return app
    """

DJANGO = {
    "backend/manage.py": 'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "desk.settings")',
    "backend/desk/__init__.py": "",
    "backend/desk/settings.py": """
        SECRET_KEY = "x"
        ROOT_URLCONF = "desk.urls"
        INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "rest_framework"]
        """,
    "backend/desk/urls.py": """
        from django.contrib.auth.models import User
        from django.urls import include, path
        from django.views.decorators.http import require_POST
        from rest_framework import routers, serializers, viewsets
        from rest_framework.decorators import api_view
        from rest_framework.response import Response


        class Reader(serializers.ModelSerializer):
            class Meta:
                model = User
                fields = ["id", "username", "email"]


        class Readers(viewsets.ModelViewSet):
            queryset = User.objects.all()
            serializer_class = Reader


        @api_view(["GET"])
        def hours(request):
            return Response({"opens": 9, "closes": 17})


        @require_POST
        def renew(request, loan): ...


        router = routers.DefaultRouter()
        router.register("readers", Readers)
        urlpatterns = [
            path("api/", include(router.urls)),
            path("api/hours/", hours),
            path("renew/<int:loan>/", renew),
        ]
        """,
}


@pytest.fixture(scope="session")
def locked_desk(tmp_path_factory, user_env):
    template = Repo(tmp_path_factory.mktemp("desk"), user_env)
    template.write({"pyproject.toml": MANIFEST})
    template.sh("uv", "lock", "--quiet")
    return template.root


@pytest.fixture
def desk(repo, locked_desk):
    shutil.copytree(locked_desk, repo.root, dirs_exist_ok=True)
    return repo


def breaks(repo):
    result = repo.review("--check", "http-api")
    assert (result.code, result.check("http-api")["status"]) == (0, "completed")
    return {finding["message"]: finding for finding in result.findings("http-api")}


def test_fastapi_changes_that_break_clients(desk):
    desk.write({"app/main.py": FASTAPI})
    desk.commit()
    desk.replace("app/main.py", "    year: int\n", "    author: str\n")
    desk.replace("app/main.py", "limit: int = 10", "limit: int, page: int = 1")
    desk.replace("app/main.py", "read(book_id: str)", "read(book_id: int)")
    desk.replace("app/main.py", '@books.delete("/{book_id}", status_code=204)\n', "")
    desk.replace("app/main.py", ', "fines": 2', "")
    found = breaks(desk)
    assert found.keys() == {
        "DELETE /books/{book_id} was removed",
        "GET /books/: query parameter `limit` was optional, and is now required",
        "GET /books/: response field `[].year` was removed",
        "GET /books/{book_id}: response field `year` was removed",
        "GET /books/{book_id}: path parameter `book_id` was string, and is now integer",
        "GET /staff/totals: response field `fines` was removed",
    }
    removed = found["DELETE /books/{book_id} was removed"]
    assert (removed["path"], removed["line"], removed["severity"]) == ("app/main.py", 25, "P2")


def test_fastapi_against_its_file(desk):
    description = """
        openapi: 3.0.3
        paths:
          /books/:
            get:
              parameters:
                - {name: limit, in: query, schema: {type: integer}}
              responses:
                200:
                  content:
                    application/json:
                      schema: {type: array, items: {$ref: "book.yaml"}}
          /books/{id}:
            get: {}
            put: {}
            delete: {}
        """
    book = "properties: {title: {type: string}, year: {type: string}}"
    desk.write({"app/main.py": FASTAPI, "docs/openapi.yaml": description, "docs/book.yaml": book})
    before = desk.contents()
    result = desk.twinrun("api", "--json")
    assert desk.contents() == before
    assert (result.code, result.json["app"], result.json["framework"]) == (1, "main:app", "FastAPI")
    assert [(f["rule"], f["method"], f["route"], f["line"]) for f in result.json["findings"]] == [
        ("mismatched", "GET", "/books/", 17),
        ("missing", "PUT", "/books/{id}", 14),
        ("undocumented", "GET", "/staff/totals", 33),
    ]
    assert "`[].year` is string in docs/openapi.yaml, but integer in" in result.stdout


def test_a_flask_factory(desk):
    description = """
        {"swagger": "2.0", "basePath": "/api", "paths": {
          "/books/{id}": {"get": {"parameters": [{"name": "id", "in": "path", "type": "integer"}]}},
          "/loans": {"get": {}, "post": {}}}}
        """
    desk.write({"desk/__init__.py": FLASK, "swagger.json": description})
    desk.commit()
    agreed = desk.twinrun("api", "--routes", cwd="desk")
    assert agreed.code == 0
    assert "POST    /api/loans" in agreed.stdout
    desk.replace("desk/__init__.py", "<book_id>", "<int:book_id>")
    desk.replace("desk/__init__.py", ", year=1815", "")
    desk.replace("desk/__init__.py", '"error"', '"problem"')
    desk.replace("desk/__init__.py", '["GET", "POST"]', '["GET"]')
    desk.replace("desk/__init__.py", "return []", 'return [request.args["reader"]]')
    assert breaks(desk).keys() == {
        "GET /api/books/{book_id}: path parameter `book_id` was any, and is now integer",
        "GET /api/books/{book_id}: response field `year` was removed",
        "GET /api/loans: query parameter `reader` is new, and required",
        "POST /api/loans was removed",
    }


def test_django_and_its_rest_framework(desk):
    desk.write(DJANGO)
    desk.commit()
    listed = desk.twinrun("api", "--json").json
    routes = {(route["method"], route["route"]) for route in listed["routes"]}
    assert listed["openapi"] is None
    assert routes > {("PATCH", "/api/readers/{pk}/"), ("POST", "/renew/{loan}/")}
    assert len(routes) == 9
    desk.replace("backend/desk/urls.py", '"email"]', '"password"]')
    desk.replace("backend/desk/urls.py", ', "closes": 17', "")
    found = breaks(desk)
    assert found.keys() == {
        "GET /api/readers/: response field `[].email` was removed",
        "POST /api/readers/: request field `password` is new, and required",
        "POST /api/readers/: response field `email` was removed",
        "GET /api/hours/: response field `closes` was removed",
    }
    shared = found["POST /api/readers/: response field `email` was removed"]
    assert "PATCH /api/readers/{pk}/" in shared["detail"]


def test_what_cannot_be_found_or_loaded_is_never_a_pass(desk):
    assert "--app MODULE:NAME" in desk.twinrun("api").stderr
    desk.write(
        {"one.py": FLASK, "two.py": FLASK, "idle.py": "import flask\napp = flask.Flask('a')"}
    )
    desk.commit()
    several = desk.twinrun("api")
    assert several.code == 3
    assert "one:create_app(), two:create_app()" in several.stderr
    assert "idle" not in several.stderr
    assert desk.twinrun("api", "--app", "one.py").code == 2
    desk.append("one.py", "import os\nos.environ['DESK_DATABASE']\n")
    broken = desk.twinrun("api", "--app", "one:create_app")
    assert broken.code == 3
    assert "KeyError: 'DESK_DATABASE'" in broken.stderr
    assert desk.review("--check", "http-api").code == 3


def test_a_project_with_no_framework_prepares_nothing(library):
    library.append("src/library/loans.py", "LIMIT = 3\n")
    result = library.review("--check", "http-api")
    assert result.check("http-api")["status"] == "not_applicable"
    assert result.project["status"] == "planned"


def test_a_package_named_docs_may_hold_routes(desk):
    routes = "from flask import Blueprint\n\npages = Blueprint('docs', __name__)\n"
    route = "pages.add_url_rule('/docs', 'index', lambda: '')\n"
    main = "import flask\nfrom docs import routes\n\napp = flask.Flask('a')\n"
    main += "app.register_blueprint(routes.pages)\n"
    desk.write({"app/main.py": main, "app/docs/routes.py": routes + route})
    desk.commit()
    desk.write({"app/docs/routes.py": routes})
    assert list(breaks(desk)) == ["GET /docs was removed"]
