"""The `db-schema` check, for Django and Alembic."""
