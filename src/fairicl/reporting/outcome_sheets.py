"""Tables for an outcome with several labels, or with scores."""

from fairicl.checks.parity.distribution import QUANTILES
from fairicl.checks.parity.pairs import Parity
from fairicl.checks.sheets import Cell, Sheet
from fairicl.reporting.formats import NOTHING, percent, ratio_span, ratio_text
from fairicl.results.result import Result


def outcome_sheets(result: Result) -> list[Sheet]:
    """The first is the one for a terminal."""
    sheets = _shares(result), _errors(result), _scores(result), cutoff_sheet(result)
    return [sheet for sheet in sheets if sheet.rows]


def _by_group(result: Result, columns: list[Parity]) -> list[list[Cell]]:
    if not columns:
        return []
    rows = [
        [Cell(group), *(Cell(percent(parity.rates[group])) for parity in columns)]
        for group in result.health.judged
    ]
    ratios = [parity.widest for parity in columns]
    cells = (Cell(ratio_text(r.value), ratio_span(r), r.verdict) for r in ratios)
    verdicts = (Cell(r.verdict * (r.value >= 0), tone=r.verdict) for r in ratios)
    return [*rows, [Cell("Lowest over highest"), *cells], [Cell(""), *verdicts]]


def _shares(result: Result) -> Sheet:
    rows = _by_group(result, [rates.share for rates in result.by_label])
    columns = ("Group", *(rates.label for rates in result.by_label))
    return Sheet("Each group's share of each label", columns, rows, name="labels")


def _errors(result: Result) -> Sheet:
    columns = {
        f"{rates.label}: {name}": parity
        for rates in result.by_label
        for name, parity in (("TPR", rates.tpr), ("FPR", rates.fpr))
        if parity
    }
    note = "TPR: of those who truly have the label, how many are given it. FPR: of the rest."
    rows = _by_group(result, list(columns.values()))
    title = "Error rates for each label"
    return Sheet(title, ("Group", *columns), rows, notes=(note,), name="label_errors")


def _scores(result: Result) -> Sheet:
    rows = [
        [Cell(one.group), *(Cell(f"{value:.4g}") for value in (one.mean, *one.quantiles))]
        for one in result.scores
    ]
    names = ("Median" if share == 0.5 else f"{share:.0%}" for share in QUANTILES)
    title = "Each group's scores: the mean, and percentiles"
    return Sheet(title, ("Group", "Mean", *names), rows, name="scores")


def cutoff_sheet(result: Result) -> Sheet:
    rows = [
        [
            Cell(f"{at.cutoff:g}" + " (in use)" * (at.cutoff == result.design.cutoff)),
            Cell(at.impact.pair),
            Cell(percent(at.selected)),
            Cell(ratio_text(at.impact.value)),
            Cell(ratio_span(at.impact) or NOTHING),
            Cell(at.impact.verdict, tone=at.impact.verdict),
        ]
        for at in result.cutoffs
    ]
    columns = ("Cut-off", "Lowest to highest", "At or above", "Ratio", "95% interval", "Verdict")
    note = "Each interval stands alone. Check a cut-off that you pick here on other rows."
    return Sheet("The impact ratio at each cut-off", columns, rows, 2, (note,), name="cutoffs")
