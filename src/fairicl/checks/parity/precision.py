"""Works out how much more precise the inconclusive ratios would be with more rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import Counts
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


def approximate_from_interval(
    ratio: Ratio, tested: PredictionSet, table_growth: float
) -> UndecidedFigure | None:
    """Approximate an inconclusive ratio by its interval alone, if that is finite."""
    if ratio.verdict != "inconclusive" or not 0 < ratio.low < ratio.high < math.inf:
        return None
    comparisons, look = math.comb(len(tested.health.judged), 2) or 1, tested.design.look
    z = z_score(family(comparisons, look))
    error = math.log(ratio.high / ratio.low) / (2 * z)
    figure = NormalApproximation(
        math.log(ratio.value), error, z, z_to_pass=z_score(family(1, look))
    )
    return UndecidedFigure(figure, table_growth, comparisons)


class _LogRate(NamedTuple):
    """Holds the logarithm of a group's rate, the variance of that, and the rows that it is over."""

    value: float
    variance: float
    rows: float


def _approximate(
    tested: PredictionSet, ratio: Ratio, table: dict[str, float], *, impact: bool
) -> UndecidedFigure:
    """Approximate a ratio on the log scale. `table` has the rows that each group could give."""
    metric, design, pair = ratio.name, tested.design, (ratio.group, ratio.reference)
    of_negatives = impact and design.adverse
    variances_in_table, rates = [], []
    for group in pair:
        counts, scale = tested.counts[group], _scale_to_table(tested, group, metric, table[group])
        rates.append(_log_rate(metric, counts, (1.0, 1.0), of_negatives=of_negatives))
        in_table = _log_rate(metric, counts, scale, of_negatives=of_negatives)
        variances_in_table.append(in_table.variance)
    top, bottom = rates
    variance, variance_in_table = top.variance + bottom.variance, sum(variances_in_table)

    comparisons = math.comb(len(tested.health.judged), 2) or 1
    z = z_score(family(comparisons, design.look))
    value, error = top.value - bottom.value, math.sqrt(variance)
    if ratio.low > 0 and ratio.high < math.inf:
        value, error = math.log(ratio.value), math.log(ratio.high / ratio.low) / (2 * z)
    figure = NormalApproximation(
        value,
        error,
        z,
        least=TINY / max(min(top.rows, bottom.rows), 0.5),
        z_to_pass=z_score(family(1, design.look)),
    )

    if all(table[group] <= tested.counts[group].rows for group in pair):
        table_growth = 1.0
    elif design.basis == "population" and metric not in WITHIN_LABEL:
        table_growth = error**2 / variance_in_table
    else:
        # Weights and repeated people widen the whole table's interval as they do this one.
        table_growth = variance / variance_in_table
    variance_shares = {}
    if all(table[group] for group in pair):
        for group, own_variance in zip(pair, variances_in_table, strict=True):
            variance_shares[group] = own_variance / variance_in_table
    return UndecidedFigure(figure, table_growth, comparisons, variance_shares)


def _confusion(metric: str, counts: Counts) -> tuple[int, int, int, int]:
    """Return (tp, fp, tn, fn). For "di", a row with no true label counts as truly negative."""
    no, yes = counts.unlabelled if metric == "di" else (0, 0)
    return counts.tp, counts.fp + yes, counts.tn + no, counts.fn


def _scale_to_table(
    tested: PredictionSet, group: str, metric: str, table_rows: float
) -> tuple[float, float]:
    """Return the factors by which the whole table would grow a group's negatives and positives."""
    counts, population = tested.counts[group], tested.design.population
    tp, fp, tn, fn = _confusion(metric, counts)
    if population and fp + tn and tp + fn:
        return population[group][0] / (fp + tn), population[group][1] / (tp + fn)
    growth = table_rows / max(counts.rows, 1)
    return growth, growth


def _log_rate(
    metric: str, counts: Counts, scale: tuple[float, float], *, of_negatives: bool
) -> _LogRate:
    """Return a group's log rate, once its truly negative and truly positive rows are scaled.

    If `of_negatives`, the rate is that of the negative answer.
    """
    (tp, fp, tn, fn), (negatives, positives) = _confusion(metric, counts), scale
    hits, rest = hits_and_rest(
        metric, tp * positives, fp * negatives, tn * negatives, fn * positives
    )
    if of_negatives:
        hits, rest = rest, hits
    # Half a row is added to each count, so that a zero count has a logarithm.
    rows, half_row = hits + rest, min(scale) / 2 or 0.5
    hits, rest = hits + half_row, rest + half_row
    if metric == "treatment":
        return _LogRate(math.log(hits / rest), 1 / hits + 1 / rest, rows)
    return _LogRate(math.log(hits / (hits + rest)), 1 / hits - 1 / (hits + rest), rows)
