"""From what a user typed to a table's own column or value."""

import re
import unicodedata
from typing import Any

import pandas as pd

from fairicl.data.rows import TRUTHS, show
from fairicl.errors import UsageError, suggest

_MOST_SUGGESTED = 2_000


def find_column(frame: pd.DataFrame, name: object, key: str) -> str:
    """The column of this name, whatever its letter case and spaces. `key` names the setting."""
    wanted, names = show(name), [str(column) for column in frame.columns]
    if wanted in names:
        return wanted
    repeats = ((column, re.fullmatch(r"(.+) column \d+_*", column)) for column in names)
    copies = [column for column, m in repeats if m and _squeezed(m[1]) == _squeezed(wanted)]
    if len(copies) > 1:
        choices = " or ".join(column.replace(" ", "_") for column in copies)
        raise UsageError(
            f"{key}: the header repeats {wanted!r}, and those columns differ. Name one of them as "
            f"{choices}, or rename them in the file."
        )
    for fold in (_folded, _squeezed):
        found = [column for column in names if fold(column) == fold(wanted)]
        if len(found) == 1:
            return found[0]
        if found:
            choices = " or ".join(map(repr, found))
            raise UsageError(f"{key}: {wanted!r} could be the column {choices}. Spell it exactly.")
    raise UsageError(f"{key}: the table has no column {wanted!r}. {suggest(wanted, names)}")


def find_value(column: "pd.Series[Any]", value: object, key: str) -> str:
    """The column's own word for a value, which a command line may have turned into any type."""
    wanted = show(value)
    words = [show(cell) for cell in column.dropna().unique().tolist()]
    if wanted in words:
        return wanted
    found = [word for word in words if _folded(word) == _folded(wanted)]
    if not found and (number := _number(wanted)) is not None:
        found = [word for word in words if _number(word) == number]
    # Only in a column of yes and no: elsewhere "F" and "1" mean other things.
    if not found and all(_folded(word) in TRUTHS[True] + TRUTHS[False] for word in words):
        for truth in TRUTHS.values():
            if _folded(wanted) in truth:
                found = [word for word in words if _folded(word) in truth]
    if len(found) == 1:
        return found[0]
    where = "the column" if column.name is None else f"column {column.name!r}"
    if found:
        choices = " or ".join(map(repr, found))
        raise UsageError(f"{key}: {wanted!r} could be {choices} in {where}. Spell it exactly.")
    hint = suggest(wanted, sorted(words[:_MOST_SUGGESTED])) if words else "It is empty."
    raise UsageError(f"{key}: {where} has no value {wanted!r}. {hint}")


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _squeezed(text: str) -> str:
    return re.sub(r"[ _-]", "", _folded(text))


def _number(text: str) -> tuple[float, str] | None:
    """Comparable by value. Long codes keep their digits, which a float would round."""
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text.strip()):
        return None
    return float(text), text if abs(float(text)) >= 1e15 else ""
