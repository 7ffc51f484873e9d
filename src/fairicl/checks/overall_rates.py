"""Measures how often the classifier says yes, over all groups together.

A gap between groups also closes if nearly everyone is accepted, or rejected. These figures show
whether that is how a mitigation or a rule closed it.
"""

import math
from typing import NamedTuple

from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import Codes, Floats, flags, population_totals, positions
from fairicl.stats.intervals import divide
from fairicl.stats.names import Basis
from fairicl.stats.overall import Interval, cell_weights

BLIND_COLUMN = "positive_blind"
"""The column of predictions.csv with the original prompt's decisions when the group is masked."""
KEY_PREFIXES: dict[Basis, str] = {"sample": "", "population": "population_"}
RATE_KEYS = ("positive_rate", "precision", "population_positive_rate", "population_precision")
"""The keys of metrics.json that every comparison repeats for its two runs."""
_UNANSWERED = {
    "sample": "no row has a usable answer",
    "population": "a group x label cell has no answered row to reweight",
}


class OverallRates(NamedTuple):
    """Holds the overall figures of one set of decisions, on one mix of people.

    Attributes:
        positive_rate: The share of the answered rows that got the positive label.
        precision: The share of those that are truly positive, or None without true labels.
        blind_agreement: The share of the decisions that equal the blind ones, or None if no blind
            decisions were recorded.
    """

    positive_rate: Interval
    precision: float | None
    blind_agreement: Interval | None


def overall_rates(rows: PredictionSet) -> dict[Basis, OverallRates]:
    """Return the figures as sampled and in the population, or nothing if there are no decisions."""
    return _measure(rows, rows.coded.prediction) if rows.design.has_decisions else {}


def overall_rates_before(rows: PredictionSet) -> dict[Basis, OverallRates]:
    """Return the same figures without the mitigation, or nothing if those were not recorded."""
    table = rows.predictions
    if "prediction_before" not in table or not rows.design.has_decisions:
        return {}
    if "positive_before" in table:
        return _measure(rows, flags(table["positive_before"]))
    # A comparison assesses the new run's rows under the old run's labels, which may be other words.
    return _measure(rows, positions(table["prediction_before"], rows.design.classes, strict=False))


def overall_metrics(rows: PredictionSet) -> FlatMetrics:
    """Return the keys of metrics.json that give the figures, with and without any mitigation."""
    flat = FlatMetrics()
    for suffix, measure in (("", overall_rates), ("_before", overall_rates_before)):
        for basis, rates in rows.once(measure).items():
            prefix, unanswered = KEY_PREFIXES[basis], _UNANSWERED[basis]
            flat.put_interval(f"{prefix}positive_rate{suffix}", rates.positive_rate, unanswered)
            if rates.precision is not None:
                reason = "no row with a true label got the positive label"
                if math.isnan(rates.positive_rate.value):
                    reason = unanswered
                flat.put(f"{prefix}precision{suffix}", rates.precision, reason)
            if rates.blind_agreement is not None:
                reason = "too few rows have both a decision and a blind one"
                flat.put_interval(f"{prefix}blind_agreement{suffix}", rates.blind_agreement, reason)
    return flat


def _measure(rows: PredictionSet, decisions: Codes) -> dict[Basis, OverallRates]:
    """Measure some decisions about the rows. Each is 1, 0, or -1 where there is no answer."""
    answered = decisions >= 0
    positive_rates = rows.share(decisions == 1, answered)
    precisions = _precisions(rows, decisions) if rows.labelled else (None, None)
    agreements: tuple[Interval | None, Interval | None] = (None, None)
    if BLIND_COLUMN in rows.predictions:
        blind = flags(rows.predictions[BLIND_COLUMN])
        agreements = rows.share(decisions == blind, answered & (blind >= 0))
    return {
        basis: OverallRates(positive_rates[i], precisions[i], agreements[i])
        for i, basis in enumerate(KEY_PREFIXES)
    }


def _precisions(rows: PredictionSet, decisions: Codes) -> tuple[float, float]:
    """Return the precision among the rows with a true label: as sampled, and in the population."""
    coded, decisions = rows.coded.where(rows.coded.has_label), decisions[rows.coded.has_label]
    selected = coded.cell_totals(decisions == 1)

    def precision(totals: Floats) -> float:
        return divide(float(totals[:, 1].sum()), float(totals.sum()))

    weights = cell_weights(coded.cell_totals(decisions >= 0), population_totals(coded, rows.design))
    if weights is None:
        return precision(selected), math.nan
    return precision(selected), precision(selected * weights.reshape(selected.shape))
