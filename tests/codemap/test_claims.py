import hashlib
import json

from support.mapping import BILLS, RATES, ROOMS, entity, relation


def test_a_change_quarantines_what_cites_it_and_what_rests_on_that(described):
    assert described.run("impact", RATES, "--json").json["concepts"] == ["bill", "rate", "hotel"]
    described.repo.append(RATES, "# Far from the cited lines.\n")
    assert described.run("verify").code == 1
    assert described.run("update").code == 0
    statuses = described.statuses()
    assert [statuses[name] for name in ("rate", "bill", "bill.calls.rate", "hotel", "rooms")] == [
        "stale",
        *["quarantined"] * 3,
        "current",
    ]
    page = described.page("features/rate.md")
    assert "UNKNOWN" in page
    assert "EXTRACTED" not in page
    assert "rates.py#L1" not in page
    assert (described.run("verify").code, described.run("verify", "--strict").code) == (0, 1)

    described.repo.git("checkout", RATES)
    described.run("update")
    assert set(described.statuses().values()) == {"current"}


def test_only_a_reviewed_replacement_under_a_new_id_settles_a_stale_claim(described):
    described.repo.replace(RATES, "7", "14")
    described.run("update")
    fresh = described.cite(RATES)
    again = described.apply(entity("rate", fresh), role="reconciler")
    assert (again.code, "never refreshed" in again.stderr) == (2, True)

    new = entity("rate-2", fresh, supersedes=["rate"])
    unread = {"status": "unreviewed", "reviewer": "x", "method": "x"}
    assert described.apply(new, role="reconciler", review=unread).code == 2
    assert described.apply(new, role="reconciler").code == 0
    assert described.statuses()["bill"] == "quarantined"

    link = relation(
        "bill", "calls", "rate-2", described.cite(BILLS), supersedes=["bill.calls.rate"]
    )
    assert described.apply(link, role="reconciler").code == 0
    assert described.run("verify", "--strict").code == 0
    assert "replaced by rate-2" in described.page("features/rate.md")
    archive = list((described.folder / "_meta/responses").iterdir())
    assert len(archive) == 3
    for file in archive:
        compact = json.dumps(json.loads(file.read_text()), separators=(",", ":"))
        assert file.stem == hashlib.sha256(compact.encode()).hexdigest()


def test_a_contradiction_stays_visible_until_it_is_superseded(mapped):
    rates = mapped.cite(RATES)
    mapped.apply(entity("rate", rates, summary="A week is cheaper."), entity("flat", rates))
    assert mapped.apply(entity("x", rates, supersedes=["rate"])).code == 2
    mapped.apply(entity("rate", rates, summary="A week is dearer."))
    page = mapped.page("features/rate.md")
    assert all(words in page for words in ("UNKNOWN", "cheaper", "dearer"))
    mapped.apply(entity("week", rates, supersedes=["rate"]), role="reconciler")
    mapped.apply(relation("flat", "contradicts", "week", rates))
    assert mapped.statuses()["flat"] == mapped.statuses()["week"] == "conflicting"
    mapped.apply(role="reconciler", retires=[{"id": "flat", "reason": "It is wrong."}])
    assert mapped.run("status", "--json").json["in_doubt"] == []
    assert any(b"dearer" in data for data in mapped.contents().values())


def test_the_same_claim_again_gains_evidence_and_is_no_conflict(mapped):
    for path in (RATES, RATES, BILLS):
        assert mapped.apply(entity("rate", mapped.cite(path))).code == 0
    [only] = mapped.meta("entities")["entities"]
    assert (only["status"], len(only["evidence"])) == ("current", 2)
    assert len(mapped.meta("manifest")["responses"]) == 2


def test_update_follows_renames(described):
    described.repo.git("mv", ROOMS, "src/inn/beds.py")
    described.repo.git("mv", RATES, "src/inn/prices.py")
    described.repo.replace("src/inn/prices.py", "80", "85")
    changes = described.run("update", "--json").json["changes"]
    assert changes["renamed"] == {ROOMS: "src/inn/beds.py", RATES: "src/inn/prices.py"}
    assert (described.statuses()["rooms"], described.statuses()["rate"]) == ("current", "stale")
    assert "(../../../src/inn/beds.py#L1-L2) (moved" in described.page("features/rooms.md")
    assert "src/inn/prices.py" in described.meta("plan")["tasks"][0]["files"]


