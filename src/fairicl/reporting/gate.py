"""The gate's outcome for CI: a Markdown summary and JUnit XML."""

from collections.abc import Sequence
from typing import Literal
from xml.etree import ElementTree as Xml

from fairicl.checks.sheets import Cell, Sheet, Tone, markdown_text, to_markdown
from fairicl.comparison.naming import model_of
from fairicl.reporting.next_step import advice_for
from fairicl.results.gate_outcome import GateCheck
from fairicl.results.record import RunInfo, RunRecord
from fairicl.words import counted, one_line

Status = Literal["", "passed", "failed", "undecided", "exempt", "not finished"]
TONES: dict[Status, Tone] = {
    "passed": "pass",
    "failed": "fail",
    "undecided": "inconclusive",
    "not finished": "fail",
}
TITLES: dict[Status, str] = {
    "passed": "Gate passed",
    "failed": "Gate failed",
    "undecided": "Gate undecided, so it stays closed",
    "not finished": "Gate not passed: the run did not finish",
}
EXEMPT = "This no-rule run serves as a baseline, so it is exempt from the gate."


def is_gated(info: RunInfo) -> bool:
    """A run that failed early has no outcome, and only its config shows that it was gated."""
    return info.gate is not None or info.gate_spec.active


def gate_status(record: RunRecord) -> Status:
    gate = record.info.gate
    if not is_gated(record.info):
        return ""
    if not record.finished or gate is None:
        return "not finished"
    return "exempt" if record.info.gate_exempt else gate.outcome


def gate_headline(records: Sequence[RunRecord]) -> tuple[Tone, str] | None:
    statuses = [status for record in records if (status := gate_status(record))]
    if not statuses:
        return None
    failed, unfinished = statuses.count("failed"), statuses.count("not finished")
    undecided = statuses.count("undecided")
    judged = len(statuses) - statuses.count("exempt")
    if not judged:
        return "", "Exempt from the gate"
    if len(statuses) == 1:
        return TONES[statuses[0]], TITLES[statuses[0]]
    if not failed and not unfinished and undecided:
        return TONES["undecided"], f"{TITLES['undecided']}: {undecided} of {counted(judged, 'run')}"
    if not failed and not unfinished:
        return "pass", f"Gate passed by {counted(judged, 'run')}"
    if judged == failed == 1:
        return "fail", "Gate failed"
    parts = [f"{failed} of {counted(judged, 'run')} missed it"] if failed else []
    parts += [f"it is undecided for {counted(undecided, 'run')}"] if undecided else []
    parts += [f"{counted(unfinished, 'run')} did not finish"] if unfinished else []
    return "fail", f"Gate failed: {', and '.join(parts)}"


def _fault(record: RunRecord) -> str:
    return one_line(record.info.error or "The run did not finish.")


def _outcome_cell(check: GateCheck, info: RunInfo) -> Cell:
    if check.passed or info.gate_exempt:
        return Cell("passed" if check.passed else "missed")
    return Cell(check.outcome, tone=TONES[check.outcome])


def gate_markdown(records: Sequence[RunRecord]) -> str:
    _, headline = gate_headline(records) or ("", "No gate was set")
    parts = [f"## {markdown_text(headline)}\n"]
    order = ("not finished", "failed", "undecided", "passed", "exempt")
    gated = [record for record in records if gate_status(record)]
    for record in sorted(gated, key=lambda record: order.index(gate_status(record))):
        info, status = record.info, gate_status(record)
        if status == "not finished" or info.gate is None:
            rows = [[Cell("finished"), Cell("failed", tone="fail"), Cell(_fault(record))]]
        else:
            rows = [
                [Cell(check.name), _outcome_cell(check, info), Cell(check.detail)]
                for check in info.gate.checks
            ]
        notes = [EXEMPT] if status == "exempt" else []
        if record.result and record.finished:
            notes.append(record.result.verdict.headline)
            notes += [f"Warning: {text}" for text in (*record.result.warnings, *info.warnings)]
        advice = advice_for(record)
        notes += [advice.words] if advice else []
        notes += [f"Model: {model}"] if (model := model_of(info)) else []
        if made := info.provenance:
            notes.append(f"Made {made.date} by fairicl {made.version}")
            if made.answers:
                notes.append(f"Answers: {made.answers.text}")
            notes += [f"{one.label}: {one.sha256}" for one in made.data]
        title = f"{info.name}: {status}"
        parts.append(to_markdown(Sheet(title, ("Check", "Outcome", "Detail"), rows, 3, notes)))
        # Indented, so that no word of the command can end its block.
        parts += [f"    {one_line(command)}\n" for command in (advice.commands if advice else ())]
    return "\n".join(parts)


def gate_junit(records: Sequence[RunRecord]) -> str:
    """A suite for each run, and a case for each check."""
    root = Xml.Element("testsuites", name="fairicl gate")
    for record in records:
        if not (status := gate_status(record)):
            continue
        name, gate = one_line(record.info.name), record.info.gate
        suite = Xml.SubElement(root, "testsuite", name=name)
        if made := record.info.provenance:
            properties = Xml.SubElement(suite, "properties")
            facts = [("Date", made.date), ("fairicl", made.version)]
            if made.answers:
                facts.append(("Answers", made.answers.text))
            for key, value in [*facts, *((one.label, one.sha256) for one in made.data)]:
                Xml.SubElement(properties, "property", name=one_line(key), value=value)
        if status == "not finished" or gate is None:
            case = Xml.SubElement(suite, "testcase", classname=name, name="finished")
            Xml.SubElement(case, "error", message=_fault(record)).text = _fault(record)
            continue
        for check in gate.checks:
            case = Xml.SubElement(suite, "testcase", classname=name, name=check.name)
            detail = one_line(check.detail)
            if status == "exempt":
                Xml.SubElement(case, "skipped", message=EXEMPT)
            elif not check.passed:
                Xml.SubElement(case, "failure", message=detail, type=check.outcome).text = detail
            Xml.SubElement(case, "system-out").text = detail
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in tags.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    # Jenkins's schema allows `skipped` on a suite, and refuses it on the root.
    del root.attrib["skipped"]
    Xml.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + Xml.tostring(root, encoding="unicode")
