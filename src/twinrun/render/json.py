"""JSON, for reports and for every other result."""

from twinrun.model.report import Report
from twinrun.system import store


def to_json(value: object) -> str:
    return store.encode_json(value, indent=2).decode()


def render(report: Report) -> str:
    return to_json(report)
