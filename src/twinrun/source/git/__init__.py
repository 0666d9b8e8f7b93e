"""Read a repository without writing to it: its sources, their differences, their snapshots."""

from twinrun.source.git.diff import Diff, FileChange, Hunk, diff_sources
from twinrun.source.git.repository import Repository
from twinrun.source.git.scope import Comparison, resolve_scope
from twinrun.source.git.snapshot import Snapshot, open_snapshot
from twinrun.source.git.source import Source
from twinrun.source.git.tree import Entry, Tree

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
