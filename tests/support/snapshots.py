"""Compare whole outputs with the files in a `snapshots` folder beside the test.

After a change of wording, run the tests with UPDATE_SNAPSHOTS=1 and read the diff.
"""

import os
import re
from pathlib import Path

# What differs between two runs of one review.
_VARYING = {
    r"\b\d+\.\d+ s\b": "[TIME]",
    r"\b\d+\.\d+\.\d+\b": "[VERSION]",
    r"\([0-9a-f]{7}\)": "([COMMIT])",
    r"(?<![\w.])/[\w.-]+(/[\w.-]+)+": "[PATH]",
    r", cached\b| cached\b": "",
}


def scrubbed(result):
    """Return the exit status and both streams of a real run, without what varies."""
    text = f"exit {result.code}\n--- stdout\n{result.stdout}--- stderr\n{result.stderr}"
    for pattern, replacement in _VARYING.items():
        text = re.sub(pattern, replacement, text)
    return text


def assert_snapshot(test_file, name, text):
    file = Path(test_file).with_name("snapshots") / name
    text = text.rstrip("\n") + "\n"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
    assert text == file.read_text(encoding="utf-8"), "UPDATE_SNAPSHOTS=1 rewrites the snapshot"
