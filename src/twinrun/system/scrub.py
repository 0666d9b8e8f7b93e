"""Remove from a tool's output what differs between two runs: times, paths and addresses."""

import re
from pathlib import PurePath

_UUID = r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
_ADDRESS = r"(?<=at )0x[0-9a-f.]+|\b0x[0-9a-f]{7,}"
# An object as pytest shortens it, "<shop.Cart...x7f3a2c>", and a mock's id.
_OBJECT = r"\.\.\.[\w ]*[0-9a-f]{4}(?=>)|(?<=id=')\d+"
_TEMPORARY = r"(?:/private)?(?:/tmp|/var/folders|[A-Z]:\\[^\s'\"]*?\\Temp)[/\\][^\s'\"]*"
# A path that pytest has cut the middle from, and the folders that it numbers.
_PYTEST_PATH = r"(?<=['\"])/[^\s'\"]*\.\.\.[^\s'\"]*|pytest-\d+|popen-gw\d+"
_DATE_AND_TIME = r"\d{4}-\d\d-\d\d[T ][\d:.,]+"
_TIME = r"\b\d\d?:\d\d:\d\d[.,\d]*"
_DURATION = r"\b\d+(?:\.\d+)? ?(?:m?s|sec\w*)\b"
_TIMESTAMP = r"\b1[5-9]\d{8}\.\d+"
_LINE = r"(?<=line )\d+"
_POSITION = r"(?<=\w):\d+(?::\d+)?(?=[:\s]|$)"
_PYTHON_POSITION = r"(?<=\.py:)\d+|(?<=\.py\", )\d+"
_PID = r"(?<=pid[ =:])\d+"
# The part of a version that a build takes from Git, which no two commits share.
_BUILD = r"(?<=\d)\.(?:dev|post)\d+\+g?[0-9a-f]{6,}(?:\.d\d{8})?"
_PORT = r"(?<=localhost:)\d{5}|(?<=127\.0\.0\.1:)\d{5}"

# It starts only where a word does, so that one long word costs no more than its length.
_SITE_PACKAGES = r"""(?<![^\s"'`(])[^\s"'`(]*[/\\]site-packages[/\\]"""

ANYTHING = (
    f"(?i:{_ADDRESS}|{_UUID}|{_LINE}|{_PID}|{_DURATION})|{_OBJECT}|{_TEMPORARY}|{_PYTEST_PATH}"
    f"|{_DATE_AND_TIME}|{_TIME}|{_TIMESTAMP}|{_POSITION}|{_PYTHON_POSITION}|{_PORT}|{_BUILD}"
)
# Users keep finding ids in `[[accept]]`, so what these two rules match must never change.
IN_TEST_IDS = (
    rf"(?<=at )0x[0-9a-f.]+|{_OBJECT}|{_UUID}|{_TEMPORARY}|{_PYTEST_PATH}|{_TIME}"
    rf"|\b\d+\.\d+ ?(?:m?s|sec\w*)\b|{_TIMESTAMP}|{_LINE}|{_PYTHON_POSITION}|{_PID}|{_PORT}"
)
IN_COMMAND_IDS = (
    rf"(?i)0x[0-9a-f]{{6,}}|{_UUID}|{_DATE_AND_TIME}|{_TIME}|{_DURATION}|{_LINE}|{_POSITION}"
    rf"|{_PID}|/tmp/[\w./-]+"
)


def scrub(text: str, rule: str = ANYTHING) -> str:
    """Replace with "#" all that may differ between two runs that fail in the same way."""
    return re.sub(rule, "#", text)


def mask_locations(text: str) -> str:
    """Shorten each memory address and temporary path, and leave the rest readable."""
    return re.sub(_TEMPORARY, "/tmp/…", re.sub(_ADDRESS, "0x…", text))


def relative_paths(text: str, *folders: PurePath | str) -> str:
    """Make paths relative to these folders or to site-packages, since each side has its own."""
    if "site-packages" in text:
        text = re.sub(_SITE_PACKAGES, "", text)
    for folder in map(str, folders):
        text = text.replace(f"{folder}/", "").replace(f"{folder}\\", "").replace(folder, ".")
    return text
