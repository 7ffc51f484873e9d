"""Conditions on a column, such as `age is over 40`, that are too broad to point at a person."""

import math

import numpy as np
import pandas as pd

from fairicl.checks.explanation.record import FEWEST_PEOPLE, ColumnCondition, Contrast, Relation
from fairicl.checks.explanation.sample import Sample
from fairicl.data.cells import distinct, is_numeric
from fairicl.data.rows import UNKNOWN, show
from fairicl.stats.counts import Floats, Mask

_MOST_WORDS = 12

Conditions = dict[ColumnCondition, Mask]


def conditions(column: pd.Series, sample: Sample) -> Conditions:
    """Each with the sample's rows that meet it."""
    name, found = str(column.name), Conditions()

    def add(relation: Relation, value: str, rows: Mask) -> None:
        if min(sample.people(rows), sample.people(~rows)) >= FEWEST_PEOPLE:
            found[ColumnCondition(column=name, relation=relation, value=value)] = rows

    if is_numeric(column):
        values = column.to_numpy()
        for cut in _cuts(values[np.isfinite(values)]):
            add("is over", show(cut), values > cut)
            add("is at most", show(cut), values <= cut)
    else:
        codes, words = distinct(column)
        for code in pd.Series(codes[codes >= 0]).value_counts().index[:_MOST_WORDS]:
            add("is", words[code], codes == code)
            if len(words) > 2:
                add("is not", words[code], codes != code)
    add("is", UNKNOWN, column.isna().to_numpy())
    return found


def _cuts(values: Floats) -> list[float]:
    """Quantiles, rounded so that none is one person's own number."""
    if not len(values):
        return []
    low, *cuts, high = np.quantile(values, [0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98], method="lower")
    places = 1 - math.floor(math.log10(high - low)) if high > low else 0
    return sorted({round(float(cut), places) + 0.0 for cut in cuts})


def contrast(found: Conditions, sample: Sample) -> Contrast | None:
    """Whether a column differs between the groups, whatever the classifier makes of it."""
    if not found:
        return None
    signed = sample.balanced_weight * (1 - 2 * sample.side)
    widest = max(found, key=lambda condition: round(abs(float(signed @ found[condition])), 9))
    difference = sample.difference(found[widest])
    detected = abs(difference.value) > difference.margin(len(found))
    return Contrast(condition=widest, shares=difference.rates, detected=detected)
