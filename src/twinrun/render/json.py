"""JSON, for reports and for every other result."""

import msgspec

from twinrun.model.report import Report


def to_json(value: object) -> str:
    try:
        return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        import json

        return json.dumps(msgspec.to_builtins(value), indent=2)


def render(report: Report) -> str:
    return to_json(report)
