"""JSON, for reports and for every other result."""

import msgspec

from twinrun.model.report import Report
from twinrun.system import store


def to_json(value: object) -> str:
    return store.encode_json(value, indent=2).decode()


def render(report: Report) -> str:
    return to_json(report)


def schema_of(shape: object) -> dict[str, object]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(shape)}
