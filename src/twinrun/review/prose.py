"""What the author wrote about a change, and which differences that announces.

The text is untrusted. It is only searched for names, and never decides whether a finding blocks.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from twinrun.model.finding import Intent, Observation
from twinrun.source import python as syntax
from twinrun.source.changelog import added_notes
from twinrun.source.git import Comparison, Diff

_MOST_COMMITS = 200
_SENTENCE_END = re.compile(r"\n\s*\n|\n\s*[-*+•] |[.!?]\s+(?=[A-Z`])")
# Such a sentence promises that the behavior is the same.
_DENIAL = re.compile(
    r"(?i)refactor|clean.?up|simplif|tidy|speed|faster|performance|typo|type (hint|annotation)"
    r"|\b(no|not|n't|without)\b[\w ]{0,24}\bchang|unchanged|the same"
)
_WORD = re.compile(r"\w+")
_FAILURE = re.compile(
    r"(?i)rais|error|exception|crash|fail|reject|refus|requir|valid|must|allow|forbid"
)
_COMMON_METHOD = re.compile(r"\.[A-Z]\w*\.[a-z]+$")


@dataclass(frozen=True)
class Prose:
    comparison: Comparison
    diff: Diff
    # The texts that the caller gave, by what to call them.
    context: Mapping[str, str]

    def applied_to(self, observation: Observation) -> Observation:
        """Return an observation as announced, if it is unexplained and some prose speaks of it."""
        if observation.intent is Intent.UNEXPLAINED and (why := next(self._signs(observation), "")):
            return replace(observation, intent=Intent.ANNOUNCED, reason=why)
        return observation

    def _signs(self, observation: Observation) -> Iterator[str]:
        names = [re.escape(name).replace("_", "[_ ]") for name in observation.subjects if name]
        pattern = rf"(?i)(?<!\w)({'|'.join(names)})(?!\w)"
        if _COMMON_METHOD.search(observation.symbol or "") and len(names) == 1:
            # A word such as `get` names a method only where it is written as code.
            pattern = rf"[.`]{names[0]}(?!\w)|(?<!\w){names[0]}\("
        subject = re.compile(pattern)
        for source, sentence in (*self._docstring(observation), *self._sentences):
            speaks_of_it = source == "its docstring" or (names and subject.search(sentence))
            # To name a function is not to say that it now crashes.
            if speaks_of_it and (not observation.is_failure or _FAILURE.search(sentence)):
                yield f"{source} speaks of it"

    def _docstring(self, observation: Observation) -> Iterator[tuple[str, str]]:
        """Yield the new sentences in the docstring of the function that holds an observation."""
        change = self.diff.by_new_path.get(observation.path or "")
        if not (change and change.path.endswith(".py") and observation.line):
            return
        new = syntax.parse(change.new).definition_at(observation.line)
        old = new and syntax.parse(change.old).definition(new.name)
        if old and new and old.docstring and old.node.name in observation.subjects:
            known, now = (set(_WORD.findall(each.docstring or "")) for each in (old, new))
            if len(known - now) > 2 * len(now - known) + 2:
                return  # It says less than it did.
            for each in _sentences(new.docstring or ""):
                # Rearranged words say nothing new, and an example is for the tests to judge.
                if not known.issuperset(_WORD.findall(each)) and ">>>" not in each:
                    yield "its docstring", each

    @cached_property
    def _sentences(self) -> list[tuple[str, str]]:
        texts = {**self.context, **added_notes(self.diff), "a commit message": self._messages()}
        return [(source, each) for source, text in texts.items() for each in _sentences(text)]

    def _messages(self) -> str:
        base, head = self.comparison.base, self.comparison.head
        if not (base and base.commit):
            return ""
        commits = f"{base.commit}..{head.commit or 'HEAD'}"
        options = (f"--max-count={_MOST_COMMITS}", "--format=%B%n", "--no-show-signature")
        return head.repository.ask("log", *options, commits, "--") or ""


def _sentences(text: str) -> list[str]:
    found = (" ".join(each.split()) for each in _SENTENCE_END.split(text))
    return [each for each in found if each and not _DENIAL.search(each)]