def test_a_detail_goes_stale_like_a_summary_and_crlf_is_no_change(mapped):
    detail = {"text": "Twelve.", "confidence": "EXTRACTED", "evidence": [mapped.cite(ROOMS)]}
    mapped.apply(entity("rate", mapped.cite(RATES), details=[detail]))
    mapped.repo.write({RATES: (mapped.repo.root / RATES).read_bytes().replace(b"\n", b"\r\n")})
    mapped.run("update")
    assert mapped.statuses() == {"rate": "current"}
    (mapped.repo.root / ROOMS).unlink()
    mapped.run("update")
    assert "EXTRACTED" not in mapped.page("features/rate.md")


def test_a_faulty_response_is_refused_before_any_write(mapped):
    rates, before = mapped.cite(RATES), mapped.contents()
    bare = {"text": "More.", "confidence": "EXTRACTED", "evidence": []}
    for claims, fields, complaint in [
        ([entity("a")], {}, "cites no evidence"),
        ([entity("a", rates, details=[bare])], {}, "detail 1 of a"),
        ([entity("a", rates, confidence="CORROBORATED")], {}, "two files"),
        ([entity("a", rates | {"end": 3})], {}, "does not match"),
        ([entity("a", rates)], {"evidence": []}, "not in the response"),
        ([entity("a", mapped.cite("pyproject.toml"))], {}, "outside the task"),
        ([entity("a", rates | {"path": "../x"})], {}, "outside the task"),
        ([entity("a", rates), entity("a", rates)], {}, "2 times"),
        ([entity("a", rates), relation("a", "calls", "b", rates)], {}, "names b"),
        ([entity("a", rates, kind="whim")], {}, "whim"),
        ([entity("../a", rates)], {}, "entities[0].id"),
        ([entity("a\n", rates)], {}, "entities[0].id"),
        ([entity("a", rates, sumary="x")], {}, "Did you mean `summary`"),
        ([entity("a", rates, summary="x\ud800")], {}, "surrogate"),
        ([], {"task_id": "domain-0"}, "no task"),
        ([], {"schema_version": 2}, "schema_version"),
        ([], {"gaps": [{"summary": "x", "path": "elsewhere"}]}, "outside the task"),
    ]:
        refused = mapped.apply(*claims, **fields)
        assert (refused.code, complaint in refused.stderr) == (2, True), refused.stderr
    response = mapped.response(entity("a", rates))
    mapped.repo.append(ROOMS, "# Not even cited.\n")
    assert f"{ROOMS} changed" in mapped.run("apply", "--findings", response).stderr
    assert mapped.contents() == before


def test_a_response_may_be_saved_by_powershell_inside_the_repository(mapped):
    text = mapped.response(entity("a", mapped.cite(RATES)), gaps=["Why seven?"]).read_text()
    mapped.repo.write({"answer.json": text.encode("utf-16")})
    assert mapped.run("apply", "--findings", "answer.json").code == 0
    assert "Why seven?" in mapped.page("gaps.md")


def test_text_from_a_response_stays_text(mapped):
    token = "ghp_" + "a" * 36
    words = f'"] <b>x</b> [a](http://a.invalid) | `c`\n# d <!-- notes:begin --> {{% e %}} {token}'
    rates = mapped.cite(RATES)
    loud = entity("loud", rates, title=words, summary=words)
    mapped.apply(loud, entity("b", rates), relation("loud", "calls", "b", rates, summary=words))
    for name in ("README.md", "features/loud.md", "features/b.md"):
        page = mapped.page(name)
        assert not any(mark in page for mark in ("<b>", "](http", " | `c`", "\n# d", "{%", '""]'))
        assert page.count("<!-- notes:begin -->") == 1
    assert not any(token.encode() in data for data in mapped.contents().values())
    assert mapped.run("verify").code == 0


def test_a_response_may_be_saved_inside_a_markdown_fence(mapped):
    file = mapped.response(entity("rate", mapped.cite(RATES)))
    file.write_text(f"```json\n{file.read_text()}\n```\n")
    assert mapped.run("apply", "--findings", file).code == 0
