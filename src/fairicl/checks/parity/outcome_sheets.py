"""Tables for an outcome with several labels, or with scores."""

from fairicl.checks.formats import NOTHING, percent, ratio_text
from fairicl.checks.parity.distribution import QUANTILES
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.pairs import Parity
from fairicl.checks.sheets import Cell, Sheet


def outcome_sheets(ratios: GroupRatios) -> list[Sheet]:
    """The first is the one for a terminal."""
    sheets = _shares(ratios), _errors(ratios), _scores(ratios), cutoff_sheet(ratios)
    return [sheet for sheet in sheets if sheet.rows]


def _by_group(ratios: GroupRatios, columns: list[Parity]) -> list[list[Cell]]:
    if not columns:
        return []
    rows = [
        [Cell(group), *(Cell(percent(parity.rates[group])) for parity in columns)]
        for group in ratios.rows.health.judged
    ]
    widest = [parity.widest for parity in columns]
    cells = (Cell(ratio_text(r.value), r.interval_text, r.verdict) for r in widest)
    verdicts = (Cell(r.verdict * (r.value >= 0), tone=r.verdict) for r in widest)
    return [*rows, [Cell("Lowest over highest"), *cells], [Cell(""), *verdicts]]


def _shares(ratios: GroupRatios) -> Sheet:
    rows = _by_group(ratios, [rates.share for rates in ratios.by_label])
    columns = ("Group", *(rates.label for rates in ratios.by_label))
    return Sheet("Each group's share of each label", columns, rows, name="labels")


def _errors(ratios: GroupRatios) -> Sheet:
    columns = {
        f"{rates.label}: {name}": parity
        for rates in ratios.by_label
        for name, parity in (("TPR", rates.tpr), ("FPR", rates.fpr))
        if parity
    }
    note = "TPR: of those who truly have the label, how many are given it. FPR: of the rest."
    rows = _by_group(ratios, list(columns.values()))
    title = "Error rates for each label"
    return Sheet(title, ("Group", *columns), rows, notes=(note,), name="label_errors")


def _scores(ratios: GroupRatios) -> Sheet:
    rows = [
        [Cell(one.group), *(Cell(f"{value:.4g}") for value in (one.mean, *one.quantiles))]
        for one in ratios.scores
    ]
    names = ("Median" if share == 0.5 else f"{share:.0%}" for share in QUANTILES)
    title = "Each group's scores: the mean, and percentiles"
    return Sheet(title, ("Group", "Mean", *names), rows, name="scores")


def cutoff_sheet(ratios: GroupRatios) -> Sheet:
    rows = [
        [
            Cell(f"{at.cutoff:g}" + " (in use)" * (at.cutoff == ratios.design.cutoff)),
            Cell(at.impact.pair),
            Cell(percent(at.selected)),
            Cell(ratio_text(at.impact.value)),
            Cell(at.impact.interval_text or NOTHING),
            Cell(at.impact.verdict, tone=at.impact.verdict),
        ]
        for at in ratios.cutoffs
    ]
    columns = ("Cut-off", "Lowest to highest", "At or above", "Ratio", "95% interval", "Verdict")
    note = "Each interval stands alone. Check a cut-off that you pick here on other rows."
    return Sheet("The impact ratio at each cut-off", columns, rows, 2, (note,), name="cutoffs")
