"""All that the result of a side's tests depends on."""

from twinrun import store
from twinrun.config import DEFAULT_LINKS
from twinrun.process import lasting_environment
from twinrun.runtime.side import Side
from twinrun.testrun import knowledge as known
from twinrun.testrun.knowledge import Knowledge
from twinrun.testrun.selection import changed_files, is_unread, reached_by_edits
from twinrun.testrun.suite import Suite


def circumstances(suite: Suite) -> object:
    """What must stay the same for one run to say anything about the next."""
    side = suite.side
    return (
        store.installation(),
        side.project,
        side.identity(),
        (suite.arguments, suite.settings.cwd, suite.named),
        store.digest({**lasting_environment(), **suite.env}),
        linked_files(side),
    )


def linked_files(side: Side) -> object:
    links = DEFAULT_LINKS if side.config.link is None else side.config.link
    return [known.stamp(side.source, path) for link in links for path in (link, side.path(link))]


def knowledge_key(suite: Suite) -> str:
    return store.digest(circumstances(suite))[:32]


def knowledge_of(suite: Suite) -> Knowledge | None:
    return known.load(suite.side.source, knowledge_key(suite))


def inputs(suite: Suite) -> object:
    """Files that no test reads are left out, once a run of these very files has shown that."""
    source, knowledge = suite.side.source, knowledge_of(suite)
    if knowledge is None:
        return circumstances(suite), source.identity
    stamps = [known.stamp(source, path) for path in sorted(knowledge.stamps)]
    changed = changed_files(knowledge, source)
    if not all(_is_unread_edit(path, knowledge, suite) for path in changed):
        return circumstances(suite), source.identity, stamps
    read = [path for path in knowledge.tree if not is_unread(path, knowledge)]
    return circumstances(suite), source.digest(read), store.digest(sorted(source.tree)), stamps


def unreached_tests(base: Suite) -> list[str]:
    """The tests that are known to go on base as they went in the last run, which was head's."""
    knowledge, source = knowledge_of(base), base.side.source
    if knowledge is None:
        return []
    reached = reached_by_edits(knowledge, source, changed_files(knowledge, source))
    if reached.doubt:
        return []
    return [test.id for test in knowledge.among(~reached.bits & (2 << len(knowledge.tests)) - 1)]


def _is_unread_edit(path: str, knowledge: Knowledge, suite: Suite) -> bool:
    old, new = knowledge.tree.get(path), suite.side.source.tree.get(path)
    return bool(old and new and old[0] == new.mode) and is_unread(path, knowledge)
