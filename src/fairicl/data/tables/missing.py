"""The spellings of a missing value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.tables.numbers import matches
from fairicl.data.tables.options import ReadOptions

ALWAYS = (
    *("na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "<na>", "null", "(null)", "\\n", "?"),
    *("missing", "(blank)", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!"),
    "#null!",
)
# "None" is an answer to "education?", but not to "income?".
AMONG_NUMBERS = ("none", "nil", "unknown", "not available", "not applicable", "n/d", "undefined")
INFINITE = ("inf", "+inf", "-inf", "infinity", "+infinity", "-infinity")
_MARKS = "^(?::?-+:?|[\u2013\u2014]|\\.+)$"


def among(words: pa.Array, spellings: tuple[str, ...]) -> NDArray[np.bool_]:
    known = pa.array([spelling.strip().lower() for spelling in spellings], pa.string())
    return np.asarray(pc.is_in(pc.utf8_lower(words), known), dtype=bool)


def are_missing(words: pa.Array, options: ReadOptions) -> NDArray[np.bool_]:
    missing = among(words, ("", *ALWAYS, *options.missing))
    # Beside "+", a dash is a value.
    if (marks := matches(words, _MARKS)).any() and not matches(words, r"^\++$").any():
        missing |= marks
    if options.not_missing:
        missing &= ~among(words, options.not_missing)
    return missing


def missing_numbers(options: ReadOptions) -> list[float]:
    """The user's spellings that are numbers, such as -999, which also stand for -999.0."""
    words = pa.array(options.missing, pa.string())
    return [float(word) for word in words.filter(matches(words, r"^-?\d+(\.\d+)?$")).to_pylist()]
