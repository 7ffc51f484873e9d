"""Reads numbers as people write them. A column has one decimal mark for all of its cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.tables.guesses import AmbiguousNumbers
from fairicl.data.tables.raw import MAX_DIGITS
from fairicl.data.tables.source import TableSource, quoted
from fairicl.notices import Notice

_UNIT = r"[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF)\b"


def _number_pattern(decimal: str, thousands: str) -> str:
    """Return the pattern of a number with this decimal mark and this mark between thousands."""
    marks = (thousands, " ", "'", "\u2019")
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in marks)
    lakhs = rf"[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"
    whole = rf"0|[1-9]\d*|{grouped}|{lakhs}"
    return rf"^[+-]?(?:(?:{whole})(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d{{1,3}})?$"


_PATTERNS = {"point": _number_pattern(r"\.", ","), "comma": _number_pattern(",", r"\.")}
"""The pattern of a number under each decimal mark."""
_ANY_NUMBER = "|".join(_PATTERNS.values())


@dataclass(frozen=True)
class NumberWords:
    """Holds a column's distinct words, all of which are numbers."""

    name: str
    words: pa.Array
    decimal_marks: frozenset[str]
    """Those of "point" and "comma" under which every word is a number."""
    example: str | None
    """A word with a point or a comma in it, if there is one."""
    unit: str | None = None
    """The currency or per cent sign that was removed from the words."""

    @property
    def groups_thousands(self) -> bool:
        """Say whether the marks seem to group thousands: beside 850, nobody writes 1.2 as 1.200."""
        has_mark = matches(self.words, "[.,]")
        return bool(matches(self.words, r"[.,]\d\d0$").any() and not has_mark.all())

    def values(self, decimal_mark: str) -> NDArray[np.float64]:
        """Return each word's number under a decimal "point" or "comma"."""
        words = self.words
        for thousands in (" ", "'", "\u2019", "," if decimal_mark == "point" else "."):
            words = pc.replace_substring(words, thousands, "")
        return np.asarray(pc.replace_substring(words, ",", ".").cast(pa.float64()))


