"""Whatever a repository or a tool says stays text."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support.reports import report_saying
from twinrun.render import formats

PIECES = (
    *("<script>", "</pre>", "</code>", "</details>", "<!--", "-->", "]]>", "<img src=x>", "&#64;"),
    *("```", "`", "**", "_", "~~", "|", "\\", "[a](b)", "![a](b)", "# ", "> ", "- ", "    ", "$"),
    *("@team", "#12", "GH-3", "https://x.example", "www.x.example", ":tada:", "{0}", "{{ 7 }}"),
    *("::error::", "##[error]", "%0A", "\x1b[2J", "\x1b]0;", "\x9b", "\u202e", "\udc80", "\0"),
    *("\n", "\n\n", "\r", "\x85", '"', "'", ",", " ", "a", "é"),
)
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=8).map("".join)


def quick(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.prose, self._blocks = set(), [], 0
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.elements |= {(tag, None), *((tag, name) for name, _ in attributes)}
        self._blocks += tag == "pre"

    def handle_endtag(self, tag):
        self._blocks -= tag == "pre"

    def handle_comment(self, data):
        self.elements.add(("comment", None))

    def handle_data(self, data):
        if not self._blocks:
            self.prose.append(data)


def render(name, text):
    output = formats.render(report_saying(text), name)
    output.encode()
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", output)
    return output


def as_a_forge_shows(text):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


@quick(150)
@given(texts)
def test_markdown_gains_no_element_mention_or_link(text):
    page = as_a_forge_shows(render("markdown", text))
    assert page.elements <= as_a_forge_shows(render("markdown", "a")).elements
    assert not re.search(r"@\w|#\d|GH-\d|://|www\.\w|:tada:", "".join(page.prose), re.ASCII)


@quick(30)
@given(texts)
def test_html_gains_no_element(text):
    assert Page(render("html", text)).elements <= Page(render("html", "`a` b")).elements


@quick(100)
@given(texts)
def test_github_gains_no_workflow_command(text):
    output = render("github", text)
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert [command.split()[0] for command in commands] == ["::error"] * 3 + ["::notice"]
    for command in commands:
        properties = command.split("::")[1].partition(" ")[2].split(",")
        assert {each.partition("=")[0] for each in properties} <= {"file", "line", "title"}
    assert "##[" not in output


@quick(100)
@given(texts)
def test_the_machine_formats_stay_well_formed(text):
    assert ElementTree.fromstring(render("junit", text)).get("failures") == "1"
    assert len(json.loads(render("gitlab", text))) == 4
    for result in json.loads(render("sarif", text))["runs"][0]["results"]:
        assert not re.search(r"[{}]|\]\(", re.sub("{{|}}", "", result["message"]["text"]))
        uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        assert re.fullmatch(r"[\w./~%-]+", uri, re.ASCII)
