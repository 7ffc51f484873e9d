"""Lays an explanation out as a section of a report. It holds no row, so a formal report has it."""

import math
from collections.abc import Iterator

from fairicl.checks.explanation.record import Contribution, Explanation, LeftOut
from fairicl.checks.explanation.sentences import (
    gap_sentence,
    interchangeable_sets,
    joint_part,
    points,
    skill_text,
    summary,
    why_declined,
)
from fairicl.checks.formats import percent
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Block, Paragraph, Plot, PlotPanel, PlotRow, Section
from fairicl.checks.sheets import Cell, Sheet, Tone
from fairicl.notices import Notice
from fairicl.stats.design import Design
from fairicl.stats.names import RATIO_METRICS, criterion_measures
from fairicl.words import clip, counted, listed

_MAX_COLUMNS_SHOWN = 15
_MIN_USE = 0.02
"""A column's use below this may be no more than the surrogate's own noise."""
_WHY_LEFT_OUT: dict[LeftOut, str] = {
    "text": "free text, which the surrogate cannot read",
    "identifier": "named like an identifier, or different in most rows",
    "output": "taken for a label or a classifier's output",
}


def explanation_section(explanation: Explanation, rows: PredictionSet) -> Section:
    """Return the gap, each column's part of it, where it is widest, and the method's limits."""
    design = rows.design
    opening = [gap_sentence(explanation, design)] if explanation.rows else []
    blocks: list[Block] = [Paragraph(" ".join([*opening, *_scope(rows)]))]
    if explanation.declined:
        why = why_declined(explanation)
        blocks.append(Paragraph(f"Not explained. No column is named, because {why}.", "caution"))
    else:
        lead = (
            "Each dot is a column's part of that gap, in points, and each line is its 95% "
            "interval. With what is unexplained, they add up to the gap."
        )
        blocks += [Paragraph(lead, "lead"), _plot(explanation), _use_sheet(explanation)]
    if explanation.tried:
        blocks.append(_subgroups_sheet(explanation))
    blocks += [Paragraph(limit, "note") for limit in _limits(explanation, design)]
    brief = list(map(Paragraph, summary(explanation, design)))
    if fix := _advice(explanation, design):
        advice = Notice("explanation_advice", "", fix=fix)
        blocks.append(Paragraph(advice, "note"))
        if explanation.declined:
            brief.append(Paragraph(advice))
    return Section("explanation", "Where the gap comes from", blocks, brief=brief, label="Gap")


def _plot(explanation: Explanation) -> Plot:
    """Return the largest columns' parts with their intervals, and then the totals."""
    totals = {"Unexplained": explanation.unexplained, "The whole gap": explanation.gap}
    if rest := explanation.contributions[_MAX_COLUMNS_SHOWN:]:
        totals = {counted(len(rest), "more column"): sum(part.value for part in rest), **totals}
    total_rows = [
        PlotRow(label, value, math.nan, math.nan, figure=Cell(points(value)))
        for label, value in totals.items()
    ]
    column_rows = list(map(_column_row, explanation.contributions[:_MAX_COLUMNS_SHOWN]))
    return Plot([PlotPanel(column_rows), PlotPanel(total_rows)], "points")


def _column_row(part: Contribution) -> PlotRow:
    """Return a column's line of the plot, with a remark if its part is clear or is shared."""
    tone: Tone = ""
    remark = None
    if part.stand_ins:
        tone = "inconclusive"
        remark = Cell("stand-in", tone=tone)
    elif part.detected:
        tone = "fail" if part.value > 0 else "pass"
        remark = Cell("widens it" if part.value > 0 else "narrows it", tone=tone)
    figure = Cell(points(part.value), f"{points(part.low)} to {points(part.high)}", tone)
    label = clip(part.column, 60)
    return PlotRow(label, part.value, part.low, part.high, figure=figure, remark=remark)


def _use_sheet(explanation: Explanation) -> Sheet:
    """Return a table that says of each column whether it is used, and whether it differs."""
    higher, lower = (clip(group, 30) for group in explanation.groups)
    rows = []
    for part in explanation.contributions[:_MAX_COLUMNS_SHOWN]:
        difference = ["none detected", "", ""]
        if part.contrast and part.contrast.detected:
            condition = part.contrast.condition
            where = clip(f"{condition.relation} {condition.value}", 60)
            difference = [where, *map(percent, part.contrast.shares)]
        texts = [part.column, _use_finding(part), *difference, percent(part.use)]
        rows.append([Cell(text) for text in texts])
    return Sheet(
        "Used, or only different?",
        ("Column", "Finding", "Widest difference", higher, lower, "Use"),
        rows,
        labels=3,
        notes=[
            "A column adds to the gap only if the classifier uses it and it differs between the "
            "groups. Use is the share of the surrogate's answers that change when the column is "
            f"shuffled; under {_MIN_USE:.0%} counts as little, which is no proof of none."
        ],
    )


