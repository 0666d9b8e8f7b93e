import json

from support.mapping import BILLS, RATES, ROOMS, entity, relation


def reaffirm(mapper, *args):
    return mapper.run("reaffirm", *args, "--reviewer", "Kim")


def test_claims_whose_lines_only_moved_come_back_with_all_that_rested_on_them(described):
    described.repo.replace(RATES, "def rate", "# Per night.\ndef rate")
    before = described.contents()
    assert "+# Per night." in reaffirm(described, "rate", "--dry-run").stdout
    assert described.contents() == before

    done = reaffirm(described, "rate")
    assert (done.code, "+# Per night." in done.stdout) == (0, True)
    assert set(described.statuses().values()) == {"current"}
    page = described.page("features/rate.md")
    assert all(words in page for words in ("EXTRACTED", "rates.py#L2-L3", "Kim", "a test"))
    assert len(list((described.folder / "_meta/responses").iterdir())) == 2
    assert described.run("verify", "--strict").code == 0

    described.repo.append(RATES, "# Once more.\n")
    again = reaffirm(described, "--all")
    assert (again.code, "not in Git" in again.stdout) == (0, True)


def test_a_claim_whose_lines_changed_stays_stale(described):
    described.repo.replace(RATES, "7", "14")
    described.repo.append(ROOMS, "# The end.\n")
    done = reaffirm(described, "--all", "--json")
    assert (done.code, list(done.json["refused"])) == (1, ["rate"])
    assert (described.statuses()["rate"], described.statuses()["rooms"]) == ("stale", "current")


def test_a_copy_of_the_cited_lines_does_not_stand_in_for_them(inn):
    inn.repo.write({RATES: "def a():\n    return 1\n\n\ndef b():\n    return 1\n"})
    inn.repo.commit()
    inn.run("bootstrap", "--write-mode", "local")
    inn.apply(entity("one", inn.cite(RATES, 2, 2)))
    inn.repo.replace(RATES, "return 1", "return 2")
    assert reaffirm(inn, "one").code == 1


def test_reaffirm_says_what_is_wrong_with_its_arguments(described):
    assert "Did you mean `rate`" in reaffirm(described, "rat").stderr
    assert reaffirm(described).code == 2
    assert described.run("reaffirm", "rate", "--reviewer", " ").code == 2
    assert "already current" in reaffirm(described, "rate").stdout


def test_a_response_may_cite_a_range_and_relate_to_any_current_claim(mapped):
    mapped.apply(entity("rooms", mapped.cite(ROOMS)))

    def apply(place):
        file = mapped.response(
            entity("t", kind="test"), relation("t", "tests", "rooms"), role="tests"
        )
        body = json.loads(file.read_text())
        for claim in (*body["entities"], *body["relations"]):
            claim["evidence"] = [place]
        file.write_text(json.dumps(body))
        return mapped.run("apply", "--findings", file)

    assert "no lines 4 to 50" in apply("tests/test_bills.py:4-50").stderr
    assert "outside the task" in apply(f"{BILLS}:1").stderr
    assert apply("tests/test_bills.py:4-5").code == 0
    assert "test_bills.py#L4-L5" in mapped.page("tests/t.md")
    assert mapped.run("verify", "--strict").code == 0
