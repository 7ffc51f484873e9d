"""Works out how far the people of unknown group, who are left out, could move a ratio."""

import math

import numpy as np
import pandas as pd

from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import population_totals


def positive_share(lines: pd.DataFrame, positive: str) -> float | None:
    """Return the share of some answered lines that are positive, or None if none is answered."""
    if lines.empty or not (answered := lines["status"] == "ok").any():
        return None
    weights = lines["weight"][answered] if "weight" in lines else None
    return float(np.average(lines["prediction"][answered] == positive, weights=weights))


def range_with_unknown(ratio: Ratio, rows: PredictionSet) -> tuple[float, float] | None:
    """Return the least and the greatest disparate impact that the unknown groups could give.

    At one extreme, everyone of unknown group who was selected is in the reference group, and all
    the others are in the compared group. At the other extreme it is the reverse. If they were never
    decided on, every share of them that could have been selected is tried. The result is None if
    nobody was left out.
    """
    design, ungrouped = rows.design, rows.design.ungrouped
    known_groups = set(ratio.groups) <= set(design.groups)
    if ungrouped is None or not known_groups or not all(map(math.isfinite, ratio.rates)):
        return None
    totals = population_totals(rows.asked.without_labels(), design).sum(axis=1)
    sizes = [totals[design.groups.index(group)] / totals.sum() for group in ratio.groups]
    share = ungrouped.weight_share or ungrouped.rows / ungrouped.of
    unknown = share / (1 - share)
    known = ungrouped.positive_share
    selected = unknown * (np.linspace(0, 1, 101) if known is None else np.array([known]))
    lowest, highest = [], []
    for rate, size in zip(ratio.rates, sizes, strict=True):
        lowest.append(rate * size / (size + unknown - selected))
        highest.append((rate * size + selected) / (size + selected))
    with np.errstate(divide="ignore", invalid="ignore"):
        least, most = np.fmin.reduce(lowest[0] / highest[1]), np.fmax.reduce(highest[0] / lowest[1])
    return float(least), float(most)
