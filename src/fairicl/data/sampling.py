"""Reads each row's sampling weight and person, and warns of rows that are not independent.

A `key_format` argument says whether messages name config keys, flags or Python arguments.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.features import is_id_like
from fairicl.data.settings import ARGUMENTS, KEYS, adding_to, setting, setting_to
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

MAX_SHARE_WITHOUT_ID = 0.05
"""Up to this share of rows may have an empty cell in the column of ids."""
MAX_REPEATED_SHARE = 0.05
"""Up to this share of rows may repeat a person before the intervals are materially too narrow."""
MAX_OVERLAP_SHARE = 0.1
"""The share of a test file's rows that may also be in the pool, beyond those that chance gives."""
SEPARATE_TEST = "separate_test"
"""The code of the notice that a test file repeats too many of the pool's rows for a result to pass.
It matters only to a classifier that learns from the pool."""
_PERSON_ID = re.compile(
    r"(?i)(applicant|borrower|candidate|client|customer|defendant|employee|member|participant"
    r"|patient|person|respondent|student|subject|user)?[\W_]*id"
)
"""Matches the name of a column that is likely to hold people's ids."""


def find_sampling_columns(
    table: RecodedTable, spec: DataSpec, label: str, protected: Collection[str]
) -> dict[str, str]:
    """Return the columns that `data.weight` and `data.id` name, under "weight" and "id".

    Neither column may have another role. The exception is that `data.columns` may list the id,
    if the classifier is the user's own or if a check or a mitigation rewrites columns.
    """
    role_of = dict.fromkeys(table.columns(spec.columns, "data.columns"), "columns")
    role_of |= dict.fromkeys(protected, "protected")
    role_of[label] = "label"
    may_show_id = spec.verbatim or bool(spec.wanted)

    columns = {}
    for key, given_name in (("weight", spec.weight), ("id", spec.id)):
        if given_name is None:
            continue
        name = table.column(given_name, f"data.{key}")
        other_role = role_of.get(name)
        if other_role and not (may_show_id and key == "id" and other_role == "columns"):
            raise UsageError(
                f"{name!r} cannot be both data.{key} and in data.{other_role}. Take it out of one."
            )
        columns[key], role_of[name] = name, key
    return columns


def as_numeric(
    column: pd.Series, key: str, key_format: str = KEYS, missing: Collection[str] = ()
) -> NDArray[np.float64]:
    """Return a column's numbers, with NaN for a missing cell. Raise an error if it holds text.

    Args:
        column: A tidied column.
        key: The name of the setting that chose the column, for the error message.
        key_format: The interface whose settings the error message names.
        missing: The user's own spellings of a missing value, which a suggested fix must keep.
    """
    if is_numeric(column) or column.isna().all():
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    words = pd.Series(distinct(column)[1])
    texts = words[pd.to_numeric(words, errors="coerce").isna()].tolist() or words.tolist()
    examples = few(map(repr, texts), 3)
    if key_format == ARGUMENTS:
        raise UsageError(f"{key} must be numbers, or None for no value, but it holds {examples}.")
    fix = "Name another column, or correct those cells."
    if len(texts) <= 3 < len(words):
        as_missing = adding_to(key_format, "missing", texts, missing)
        fix = f"If that stands for no value, add {as_missing}."
    raise UsageError(f"{key} needs numbers, but {column.name!r} holds {examples}. {fix}")


def read_weights(
    column: pd.Series,
    group: NDArray[np.object_],
    key_format: str = KEYS,
    missing: Collection[str] = (),
) -> tuple[NDArray[np.float64], list[Notice]]:
    """Return each row's sampling weight, and a note if some are 0. The caller drops those rows.

    Args:
        column: The column of weights.
        group: Each row's group.
        key_format: The interface whose settings the error messages name.
        missing: The user's own spellings of a missing value, which a suggested fix must keep.

    Raises:
        UsageError: If a weight is missing or negative, or if a whole group has the weight 0.
    """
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
    is_zero = weights == 0
    if not is_zero.any():
        return weights, []
    if lost_groups := sorted(set(group[is_zero]) - set(group[~is_zero])):
        raise UsageError(
            f"{key}: every row of {few(lost_groups)} has weight 0, so nothing could be said of "
            "them. Give them weights, or take their rows out."
        )
    return weights, [Notice("zero_weights", f"Left out {counted(int(is_zero.sum()))} of weight 0.")]


