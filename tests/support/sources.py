"""Sources held in memory, for logic that needs no repository."""

from pathlib import Path

from twinrun.source.git import Repository, Source, diff_sources


def source_of(files):
    nowhere = Path("/nonexistent")
    repository = Repository(nowhere, nowhere, nowhere, nowhere, "sha1", is_shallow=False)
    return Source.empty(repository).with_files(
        {name: text.encode() for name, text in files.items()}
    )


def diff_of(old, new):
    return diff_sources(source_of(old), source_of(new))
