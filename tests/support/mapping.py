"""A small project to map, and an agent that answers the map's tasks."""

import json

from click.testing import CliRunner

from support.repo import Result
from twinrun.cli import cli
from twinrun.system.errors import TwinrunError

RATES, BILLS, ROOMS = "src/inn/rates.py", "src/inn/bills.py", "src/inn/rooms.py"

INN = {
    "pyproject.toml": '[project]\nname = "inn"\n\n[project.scripts]\ninn = "inn.bills:main"\n',
    "src/inn/__init__.py": '"""Run a small hotel."""\n',
    RATES: """
        def rate(nights):
            if nights >= 7:
                return 80
            return 100
        """,
    BILLS: """
        from inn.rates import rate


        def bill(nights):
            return nights * rate(nights)
        """,
    ROOMS: "def rooms():\n    return 12\n",
    "tests/test_bills.py": "from inn.bills import bill\n\n\ndef test_bill():\n    assert bill(1)\n",
}


def entity(name, *citations, **fields):
    return {
        "id": name,
        "kind": "feature",
        "title": name.title(),
        "summary": f"About {name}.",
        "confidence": "EXTRACTED",
        "evidence": list(citations),
    } | fields


def relation(source, kind, target, *citations, **fields):
    claim = entity(f"{source}.{kind}.{target}", *citations, kind=kind, source=source, target=target)
    del claim["title"]
    return claim | fields


class Mapper:
    """Runs the CLI in this process, since a test of the map needs dozens of commands."""

    def __init__(self, repo):
        self.repo = repo
        self.folder = repo.root / "docs/codebase"

    def run(self, *args):
        done = CliRunner().invoke(cli, ["map", *map(str, args)], standalone_mode=False)
        if isinstance(error := done.exception, TwinrunError):
            print(error.message)
            return Result(error.exit_code, done.stdout, f"{error.message}\n{error.remedy}")
        if error:
            raise error
        return Result(done.return_value or 0, done.stdout, done.stderr)

    def meta(self, name):
        return json.loads((self.folder / f"_meta/{name}.json").read_text())

    def page(self, name):
        return (self.folder / name).read_text()

    def contents(self):
        return {p: p.read_bytes() for p in self.folder.parent.rglob("*") if p.is_file()}

    def statuses(self):
        claims = self.meta("entities")["entities"] + self.meta("relations")["relations"]
        return {claim["id"]: claim["status"] for claim in claims}

    def cite(self, path, start=1, end=2):
        return self.run("evidence", path, "--start", start, "--end", end).json

    def response(self, *claims, role="domain", **fields):
        """Each claim's evidence is given as whole citations."""
        task = next(task for task in self.meta("plan")["tasks"] if task["role"] == role)
        citations = {}

        def with_ids(claim):
            citations.update({each["id"]: each for each in claim["evidence"]})
            details = (
                {"details": list(map(with_ids, claim["details"]))} if "details" in claim else {}
            )
            return claim | details | {"evidence": [each["id"] for each in claim["evidence"]]}

        body = {
            "schema_version": 1,
            "task_id": task["id"],
            "snapshot": task["snapshot"],
            "entities": [with_ids(claim) for claim in claims if "title" in claim],
            "relations": [with_ids(claim) for claim in claims if "title" not in claim],
            "evidence": list(citations.values()),
            "gaps": [],
            "review": {"status": "source-reviewed", "reviewer": "a test", "method": "by rote"},
        }
        file = self.repo.root.parent / "response.json"
        file.write_text(json.dumps(body | fields))
        return file

    def apply(self, *claims, **fields):
        return self.run("apply", "--findings", self.response(*claims, **fields))
