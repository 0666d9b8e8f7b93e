"""The HTML report, as a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from support.reports import report_saying, sample_report
from twinrun.render import formats

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
# The report allows no script, so a page around it does the measuring.
MEASURE = """
onload = () => {
  const facts = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    const all = (selector) => [...page.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((element) => element.innerText);
    return {
      text: page.body.innerText,
      overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
      active: all("script, img, link, iframe, object, form, [src], [onerror]").length,
      links: all("a").map((a) => !!page.getElementById(a.getAttribute("href").slice(1))),
      linesWithNotes: all("tr.notes").map((row) => row.previousElementSibling.cells[1].innerText),
      uncovered: texts(".uncovered th:nth-child(2)"),
      values: texts("dd"),
      marked: texts("mark"),
      bars: all(".bar").map((bar) => bar.getBoundingClientRect()).map((r) => [r.left, r.right]),
    };
  });
  document.body.textContent = JSON.stringify(facts);
};
"""


def measure(folder, *pages):
    frames = "".join(
        f'<iframe width={width} srcdoc="{html.escape(formats.render(report, "html"))}"></iframe>'
        for report, width in pages
    )
    (folder / "frames.html").write_text(f"<body>{frames}<script>{MEASURE}</script>")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    argv = [BROWSER, *QUIET, *as_root, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    argv.append((folder / "frames.html").as_uri())
    dom = subprocess.run(argv, capture_output=True, text=True, check=True, timeout=300).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on PATH")
def test_the_page_shows_findings_in_place_and_fits_a_phone(tmp_path):
    markup = "</td></pre><img src=x onerror=alert(1)><script>alert(2)</script>" + "x" * 300
    desk, phone, odd = measure(
        tmp_path, (sample_report(), 1200), (sample_report(), 360), (report_saying(markup), 900)
    )
    assert desk["text"].startswith("FAIL 2 blocking")
    assert desk["linesWithNotes"] == ["8", "10", "33"]
    assert desk["uncovered"] == ["9", "10"]
    assert desk["values"][:2] == ["longest([])", "0"]
    assert desk["marked"] == [", default=0", "14", "21"]
    assert desk["links"] == [True] * 4
    assert "unused import" not in desk["text"]
    pytest_bar, behavior_bar = desk["bars"][2], desk["bars"][5]
    assert behavior_bar[0] == pytest.approx(pytest_bar[1], abs=1)
    assert [page["overflows"] for page in (desk, phone, odd)] == [False] * 3
    assert desk["active"] == odd["active"] == 0
    assert markup in odd["text"]
