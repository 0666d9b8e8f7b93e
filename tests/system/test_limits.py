"""Inputs past their limits, and those that fuzzing found. A blow-up here would never end."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.reports import report_saying
from support.sources import source_of
from twinrun.checks import load_check
from twinrun.checks.analyzers import Launch, Stopped
from twinrun.checks.tests.shards import read_durations
from twinrun.project.discovery.dependencies import groups_of
from twinrun.project.files import ProjectFiles
from twinrun.project.manifest import name_of
from twinrun.render.json import to_json
from twinrun.render.text import one_line, plain
from twinrun.review.saved import read_report
from twinrun.runtime.failure import diagnose
from twinrun.system import userfiles
from twinrun.system.errors import InputError
from twinrun.system.process import Completed, without_site_packages
from twinrun.system.redact import redact

MEGABYTE = 2**20
ENDLESS_NUMBER = "9" * 5000
DOUBLING = "a0: &a0 {k: v}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)
)


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("toml", "a." * MEGABYTE + "a = 1", "nests more than 100"),
        ("toml", "[" + '"a" . ' * MEGABYTE + "a]", "nests more than 100"),
        ("toml", "#" * (16 * MEGABYTE + 1), "larger than 16 MiB"),
        ("json", "[" * MEGABYTE, "nests more than 100"),
        ("json", "[" * 101 + "]" * 101, "nests more than 100"),
        ("json", "\n", "is empty"),
        ("json", ENDLESS_NUMBER, "not valid JSON"),
        ("yaml", "[" * 500, "nests more than 100"),
        ("yaml", "&a [*a]", "nests more than 100"),
        ("yaml", DOUBLING, "more than 1,000,000 values"),
        ("yaml", "a: !!bool maybe", "not valid YAML"),
        ("yaml", "a: !!timestamp soon", "not valid YAML"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_past_a_limit_is_refused_by_name(kind, text, cause):
    with pytest.raises(InputError, match=f"the-file.*{cause}"):
        getattr(userfiles, f"parse_{kind}")(text.encode(), "the-file")


def test_yaml_1_2_keeps_words_times_and_dates_as_text():
    text = b"[no, ON, 12:30, 2024-01-01, =, true, ~, 200, 1e3, {<<: {a: 1.5}}]"
    texts, others = ["no", "ON", "12:30", "2024-01-01", "="], [True, None, 200, 1000, {"a": 1.5}]
    assert userfiles.parse_yaml(text, "a", version_1_2=True) == texts + others
    assert userfiles.parse_yaml(b"[no]", "a") == [False]


def test_a_bad_duration_is_named_by_its_test(tmp_path):
    (file := tmp_path / "durations").write_text('{"a::b": 1, "a::c": null}', encoding="utf-16")
    with pytest.raises(InputError, match="a::c: Expected `float`"):
        read_durations(file)


def test_a_report_with_a_broken_character_or_a_huge_number(tmp_path):
    document = json.loads(to_json(report_saying("a")))
    (file := tmp_path / "report.json").write_text(json.dumps(document | {"verdict": "\ud800"}))
    with pytest.raises(InputError, match="not valid text"):
        read_report(file)
    document["findings"][0]["line"] = 10**30
    file.write_text(json.dumps(document))
    assert redact(read_report(file)).findings[0].line == 10**30


def test_one_long_word_or_gap_in_a_tools_output():
    for filler in ("a", " ", "\n", "."):
        output = f"x{filler * MEGABYTE}x"
        assert without_site_packages(f"{output} /env/site-packages/m.py") == f"{output} m.py"
        assert plain(output) == output
        assert one_line(output).endswith("x")
    failure = diagnose(Completed(1, "a" * (MEGABYTE // 8), ""), "building").failure
    assert failure.capability == "build"


def test_declarations_that_nearly_match():
    listing = ", ".join(['"pytest"'] * 60)
    files = {
        "setup.py": f"a = [{listing}, b]\nsetup(tests_require=['ruff'])\n",
        "pyproject.toml": f"[tool.poetry.dev-dependencies]\nmypy = '^{ENDLESS_NUMBER}'\n",
    }
    assert any(
        "ruff" in group.requirements for group in groups_of(ProjectFiles(source_of(files), "."))
    )
    assert not name_of(f"a{' ' * 100_000}?")


def read_output(check, output):
    files = ProjectFiles(source_of({"a.ipynb": "{}"}), ".")
    session = SimpleNamespace(root=Path("/repo"))
    unused = dict.fromkeys(Launch.__struct_fields__)
    call = Launch(
        **unused
        | {"session": session, "files": files, "folder": ".", "options": (), "sections": []}
    )
    return list(load_check(check).read(call, Completed(1, output, output)))


@pytest.mark.parametrize(
    ("check", "output"),
    [
        ("ruff", '[{"a":' + "[" * 100_000),
        ("mypy", f"a.py:{ENDLESS_NUMBER}: error: x"),
        ("flake8", f"::F401::{ENDLESS_NUMBER}::1::a.py::x"),
        ("ty", f"a.py:{ENDLESS_NUMBER}:1: error[x] y"),
    ],
    ids=lambda value: value[:8],
)
def test_nonsense_from_an_analyzer_is_a_run_that_did_not_finish(check, output):
    with pytest.raises(Stopped):
        read_output(check, output)


def test_a_formatters_error_with_half_a_position():
    [seen] = read_output("ruff-format", "error: Failed to parse a.py:3: x\n1 file left unchanged")
    assert (seen.path, seen.severity) == ("a.py", "P0")


def test_a_notebook_cell_that_does_not_exist_has_no_line():
    [seen] = read_output("ruff", '[{"filename": "a.ipynb", "message": "x", "cell": -1}]')
    assert seen.line is None
