"""Read a repository without writing to it: its sources, their differences, their snapshots."""

from twinrun.git.diff import Diff, FileChange, Hunk, diff_sources
from twinrun.git.repository import Repository
from twinrun.git.scope import Comparison, resolve_scope
from twinrun.git.snapshot import Snapshot, open_snapshot
from twinrun.git.source import Source
from twinrun.git.tree import Entry, Tree

__all__ = [
    "Comparison",
    "Diff",
    "Entry",
    "FileChange",
    "Hunk",
    "Repository",
    "Snapshot",
    "Source",
    "Tree",
    "diff_sources",
    "open_snapshot",
    "resolve_scope",
]
