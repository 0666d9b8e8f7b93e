"""A model on loopback, and a way to run `advise` on a small change."""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path

from support.loopback import Loopback, Reply
from support.repo import Result
from twinrun.advise.rubrics import RUBRICS

ASKED = re.compile(r"The marker for your (\S+) verdict is:\n(\S+)\n$")


def verdict(word="approve", *findings, summary="Read it."):
    return {"verdict": word, "summary": summary, "findings": list(findings)}


def finding(message="It breaks.", severity="P1", **fields):
    return {"path": "fines.py", "line": 2, "severity": severity, "message": message} | fields


def completion(content=None, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": content} | message}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    return Reply({"choices": [choice | {"finish_reason": finish_reason}], "usage": usage})


class FakeModel(Loopback):
    """An OpenAI-compatible server. It approves, unless `answers` lists others for a rubric."""

    def __init__(self):
        super().__init__()
        self.answers = {}
        self.flags = ("--provider", "local", "--model", "fake", "--base-url", f"{self.origin}/v1")

    @property
    def prompts(self):
        return [request.json["messages"][0]["content"] for request in self.requests]

    def take_asked(self):
        """The rubrics asked since the last time, in their fixed order."""
        asked = sorted((ASKED.search(prompt)[1] for prompt in self.prompts), key=RUBRICS.index)
        self.requests.clear()
        return asked

    def answer(self, request):
        rubric, marker = ASKED.search(request.json["messages"][0]["content"]).groups()
        waiting = self.answers.get(rubric)
        said = waiting.pop(0) if waiting else verdict()
        return said if isinstance(said, Reply) else completion(f"{marker}\n{json.dumps(said)}")


@dataclass
class Run(Result):
    output: Path

    def read(self, name):
        text = (self.output / name).read_text()
        return json.loads(text) if name.endswith(".json") else text

    @property
    def result(self):
        return self.read("result.json")

    @property
    def evidence(self):
        return self.read("evidence.json")

    @property
    def workspace(self):
        return Path(self.result["workspace"])

    def rubric(self, name):
        [only] = [each for each in self.result["rubrics"] if each["rubric"] == name]
        return only


class Change:
    """A branch, `topic`, that is one commit ahead of `main`."""

    def __init__(self, repo):
        self.repo = repo
        self.scratch = repo.root.parent
        self.storage = repo.use_own_home() / "data/advise"
        self.temporary = self.scratch / "tmp"
        self.temporary.mkdir()
        repo.env["TMPDIR"] = str(self.temporary)
        self._numbers = itertools.count(1)
        repo.write({"fines.py": "def fine(days):\n    return 25 * days\n"})
        self.base = repo.commit("Begin")
        repo.git("switch", "--quiet", "--create", "topic")
        repo.replace("fines.py", "25", "30")
        repo.write({"notice.py": "def notice():\n    return 'Late'\n"})
        self.head = repo.commit("Raise the fine")

    def approve(self, files):
        """Commit to `main`, apart from the change."""
        self.repo.git("switch", "--quiet", "main")
        self.repo.write(files)
        commit = self.repo.commit()
        self.repo.git("switch", "--quiet", "topic")
        return commit

    def file(self, name, text):
        (self.scratch / name).write_text(text)
        return self.scratch / name

    def advise(self, *args, checks=False, **options):
        output = self.scratch / f"run-{next(self._numbers)}"
        flags = ("--output", output, "--checks" if checks else "--no-checks")
        done = self.repo.twinrun("advise", *flags, *args, **options)
        return Run(done.code, done.stdout, done.stderr, output)

    def ledger(self):
        return [json.loads(file.read_text()) for file in sorted(self.storage.glob("ledger/*/*"))]

    def case(self, rubric):
        [file] = self.storage.glob(f"repositories/*/cases/*/{rubric}.json")
        return json.loads(file.read_text())
