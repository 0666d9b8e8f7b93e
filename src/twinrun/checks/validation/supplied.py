"""The session for something that the project's own configuration did not ask to run."""

import contextlib
from collections.abc import Iterator

from twinrun.model.check import ExecutedOn
from twinrun.runtime.host_lock import host_lock
from twinrun.runtime.session import Session, Work
from twinrun.runtime.side import Side
from twinrun.runtime.trust import place

NOT_ISOLATED = "there is no sandbox, so it ran on the host and nothing was isolated"


@contextlib.contextmanager
def supplied_session(side: Side, work: Work) -> Iterator[Session]:
    """Open the session, or refuse before anything is prepared. On the host it waits for tests."""
    in_sandbox = place(work, side.trust) is ExecutedOn.SANDBOX
    with side.session(work) as session, contextlib.nullcontext() if in_sandbox else host_lock(side):
        yield session
