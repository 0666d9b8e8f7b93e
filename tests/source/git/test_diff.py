from hypothesis import given, settings
from hypothesis import strategies as st

from support.sources import diff_of
from twinrun.review.sources import patch_of

texts = st.lists(st.sampled_from("abcdefgh"), max_size=30).map(
    lambda xs: "".join(f"{x}\n" for x in xs)
)
quick = settings(derandomize=True, deadline=None, max_examples=150)


@quick
@given(texts, texts)
def test_lines_that_were_kept_map_to_the_same_text_in_order(old, new):
    for change in diff_of({"a.py": old}, {"a.py": new}):
        before, after = old.splitlines(), new.splitlines()
        kept = {n: line for n in range(1, len(before) + 1) if (line := change.line_in_head(n))}
        assert all(before[n - 1] == after[line - 1] for n, line in kept.items())
        assert list(kept.values()) == [
            n + 1 for n in range(len(after)) if n + 1 not in change.added_lines
        ]
        assert kept.keys().isdisjoint(change.removed_lines)


@quick
@given(texts, texts)
def test_a_patch_turns_base_into_head(old, new):
    for change in diff_of({"a.py": old}, {"a.py": new}):
        before, result, used = old.splitlines(), [], 0
        for line in patch_of(change).splitlines():
            if line.startswith("@@"):
                start, count = map(int, line.split()[1][1:].split(","))
                result += before[used : (used := start - bool(count))]
                new_start, new_count = map(int, line.split()[2][1:].split(","))
                assert len(result) == new_start - bool(new_count)
                continue
            if line[0] != "+":
                assert before[used] == line[1:]
                used += 1
            result += [line[1:]] * (line[0] != "-")
        assert result + before[used:] == new.splitlines()
