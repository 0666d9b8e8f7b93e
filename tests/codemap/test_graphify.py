import json

from support.mapping import BILLS, RATES, ROOMS, entity, relation


def test_an_imported_graph_gives_hints_and_never_a_claim(mapped, tmp_path):
    graph = {
        "directed": False,
        "nodes": [
            {"id": 1, "label": "Occupancy", "source_file": str(mapped.repo.root / ROOMS)},
            {"id": "r", "label": "rate()", "source_file": RATES, "source_location": "L1"},
            {"id": "out", "label": "outside", "source_file": "../outside.py"},
            "nonsense",
        ],
        "edges": [
            {"source": "r", "target": 1, "_src": 1, "_tgt": "r", "relation": "calls"},
            {"source": "r", "target": "out", "relation": "reads"},
        ],
    }
    file = tmp_path / "graph.json"
    file.write_text(json.dumps(graph))
    assert mapped.run("import-graph", file, "--json").json["claims"] == {}
    assert "2 nodes and 1 links" in mapped.page("gaps.md")
    mapped.run("focus", "occupancy")
    [task] = mapped.meta("plan")["tasks"]
    assert task["files"] == [ROOMS]
    assert mapped.meta(f"tasks/{task['id']}")["hints"][0] == (
        f"Occupancy ({ROOMS}) calls rate() ({RATES}:1)"
    )
    for text in ("[]", '{"nodes": [{"id": 1}], "links": []}', "[" * 5000):
        file.write_text(text)
        assert mapped.run("import-graph", file).code == 2


def test_the_export_has_the_fields_that_graphify_requires(mapped):
    rates, bills = mapped.cite(RATES), mapped.cite(BILLS)
    link = relation("bill", "depends-on", "rate", bills)
    mapped.apply(entity("rate", rates), entity("bill", bills), link)
    assert mapped.run("export-graph").json == mapped.meta("graph")
    mapped.repo.replace(RATES, "80", "90")
    mapped.run("export-graph", "--output", "../graph.json")
    graph = json.loads((mapped.repo.root / "../graph.json").read_text())
    ids = {node["id"] for node in graph["nodes"]}
    assert all(node.keys() >= {"label", "file_type", "source_file"} for node in graph["nodes"])
    assert all({e["source"], e["target"]} <= ids and e["source_file"] for e in graph["links"])
    confidence = {each["relation"]: each["confidence"] for each in graph["links"]}
    assert (confidence["imports"], confidence["depends_on"]) == ("EXTRACTED", "AMBIGUOUS")
    assert mapped.run("import-graph", "../graph.json").code == 0
