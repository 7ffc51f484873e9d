"""What a row counts for: its sampling weight, and the person that it is about."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, is_numeric
from fairicl.data.features import is_id_like
from fairicl.data.settings import ARGUMENTS, KEYS, adding_to, setting, setting_to
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

MOST_WITHOUT_ID = 0.05
MOST_REPEATS = 0.05
"""Up to this share of rows may repeat a person before the intervals are materially too narrow."""
MOST_IN_BOTH = 0.1
"""The share of a test file's rows that may also be in the pool, beyond those that chance gives."""
SEPARATE_TEST = "separate_test"
"""The check that a test file's rows are new. It matters only to a classifier that learns."""
_PERSON_ID = re.compile(
    r"(?i)(applicant|borrower|candidate|client|customer|defendant|employee|member|participant"
    r"|patient|person|respondent|student|subject|user)?[\W_]*id"
)


def as_numeric(
    column: pd.Series, key: str, key_format: str = KEYS, missing: Collection[str] = ()
) -> NDArray[np.float64]:
    """The numbers of the column that the setting `key` chose; NaN where missing.

    `missing` holds the user's own spellings of a missing value, which the advice must keep.
    """
    if is_numeric(column) or column.isna().all():
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    words = pd.Series(distinct(column)[1])
    texts = words[pd.to_numeric(words, errors="coerce").isna()].tolist() or words.tolist()
    found = few(map(repr, texts), 3)
    if key_format == ARGUMENTS:
        raise UsageError(f"{key} must be numbers, or None for no value, but it holds {found}.")
    fix = "Name another column, or correct those cells."
    if len(texts) <= 3 < len(words):
        fix = (
            f"If that stands for no value, add {adding_to(key_format, 'missing', texts, missing)}."
        )
    raise UsageError(f"{key} needs numbers, but {column.name!r} holds {found}. {fix}")


def read_weights(
    column: pd.Series,
    group: NDArray[np.object_],
    key_format: str = KEYS,
    missing: Collection[str] = (),
) -> tuple[NDArray[np.float64], list[Notice]]:
    """Each row's weight, and notes. The caller leaves out the rows of weight 0."""
    key = setting(key_format, "weight")
    weights = as_numeric(column, key, key_format, missing)
    faults = {"no weight": ~np.isfinite(weights), "a negative weight": weights < 0}
    for fault, rows in faults.items():
        if rows.any():
            raise UsageError(
                f"{key}: {fault} for {counted(int(rows.sum()))} "
                f"(row ids {few(column.index[rows], 5)}). Give each row a weight above 0, "
                "or 0 to leave it out."
            )
    kept = weights > 0
    notes: list[Notice] = []
    if not kept.all():
        if lost := sorted(set(group[~kept]) - set(group[kept])):
            raise UsageError(
                f"{key}: every row of {few(lost)} has weight 0, so nothing could be said of "
                "them. Give them weights, or take their rows out."
            )
        notes.append(Notice("zero_weights", f"Left out {counted(int((~kept).sum()))} of weight 0."))
    return weights, notes


def read_people(
    column: pd.Series, key_format: str = KEYS
) -> tuple[NDArray[np.object_], list[Notice]]:
    """Who each row is about, as text, and warnings. A row with no id is a person of its own."""
    codes, words = distinct(column)
    people = np.array([*words, ""], dtype=object)[codes]
    absent = column.index[codes < 0]
    if absent.empty:
        return people, []
    key = setting(key_format, "id")
    fact = f"no id for {len(absent):,} of {counted(len(column))} (row ids {few(absent, 5)})"
    if len(absent) > MOST_WITHOUT_ID * len(column):
        raise UsageError(
            f"{key}: {fact}, so it is unknown how many people there are. Give each row an id."
        )
    people[codes < 0] = [f"(no id, row {row})" for row in absent]
    alone = "Each counts as a person of its own."
    formal = f"There is no id for {len(absent):,} of {counted(len(column))}. {alone}"
    return people, [Notice("rows_without_id", formal, private=f"Row ids: {few(absent, 5)}.")]


def repeated_people(
    frame: pd.DataFrame, key_format: str = KEYS, *, ignore: Collection[str] = ()
) -> Notice | None:
    """A warning if people seem to repeat. `ignore` names columns that are known not to be ids."""
    names = [str(name) for name in frame if name not in ignore]
    if not names:
        return None
    once = frame[~frame.duplicated()]
    if len(once) < len(frame) and (ids := [n for n in names if is_id_like(once[n], n)]):
        name = next(filter(_PERSON_ID.fullmatch, ids), ids[0])
        repeats = len(frame) - len(once)
        fact = f"{repeats:,} of {counted(len(frame))} wholly repeat another, {name} included"
    elif ids := [n for n in names if _PERSON_ID.fullmatch(n) and not frame[n].dropna().is_unique]:
        name = ids[0]
        repeats = int(frame[name].dropna().duplicated().sum())
        fact = (
            f"{counted(len(frame))} hold only {counted(frame[name].nunique(), 'value')} of {name}"
        )
    else:
        return None
    reason = f"by {name}, {repeats:,} of {counted(len(frame))} repeat a person, and count as new"
    blocks = repeats > MOST_REPEATS * len(frame)
    return Notice(
        "independent" if blocks else "repeated_people",
        f"{fact}. Each row counts as a new person, so the intervals may be too narrow.",
        fix=f"To count each person once, add {setting_to(key_format, 'id', name)}. If that column "
        "does not name people, rename it.",
        reason=reason if blocks else "",
    )


def rows_in_both(pool: NDArray[np.integer], test: NDArray[np.integer]) -> list[Notice]:
    """Return a warning if many of a test file's rows are also in the pool, going by their hashes.

    A classifier makes few errors in any group on rows that it has learnt, so their error rates can
    look equal when those of new rows are not. In a table with few distinct rows, new people repeat
    the pool by chance, about as often as the pool's rows repeat each other.
    """
    repeats = int(np.isin(test, pool).sum())
    if repeats <= MOST_IN_BOTH * len(test):
        return []
    by_chance = pd.Series(pool).duplicated(keep=False).mean()
    count = f"{repeats:,} of the {counted(len(test))}"
    fact = (
        f"{count} in the test file are also among the rows that demonstrations come from, which "
        "may flatter the results."
    )
    if repeats <= (MOST_IN_BOTH + by_chance) * len(test):
        return [Notice("test_rows_in_pool", fact)]
    return [
        Notice(
            SEPARATE_TEST,
            fact,
            fix="Take those rows out of data.path, or set data.test_path=null to have it split.",
            reason=f"{count} in the test file were also learnt from",
        )
    ]
