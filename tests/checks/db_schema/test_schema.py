"""Models and migrations that do not agree, and migrations that lose data."""

import pytest

from support.applications import commit_application, rooms
from twinrun.checks.db_schema.revisions import losses_in

MODELS = "rooms/models.py"
MIGRATION = """from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [("rooms", "0001_first")]
    operations = [{}]
"""
REVISION = (
    "import sqlalchemy as sa\nfrom alembic import op\n"
    "revision, down_revision = {!r}, {!r}\ndef upgrade():\n    {}\n"
)


def found(repo):
    result = repo.review("--check", "db-schema")
    assert result.check("db-schema")["status"] == "completed"
    return [(each["rule"], each["path"], each["message"]) for each in result.findings()]


def test_django_with_no_look_at_the_users_database(repo, tmp_path):
    users_own = tmp_path / "users.sqlite3"
    commit_application(
        repo, rooms({"ENGINE": "django.db.backends.sqlite3", "NAME": str(users_own)}), "django"
    )
    repo.replace(MODELS, "max_length=40", "max_length=20")
    assert found(repo) == [
        ("missing-migration", MODELS, "no migration has this change: Alter field name on room")
    ]

    shorter = 'migrations.AlterField("room", "name", models.CharField(max_length=20))'
    repo.write({"rooms/migrations/0002_short.py": MIGRATION.format(shorter)})
    [(rule, _, message)] = found(repo)
    assert (rule, message) == (
        "narrows-data",
        "it narrows Room.name: max_length goes from 40 to 20",
    )

    repo.commit()
    repo.write(
        {
            "rooms/migrations/0002_other.py": MIGRATION.format(
                'migrations.RemoveField("room", "above")'
            )
        }
    )
    assert [rule for rule, *_ in found(repo)] == ["conflicting-heads", "drops-data"]
    assert not users_own.exists()


def test_alembic_on_a_throw_away_database(repo, tmp_path):
    users_own = tmp_path / "users.sqlite3"
    columns = "sa.Column('id', sa.Integer, primary_key=True), sa.Column('old', sa.Text)"
    create = f"op.create_table('item', {columns})"
    files = {
        "alembic.ini": f"[alembic]\nscript_location = db\nsqlalchemy.url = sqlite:///{users_own}\n",
        "db/env.py": """
            from alembic import context
            from sqlalchemy import engine_from_config

            from tables import metadata

            with engine_from_config(context.config.get_section("alembic")).begin() as connection:
                context.configure(connection, target_metadata=metadata)
                context.run_migrations()
            """,
        "db/versions/a.py": REVISION.format("a", None, create),
        "tables.py": """
            import sqlalchemy as sa

            metadata = sa.MetaData()
            key = sa.Column("id", sa.Integer, primary_key=True)
            sa.Table("item", metadata, key, sa.Column("old", sa.Text))
            """,
    }
    commit_application(repo, files, "alembic")
    repo.replace("tables.py", ', sa.Column("old", sa.Text)', "")
    assert found(repo) == [
        ("missing-migration", "tables.py", "no migration has this change: remove column item.old")
    ]

    repo.write({"db/versions/b.py": REVISION.format("b", "a", "op.drop_column('item', 'old')")})
    assert found(repo) == [("drops-data", "db/versions/b.py", "it drops item.old with its data")]
    repo.commit()
    repo.write({"db/versions/c.py": REVISION.format("c", "a", "pass")})
    assert [rule for rule, *_ in found(repo)] == ["conflicting-heads"]
    assert not users_own.exists()


@pytest.mark.parametrize(
    ("options", "narrows"),
    [
        ("existing_type=sa.VARCHAR(length=80), type_=sa.String(length=20)", True),
        ("existing_type=sa.BIGINT(), type_=sa.Integer()", True),
        ("existing_type=sa.Text(), nullable=False", True),
        ("existing_type=sa.String(20), type_=sa.String(80)", False),
        ("existing_type=sa.String(20), type_=sa.Text(), nullable=True", False),
    ],
)
def test_a_revision_that_narrows_a_column(options, narrows):
    revision = REVISION.format("b", "a", f"op.alter_column('item', 'name', {options})")
    assert bool(list(losses_in(revision.encode()))) == narrows
