"""An agent reads which lines nothing reached, and leads the search there."""

import pytest

from support.advising import FakeModel, verdict
from support.sandbox import NO_SANDBOX

CARDS = "src/library/cards.py"
SOURCE = """
    import zlib


    def credit(card: str, cents: int) -> int:
        if zlib.crc32(card.encode()) == 1114567570:
            return 500 if cents >= 3000 else 0
        else:
            return 0
    """
IMPORT = "from library.cards import credit\n"


@pytest.fixture
def cards(library, sandbox):
    library.write({CARDS: SOURCE})
    library.commit()
    library.replace(CARDS, ">= 3000", "> 3000")
    return library


def review(repo, seed=None, *args, **options):
    repo.write({"../seed.py": seed or ""})
    given = ("--seed", "../seed.py") if seed else ()
    return repo.twinrun("review", "--check", "behavior", *given, *args, **options)


def test_unreached_lines_are_listed_until_a_seed_reaches_them(cards):
    cards.append(CARDS, "def unused(cents: int) -> int:\n    return cents\n")
    assert f"nothing reached {CARDS}:6\n" in review(cards, None, "--format", "agent").stdout
    calls = f"{IMPORT}credit(None, 1)\ncredit('staff', 10)\ncredit._secret(1)\n"
    test = f"{IMPORT}def test_it():\n    assert credit('staff', 10) == 0\n"
    for seed, unused in ((calls.encode("utf-16"), ["seed.py:4"]), (test, [])):
        result = review(cards, seed, "--json")
        [finding], check = result.findings("behavior"), result.check("behavior")
        assert "credit('staff', 3000)" in finding["reproduction"]["call"]
        names = [each["name"] for each in check["unchecked"]]
        assert (check["unreached"], names) == ({}, ["unused", *unused])


def test_a_seed_that_cannot_run_is_refused_or_named(cards):
    refused = review(cards, "credit(\n")
    assert (refused.code, "seed.py" in refused.stderr) == (2, True)
    unrun = review(cards, f"{IMPORT}credit('staff', 10)", "--format", "agent", env=NO_SANDBOX)
    assert unrun.code == 3


def test_advice_leads_with_what_the_models_seed_showed_and_its_ruling(cards):
    base, head = cards.git("rev-parse", "HEAD"), cards.commit()

    class Model(FakeModel):
        def answer(self, request):
            prompt = request.json["messages"][0]["content"]
            name = prompt.partition("## What your seeds showed")[2].partition("[id ")[2][:12]
            ruling = {"id": name, "ruling": "unintended", "reason": "Nobody asked for it."}
            more = {"differences": [ruling], "seeds": [f"{IMPORT}credit('staff', 10)"]}
            self.answers["correctness"] = [verdict() | more]
            return super().answer(request)

    with Model() as model:
        flags = ("--tooling", base, "--base", base, "--head", head, "--rubrics", "correctness")
        first, carried = (cards.twinrun("advise", *flags, *model.flags) for _ in range(2))
    assert len(model.requests) == 2
    for shown in (first.stdout, carried.stdout):
        measured, _, advice = shown.partition("\ncorrectness ")
        assert all(words in measured for words in ("credit('staff', 3000)", "Nobody asked"))
        assert "request_changes" in advice
