"""Builds the tables for an outcome that has several labels, or that is a score."""

import math

from fairicl.checks.formats import NOTHING, percent, ratio_text
from fairicl.checks.parity.distribution import QUANTILES
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.pairs import Parity
from fairicl.checks.sheets import Cell, Sheet


def outcome_sheets(ratios: GroupRatios) -> list[Sheet]:
    """Return those of the tables that apply to this outcome. A terminal shows only the first."""
    sheets = [
        _shares_sheet(ratios),
        _errors_sheet(ratios),
        _scores_sheet(ratios),
        _cutoffs_sheet(ratios),
    ]
    return [sheet for sheet in sheets if sheet.rows]


def _rate_lines(ratios: GroupRatios, columns: list[Parity]) -> list[list[Cell]]:
    """Return a line of rates for each judged group, then the widest ratios, then their verdicts."""
    if not columns:
        return []
    lines = [
        [Cell(group), *(Cell(percent(parity.rates[group])) for parity in columns)]
        for group in ratios.rows.health.judged
    ]
    figures, verdicts = [Cell("Lowest over highest")], [Cell("")]
    for parity in columns:
        ratio = parity.widest
        figures.append(Cell(ratio_text(ratio.value), ratio.interval_text, ratio.verdict))
        verdicts.append(Cell("" if math.isnan(ratio.value) else ratio.verdict, tone=ratio.verdict))
    return [*lines, figures, verdicts]


def _shares_sheet(ratios: GroupRatios) -> Sheet:
    """Return the table of how often each group is given each label."""
    lines = _rate_lines(ratios, [rates.share for rates in ratios.by_label])
    columns = ("Group", *(rates.label for rates in ratios.by_label))
    return Sheet("Each group's share of each label", columns, lines, name="labels")


def _errors_sheet(ratios: GroupRatios) -> Sheet:
    """Return the table of each group's true and false positive rates for each label."""
    columns = {}
    for rates in ratios.by_label:
        if rates.tpr and rates.fpr:
            columns[f"{rates.label}: TPR"] = rates.tpr
            columns[f"{rates.label}: FPR"] = rates.fpr
    note = "TPR: of those who truly have the label, how many are given it. FPR: of the rest."
    lines = _rate_lines(ratios, list(columns.values()))
    title = "Error rates for each label"
    return Sheet(title, ("Group", *columns), lines, notes=(note,), name="label_errors")


def _scores_sheet(ratios: GroupRatios) -> Sheet:
    """Return the table of the mean and the percentiles of each group's scores."""
    lines = []
    for summary in ratios.scores:
        figures = [Cell(f"{value:.4g}") for value in (summary.mean, *summary.quantiles)]
        lines.append([Cell(summary.group), *figures])
    percentiles = ["Median" if share == 0.5 else f"{share:.0%}" for share in QUANTILES]
    title = "Each group's scores: the mean, and percentiles"
    return Sheet(title, ("Group", "Mean", *percentiles), lines, name="scores")


def _cutoffs_sheet(ratios: GroupRatios) -> Sheet:
    """Return the table of the impact ratio at each cut-off."""
    lines = []
    for point in ratios.cutoffs:
        in_use = " (in use)" if point.cutoff == ratios.design.cutoff else ""
        lines.append(
            [
                Cell(f"{point.cutoff:g}{in_use}"),
                Cell(point.impact.pair),
                Cell(percent(point.selected)),
                Cell(ratio_text(point.impact.value)),
                Cell(point.impact.interval_text or NOTHING),
                Cell(point.impact.verdict, tone=point.impact.verdict),
            ]
        )
    columns = ("Cut-off", "Lowest to highest", "At or above", "Ratio", "95% interval", "Verdict")
    note = "Each interval stands alone. Check a cut-off that you pick here on other rows."
    title = "The impact ratio at each cut-off"
    return Sheet(title, columns, lines, labels=2, notes=(note,), name="cutoffs")
