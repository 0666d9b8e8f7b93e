import json
from pathlib import Path

import jsonschema
import msgspec
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.projects import LOANS
from twinrun.model.finding import Finding
from twinrun.model.report import Report, Verdict, this_controller
from twinrun.render.json import render
from twinrun.review.saved import read_report

SCHEMA = Path(__file__).parents[2] / "docs/report.schema.json"


def test_verify_accepts_only_a_whole_pass_of_this_source(library):
    library.append("README.md", "More.\n")
    saved = library.root / "report.json"
    saved.touch()
    report = library.twinrun("review", "--depth", "quick", "--json", "--out", saved).json
    assert json.loads(saved.read_text()) == report
    jsonschema.validate(report, json.loads(SCHEMA.read_text()))

    def verify(*args, **edits):
        saved.write_text(json.dumps(report | edits), encoding="utf-16")
        return library.twinrun("report", "verify", saved, *args).code

    assert verify() == verify(schema_version="2.9", later_field=1) == 0
    assert verify(schema_version="3.0") == verify(schema_version=None) == verify(checks=7) == 2
    assert verify(verdict="incomplete") == verify(complete=False) == verify(checks=[]) == 1
    assert verify(findings=[report["findings"][0] | {"change": "introduced"}]) == 1
    for narrowing in (
        {"paths": ["src"]},
        {"checks": ["ruff"]},
        {"shard": {"index": 1, "count": 2}},
    ):
        assert verify(request=report["request"] | narrowing) == 1
    assert verify("--head-ref", "HEAD") == 1
    library.git("commit", "-qam", "More")
    library.append("README.md", "Later.\n")
    assert (verify(), verify("--head-ref", "HEAD")) == (1, 0)


def test_shards_merge_into_the_whole_and_never_into_less(library, tmp_path):
    def shard(name, part):
        library.review("--shard", part, "--all-tests", "--out", tmp_path / name)

    def merge(*names):
        return library.twinrun("report", "merge", "--json", *(tmp_path / name for name in names))

    library.append(LOANS, "\n\nRATE = 1\n")
    shard("one", "1/2")
    shard("two", "2/2")
    whole = merge("one", "two")
    assert (whole.code, whole.json["request"]["shard"]) == (0, None)
    assert whole.check("pytest")["tests"] == {"selected": 3, "total": 3}
    assert len(whole.json["findings"]) == 1
    assert merge("one").code == merge("one", "one").code == 3
    library.append(LOANS, "LIMIT = 2\n")
    shard("other", "2/2")
    assert merge("one", "other").code == 3


def test_the_published_schema_is_that_of_the_types(repo):
    assert repo.twinrun("report", "schema").json == json.loads(SCHEMA.read_text())


def findings():
    fields = msgspec.structs.fields(Finding)
    return st.builds(
        Finding, **{f.name: st.from_type(f.type) for f in fields if f.name != "reproduction"}
    )


@settings(derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck))
@given(st.lists(findings(), max_size=3), st.sampled_from(Verdict), st.text())
def test_a_report_survives_being_saved(tmp_path, found, verdict, note):
    report = Report(
        verdict=verdict,
        complete=True,
        controller=this_controller(),
        findings=tuple(found),
        notes=(note,),
    )
    (tmp_path / "report.json").write_text(render(report), encoding="utf-8")
    assert read_report(tmp_path / "report.json") == report
