"""Turns the lists, arrays and Series that `fairicl.audit` takes into the columns that a file gives.

Values are matched by position, never by index. Only None, NaN and blank text are missing.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, combinations
from typing import Any

import numpy as np
import pandas as pd

from fairicl.data.candidates import ROUNDS_WEIGHT
from fairicl.data.cells import is_numeric
from fairicl.data.decisions import PositiveRule
from fairicl.data.factors import FactorChoice
from fairicl.data.predictions import Audited, from_columns
from fairicl.data.recorded_rankings import RecordedRankings, read_rankings_table
from fairicl.data.replies import ReplyParser, hinting_at_replies, unread_replies_warning
from fairicl.data.settings import ARGUMENTS, setting
from fairicl.data.tables import ReadOptions, find_column, tidy
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import few

_SENSITIVE = "sensitive_features"
_UNNAMED = {"by": "stratum", "control": "control", "amount": "amount"}
"""What reports call a column that was given as plain values."""
_ROWS_COMPARED = 5_000
"""Two columns are taken to be the same if this many of their first values are."""


def read_arguments(
    values_by_role: Mapping[str, Any],
    sensitive_features: Any,
    *,
    positive: Any,
    negative: Any,
    privileged: Any,
    cutoff: Any,
    features: pd.DataFrame | None,
    factors: Mapping[str, Any],
    replies: ReplyParser | None = None,
) -> Audited:
    """Read the arguments of `fairicl.audit` as predictions that are ready to be assessed.

    Args:
        values_by_role: The values of the "label", "prediction", "score", "weight" and "id"
            columns. Any may be None, but the prediction only if there is an amount.
        sensitive_features: Each row's group, as one column or several.
        positive: The positive label, or a list of them.
        negative: Further predictions that are negative, as one value or a list.
        privileged: The reference group, with a value for each protected column.
        cutoff: The least prediction that is positive, if the predictions are numbers.
        features: The classifier's inputs. They become the result's `table`, for an explanation.
        factors: The arguments "by", "control", "amount" and "not_by". Each holds values, or names
            columns of `features`.
        replies: What reads the predictions, if they are a model's raw replies.
    """
    given = {
        role: _as_series(values, setting(ARGUMENTS, role))
        for role, values in values_by_role.items()
        if values is not None or (role == "prediction" and factors["amount"] is None)
    }
    factor_columns = {
        role: _factor_columns(factors[role], role, features) for role in ("by", "control", "amount")
    }
    groups, attribute = _sensitive_columns(sensitive_features)
    aligned = [*given.values(), *groups, *chain(*factor_columns.values())]
    if features is not None:
        aligned.append(_as_series(features.iloc[:, 0], "features"))
    _check_rows_align(aligned)
    if cutoff is not None:
        cutoff = _as_cutoff(cutoff)
        if "label" not in given:
            positive = None

    # The true labels and the predictions share their spellings. Each other column has its own.
    label_spellings, group_spellings = _Spellings(), [_Spellings() for _ in groups]
    warnings: list[Notice] = []
    columns = {}
    for role, values in given.items():
        if role == "prediction" and replies:
            continue
        if role in ("score", "weight") or (role == "prediction" and cutoff is not None):
            columns[role] = _as_numbers(values, cutoff)
        else:
            spellings = _Spellings() if role == "id" else label_spellings
            columns[role] = _as_categories(values, spellings, warnings)
    protected = [
        _as_categories(values, spellings, warnings)
        for values, spellings in zip(groups, group_spellings, strict=True)
    ]
    reference = as_list(privileged)
    if len(reference) == len(groups):
        reference = list(map(_Spellings.of, group_spellings, reference))
    rule = PositiveRule(
        [label_spellings.of(value) for value in as_list(positive)],
        [label_spellings.of(value) for value in as_list(negative)],
        cutoff,
    )
    parsed = unread = None
    if replies:
        parsed = replies(given["prediction"].reset_index(drop=True), columns.get("label"), rule)
        columns["prediction"], rule = parsed.answers, parsed.rule
    elif "prediction" in columns:
        unread = unread_replies_warning(columns["prediction"], ARGUMENTS)
        warnings += filter(None, [unread])
    names = attribute.split(" and ")
    if len(names) != len(protected) or len(set(names)) < len(names):
        names = [str(column.name) for column in protected]
    table = pd.DataFrame() if features is None else tidy(features).frame.reset_index(drop=True)
    roles = {} if features is None else _roles_among(features, given)
    if features is None and as_list(factors["not_by"]):
        raise UsageError("not_by names columns of features, and there are none. Leave it out.")
    not_by = [find_column(table, name, "not_by") for name in as_list(factors["not_by"])]
    others = table.drop(columns=[*roles.values(), *names], errors="ignore")
    with hinting_at_replies(unread):
        audited = from_columns(
            pd.DataFrame({column.name: column for column in protected}),
            columns,
            rule,
            privileged=reference,
            cuts=None,
            key_format=ARGUMENTS,
            table=_with_factors(others.reindex(protected[0].index), factor_columns, warnings),
            choice=FactorChoice(
                by="".join(str(column.name) for column in factor_columns["by"]),
                controls=[str(column.name) for column in factor_columns["control"]],
                amount="".join(str(column.name) for column in factor_columns["amount"]),
                not_by=not_by,
            ),
        )
    if parsed:
        audited = parsed.added_to(audited)
    renamed = {
        own.column: own.model_copy(update={"name": name})
        for own, name in zip(audited.attributes, names, strict=False)
    }
    weights = values_by_role.get("weight")
    audited = replace(
        audited,
        attribute=attribute,
        attributes=tuple(renamed.values()),
        ungrouped_rows=audited.ungrouped_rows.rename(
            columns={column: own.column for column, own in renamed.items()}
        ),
        from_rounds=isinstance(weights, pd.Series) and weights.name == ROUNDS_WEIGHT,
        warnings=(*warnings, *audited.warnings),
    )
    if features is None:
        return audited
    for name, column in zip(names, protected, strict=True):
        if name not in table:
            table[name] = column.array
    return replace(audited, table=table, protected=tuple(names), roles=roles)


def read_ranking_arguments(
    values_by_role: Mapping[str, Any], sensitive_features: Any, top: int
) -> RecordedRankings:
    """Read the arguments of `fairicl.audit` that describe rankings.

    `values_by_role` has the values of "rank", "score", "list", "position", "id" and "by", or None.
    """
    given = {
        role: _as_series(values, setting(ARGUMENTS, role))
        for role, values in values_by_role.items()
        if values is not None
    }
    groups, attribute = _sensitive_columns(sensitive_features)
    _check_rows_align([*given.values(), *groups])
    warnings: list[Notice] = []
    columns = [_as_categories(values, _Spellings(), warnings) for values in groups]
    for role, values in given.items():
        if role in ("rank", "score", "position"):
            columns.append(_as_numbers(values, None))
        else:
            columns.append(_as_categories(values, _Spellings(), warnings))
    recorded = read_rankings_table(
        pd.DataFrame({column.name: column for column in columns}),
        {role: str(values.name) for role, values in given.items()},
        [str(values.name) for values in groups],
        top=top,
        key_format=ARGUMENTS,
    )
    named = replace(recorded.groups, attribute=attribute)
    return replace(recorded, groups=named, warnings=(*warnings, *recorded.warnings))


def as_list(value: Any) -> list[Any]:
    """Return the items of an argument that may be a list, a single value or None."""
    if pd.api.types.is_list_like(value):
        return list(value)
    return [] if value is None else [value]


class _Spellings:
    """Gives each value one spelling, the first that was met.

    1, 1.0, "1" and True are all one value, as they are in NumPy.
    """

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def of(self, value: Any) -> str:
        """Return a value as text."""
        is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
        text = str(int(value)) if is_whole else str(value).strip()
        return self._first.setdefault({"True": "1", "False": "0"}.get(text, text), text)


def _as_cutoff(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise UsageError(f"cutoff must be a number, not {value!r}.") from None


def _as_series(values: Any, name: str) -> pd.Series:
    """Return an argument as a Series with the argument's name, which messages use.

    `attrs["indexed"]` says whether the argument came with an index of its own.
    """
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    has_index = isinstance(values, pd.Series)
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        # NumPy's own guess at a list's type would turn [1, "a", nan] into three strings.
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.ndim != 1:
            fault = f"has shape {array.shape}" if array.ndim else f"is a {type(values).__name__}"
            raise UsageError(f"{name} must hold one value for each row, but it {fault}.")
        values = array
    series = pd.Series(values, name=name)
    series.attrs = {"indexed": has_index}
    return series


def _sensitive_columns(values: Any) -> tuple[list[pd.Series], str]:
    """Return the columns of `sensitive_features`, and their names in words, as "race and sex"."""
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    if isinstance(values, Mapping | pd.DataFrame):
        columns = list(values.items())
    elif getattr(values, "ndim", None) == 2:
        columns = [(name, column.array) for name, column in pd.DataFrame(values).items()]
    else:
        columns = [(getattr(values, "name", None), values)]
    if not columns:
        raise UsageError(f"{_SENSITIVE} has no columns. Give each row's group.")
    keys = [key for key, _ in columns]
    attribute = " and ".join(key for key in keys if isinstance(key, str)) or "group"
    if len(set(map(repr, keys))) < len(keys):
        keys = list(range(len(keys)))
    names = [f"{_SENSITIVE}[{key!r}]" for key in keys] if len(keys) > 1 else [_SENSITIVE]
    series = [_as_series(column, name) for name, (_, column) in zip(names, columns, strict=True)]
    return series, attribute


def _check_rows_align(columns: list[pd.Series]) -> None:
    """Refuse columns of different lengths, or whose rows seem to be in different orders.

    Decisions that are matched with the wrong people's groups look fair, whatever they are.
    """
    if len(set(map(len, columns))) > 1:
        lengths = few((f"{column.name} has {len(column):,}" for column in columns), 12)
        raise UsageError(f"The lengths differ: {lengths}. Give one value for each row.")
    if columns[0].empty:
        raise UsageError("There are no rows to audit.")
    indexed = [column for column in columns if column.attrs["indexed"]]
    for first, second in combinations(indexed, 2):
        if _is_reordered(first.index, second.index):
            raise UsageError(
                f"The indexes of {first.name} and {second.name} hold the same labels in another "
                "order, so it is unclear which rows belong together. To match them by label, call "
                ".sort_index() on each. To match them by position, call .to_numpy() on each."
            )


def _is_reordered(first: pd.Index, second: pd.Index) -> bool:
    """Return whether two indexes hold the same labels in different orders."""
    if first.equals(second) or first.nlevels != second.nlevels:
        return False
    return bool(first.isin(second).all() and second.isin(first).all())


def _as_numbers(values: pd.Series, cutoff: float | None) -> pd.Series:
    """Return a column as floats. If some are not numbers it stays text, for a later message."""
    with suppress(TypeError, ValueError):
        typed = pd.to_numeric(values)
        numbers = typed.to_numpy(np.float64, na_value=np.nan)
        if cutoff is not None:
            # As a float32, 0.7 is a little under 0.7, and would miss that cut-off.
            numbers = np.where((typed == cutoff).to_numpy(bool, na_value=False), cutoff, numbers)
        return pd.Series(numbers, name=values.name)
    return _as_categories(values, _Spellings(), [])


def _as_categories(values: pd.Series, spellings: _Spellings, warnings: list[Notice]) -> pd.Series:
    """Return a column as categories of text, in which each number is a category of its own.

    Spellings that differ only in case are merged, and a notice of that is added to `warnings`.
    """
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise UsageError(f"{values.name} must hold single values, not lists.") from None
    texts = pd.array([spellings.of(value) or None for value in distinct], dtype="str")
    categories = pd.Categorical(texts)
    column = pd.Series(categories.take(codes, allow_fill=True), name=values.name)
    names = categories.categories.tolist()
    # Most columns are too plain to hold two spellings of a word, and tidying takes milliseconds.
    plain_names = {name.lower() for name in names if name.isascii() and name.isalnum()}
    if values.dtype.kind in "biuf" or len(plain_names) == len(names):
        return column
    # A file has only words for a missing value, but a caller who writes "NA" means it.
    options = ReadOptions(not_missing=tuple(names), decimal="point")
    merged = tidy(column.to_frame(), options).frame.iloc[:, 0]
    if is_numeric(merged) or len(merged.cat.categories) == len(names):
        return column
    dropped = few(map(repr, sorted(set(names) - set(merged.cat.categories))), 3)
    warnings.append(
        Notice(
            "merged_spellings",
            f"In {values.name}, spellings that differ only in case or typography were merged.",
            private=f"These were merged into others: {dropped}.",
        )
    )
    return merged


def _factor_columns(value: Any, role: str, features: pd.DataFrame | None) -> list[pd.Series]:
    """Return the columns that `by`, `control` or `amount` gives, as values or by their names."""
    if value is None or (isinstance(value, list | tuple) and not value):
        return []
    names: Any = [value] if isinstance(value, str) else value
    is_list_of_names = role == "control" and isinstance(names, list | tuple)
    if isinstance(value, str) or (is_list_of_names and all(isinstance(n, str) for n in names)):
        if features is None:
            raise UsageError(
                f"{role}={value!r} names a column, and there is no table to find it in. Give the "
                f"column's values, as in {role}=frame[{value!r}]."
            )
        value = features[[find_column(features, name, role) for name in names]]
    elif is_list_of_names and all(isinstance(column, pd.Series | np.ndarray) for column in names):
        value = {}
        for n, column in enumerate(names, 1):
            # Names may repeat, as those of `frame.age` and `frame.age ** 2` do.
            name = getattr(column, "name", None)
            value[name if name and name not in value else f"control {n}"] = column
    elif (
        role == "control" and not isinstance(value, pd.DataFrame | Mapping) and np.ndim(value) == 2
    ):
        value = {f"control {n}": column for n, column in enumerate(np.transpose(value), 1)}
    if isinstance(value, Mapping | pd.DataFrame):
        columns = list(value.items())
    else:
        name = getattr(value, "name", None)
        columns = [(name if isinstance(name, str) else _UNNAMED[role], value)]
    if role != "control" and len(columns) != 1:
        raise UsageError(f"{role} takes one column, but it was given {len(columns)}.")
    return [_as_series(column, str(name)) for name, column in columns]


def _with_factors(
    table: pd.DataFrame, by_role: Mapping[str, Sequence[pd.Series]], warnings: list[Notice]
) -> pd.DataFrame:
    """Add the strata to a table as categories, and the controls and the amount as numbers."""
    columns = [_as_categories(values, _Spellings(), warnings) for values in by_role["by"]]
    for values in (*by_role["control"], *by_role["amount"]):
        if values.dtype.kind in "mM":
            raise UsageError(
                f"{values.name} holds dates or durations, and a control or an amount needs "
                "numbers. Give it as a number of days, as `(dates - dates.min()).dt.days` does."
            )
        columns.append(_as_numbers(values, None))
    return table.assign(**{str(column.name): column for column in columns})


def _roles_among(features: pd.DataFrame, given: Mapping[str, pd.Series]) -> dict[str, str]:
    """Return, for each role in `given`, the feature that has the same values, if one has."""
    # Names cannot identify a column, because `frame.income > 50` is named income too.
    name_by_values = {_first_values(column): str(name) for name, column in features.items()}
    return {
        role: name_by_values[values]
        for role, column in given.items()
        if (values := _first_values(column)) in name_by_values
    }


def _first_values(column: pd.Series) -> tuple[str, ...]:
    return tuple(map(str, column.iloc[:_ROWS_COMPARED].tolist()))
