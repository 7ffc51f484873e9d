"""Finds the column or the value of a table that a user's words refer to."""

import re
import unicodedata
from typing import Any

import pandas as pd

from fairicl.data.rows import TRUTHS, show
from fairicl.errors import UsageError, suggest

_MAX_VALUES_TO_SUGGEST_FROM = 2_000


def find_column(frame: pd.DataFrame, name: object, key: str) -> str:
    """Return the frame's own name for a column, whatever the letter case and spaces of `name`.

    `key` is the setting that gave the name. It starts the message if no one column matches.
    """
    wanted, names = show(name), [str(column) for column in frame.columns]
    if wanted in names:
        return wanted
    copies = [column for column in names if _is_copy_of(column, wanted)]
    if len(copies) > 1:
        choices = " or ".join(column.replace(" ", "_") for column in copies)
        raise UsageError(
            f"{key}: the header repeats {wanted!r}, and those columns differ. Name one of them as "
            f"{choices}, or rename them in the file."
        )
    for fold in (_folded, _squeezed):
        matching = [column for column in names if fold(column) == fold(wanted)]
        if len(matching) == 1:
            return matching[0]
        if matching:
            choices = " or ".join(map(repr, matching))
            raise UsageError(f"{key}: {wanted!r} could be the column {choices}. Spell it exactly.")
    raise UsageError(f"{key}: the table has no column {wanted!r}. {suggest(wanted, names)}")


def find_value(column: "pd.Series[Any]", value: object, key: str) -> str:
    """Return the column's own spelling of a value, which may have been parsed into any type.

    `key` is the setting that gave the value. It starts the message if no one value matches.
    """
    wanted = show(value)
    words = [show(cell) for cell in column.dropna().unique().tolist()]
    if wanted in words:
        return wanted
    matching = [word for word in words if _folded(word) == _folded(wanted)]
    if not matching and (number := _number_key(wanted)) is not None:
        matching = [word for word in words if _number_key(word) == number]
    # True stands for "yes" only in a column of yes and no. Elsewhere "F" and "1" mean other things.
    if not matching and all(_folded(word) in TRUTHS[True] + TRUTHS[False] for word in words):
        for truth in TRUTHS.values():
            if _folded(wanted) in truth:
                matching = [word for word in words if _folded(word) in truth]
    if len(matching) == 1:
        return matching[0]
    where = "the column" if column.name is None else f"column {column.name!r}"
    if matching:
        choices = " or ".join(map(repr, matching))
        raise UsageError(f"{key}: {wanted!r} could be {choices} in {where}. Spell it exactly.")
    hint = suggest(wanted, sorted(words[:_MAX_VALUES_TO_SUGGEST_FROM])) if words else "It is empty."
    raise UsageError(f"{key}: {where} has no value {wanted!r}. {hint}")


def _is_copy_of(column: str, name: str) -> bool:
    """Say whether `column` is like "age column 3", which the reader calls a repeated "age"."""
    match = re.fullmatch(r"(.+) column \d+_*", column)
    return match is not None and _squeezed(match[1]) == _squeezed(name)


def _folded(text: str) -> str:
    """Return the text in lower case, with plain characters and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _squeezed(text: str) -> str:
    """Return the folded text without any spaces, underscores or hyphens."""
    return re.sub(r"[ _-]", "", _folded(text))


def _number_key(text: str) -> tuple[float, str] | None:
    """Return a key under which equal numbers are equal, or None if the text is no number.

    A long code keeps its digits in the key, since a float would round them.
    """
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text.strip()):
        return None
    return float(text), text if abs(float(text)) >= 1e15 else ""
