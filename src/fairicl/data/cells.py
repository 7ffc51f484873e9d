"""Work on a column through its distinct values, so that the number of rows hardly matters."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import TRUTHS, show
from fairicl.errors import UsageError
from fairicl.words import few


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind == "f"


def distinct(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's position among the values that occur (-1 if missing), and their words."""
    codes, values = pd.factorize(column, sort=True)
    return codes, [show(value) for value in values.tolist()]


def reword(column: pd.Series, word_for: Callable[[str], str]) -> pd.Series:
    """The column as text, with each value replaced. Values with the same new word merge."""
    codes, words = distinct(column)
    merged, new_words = pd.factorize(pd.Index([word_for(w) for w in words], dtype="str"), sort=True)
    values = pd.Categorical.from_codes(np.append(merged, -1)[codes], categories=new_words)
    return pd.Series(values, index=column.index, name=column.name)


def fold(text: str) -> str:
    """The same for spellings that differ only in case, spacing or the form of a number."""
    try:
        return show(float(text))
    except ValueError:
        return " ".join(text.casefold().split())


def respeller(pairs: Sequence[tuple[str, str]]) -> Callable[[str], str]:
    """Maps any spelling of a pair's first word, or of its second, to the second."""
    exact = dict(pairs)
    loose: dict[str, str] = {}

    def word_for(text: str) -> str:
        if text in exact:
            return exact[text]
        if not loose:
            loose.update({fold(word): word for word in exact.values()})
            loose.update({fold(spelling): word for spelling, word in pairs})
        return loose.get(fold(text), text)

    return word_for


def as_numbers(column: pd.Series, where: str) -> pd.Series:
    """A column of other rows, which must be numeric since it was in the first table."""
    if is_numeric(column):
        return column
    codes, words = distinct(column)
    numbers = pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").to_numpy(np.float64)
    if texts := [repr(word) for word, n in zip(words, numbers, strict=True) if np.isnan(n)]:
        raise UsageError(
            f"The column {column.name!r} should hold numbers, but in {where} it holds "
            f"{few(texts, 3)}. Correct or empty those cells."
        )
    return pd.Series(np.append(numbers, np.nan)[codes], index=column.index, name=column.name)


def spellings(value: object) -> tuple[str, ...]:
    """The folded words that a value from the config may stand for."""
    return TRUTHS[value] if isinstance(value, bool) else (fold(show(value)),)


def position(value: object, words: Sequence[str]) -> int | None:
    """Where a value from the config is among a column's words."""
    if value in words:
        return words.index(value)
    folded = [fold(word) for word in words]
    return next((folded.index(s) for s in spellings(value) if s in folded), None)


def holds(column: pd.Series, values: Iterable[object]) -> NDArray[np.bool_]:
    """Which rows hold one of the values."""
    wanted = {spelling for value in values for spelling in spellings(value)}
    codes, words = distinct(column)
    return np.array([*(fold(word) in wanted for word in words), False])[codes]
