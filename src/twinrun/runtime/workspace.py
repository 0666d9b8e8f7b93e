"""One version of the whole repository, with the snapshots and environments that it holds."""

import contextlib
import os
import re
from collections.abc import Callable
from typing import Self

from msgspec.structs import replace

from twinrun.runtime.environments.tools import Toolbox
from twinrun.runtime.session import Trust
from twinrun.source.git import Snapshot, Source, open_snapshot
from twinrun.system import store
from twinrun.system.once import once


class Workspace:
    """Holds snapshots and environments until its `with` block ends, then frees them.

    With `dependencies_from`, its code is not trusted: that workspace says what to install.
    """

    def __init__(
        self,
        source: Source,
        role: str,
        trust: Trust | None = None,
        *,
        dependencies_from: "Workspace | None" = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        store.drop_cache_if_damaged()
        self.source = replace(source, is_untrusted=True) if dependencies_from else source
        self.role = f"untrusted-{role}" if dependencies_from else role
        self.trust = trust or Trust()
        self.dependencies_from = dependencies_from
        self.progress = progress
        self.held = contextlib.ExitStack()
        self.toolbox = Toolbox(self.held, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.held.close()

    @once
    def snapshot(self, project: str) -> Snapshot:
        """Return a project's own copy of the files, so that its build disturbs no other project."""
        role = self.role
        if project != ".":
            role += f"-{re.sub(r'[^A-Za-z0-9]+', '-', project)[-24:]}-{store.digest(project)[:6]}"
        snapshot = self.held.enter_context(open_snapshot(self.source, role))
        os.utime(snapshot.state.parent)  # Tells when it was last used.
        return snapshot

    def variant(self, source: Source) -> "Workspace":
        """Return a workspace for edited files, trusted no more than this one and freed with it."""
        approved = self.dependencies_from or (self if self.trust.untrusted else None)
        role = f"{self.role}-variant"
        other = Workspace(
            source, role, self.trust, dependencies_from=approved, progress=self.progress
        )
        return self.held.enter_context(other)
