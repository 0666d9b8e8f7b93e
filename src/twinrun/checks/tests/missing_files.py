"""Notice a test that fails for want of an ignored file, which a snapshot does not have."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from twinrun.checks.tests.events import Failed
from twinrun.checks.tests.run import Run
from twinrun.source.git.diff import is_under


def missing_file(failure: Failed, run: Run, ignored: Iterable[str]) -> str | None:
    """Return the ignored file or folder that a test asked for or names, if its side lacks it."""
    spans = [trace.spans for trace in run.traces if failure.test in trace.spans]
    asked = [
        path
        for each in spans
        for name in (failure.test, *each[failure.test].uses)
        for path in each[name].reads
    ]
    # The paths of a traceback's frames name no wanted file.
    words = re.sub(r'File ".*?"', "", f"{failure.message}\n{failure.detail}")
    for entry in ignored:
        name = posixpath.basename(entry)
        module = re.escape(name.partition(".")[0] or name)
        as_path = rf"""['"/]{re.escape(name)}['"/]"""
        as_module = rf"(?:No module named|cannot import name) '(?:\S+\.)?{module}'"
        is_wanted = re.search(f"{as_path}|{as_module}", words) or any(
            is_under(p, (entry,)) for p in asked
        )
        if is_wanted and not Path(run.root, entry).exists():
            return entry
    return None
