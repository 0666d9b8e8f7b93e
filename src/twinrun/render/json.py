"""JSON, for reports and for every other result."""

import json

import msgspec


def to_json(value: object) -> str:
    try:
        return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        return json.dumps(msgspec.to_builtins(value), indent=2)
