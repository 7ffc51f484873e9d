"""Holds the columns that may be blamed for a gap, and finds those that a surrogate cannot use."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pandas as pd

from fairicl.checks.explanation.record import LeftOut
from fairicl.data.cells import is_numeric
from fairicl.data.features import free_text_columns, is_id_like
from fairicl.data.tables.numbers import numbers_among_words
from fairicl.stats.counts import Mask

_MIN_AGREEMENT = 0.95
"""A column follows from the decision if it agrees with this share of the rows of each answer."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """Holds the columns among which a gap is to be split.

    Attributes:
        frame: The tidy columns, with a line for each prediction, in the predictions' order.
        protected: The names of the columns that hold the group.
        known: Whether these columns are known to be what the classifier was given.
        left_out: The reason for each column that is not in `frame`, by the column's name.
        is_audit: Whether the predictions were made elsewhere.
    """

    frame: pd.DataFrame
    protected: Collection[str]
    known: bool
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    is_audit: bool = False


def learnable_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, LeftOut]]:
    """Return the columns that a surrogate can learn from, and why each other one is left out."""
    frame = pd.DataFrame({name: _without_stray_words(column) for name, column in frame.items()})
    texts = free_text_columns(frame)
    left_out: dict[str, LeftOut] = {}
    for name, column in frame.items():
        mostly_distinct = not is_numeric(column) and column.nunique() > max(column.count() / 2, 20)
        if name in texts:
            left_out[str(name)] = "text"
        elif mostly_distinct or is_id_like(column, str(name)):
            left_out[str(name)] = "identifier"
    return frame.drop(columns=list(left_out)), left_out


def follows_from_decision(column: pd.Series, is_positive: Mask) -> bool:
    """Return whether a column seems to have been filled in after the decision.

    Such a column is blank for just one of the answers, as a reason for refusal is. Or it is 0 for
    just the negative answer, as the amount of an offer is.
    """
    is_blank = column.isna().to_numpy()
    patterns = [is_blank, ~is_blank]
    if is_numeric(column) and column.nunique() > 2:
        patterns.append((column.fillna(0) != 0).to_numpy())
    return any(
        min(pattern[is_positive].mean(), 1 - pattern[~is_positive].mean()) >= _MIN_AGREEMENT
        for pattern in patterns
    )


def _without_stray_words(column: pd.Series) -> pd.Series:
    """Return a column of mostly numbers as numbers, in which "about 2500" is missing.

    Otherwise one such value would turn a column of incomes into text, and so into identifiers.
    """
    if is_numeric(column) or numbers_among_words(column) is None:
        return column
    numbers = pd.to_numeric(column.astype(object), errors="coerce").astype("float64")
    return numbers if numbers.count() > column.count() / 2 else column