def _use_finding(part: Contribution) -> str:
    """Say in a few words whether a column is used, and whether it differs between the groups."""
    if part.stand_ins:
        return f"Cannot be told from {listed(part.stand_ins, 3)}"
    if part.use >= _MIN_USE or part.detected:
        return "Used, and differs" if part.differs else "Used"
    return "Differs, but little or no use" if part.differs else "Little or no use"


def _subgroups_sheet(explanation: Explanation) -> Sheet:
    """Return a table of the confirmed subgroups, with a note on how they were found."""
    rows = [
        [
            Cell(str(subgroup)),
            Cell(f"{subgroup.rows:,}"),
            Cell(percent(subgroup.rates[0])),
            Cell(percent(subgroup.rates[1])),
            Cell(points(subgroup.gap), f"{points(subgroup.low)} to {points(subgroup.high)}"),
            Cell(points(subgroup.elsewhere)),
        ]
        for subgroup in explanation.subgroups
    ]
    method = (
        f"The search tried {counted(explanation.tried, 'subgroup')} on half of the people. Up to "
        "three were then tested on the other half, with a correction for their number."
    )
    outcome = (
        "The figures are from that other half."
        if rows
        else "None was confirmed as wider than the rest."
    )
    groups = (clip(group, 30) for group in explanation.groups)
    columns = "Subgroup", "Rows", *groups, "Gap", "Elsewhere"
    return Sheet("Where the gap is widest", columns, rows, notes=[f"{method} {outcome}"])


def _scope(rows: PredictionSet) -> Iterator[str]:
    """Yield the sentences that say which gap is explained."""
    design = rows.design
    judged_by = criterion_measures(design.criterion, labelled=rows.labelled)
    if len(design.groups) > 2:
        is_by_ratios = set(judged_by) <= set(RATIO_METRICS if rows.labelled else ["di"])
        why = "decides the verdict" if is_by_ratios else "is furthest apart"
        yield f"Of the {len(design.groups)} groups, this is the pair that {why}."
    if design.basis == "population":
        yield "The rates are for the population's mix."
    if "di" not in judged_by:
        yield "The verdict is about another measure: this explains the selection rates alone."


def _limits(explanation: Explanation, design: Design) -> Iterator[str]:
    """Yield notes on the method, on what it cannot show, and on what was left out."""
    if explanation.contributions and (fidelity := explanation.fidelity):
        with_positive, with_negative = map(percent, fidelity.agreement)
        yield (
            "The columns' parts are Shapley values of a surrogate: a model fitted to the "
            "classifier's answers. On held-out rows its fidelity is "
            f"{skill_text(fidelity.skill)} (one answer for all scores 0, and {fidelity.needed} "
            f"is needed), it agrees with {with_positive} of the positive answers and "
            f"{with_negative} of the negative, and its gap is {100 * fidelity.gap:.1f} points."
        )
        for together in interchangeable_sets(explanation):
            if len(together) > 1:
                yield (
                    f"{listed(part.column for part in together)} stand in for each other, so the "
                    "answers cannot tell which is used. Read their sum, "
                    f"{points(joint_part(together))}, and not its split."
                )
        if not explanation.inputs_known:
            yield (
                "An audit cannot know which columns the classifier saw. One that it never saw, "
                "the group's included, can take the blame for an input that is not in the table."
            )
        else:
            yield "If the classifier has an input that is not listed, a column can take its blame."
        yield (
            "This describes the classifier, and not the world. Dropping a column need not remove "
            "its part, since others may take its place."
        )
        if design.look:
            yield "These intervals do not allow for the run's having stopped at a verdict."
    for reason, words in _WHY_LEFT_OUT.items():
        if names := explanation.columns_left_out(reason):
            yield f"Left out ({words}): {listed(names, 20)}."
    if explanation.rows_used < explanation.rows:
        used, rows = explanation.rows_used, explanation.rows
        yield f"It rests on a random {used:,} of the pair's {rows:,} rows."


def _advice(explanation: Explanation, design: Design) -> str:
    """Return what the user could change to get an explanation, or a surer one."""
    is_audit = explanation.is_audit
    name_inputs = "Name the classifier's inputs with --feature COLUMN, once for each."
    more_rows = "Audit more rows." if is_audit else "Raise split.test_size."
    if design.look:
        more_rows = "Rounds stop at the verdict. For more rows, set until=null and a fixed size."
    elif design.folds:
        more_rows = "Every row was tested, so it takes a larger table."
    if explanation.declined in ("few_rows", "one_answer"):
        return more_rows
    if explanation.declined is None:
        return "" if explanation.inputs_known else name_inputs
    if is_audit and explanation.declined == "text":
        return name_inputs
    if is_audit:
        return f"Put every input of the classifier in the file, or audit more rows. {name_inputs}"
    if explanation.declined == "text":
        return "To test what in a text matters, use swap=names or swap=phrases."
    if explanation.declined == "no_columns":
        return "Give the classifier columns other than identifiers."
    return more_rows