def matches(words: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Return, for each word, whether the pattern is found in it."""
    return np.asarray(pc.match_substring_regex(words, pattern), dtype=bool)


def as_numbers(name: str, words: pa.Array) -> NumberWords | None:
    """Return a column's distinct words as numbers, or None if the column is text.

    Codes with leading zeros are text, and so are whole numbers too long for a float.
    """
    if not matches(words[:20], r"\d").all():
        return None
    unit = None
    decimal_marks = _fitting_decimal_marks(words)
    if not decimal_marks and not _all_match(words, _ANY_NUMBER):
        if not _are_numbers(words[:20]).all():
            return None
        units = pc.unique(pc.extract_regex(words, f"(?P<unit>{_UNIT})").drop_null().field(0))
        if len(units) > 1:
            return None
        unit = units[0].as_py() if len(units) else None
        words = _without_units(words)
        decimal_marks = _fitting_decimal_marks(words)
        if not decimal_marks and not _all_match(words, _ANY_NUMBER):
            return None
    if matches(words, rf"^[+-]?\d{{{MAX_DIGITS + 1},}}$").any():
        return None
    with_mark = words.filter(matches(words, "[.,]"))
    example = with_mark[0].as_py() if len(with_mark) else None
    return NumberWords(name, words, decimal_marks, example, unit)


def stray_words(words: pa.Array, counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return a mask of the distinct words that keep a column of numbers from being read as such.

    `counts` gives the rows that hold each word. Words in many rows are categories, and no strays.
    """
    no_strays = np.zeros(len(words), dtype=bool)
    if not _are_numbers(words[:200]).any():
        return no_strays
    numeric = _are_numbers(words)
    strays = ~numeric & ~matches(words, r"^\d+$")
    # Among many different numbers, even a frequent word is no category.
    max_rows = counts.sum() / (5 if numeric.sum() >= 20 else 20)
    return strays if numeric.sum() >= 5 and counts[strays].sum() <= max(max_rows, 1) else no_strays


def numbers_among_words(column: "pd.Series[Any]") -> NDArray[np.float64] | None:
    """Return the numbers in a column that only a few stray words keep as text, or else None."""
    codes, distinct = pd.factorize(column.dropna())
    words = pa.array(distinct.astype("str").tolist(), pa.string())
    counts = np.bincount(codes, minlength=len(words))
    strays = stray_words(words, counts)
    numbers = as_numbers("", words.filter(~strays)) if strays.any() else None
    if numbers is None or not numbers.decimal_marks:
        return None
    decimal_mark = "point" if "point" in numbers.decimal_marks else "comma"
    return np.repeat(numbers.values(decimal_mark), counts[~strays])


def choose_decimal_mark(
    column: NumberWords, all_columns: Sequence[NumberWords], source: TableSource
) -> str | None:
    """Return the column's decimal mark, or None if the mark that the user set makes it text.

    A mark that had to be guessed is recorded in `source`. Where no guess is safe, this raises.
    """
    if column.example is None:
        return "point"
    if stated := source.options.decimal:
        return stated if stated in column.decimal_marks else None
    if len(column.decimal_marks) == 1:
        return min(column.decimal_marks)
    if not column.decimal_marks:
        not_point, not_comma = (
            quoted(column.words.filter(~matches(column.words, pattern))[0].as_py())
            for pattern in _PATTERNS.values()
        )
        raise source.error(
            f"column {quoted(column.name)} mixes decimal marks: {not_point} and {not_comma}. Write "
            f"them one way, or set {source.override('decimal', 'point')} to keep them as text."
        )
    # The numbers are like 1,234 or 1.234. Other columns may show how this file writes them.
    evident = {min(other.decimal_marks) for other in all_columns if len(other.decimal_marks) == 1}
    if len(evident) == 1:
        return evident.pop()
    if not evident and "." in column.example and source.separator != ";":
        if not column.groups_thousands:
            if source.separator == "\t":
                _warn_of_guess(column, "fractions", source)
            return "point"
    elif not evident and source.separator == ",":
        _warn_of_guess(column, "thousands", source)
        return "point"
    raise source.error(f"{_ambiguity(column)}. {_how_to_settle(source)}")


def describe_ambiguity(
    column: NumberWords, with_decimal_comma: NDArray[np.float64], source: TableSource
) -> AmbiguousNumbers:
    """Describe a column that was read with a decimal point, given its rows' other reading."""
    has_comma = "," in (column.example or "")
    return AmbiguousNumbers(
        other_reading=pd.Series(with_decimal_comma),
        problem=f"{source.name}: {_ambiguity(column)}",
        fix=_how_to_settle(source),
        evidently_thousands=has_comma and (column.groups_thousands or column.unit in ("$", "£")),
    )


def _warn_of_guess(column: NumberWords, reading: str, source: TableSource) -> None:
    """Record that a column's numbers were guessed to be "thousands" or "fractions"."""
    source.guessed_decimals.add(column.name)
    source.warnings.append(
        Notice(
            "decimal_mark_guessed",
            f"The numbers in column {quoted(column.name)} could be thousands or fractions, and "
            f"were read as {reading}.",
            private=f"One of them is {quoted(column.example or '')}.",
            fix=f"If they are not {reading}, set {source.override('decimal', 'comma')}.",
        )
    )


def _ambiguity(column: NumberWords) -> str:
    example = quoted(column.example or "")
    return f"{example} in column {quoted(column.name)} could be thousands or a fraction"


def _how_to_settle(source: TableSource) -> str:
    point, comma = source.override("decimal", "point"), source.override("decimal", "comma")
    return f"Set {point} if this file writes one and a half as 1.5, or {comma} if it writes 1,5."


def _are_numbers(words: pa.Array) -> NDArray[np.bool_]:
    """Return, for each word, whether it is a number under either decimal mark, units aside."""
    return matches(_without_units(words), _ANY_NUMBER)


def _fitting_decimal_marks(words: pa.Array) -> frozenset[str]:
    return frozenset(mark for mark, pattern in _PATTERNS.items() if _all_match(words, pattern))


def _all_match(words: pa.Array, pattern: str) -> bool:
    # Most columns that fail do so at once.
    return bool(matches(words[:100], pattern).all() and matches(words[100:], pattern).all())


def _without_units(words: pa.Array) -> pa.Array:
    """Remove a currency or per cent sign, and write any negative number with "-" in front."""
    for pattern, plain in (
        (f" ?(?:{_UNIT}) ?", ""),
        ("^[\u2212\u2013-] ?", "-"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*[.,]\d+)-$", r"-\1"),
    ):
        words = pc.replace_substring_regex(words, pattern, plain, max_replacements=1)
    return words
