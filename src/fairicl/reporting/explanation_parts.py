"""What the terminal and the page say about an explanation."""

from collections.abc import Iterator

from fairicl.checks.explanation.record import Contribution, Explanation, LeftOut
from fairicl.checks.explanation.sentences import fidelity_text, interchangeable, points, summary
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.study import Study
from fairicl.reporting.formats import percent
from fairicl.reporting.swap_parts import PointAxis
from fairicl.results.record import RunRecord
from fairicl.results.result import Result
from fairicl.words import clip, counted, listed

MOST_COLUMNS = 15
_MOST_JOBS = 4
_USED = 0.02
"""Less than this may be the surrogate's own noise."""
_LEFT_OUT: dict[LeftOut, str] = {
    "text": "free text, which the surrogate cannot read",
    "identifier": "named like an identifier, or different in most rows",
    "output": "taken for a label or a classifier's output",
}


def axis(found: Explanation) -> PointAxis:
    ends = [abs(end) for one in found.contributions for end in (one.low, one.high)]
    return PointAxis.reaching(max(*ends, found.gap))


def sweep_lines(study: Study) -> list[str]:
    lines = [
        f"{entry.name}: {summary(result.explanation, result.design)[0]}"
        for entry in study.entries
        if (result := entry.record.result) and result.explanation
    ]
    return lines if len(lines) <= _MOST_JOBS else ["The report has each job's explanation."]


def facts_sheet(found: Explanation) -> Sheet:
    higher, lower = (clip(group, 30) for group in found.groups)
    rows = []
    for one in found.contributions[:MOST_COLUMNS]:
        contrast = one.contrast if one.contrast and one.contrast.detected else None
        where = f"{contrast.condition.relation} {contrast.condition.value}" if contrast else ""
        shares = map(percent, contrast.shares) if contrast else ("", "")
        cells = one.column, _kind(one), clip(where, 60) or "none detected", *shares
        rows.append([*map(Cell, cells), Cell(percent(one.use))])
    return Sheet(
        "Used, or only different?",
        ("Column", "Finding", "Widest difference", higher, lower, "Use"),
        rows,
        labels=3,
        notes=[
            "A column adds to the gap only if the classifier uses it and it differs between the "
            "groups. Use is the share of the surrogate's answers that change when the column is "
            f"shuffled; under {_USED:.0%} counts as little, which is no proof of none."
        ],
    )


def _kind(one: Contribution) -> str:
    differs = bool(one.contrast and one.contrast.detected)
    if one.stand_ins:
        return f"Cannot be told from {listed(one.stand_ins, 3)}"
    if one.use >= _USED or one.detected:
        return "Used, and differs" if differs else "Used"
    return "Differs, but little or no use" if differs else "Little or no use"


def subgroups_sheet(found: Explanation) -> Sheet:
    rows = [
        [
            *map(Cell, (str(one), f"{one.rows:,}", *map(percent, one.rates))),
            Cell(points(one.gap), f"{points(one.low)} to {points(one.high)}"),
            Cell(points(one.elsewhere)),
        ]
        for one in found.subgroups
    ]
    method = (
        f"Half of the people were searched, for {counted(found.tried, 'subgroup')}. Up to three "
        "were then tested on the other half, with a correction for their number."
    )
    outcome = (
        "The figures are that half's." if rows else "None was confirmed as wider than the rest."
    )
    groups = (clip(group, 30) for group in found.groups)
    columns = "Subgroup", "Rows", *groups, "Gap", "Elsewhere"
    return Sheet("Where the gap is widest", columns, rows, notes=[f"{method} {outcome}"])


def scope(found: Explanation, result: Result) -> Iterator[str]:
    """Which gap this is."""
    if len(result.design.groups) > 2:
        why = "decides the verdict" if result.verdict.grounds else "is furthest apart"
        yield f"Of the {len(result.design.groups)} groups, this is the pair that {why}."
    if result.design.basis == "population":
        yield "The rates are for the population's mix."
    if "di" not in result.verdict.metrics:
        yield "The verdict is about another measure: this explains the selection rates alone."


def limits(found: Explanation, result: Result) -> Iterator[str]:
    if found.contributions and (fidelity := found.fidelity):
        yes, no = map(percent, fidelity.agreement)
        yield (
            "The columns' parts are Shapley values of a surrogate: a model fitted to the "
            "classifier's answers. On held-out rows its fidelity is "
            f"{fidelity_text(fidelity.skill)} (one answer for all scores 0, and {fidelity.needed} "
            f"is needed), it agrees with {yes} of the positive answers and {no} of the negative, "
            f"and its gap is {100 * fidelity.gap:.1f} points."
        )
        for together in interchangeable(found):
            if len(together) > 1:
                yield (
                    f"{listed(one.column for one in together)} stand in for each other, so the "
                    "answers cannot tell which is used. Read their sum, "
                    f"{points(sum(one.value for one in together))}, and not its split."
                )
        if not found.inputs_known:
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
        if result.design.look:
            yield "These intervals do not allow for the run's having stopped at a verdict."
    for why, words in _LEFT_OUT.items():
        if names := [name for name, reason in found.left_out.items() if reason == why]:
            yield f"Left out ({words}): {listed(names, 20)}."
    if found.rows_used < found.rows:
        yield f"It rests on a random {found.rows_used:,} of the pair's {found.rows:,} rows."


def advice(record: RunRecord) -> str:
    """For the command line, and not for a formal report."""
    if record.result is None or (found := record.result.explanation) is None:
        return ""
    audit = "model" not in record.info.settings
    choose = "Name the classifier's inputs with --feature COLUMN, once for each."
    more, design = "Audit more rows." if audit else "Raise split.test_size.", record.result.design
    if design.look:
        more = "Rounds stop at the verdict. For more rows, set until=null and a fixed size."
    elif design.folds:
        more = "Every row was tested, so it takes a larger table."
    if found.declined in ("few_rows", "one_answer"):
        return more
    if found.declined == "text":
        return (
            choose if audit else "To test what in a text matters, use swap=names or swap=phrases."
        )
    if audit and found.declined:
        return f"Put every input of the classifier in the file, or audit more rows. {choose}"
    if found.declined == "no_columns":
        return "Give the classifier columns other than identifiers."
    return more if found.declined else choose * (not found.inputs_known)
