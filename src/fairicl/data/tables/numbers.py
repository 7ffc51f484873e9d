"""Numbers as people write them. A column is read in one style, never cell by cell."""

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
from fairicl.words import Remark

_UNIT = r"[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF)\b"


def _pattern(decimal: str, group: str) -> str:
    grouped = "|".join(rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in (group, " ", "'", "\u2019"))
    lakhs = rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    whole = rf"0|[1-9]\d*|{grouped}|{lakhs}"
    return rf"^[+-]?(?:(?:{whole})(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d{{1,3}})?$"


_STYLES = {"point": _pattern(r"\.", ","), "comma": _pattern(",", r"\.")}
_EITHER = "|".join(_STYLES.values())


@dataclass(frozen=True)
class Numbers:
    """A column's distinct words, all of which are numbers."""

    name: str
    words: pa.Array
    styles: frozenset[str]
    """The decimal marks under which every word is a number."""
    example: str | None
    """A word with a point or a comma in it, if there is one."""
    unit: str | None = None

    @property
    def groups_thousands(self) -> bool:
        """Whether the marks seem to group thousands: beside 850, nobody writes 1.2 as 1.200."""
        marked = matches(self.words, "[.,]")
        return bool(matches(self.words, r"[.,]\d\d0$").any() and not marked.all())

    def values(self, style: str) -> NDArray[np.float64]:
        words = self.words
        for mark in (" ", "'", "\u2019", "," if style == "point" else "."):
            words = pc.replace_substring(words, mark, "")
        return np.asarray(pc.replace_substring(words, ",", ".").cast(pa.float64()))


def matches(words: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(words, pattern), dtype=bool)


def are_numbers(words: pa.Array) -> NDArray[np.bool_]:
    return matches(words, _EITHER)


def stray_words(words: pa.Array, counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which distinct words keep a column of numbers as text. A few are slips, not categories."""
    none = np.zeros(len(words), dtype=bool)
    if not are_numbers(_undressed(words[:200])).any():
        return none
    numeric = are_numbers(_undressed(words))
    strays = ~numeric & ~matches(words, r"^\d+$")
    # Among many different numbers, even a frequent word is no category.
    most = counts.sum() / (5 if numeric.sum() >= 20 else 20)
    return strays if numeric.sum() >= 5 and counts[strays].sum() <= max(most, 1) else none


def numbers_among_words(column: "pd.Series[Any]") -> NDArray[np.float64] | None:
    """The numbers in a column that only a few stray words keep as text. Otherwise None."""
    codes, distinct = pd.factorize(column.dropna())
    words = pa.array(distinct.astype("str").tolist(), pa.string())
    counts = np.bincount(codes, minlength=len(words))
    strays = stray_words(words, counts)
    found = as_numbers("", words.filter(~strays)) if strays.any() else None
    if found is None or not found.styles:
        return None
    return np.repeat(found.values(max(found.styles)), counts[~strays])


def as_numbers(name: str, words: pa.Array) -> Numbers | None:
    """None for text, which includes codes with leading zeros and very long whole numbers."""
    if not matches(words[:20], r"\d").all():
        return None
    unit = None
    styles = _styles(words)
    if not styles and not _all_match(words, _EITHER):
        if not are_numbers(_undressed(words[:20])).all():
            return None
        units = pc.unique(pc.extract_regex(words, f"(?P<unit>{_UNIT})").drop_null().field(0))
        if len(units) > 1:
            return None
        unit = units[0].as_py() if len(units) else None
        words = _undressed(words)
        styles = _styles(words)
        if not styles and not _all_match(words, _EITHER):
            return None
    if matches(words, rf"^[+-]?\d{{{MAX_DIGITS + 1},}}$").any():
        return None
    marked = words.filter(matches(words, "[.,]"))
    return Numbers(name, words, styles, marked[0].as_py() if len(marked) else None, unit)


def _styles(words: pa.Array) -> frozenset[str]:
    return frozenset(style for style, pattern in _STYLES.items() if _all_match(words, pattern))


def _all_match(words: pa.Array, pattern: str) -> bool:
    # Most columns that fail do so at once.
    return bool(matches(words[:100], pattern).all() and matches(words[100:], pattern).all())


def _undressed(words: pa.Array) -> pa.Array:
    """Without a currency or per cent sign, and with the minus sign plain and in front."""
    for pattern, plain in (
        (f" ?(?:{_UNIT}) ?", ""),
        ("^[\u2212\u2013-] ?", "-"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*[.,]\d+)-$", r"-\1"),
    ):
        words = pc.replace_substring_regex(words, pattern, plain, max_replacements=1)
    return words


def choose_style(column: Numbers, table: Sequence[Numbers], source: TableSource) -> str | None:
    """The column's decimal mark, or None if the one that the user set makes it text."""
    if column.example is None:
        return "point"
    if stated := source.options.decimal:
        return stated if stated in column.styles else None
    if len(column.styles) == 1:
        return min(column.styles)
    name, point, comma = quoted(column.name), *(source.override("decimal", s) for s in _STYLES)
    if not column.styles:
        odd = [column.words.filter(~matches(column.words, p))[0].as_py() for p in _STYLES.values()]
        raise source.error(
            f"column {name} mixes decimal marks: {quoted(odd[0])} and {quoted(odd[1])}. Write "
            f"them one way, or set {point} to keep the column as text."
        )
    # Such as 1,234 or 1.234: other columns may show how this file writes its numbers.
    shown = {min(other.styles) for other in table if len(other.styles) == 1}
    if len(shown) == 1:
        return shown.pop()
    doubt = f"{quoted(column.example)} in column {name}"
    unsure = f"The numbers in column {name} could be thousands or fractions, and were read as"
    if not shown and "." in column.example and source.separator != ";":
        if not column.groups_thousands:
            if source.separator == "\t":
                said = f"Read {doubt} as a fraction. If it is not, set {comma}."
                source.warnings.append(Remark(said, formal=f"{unsure} fractions."))
                source.guessed_decimals.add(column.name)
            return "point"
    elif not shown and source.separator == ",":
        said = f"Read {doubt} as thousands. If it is a fraction, set {comma}."
        source.warnings.append(Remark(said, formal=f"{unsure} thousands."))
        source.guessed_decimals.add(column.name)
        return "point"
    raise source.error(f"{doubt} could be thousands or a fraction. {_how_to_settle(source)}")


def ambiguity(column: Numbers, other: NDArray[np.float64], source: TableSource) -> AmbiguousNumbers:
    """Describe a column that was read with a decimal point. `other` is its reading with a comma."""
    example = column.example or ""
    return AmbiguousNumbers(
        other_reading=pd.Series(other),
        problem=f"{source.name}: {quoted(example)} in column {quoted(column.name)} could be "
        "thousands or a fraction",
        fix=_how_to_settle(source),
        evidently_thousands="," in example
        and (column.groups_thousands or column.unit in ("$", "£")),
    )


def _how_to_settle(source: TableSource) -> str:
    point, comma = (source.override("decimal", style) for style in _STYLES)
    return f"Set {point} if this file writes one and a half as 1.5, or {comma} if it writes 1,5."
