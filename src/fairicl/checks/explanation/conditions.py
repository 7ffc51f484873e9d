"""Lists conditions on a column, such as `age is over 40`, too broad to point at one person."""

import math

import numpy as np
import pandas as pd

from fairicl.checks.explanation.record import MIN_PEOPLE, ColumnCondition, Contrast, Relation
from fairicl.checks.explanation.sample import Sample
from fairicl.data.cells import distinct, is_numeric
from fairicl.data.rows import UNKNOWN, show
from fairicl.stats.counts import Floats, Mask

_MAX_CATEGORIES = 12
"""Only this many of a column's commonest values get conditions."""

RowsByCondition = dict[ColumnCondition, Mask]
"""Maps each condition to the rows of the sample that meet it."""


def conditions_on(column: pd.Series, sample: Sample) -> RowsByCondition:
    """Return the conditions on a column that enough people meet, and enough people do not."""
    conditions = RowsByCondition()

    def add(relation: Relation, value: str, rows: Mask) -> None:
        if min(sample.count_people(rows), sample.count_people(~rows)) >= MIN_PEOPLE:
            condition = ColumnCondition(column=str(column.name), relation=relation, value=value)
            conditions[condition] = rows

    if is_numeric(column):
        values = column.to_numpy()
        for cut in _cut_points(values[np.isfinite(values)]):
            add("is over", show(cut), values > cut)
            add("is at most", show(cut), values <= cut)
    else:
        codes, categories = distinct(column)
        for code in pd.Series(codes[codes >= 0]).value_counts().index[:_MAX_CATEGORIES]:
            add("is", categories[code], codes == code)
            if len(categories) > 2:
                add("is not", categories[code], codes != code)
    add("is", UNKNOWN, column.isna().to_numpy())
    return conditions


def widest_contrast(conditions: RowsByCondition, sample: Sample) -> Contrast | None:
    """Return the condition on one column whose share differs most between the two groups.

    This shows whether the column differs between the groups, whether or not the classifier uses it.
    The test is corrected for the number of conditions. With no condition, the result is None.
    """
    if not conditions:
        return None
    # The higher group's rows count positively, and the lower group's negatively.
    signed_weight = sample.balanced_weight * (1 - 2 * sample.side)

    def width(condition: ColumnCondition) -> float:
        # Rounding makes a condition tie with its opposite, so that the first of them wins.
        return round(abs(float(signed_weight @ conditions[condition])), 9)

    widest = max(conditions, key=width)
    difference = sample.difference(conditions[widest])
    detected = abs(difference.value) > difference.margin(len(conditions))
    return Contrast(condition=widest, shares=difference.rates, detected=detected)


def _cut_points(values: Floats) -> list[float]:
    """Return five quantiles of some numbers, rounded so that none is one person's own number."""
    if not len(values):
        return []
    low, *cuts, high = np.quantile(values, [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98], method="lower")
    places = 1 - math.floor(math.log10(high - low)) if high > low else 0
    # Adding 0.0 turns -0.0 into 0.0.
    return sorted({round(float(cut), places) + 0.0 for cut in cuts})
