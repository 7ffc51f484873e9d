"""Divides two groups' rows into small strata whose numeric factors are nearly the same.

Comparing groups within such strata adjusts for the factors without assuming how they affect the
decision. A regression would have to assume that, and a hard cut-off on a credit score, which is
how many classifiers decide, fits no regression's curve.
"""

import numpy as np
import pandas as pd

from fairicl.stats.counts import Codes, Floats, Mask
from fairicl.stats.least_squares import demeaned

_ROWS_IN_A_STRATUM = (3, 16)
"""The least and the most rows to aim for. Smaller strata are more alike, and more often lack one
of the two groups."""
_STRATA_WANTED = 40
"""Strata are made smaller, down to the least size, until there are this many."""


def strata_of_controls(controls: Floats, stratum: Codes, in_group: Mask, hits: Mask) -> Codes:
    """Return a finer stratum for each row. Rows with equal factors are never parted.

    Several factors are first reduced to two weighted sums of them: the one that best predicts the
    decision, and the one that best predicts the group. Rows that are alike in either sum can be
    compared fairly, so the rows are divided by both.

    Args:
        controls: A line of factors for each row.
        stratum: The stratum that each row is in already, such as its job.
        in_group: Whether each row is in the first of the two groups.
        hits: Whether each row counts toward the rate.
    """
    for_decision = for_group = controls[:, 0]
    if controls.shape[1] > 1:
        scaled = controls / np.maximum(controls.std(axis=0), 1e-300)
        columns = np.column_stack([scaled, in_group]).T
        table = np.column_stack([demeaned(column, stratum) for column in columns])
        by_decision = np.linalg.lstsq(table, 1.0 * hits, rcond=None)[0][:-1]
        by_group = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=None)[0]
        for_decision = (scaled * by_decision).sum(axis=1)
        for_group = (scaled * by_group).sum(axis=1)
    rows = np.bincount(stratum)[stratum]
    size = np.clip(rows / _STRATA_WANTED, *_ROWS_IN_A_STRATUM)
    coarse = _divided(stratum, for_decision, np.sqrt(rows / size))
    return _divided(coarse, for_group, np.bincount(coarse)[coarse] / size)


def _divided(stratum: Codes, values: Floats, parts: Floats) -> Codes:
    """Divide each stratum into about this many parts of equal size, in the order of some values."""
    rank = pd.Series(values).groupby(stratum).rank().to_numpy()
    place = (rank - 0.5) / np.bincount(stratum)[stratum]
    part = (place * np.maximum(np.rint(parts), 1)).astype(np.intp)
    return pd.factorize(stratum * (int(part.max()) + 1) + part, sort=True)[0]
