"""Shows one run's results in a terminal of 80 columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Group, RenderableType
from rich.text import Text

from fairicl.checks.shared_measures import joint_key_figures
from fairicl.reporting.best_prompt import best_prompt_view
from fairicl.reporting.console import (
    STYLES,
    LabelledLine,
    SheetView,
    followed_by_advice,
    hanging,
    labelled,
    section_views,
    spaced,
    text,
    verdict_line,
)
from fairicl.reporting.gate import TONES, gate_headline, gate_status
from fairicl.reporting.mitigation_effects import before_after_sheet, effect_sentences
from fairicl.reporting.next_step import advice_for, next_step
from fairicl.reporting.paper_comparison import under_papers_protocol
from fairicl.reporting.rounds import stop_line
from fairicl.reporting.run_facts import (
    answers_line,
    cause_of_failure,
    cost_line,
    model_line,
    rows_line,
)
from fairicl.results.record import RunRecord
from fairicl.results.result import Result

_MAX_GATE_LINES = 12


def run_view(record: RunRecord) -> RenderableType:
    """Return a run's verdict, its checks' tables, its gate and what to do next."""
    advice = advice_for(record)
    view = spaced(_run_blocks(record, has_advice=advice is not None))
    return followed_by_advice(view, [advice] if advice else [])


def _run_blocks(record: RunRecord, *, has_advice: bool) -> Iterator[RenderableType]:
    """Yield the parts of a run's view. Advice takes the place of the line on the next step."""
    info, result = record.info, record.result
    model = labelled("Model" if "model" in info.settings else "Source", [model_line(info)])
    if result is None:
        yield hanging(labelled("Failed", [cause_of_failure(info)], "red") + model)
        return
    if record.finished:
        lines = [verdict_line(result.verdict.headline, result.verdict.outcome)]
        if result.design.has_only_amount:
            lines = labelled("Finding", [result.verdict.headline])
    else:
        unfinished = "None: the run did not finish. These figures are partial."
        lines = labelled("Verdict", [unfinished], "red")
    lines += labelled("", _key_figures(result))
    lines += labelled("Stopped", [stop_line([record])])
    lines += labelled("Answers", [answers_line([info])])
    lines += labelled("Cost", [cost_line([info])])
    if not has_advice:
        lines += labelled("Next", [next_step(record)])
    lines += labelled("Warning", result.warnings, "yellow")
    yield hanging(lines + model + labelled("Tested", [rows_line(result)]))

    yield from section_views(result.sections(in_full=under_papers_protocol([record])))
    if sheet := before_after_sheet(record):
        rows = [[cell.inline() for cell in row] for row in sheet.rows]
        yield SheetView(replace(sheet, title="The mitigation", rows=rows, labels=3))
    if lines := labelled("Mitigation", [*effect_sentences(record), *info.mitigation]):
        yield hanging(lines)
    yield from best_prompt_view(record)
    yield from gate_view([record])


def _key_figures(result: Result) -> list[str]:
    """Return the sentences with the figures that the verdict rests on."""
    if result.design.has_groups and not result.criterion_findings:
        return list(result.verdict.details)
    of_deciders = [line for finding in result.deciders for line in finding.key_figures()]
    return [*of_deciders, *joint_key_figures(result.criterion_findings)]


def gate_view(records: Sequence[RunRecord]) -> Iterator[RenderableType]:
    """Yield the gate's outcome, with each check of one run, or with each run that missed it."""
    headline = gate_headline(records)
    if headline is None:
        return
    lines: list[LabelledLine] = []
    for record in records:
        checks = record.info.gate.checks if record.info.gate else ()
        if len(records) == 1:
            for check in checks:
                lines.append(
                    (text(check.outcome, STYLES[TONES[check.outcome]]), text(check.detail))
                )
        elif (status := gate_status(record)) in ("failed", "undecided"):
            details = " ".join(check.detail for check in checks if not check.passed)
            label = text(status, STYLES[TONES[status]])
            lines.append((label, text(f"{record.info.name}: {details}")))
    if len(lines) > _MAX_GATE_LINES:
        lines[_MAX_GATE_LINES:] = [(Text(), text("gate.md has the rest."))]
    yield Group(text(headline.text, f"bold {STYLES[headline.tone]}"), hanging(lines))
