"""Check that a finding's file and line exist in the change."""

from msgspec.structs import replace

from twinrun.advise.result import Claim
from twinrun.advise.revisions import Revisions


def placed(claim: Claim, revisions: Revisions) -> Claim:
    """Return the claim with its paths as the repository has them, and with no place made up."""
    head, paths = revisions.head, revisions.head.tree.keys() | revisions.diff.paths
    if claim.test and claim.test.partition("::")[0] not in paths:
        claim = replace(claim, test=claim.test.removeprefix("code/"))
    if not (path := claim.path):
        return replace(claim, line=None)
    if path not in paths:
        path = path.removeprefix("./").removeprefix("code/").replace(".inert", "")
    if path not in paths and head.files(path.rstrip("/")):  # A folder.
        return replace(claim, path=path, line=None)
    matches = [path] if path in paths else [each for each in paths if each.endswith(f"/{path}")]
    if len(matches) != 1:
        return replace(claim, path=None, line=None, misplaced=claim.place)
    [path] = matches
    text = (head if path in head.tree else revisions.merge_base).read(path) or b""
    if claim.line and claim.line > max(len(text.splitlines()), 1):
        return replace(claim, path=path, line=None, misplaced=claim.place)
    return replace(claim, path=path)
