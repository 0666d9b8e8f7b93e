"""The files that a path on the command line stands for."""

from twinrun.codemap.location import refuse_links, repository_path
from twinrun.source.git import Source
from twinrun.source.git.diff import is_under
from twinrun.system import userfiles
from twinrun.system.errors import InputError


def files_at(source: Source, typed: str) -> list[str]:
    """Return a folder's files, or one file. Deleted files count, since they have an impact."""
    repository = source.repository
    place = repository_path(repository, typed)
    refuse_links(repository.root, place)
    if place in source.tree:
        return [place]
    if found := [path for path in source.tree if is_under(path, (place,))]:
        return found
    history = ("log", "-1", "--format=", "--name-only", "-z", "--no-renames", "--")
    if deleted := repository.ask("--literal-pathspecs", *history, place):
        return [path for path in deleted.split("\0") if path]
    remedy = userfiles.suggest(place, set(source.tree)) or "Name a file that Git does not ignore."
    raise InputError(f"{typed} is not in the repository, and never was", remedy)
