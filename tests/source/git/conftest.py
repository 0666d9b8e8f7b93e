import pytest

from twinrun.model.request import Scope
from twinrun.source.git import Repository, diff_sources, resolve_scope


@pytest.fixture
def compare(repo, in_the_users_shell):
    """The two sources of a scope, and how their files differ. Reading them must write nothing."""

    def compare(scope="auto", **refs):
        before = repo.contents()
        comparison = resolve_scope(Repository.find(repo.root), Scope(scope), **refs)
        diff = diff_sources(comparison.base, comparison.head)
        assert repo.contents() == before
        return comparison, {change.path: change.status for change in diff}

    return compare
