"""JUnit XML. A blocking finding is a failure, and what leaves the review incomplete an error."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from twinrun.model.check import CheckRecord, Status
from twinrun.model.finding import Finding
from twinrun.model.report import Report
from twinrun.render import summary
from twinrun.render.text import one_line, plain


def render(report: Report) -> str:
    findings = defaultdict(list)
    for finding in summary.new_findings(report):
        findings[finding.project, finding.check].append(finding)
    top = Element("testsuites", name="twinrun")
    for check, name, _ in summary.check_states(report):
        suite = SubElement(top, "testsuite", name=one_line(name), time=f"{check.seconds:.3f}")
        _add_check(suite, check, findings.pop((check.project, check.id), []))
    whole = SubElement(top, "testsuite", name="review")
    for finding in (each for rest in findings.values() for each in rest):
        _add_finding(whole, finding)
    case = _case(whole, "complete")
    if not report.complete:
        causes = [cause for cause in summary.causes(report) if cause.is_required]
        _say(case, "error", "the review is incomplete", "\n\n".join(c.text for c in causes))
    for element in (*top, top):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for tag, total in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
            element.set(total, str(len(element.findall(f".//{tag}"))))
    indent(top)
    # In ASCII, so that the declaration holds whatever the encoding of the stream.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(top).decode()}'


def _add_check(suite: Element, check: CheckRecord, findings: list[Finding]) -> None:
    serious = [finding for finding in findings if finding.is_serious]
    notes = [finding for finding in findings if not finding.is_serious]
    if notes or not serious or check.status is not Status.COMPLETED:
        case = _case(suite, check.id)
        case.set("time", f"{check.seconds:.3f}")
        if check.status is not Status.COMPLETED:
            tag = "error" if check.leaves_incomplete else "skipped"
            _say(case, tag, check.reason or summary.about_check(check), check.remedy or "")
        if notes:
            SubElement(case, "system-out").text = _body("\n\n".join(map(_text, notes)))
    for finding in serious:
        _add_finding(suite, finding)


def _add_finding(suite: Element, finding: Finding) -> None:
    # Servers follow a case by its name, so that has the id and no line number.
    about = (finding.symbol or finding.path, finding.rule, f"({finding.id})")
    case = _case(suite, " ".join(filter(None, about)))
    if finding.path:
        case.set("file", one_line(finding.path))
    if finding.line:
        case.set("line", str(finding.line))
    tag = "failure" if finding.blocks else "error" if finding.is_serious else "skipped"
    _say(case, tag, finding.message, _text(finding))


def _text(finding: Finding) -> str:
    script = f"\n\n{finding.reproduction.script}" if finding.reproduction else ""
    return f"{finding.severity} {summary.place(finding)} {summary.described(finding)}{script}"


def _case(suite: Element, name: str) -> Element:
    return SubElement(
        suite, "testcase", classname=f"twinrun.{suite.get('name')}", name=one_line(name)
    )


def _say(case: Element, tag: str, message: str, text: str) -> None:
    SubElement(case, tag, message=one_line(message)).text = _body(text)


def _body(text: str) -> str:
    # Jenkins and GitLab publish the file that `[[ATTACHMENT|path]]` names.
    return plain(text).replace("[[ATTACHMENT|", "[[ATTACHMENT |")
