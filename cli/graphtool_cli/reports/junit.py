"""JUnit XML: one test case for each model, so that a model keeps its history in a CI dashboard."""

from xml.etree import ElementTree

from graphtool.diagnostics import Diagnostic, plural, printable
from graphtool.validate import FileReport
from graphtool_cli.reports.outcome import Outcome, described


def render(outcome: Outcome) -> str:
    cases = [_test_case(report, outcome) for report in outcome.reports]
    totals = {
        "name": "graphtool validate",
        "tests": str(len(cases)),
        "failures": str(sum(case.find("failure") is not None for case in cases)),
        "errors": str(sum(case.find("error") is not None for case in cases)),
    }
    root = ElementTree.Element("testsuites", totals)
    ElementTree.SubElement(root, "testsuite", totals).extend(cases)
    ElementTree.indent(root)
    # Character references keep the document right whatever the encoding of the stream that it is printed to.
    document: bytes = ElementTree.tostring(root, "us-ascii")
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + document.decode()


def _test_case(report: FileReport, outcome: Outcome) -> ElementTree.Element:
    name = printable(report.label)
    case = ElementTree.Element("testcase", classname="graphtool.validate", name=name, file=name)
    if failing := [finding for finding in report.findings if outcome.fails_on(finding)]:
        message = described(failing[0]._replace(hint=None))
        if len(failing) > 1:
            message += f" (and {plural(len(failing) - 1, 'more finding')})"
        tag = "failure" if report.was_checked else "error"
        ElementTree.SubElement(case, tag, message=message, type=failing[0].code).text = _listed(failing)
    if tolerated := [finding for finding in report.findings if not outcome.fails_on(finding)]:
        ElementTree.SubElement(case, "system-out").text = _listed(tolerated)
    return case


def _listed(findings: list[Diagnostic]) -> str:
    def entry(finding: Diagnostic) -> str:
        line = f"line {finding.location.line}: " if finding.location.line else ""
        return f"{finding.severity}[{finding.code}]: {line}{described(finding)}"

    return "\n".join(map(entry, findings))
