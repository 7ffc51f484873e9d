"""Recognises the spellings of a missing value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.missing_words import ALWAYS_MISSING
from fairicl.data.tables.numbers import matches
from fairicl.data.tables.options import ReadOptions

AMONG_NUMBERS = ("none", "nil", "unknown", "not available", "not applicable", "n/d", "undefined")
"""These mean "missing" only in a column of numbers: "None" is an answer to "education?"."""
INFINITE = ("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity")
_DASHES_OR_DOTS = "^(?::?-+:?|[\u2013\u2014]|\\.+)$"


def is_one_of(words: pa.Array, spellings: tuple[str, ...]) -> NDArray[np.bool_]:
    """Return, for each word, whether it is one of the spellings in any letter case."""
    lower_case = pa.array([spelling.strip().lower() for spelling in spellings], pa.string())
    return np.asarray(pc.is_in(pc.utf8_lower(words), lower_case), dtype=bool)


def are_missing(words: pa.Array, options: ReadOptions) -> NDArray[np.bool_]:
    """Return, for each of a column's distinct words, whether it stands for a missing value."""
    missing = is_one_of(words, ("", *ALWAYS_MISSING, *options.missing))
    dashes = matches(words, _DASHES_OR_DOTS)
    # Beside "+", a dash is a value.
    if dashes.any() and not matches(words, r"^\++$").any():
        missing |= dashes
    if options.not_missing:
        missing &= ~is_one_of(words, options.not_missing)
    return missing


def missing_numbers(options: ReadOptions) -> list[float]:
    """Return the user's spellings that are numbers, so that -999 also stands for -999.0."""
    words = pa.array(options.missing, pa.string())
    return [float(word) for word in words.filter(matches(words, r"^-?\d+(\.\d+)?$")).to_pylist()]