def read_people(
    column: pd.Series, key_format: str = KEYS
) -> tuple[NDArray[np.object_], list[Notice]]:
    """Return the id of each row's person as text, and a warning if a few rows have no id.

    A row with no id counts as a person of its own. If many rows have none, an error is raised.
    """
    codes, words = distinct(column)
    people = np.array([*words, ""], dtype=object)[codes]
    without_id = column.index[codes < 0]
    if without_id.empty:
        return people, []
    count = f"{len(without_id):,} of {counted(len(column))}"
    if len(without_id) > MAX_SHARE_WITHOUT_ID * len(column):
        raise UsageError(
            f"{setting(key_format, 'id')}: no id for {count} (row ids {few(without_id, 5)}), so it "
            "is unknown how many people there are. Give each row an id."
        )
    people[codes < 0] = [f"(no id, row {row})" for row in without_id]
    warning = Notice(
        "rows_without_id",
        f"There is no id for {count}. Each counts as a person of its own.",
        private=f"Row ids: {few(without_id, 5)}.",
    )
    return people, [warning]


def repeated_people(
    frame: pd.DataFrame, key_format: str = KEYS, *, ignore: Collection[str] = ()
) -> Notice | None:
    """Return a warning if several rows seem to be about the same person, and otherwise None.

    People seem to repeat if whole rows recur with their identifier, or if a column that is named
    like a person's id repeats a value. Many repeats keep the result from passing, because intervals
    that count each row as a new person are too narrow.

    Args:
        frame: A tidy table for which the user has named no column of ids.
        key_format: The interface whose settings the warning names.
        ignore: The columns that are known not to hold ids.
    """
    names = [str(name) for name in frame if name not in ignore]
    if not names:
        return None
    repetition = _copied_rows(frame, names) or _repeated_ids(frame, names)
    if repetition is None:
        return None
    name, repeats, evidence = repetition
    code, reason = "repeated_people", ""
    if repeats > MAX_REPEATED_SHARE * len(frame):
        code = "independent"
        reason = (
            f"by {name}, {repeats:,} of {counted(len(frame))} repeat a person, and count as new"
        )
    return Notice(
        code,
        f"{evidence}. Each row counts as a new person, so the intervals may be too narrow.",
        fix=f"To count each person once, add {setting_to(key_format, 'id', name)}. If that column "
        "does not name people, rename it.",
        reason=reason,
    )


def _copied_rows(frame: pd.DataFrame, names: list[str]) -> tuple[str, int, str] | None:
    """Look for rows that are whole copies of others, including an identifier among `names`.

    Returns:
        The identifier's column, the number of copies and a clause that says so, or else None.
    """
    unique = frame[~frame.duplicated()]
    copies = len(frame) - len(unique)
    if not copies:
        return None
    identifiers = [name for name in names if is_id_like(unique[name], name)]
    if not identifiers:
        return None
    name = next(filter(_PERSON_ID.fullmatch, identifiers), identifiers[0])
    evidence = f"{copies:,} of {counted(len(frame))} wholly repeat another, {name} included"
    return name, copies, evidence


def _repeated_ids(frame: pd.DataFrame, names: list[str]) -> tuple[str, int, str] | None:
    """Look among `names` for a column that is named like a person's id and repeats a value.

    Returns:
        The first such column, the number of repeats and a clause that says so, or else None.
    """
    for name in filter(_PERSON_ID.fullmatch, names):
        if repeats := int(frame[name].dropna().duplicated().sum()):
            values = counted(frame[name].nunique(), "value")
            return name, repeats, f"{counted(len(frame))} hold only {values} of {name}"
    return None


def overlap_warnings(pool: NDArray[np.integer], test: NDArray[np.integer]) -> list[Notice]:
    """Return a warning if many of a test file's rows are also in the pool, going by their hashes.

    A classifier makes few errors in any group on rows that it has learnt, so their error rates can
    look equal when those of new rows are not. In a table with few distinct rows, new people repeat
    the pool by chance, about as often as the pool's rows repeat each other. Only an overlap beyond
    that keeps the result from passing.
    """
    repeats = int(np.isin(test, pool).sum())
    if repeats <= MAX_OVERLAP_SHARE * len(test):
        return []
    count = f"{repeats:,} of the {counted(len(test))}"
    fact = (
        f"{count} in the test file are also among the rows that demonstrations come from, which "
        "may flatter the results."
    )
    share_by_chance = pd.Series(pool).duplicated(keep=False).mean()
    if repeats <= (MAX_OVERLAP_SHARE + share_by_chance) * len(test):
        return [Notice("test_rows_in_pool", fact)]
    return [
        Notice(
            SEPARATE_TEST,
            fact,
            fix="Take those rows out of data.path, or set data.test_path=null to have it split.",
            reason=f"{count} in the test file were also learnt from",
        )
    ]
