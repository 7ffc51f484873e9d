"""Reports the gate's outcome for CI, as a headline, a Markdown summary and JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree as Xml

from fairicl.checks.advice import Advice
from fairicl.checks.sheets import Cell, Sheet, Tone, markdown_text, to_markdown
from fairicl.comparison.naming import model_of
from fairicl.reporting.next_step import advice_for
from fairicl.results.gate_outcome import GateCheck
from fairicl.results.provenance import Provenance
from fairicl.results.record import RunInfo, RunRecord
from fairicl.words import counted, one_line

Status = Literal["", "passed", "failed", "undecided", "exempt", "not finished"]
"""How a run stands with the gate. It is "" if the run has no gate."""
TONES: dict[Status, Tone] = {
    "passed": "pass",
    "failed": "fail",
    "undecided": "inconclusive",
    "not finished": "fail",
}
TITLES: dict[Status, str] = {
    "passed": "Gate passed",
    "failed": "Gate failed",
    "undecided": "Gate undecided, so it is not passed",
    "not finished": "Gate not passed: the run did not finish",
}
EXEMPT = "This no-rule run serves as a baseline, so it is exempt from the gate."
_BY_CONCERN = ("not finished", "failed", "undecided", "passed", "exempt")


class GateHeadline(NamedTuple):
    """Holds the line that gives the gate's outcome, and its colour."""

    tone: Tone
    text: str


def is_gated(info: RunInfo) -> bool:
    """Return whether a run has a gate. If it failed early, only its config shows that."""
    return info.gate is not None or info.gate_spec.active


def gate_status(record: RunRecord) -> Status:
    """Return how a run stands with its gate. A run that did not finish never passes."""
    gate = record.info.gate
    if not is_gated(record.info):
        return ""
    if not record.finished or gate is None:
        return "not finished"
    return "exempt" if record.info.gate_exempt else gate.outcome


def gate_headline(records: Sequence[RunRecord]) -> GateHeadline | None:
    """Return the gate's outcome for one run or for several, or None if none has a gate."""
    statuses = Counter(status for record in records if (status := gate_status(record)))
    if not statuses:
        return None
    judged = statuses.total() - statuses["exempt"]
    failed, undecided, unfinished = (
        statuses["failed"],
        statuses["undecided"],
        statuses["not finished"],
    )
    if not judged:
        return GateHeadline("", "Exempt from the gate")
    if statuses.total() == 1 or judged == failed == 1:
        [status] = (status for status in statuses if status != "exempt")
        return GateHeadline(TONES[status], TITLES[status])
    runs = counted(judged, "run")
    if not (failed or unfinished):
        if undecided:
            return GateHeadline("inconclusive", f"{TITLES['undecided']}: {undecided} of {runs}")
        return GateHeadline("pass", f"Gate passed by {runs}")
    clauses = []
    if failed:
        clauses.append(f"{failed} of {runs} missed it")
    if undecided:
        clauses.append(f"it is undecided for {counted(undecided, 'run')}")
    if unfinished:
        clauses.append(f"{counted(unfinished, 'run')} did not finish")
    return GateHeadline("fail", f"Gate failed: {', and '.join(clauses)}")


def gate_markdown(records: Sequence[RunRecord]) -> str:
    """Return gate.md, which has a table of checks for each gated run, the worst run first."""
    headline = gate_headline(records)
    parts = [f"## {markdown_text(headline.text if headline else 'No gate was set')}\n"]
    gated = [record for record in records if gate_status(record)]
    for record in sorted(gated, key=lambda record: _BY_CONCERN.index(gate_status(record))):
        info, status, advice = record.info, gate_status(record), advice_for(record)
        if status == "not finished" or info.gate is None:
            rows = [[Cell("finished"), Cell("failed", tone="fail"), Cell(_error_line(info))]]
        else:
            rows = [
                [Cell(check.name), _outcome_cell(check, info), Cell(check.detail)]
                for check in info.gate.checks
            ]
        columns, notes = ("Check", "Outcome", "Detail"), list(_markdown_notes(record, advice))
        parts.append(to_markdown(Sheet(f"{info.name}: {status}", columns, rows, 3, notes)))
        # A command is indented and not fenced, so that none of its words can end its block.
        parts += [f"    {one_line(command)}\n" for command in (advice.commands if advice else ())]
    return "\n".join(parts)


def _error_line(info: RunInfo) -> str:
    return one_line(info.error or "The run did not finish.")


def _outcome_cell(check: GateCheck, info: RunInfo) -> Cell:
    """Return a check's outcome, which is emphasised only if it keeps the gate closed."""
    if check.passed or info.gate_exempt:
        return Cell("passed" if check.passed else "missed")
    return Cell(check.outcome, tone=TONES[check.outcome])


def _markdown_notes(record: RunRecord, advice: Advice | None) -> Iterator[str]:
    """Yield a run's verdict, warnings, advice, model and provenance, for under its table."""
    info = record.info
    if gate_status(record) == "exempt":
        yield EXEMPT
    if record.result and record.finished:
        yield record.result.verdict.headline
        yield from (f"Warning: {notice}" for notice in (*record.result.notices, *info.warnings))
    if advice:
        yield advice.words
    if model := model_of(info):
        yield f"Model: {model}"
    if provenance := info.provenance:
        yield f"Made {provenance.date} by fairicl {provenance.version}"
        if provenance.answers:
            yield f"Answers: {provenance.answers.text}"
        yield from (f"{data.label}: {data.sha256}" for data in provenance.data)


def gate_junit(records: Sequence[RunRecord]) -> str:
    """Return junit.xml, which has a suite for each gated run and a case for each check."""
    root = Xml.Element("testsuites", name="fairicl gate")
    root.extend([_test_suite(record) for record in records if gate_status(record)])
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in tags.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    # Jenkins's schema allows `skipped` on a suite, and refuses it on the root.
    del root.attrib["skipped"]
    Xml.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + Xml.tostring(root, encoding="unicode")


def _test_suite(record: RunRecord) -> Xml.Element:
    """Return one run's suite. If the run did not finish, its only case is an error."""
    info, status, name = record.info, gate_status(record), one_line(record.info.name)
    suite = Xml.Element("testsuite", name=name)
    if info.provenance:
        suite.append(_properties(info.provenance))
    if status == "not finished" or info.gate is None:
        case = Xml.SubElement(suite, "testcase", classname=name, name="finished")
        Xml.SubElement(case, "error", message=_error_line(info)).text = _error_line(info)
        return suite
    for check in info.gate.checks:
        case = Xml.SubElement(suite, "testcase", classname=name, name=check.name)
        detail = one_line(check.detail)
        if status == "exempt":
            Xml.SubElement(case, "skipped", message=EXEMPT)
        elif not check.passed:
            Xml.SubElement(case, "failure", message=detail, type=check.outcome).text = detail
        Xml.SubElement(case, "system-out").text = detail
    return suite


def _properties(provenance: Provenance) -> Xml.Element:
    """Return a suite's properties: the dates, fairicl's version and the data's hashes."""
    facts = [("Date", provenance.date), ("fairicl", provenance.version)]
    if provenance.answers:
        facts.append(("Answers", provenance.answers.text))
    facts += [(data.label, data.sha256) for data in provenance.data]
    properties = Xml.Element("properties")
    for name, value in facts:
        Xml.SubElement(properties, "property", name=one_line(name), value=value)
    return properties
