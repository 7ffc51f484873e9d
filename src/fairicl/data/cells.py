"""Matches, converts and rewrites the cells of a column.

The functions here work on a column's distinct values, so the number of rows hardly affects their
speed. A *word* is a distinct value as text.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import TRUTHS, show
from fairicl.errors import UsageError
from fairicl.words import few


def is_numeric(column: pd.Series) -> bool:
    """Return whether a tidied column holds numbers. Tidying makes every such column float64."""
    return column.dtype.kind == "f"


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Factorize a column.

    Returns:
        Each row's index among the distinct values, which is -1 for a missing cell, and those
        values as text, in the column's sort order.
    """
    codes, values = pd.factorize(column, sort=True)
    return codes, [show(value) for value in values.tolist()]


def reword(column: pd.Series, word_for: Callable[[str], str]) -> pd.Series:
    """Return a text column in which each value is replaced by `word_for(value)`.

    Values that get the same new word become one category. Missing cells stay missing.
    """
    codes, words = distinct(column)
    replacements = pd.Index([word_for(word) for word in words], dtype="str")
    new_codes, new_words = pd.factorize(replacements, sort=True)
    values = pd.Categorical.from_codes(np.append(new_codes, -1)[codes], categories=new_words)
    return pd.Series(values, index=column.index, name=column.name)


def fold(text: str) -> str:
    """Normalize a text for comparison, ignoring case, spacing and the form of a number."""
    try:
        return show(float(text))
    except ValueError:
        return " ".join(text.casefold().split())


def respeller(pairs: Sequence[tuple[str, str]]) -> Callable[[str], str]:
    """Return a function that gives a text its standard spelling.

    Args:
        pairs: Each pair holds a spelling and its standard word. A text that matches either of the
            two, ignoring case and spacing, becomes the standard word. Any other text is unchanged.
    """
    exact = dict(pairs)
    normalized: dict[str, str] = {}

    def word_for(text: str) -> str:
        if text in exact:
            return exact[text]
        # Most texts match exactly, so this table is only built when one does not.
        if not normalized:
            normalized.update({fold(word): word for word in exact.values()})
            normalized.update({fold(spelling): word for spelling, word in pairs})
        return normalized.get(fold(text), text)

    return word_for


def as_numbers(column: pd.Series, where: str) -> pd.Series:
    """Convert a column of further rows to numbers, because it was numeric in the first table.

    Raises:
        UsageError: If a cell is not a number. `where` names the rows' origin in the message.
    """
    if is_numeric(column):
        return column
    codes, words = distinct(column)
    numbers = pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").to_numpy(np.float64)
    texts = [repr(word) for word, number in zip(words, numbers, strict=True) if np.isnan(number)]
    if texts:
        raise UsageError(
            f"The column {column.name!r} should hold numbers, but in {where} it holds "
            f"{few(texts, 3)}. Correct or empty those cells."
        )
    return pd.Series(np.append(numbers, np.nan)[codes], index=column.index, name=column.name)


def spellings(value: object) -> tuple[str, ...]:
    """Return the normalized texts that a config value may mean: "yes", "y" and so on for True."""
    return TRUTHS[value] if isinstance(value, bool) else (fold(show(value)),)


def position(value: object, words: Sequence[str]) -> int | None:
    """Return the index of the word that a config value means, or None if there is no such word.

    An exact match is preferred. Otherwise case, spacing and the form of a number are ignored.
    """
    if value in words:
        return words.index(value)
    normalized = [fold(word) for word in words]
    for spelling in spellings(value):
        if spelling in normalized:
            return normalized.index(spelling)
    return None


def holds(column: pd.Series, values: Iterable[object]) -> NDArray[np.bool_]:
    """Return a mask of the rows whose cell is one of these config values, in any spelling."""
    wanted = {spelling for value in values for spelling in spellings(value)}
    codes, words = distinct(column)
    matches = [fold(word) in wanted for word in words]
    # A missing cell has the code -1, which picks the False at the end.
    return np.array([*matches, False])[codes]
