import sqlite3

import pytest
from notes import create_app


@pytest.fixture
def client():
    database = sqlite3.connect(":memory:")
    database.execute("create table note (id integer primary key, owner, text, archived)")
    database.execute("insert into note values (1, 'a', 'milk', 0), (2, 'b', 'a secret', 0)")
    return create_app(database).test_client()


def test_reading_a_note(client):
    assert client.get("/notes/1", headers={"X-User": "a"}).json == {"text": "milk"}


def test_archiving_a_note(client):
    assert client.post("/notes/1/archive").status_code == 204
