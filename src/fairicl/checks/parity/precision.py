"""Works out how much more precise the inconclusive ratios would be with more rows."""

import math
from collections.abc import Iterator

from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.intervals import hits_and_rest, z_score
from fairicl.stats.looks import family
from fairicl.stats.names import TINY, WITHIN_LABEL, Basis
from fairicl.stats.sample_size import NormalApproximation, UndecidedFigure


def undecided_ratios(
    ratios: GroupRatios, metric: str, basis: Basis, table: dict[str, float]
) -> Iterator[UndecidedFigure]:
    """Yield each of a metric's inconclusive ratios. `table` has each group's rows in the table."""
    parity, too_many_tiny = ratios.parity(metric, basis), ratios.rows.health.too_many_tiny
    # With more rows, a group that is tiny only among the tested rows is judged too.
    judged_later = [ratio for ratio in parity.tiny if table[ratio.group] >= TINY or too_many_tiny]
    for ratio in (*parity.pairs, *judged_later):
        # The tiny groups, taken together, are no group of the table.
        if ratio.verdict == "inconclusive" and ratio.group in table:
            yield _approximate(ratios.rows, ratio, table, impact=metric == "impact")


def _approximate(
    rows_tested: PredictionSet, ratio: Ratio, table: dict[str, float], *, impact: bool
) -> UndecidedFigure:
    """Approximate a ratio on the log scale. `table` has the rows that each group could give."""
    metric, design = ratio.name, rows_tested.design

    def side(group: str, whole: bool) -> tuple[float, float, float]:
        """The log of a group's rate, the variance of that, and the rows that it rests on."""
        own = rows_tested.counts[group]
        no, yes = own.unlabelled if metric == "di" else (0, 0)
        negative, positive = own.fp + own.tn + no + yes, own.tp + own.fn
        scale = [table[group] / max(own.rows, 1) if whole else 1.0] * 2
        if whole and design.population and negative and positive:
            scale = [design.population[group][0] / negative, design.population[group][1] / positive]
        cells = own.tp * scale[1], (own.fp + yes) * scale[0], (own.tn + no) * scale[0]
        hits, rest = hits_and_rest(metric, *cells, own.fn * scale[1])
        if impact and design.adverse:
            hits, rest = rest, hits
        rows, half = hits + rest, min(scale) / 2 or 0.5  # Half a row stands in for a zero count.
        hits, rest = hits + half, rest + half
        if metric == "treatment":
            return math.log(hits / rest), 1 / hits + 1 / rest, rows
        return math.log(hits / (hits + rest)), 1 / hits - 1 / (hits + rest), rows

    pair = ratio.group, ratio.reference
    logs, now, rows = zip(*(side(group, False) for group in pair), strict=True)
    later = [side(group, True)[1] for group in pair]
    comparisons = math.comb(len(rows_tested.health.judged), 2) or 1
    z = z_score(family(comparisons, design.look))
    value, error = logs[0] - logs[1], math.sqrt(sum(now))
    if ratio.low > 0 and ratio.high < math.inf:
        value, error = math.log(ratio.value), math.log(ratio.high / ratio.low) / (2 * z)
    # Weights and repeated people widen the interval of the whole table as they do this one.
    stratified = design.basis == "population" and metric not in WITHIN_LABEL
    whole = (error**2 if stratified else sum(now)) / sum(later)
    whole = 1.0 if all(table[group] <= rows_tested.counts[group].rows for group in pair) else whole
    least, z_to_pass = TINY / max(min(rows), 0.5), z_score(family(1, design.look))
    figure = NormalApproximation(value, error, z, least=least, z_to_pass=z_to_pass)
    doubt = {group: part / sum(later) for group, part in zip(pair, later, strict=True)}
    return UndecidedFigure(
        figure, whole, comparisons, doubt if all(table[group] for group in pair) else {}
    )
