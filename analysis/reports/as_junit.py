"""JUnit XML: a suite per operator, device and metric, and a test per case.

Only what fails the gate is a failure or an error, and an unknown result is an error of its own.
"""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from runner.analysis.errors import Exit
from runner.analysis.findings.causes import LAYOUT
from runner.analysis.findings.subject import name_of_new
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import rows, sides
from runner.analysis.runs.metrics import Metric
from runner.analysis.text.tables import printable
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(summary: Summary) -> str:
    manifest = summary.manifest
    root = Element("testsuites", name="runner")
    about = {
        "ref": sides.side_line(manifest, "ref"),
        "new": sides.side_line(manifest, "new"),
        "complete": str(summary.run.complete).lower(),
    }
    causes = {
        result.case.id: printable(cause.text(name_of_new(manifest)))
        for cause in summary.causes
        for finding in (cause.findings if cause.culprit else ())
        for result in finding.results
    }
    for operator in summary.operators:
        metric = "" if operator.metric is Metric.TIME else f".{operator.metric}"
        name = printable(f"{operator.op}.{operator.device}{metric}")
        suite = SubElement(root, "testsuite", name=name, timestamp=manifest.started[:19])
        properties = SubElement(suite, "properties")
        for key, value in about.items():
            SubElement(properties, "property", name=key, value=printable(value))
        suite.extend(_test(name, own, causes.get(own.case.id)) for own in operator.results)
        # The schema junit-10.xsd allows three decimals here, and no `skipped` on the root.
        suite.set("time", f"{sum(result.new_seconds or 0 for result in operator.results):.3f}")
    if summary.gate.status() is not Exit.OK and not summary.has_regressed:
        suite = SubElement(root, "testsuite", name="gate", timestamp=manifest.started[:19])
        test = SubElement(suite, "testcase", classname="gate", name="the result is known")
        message = printable("; ".join(summary.gate.reasons))
        SubElement(test, "error", type=summary.gate.ruling.value, message=message)
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    del root.attrib["skipped"]
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _test(suite: str, result: Result, cause: str | None) -> Element:
    case, verdict = result.case, result.verdict
    name = printable(f"{case.summary} [{case.id}]")
    test = Element("testcase", classname=suite, name=name, time=f"{result.new_seconds or 0:.9f}")
    cells = [case.metric.word(verdict), *rows.ratio_cells(result.ratio, case.metric)]
    message = printable(", ".join(filter(None, cells)))
    if result.failure:
        message = printable(f"{verdict} on {result.failure.side}: {result.failure.reason}")
    if result.may_be_meant and not result.regressed:
        SubElement(test, "system-out").text = printable(result.mismatch or message)
    elif result.mismatch and not result.may_be_meant:
        SubElement(test, "failure", type="mismatch", message=printable(result.mismatch))
    elif result.is_accepted:
        SubElement(test, "system-out").text = printable(f"{message}; accepted {result.acceptance}")
    elif result.is_layout:
        SubElement(test, "system-out").text = f"{message}; {LAYOUT}"
    elif result.regressed:
        message += f"; {cause}" if cause else ""
        tag = "failure" if verdict is Verdict.SLOWER else "error"
        SubElement(test, tag, type=verdict.value, message=message).text = printable(case.stmt)
    elif verdict not in (Verdict.SAME, Verdict.FASTER):
        SubElement(test, "skipped", message=message)
    return test
