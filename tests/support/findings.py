"""Short forms of a report's findings, to compare at a glance."""

import json


def seen(result, check=None, change="introduced", fields=("rule", "path", "line")):
    found = (tuple(each.get(name) for name in fields) for each in result.findings(check, change))
    return sorted(found, key=str)


def notebook(*cells):
    """A notebook's file, as Jupyter lays it out."""
    code = [
        {
            "cell_type": "code",
            "execution_count": None,
            "metadata": {},
            "outputs": [],
            "source": cell.splitlines(keepends=True),
        }
        for cell in cells
    ]
    document = {"cells": code, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1).encode()
