"""Graphify's node-link JSON: read as hints on where to look, and written as a hand-off."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from twinrun.codemap.claims import Claims
from twinrun.codemap.inventory import File
from twinrun.codemap.schema import Claim
from twinrun.system import userfiles
from twinrun.system.errors import InputError
from twinrun.system.redact import redact

MAX_GRAPH_BYTES = 64 * 2**20
MAX_NODES = 5000
MAX_LINKS = 20_000

# Graphify has three levels, each with a score.
_CONFIDENCE = {
    "EXTRACTED": ("EXTRACTED", 1.0),
    "CORROBORATED": ("EXTRACTED", 1.0),
    "INFERRED": ("INFERRED", 0.5),
    "UNKNOWN": ("AMBIGUOUS", 0.2),
}


class GraphNode(Struct, frozen=True):
    label: str
    path: str
    line: int | None = None


class Link(Struct, frozen=True, array_like=True):
    """An edge between two positions in the list of nodes."""

    source: int
    relation: str
    target: int


class Context(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    nodes: tuple[GraphNode, ...] = ()
    links: tuple[Link, ...] = ()
    dropped_nodes: int = 0
    dropped_links: int = 0

    def hints(self, scope: Collection[str], limit: int) -> list[str]:
        """Return the graph's links and nodes for some files.

        Links come first, since a reader of the files alone would miss them.
        """
        names = {
            position: f"{node.label} ({node.path}{f':{node.line}' if node.line else ''})"
            for position, node in enumerate(self.nodes)
        }
        own = {position for position, node in enumerate(self.nodes) if node.path in scope}
        links = [
            link
            for link in self.links
            if {link.source, link.target} & own and link.source in names and link.target in names
        ]
        links.sort(key=lambda link: self.nodes[link.source].path == self.nodes[link.target].path)
        told = [f"{names[each.source]} {each.relation} {names[each.target]}" for each in links]
        return [*told, *(names[position] for position in sorted(own))][:limit]


def read_graph(file: Path, root: Path, mapped: Collection[str]) -> Context:
    """Keep the nodes that stand for mapped files. No path in the graph is ever opened."""
    data = userfiles.read_bytes(file, MAX_GRAPH_BYTES)
    document = userfiles.parse_json(data, str(file), MAX_GRAPH_BYTES)
    graph = document if isinstance(document, dict) else {}
    given_nodes, given_links = graph.get("nodes"), graph.get("links", graph.get("edges"))
    if not (isinstance(given_nodes, list) and isinstance(given_links, list)):
        raise InputError(
            f"{file} is not a node-link graph: it needs the lists `nodes` and `links`",
            "Name the graph.json that Graphify writes in graphify-out/.",
        )
    nodes: list[GraphNode] = []
    positions = {}
    for given in (each for each in given_nodes if isinstance(each, dict) and "id" in each):
        path = str(given.get("source_file")).replace("\\", "/")
        path = path.removeprefix(f"{root.as_posix()}/").removeprefix("./")
        if path in mapped and len(nodes) < MAX_NODES:
            line = re.match(r"L?(\d{1,7})", str(given.get("source_location")))
            positions[str(given["id"])] = len(nodes)
            label = _short(given.get("label") or given["id"])
            nodes.append(GraphNode(label, path, int(line[1]) if line else None))
    if given_nodes and not nodes:
        raise InputError(
            f"no node of {file} has a `source_file` that is in the map",
            "Build the graph from this repository's root.",
        )
    links: list[Link] = []
    for given in (each for each in given_links if isinstance(each, dict)):
        # An undirected graph may have its ends swapped, and then keeps the true ones aside.
        source = positions.get(str(given.get("_src", given.get("source"))))
        target = positions.get(str(given.get("_tgt", given.get("target"))))
        if source is not None and target is not None and len(links) < MAX_LINKS:
            links.append(Link(source, _short(given.get("relation", "relates to")), target))
    return redact(
        Context(
            nodes=tuple(nodes),
            links=tuple(links),
            dropped_nodes=len(given_nodes) - len(nodes),
            dropped_links=len(given_links) - len(links),
        )
    )


def export_graph(files: Mapping[str, File], claims: Claims) -> dict[str, Any]:
    cited = {path for entity in claims.entities for path in claims.files_of(entity.id)}
    shown = {path: file for path, file in files.items() if file.language or path in cited}
    nodes: list[dict[str, Any]] = [
        {
            "id": f"file:{path}",
            "label": file.module or path,
            "file_type": "code" if file.language else "document",
            "source_file": path,
            "source_location": "L1",
        }
        for path, file in shown.items()
    ]
    links = [
        _link(f"file:{path}", "imports", f"file:{target}", "EXTRACTED") | {"source_file": path}
        for path, file in shown.items()
        for target in file.imports
    ]
    for entity in claims.entities:
        about = {"id": entity.id, "label": entity.title, "file_type": "concept"}
        nodes.append(about | _provenance(entity, claims))
        links += [
            _link(entity.id, "references", f"file:{path}", claims.confidence(entity))
            | {"source_file": path}
            for path in sorted(claims.files_of(entity.id) & shown.keys())
        ]
    standing = {entity.id for entity in claims.entities}
    links += [
        _link(each.source, each.kind.replace("-", "_"), each.target, claims.confidence(each))
        | _provenance(each, claims)
        for each in claims.relations
        if {each.source, each.target} <= standing
    ]
    return {
        "directed": True,
        "multigraph": len({(link["source"], link["target"]) for link in links}) < len(links),
        "graph": {"generator": "twinrun", "schema_version": 1},
        "nodes": nodes,
        "links": links,
        "hyperedges": [],
    }


def _link(source: str, relation: str, target: str, confidence: str) -> dict[str, Any]:
    level, score = _CONFIDENCE[confidence]
    ends = {"source": source, "target": target, "relation": relation}
    return ends | {"confidence": level, "confidence_score": score}


def _provenance(claim: Claim, claims: Claims) -> dict[str, Any]:
    first = next(iter(claims.history.cited_by(claim.id)), None)
    return {
        "source_file": claims.path_of(first) if first else "",
        "source_location": f"L{first.start}" if first else None,
        "twinrun": {
            "kind": claim.kind,
            "summary": claim.summary,
            "confidence": claims.confidence(claim),
            "status": claims.standing(claim.id).status,
        },
    }


def _short(value: object) -> str:
    return " ".join(str(value)[:200].encode(errors="replace").decode().split())
