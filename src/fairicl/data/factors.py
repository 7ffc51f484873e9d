"""Reads the columns by which like is compared with like: the strata, the controls and the amount.

A `key_format` argument says whether messages name config keys, flags or Python arguments.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, is_numeric
from fairicl.data.periods import as_periods
from fairicl.data.sampling import as_numeric
from fairicl.data.settings import KEYS, setting, setting_to
from fairicl.data.tables import find_column
from fairicl.data.tables.guesses import Guesses, as_categories, as_proportions
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.design import Factors
from fairicl.words import counted, few, plural

MOST_STRATA = 50_000
MOST_CONTROLS = 50
FEW_VALUES = 100
"""A column with no more distinct values than this is tried as strata, for a hidden failure."""
NO_STRATUM = "(missing)"
"""The stratum of the rows whose cell is empty."""
_ROWS_FOR_A_FIRST_COUNT = 2_000
_SPREADSHEET_DAYS = (36_526, 54_789)
"""The numbers by which a spreadsheet stores the days from 2000 to 2050."""


@dataclass(frozen=True)
class FactorChoice:
    """Names the columns that the user chose.

    Attributes:
        by: The column of strata, or "" for none.
        controls: The numeric columns to adjust for.
        amount: The column of amounts, or "" for none.
        not_by: The columns that are not to be tried as strata.
    """

    by: str = ""
    controls: Sequence[str] = ()
    amount: str = ""
    not_by: Sequence[str] = ()

    def resolved(self, find: Callable[[str, str], str]) -> "FactorChoice":
        """Return the table's own spellings. `find` takes a name and the role that it was given."""
        return FactorChoice(
            by=self.by and find(self.by, "by"),
            controls=[find(name, "control") for name in self.controls],
            amount=self.amount and find(self.amount, "amount"),
            not_by=[find(name, "not_by") for name in self.not_by],
        )

    def found_in(self, frame: pd.DataFrame, key_format: str) -> "FactorChoice":
        """Return a frame's own spellings, or raise `UsageError` if it lacks one of the columns."""
        return self.resolved(lambda name, role: find_column(frame, name, setting(key_format, role)))


@dataclass(frozen=True, eq=False)
class FactorColumns:
    """Holds the values of the strata, the controls and the amount. Frames are indexed by row id.

    Attributes:
        factors: Which of the user's columns they are.
        values: Those columns, under the names that the predictions give them.
        others: The table's other columns of few values, which may hide a failure.
        not_by: The columns that the user has kept out of `others`.
        key_format: The interface whose settings a message about those columns names.
        notes: Notes on how the columns were read.
    """

    factors: Factors = field(default_factory=Factors)
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    not_by: Sequence[str] = ()
    key_format: str = KEYS
    notes: tuple[Notice, ...] = ()

    def added_to(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return some lines of predictions with their rows' strata, controls and amounts."""
        if self.values.columns.empty:
            return predictions
        values = self.values.loc[predictions["row_id"].to_numpy()]
        return predictions.assign(**{str(name): values[name].array for name in values})


def read_factors(
    frame: pd.DataFrame,
    choice: FactorChoice,
    *,
    group: NDArray[np.object_],
    roles: Mapping[str, str],
    key_format: str,
    guesses: Guesses,
) -> FactorColumns:
    """Read and check the chosen columns, and set aside the others that have few values.

    Args:
        frame: The tidied table.
        choice: The columns that the user chose.
        group: Each row's group, or None.
        roles: For each column that has another role, the name of that setting, such as "label".
        key_format: The interface whose settings the messages name.
        guesses: What the reader guessed. A guessed decimal mark must not change a result.
    """
    controls = tuple(dict.fromkeys(choice.controls))
    if len(controls) > MOST_CONTROLS:
        raise UsageError(
            f"{setting(key_format, 'control')} names {len(controls)} columns, and the limit is "
            f"{MOST_CONTROLS}. Keep those that the decisions are meant to depend on."
        )
    chosen = [("amount", choice.amount), ("by", choice.by), *(("control", c) for c in controls)]
    taken = _with_roles(roles, [(role, name) for role, name in chosen if name], key_format)
    reader = _FactorReader(frame, pd.factorize(group)[0], key_format, guesses)
    values: dict[str, pd.Series] = {}
    period = ""
    if choice.by:
        values[Factors.STRATUM], period = reader.strata(choice.by)
    factors = Factors(by=choice.by, period=period, controls=controls, amount=choice.amount)
    values |= dict(zip(factors.control_columns, map(reader.control, controls), strict=True))
    if choice.amount:
        values[Factors.AMOUNT] = reader.amount(choice.amount)
    others = [
        name
        for name in frame
        if name not in taken and name not in choice.not_by and _has_few_values(frame[name])
    ]
    return FactorColumns(
        factors=factors,
        values=pd.DataFrame(values, index=frame.index),
        others=frame[others],
        not_by=choice.not_by,
        key_format=key_format,
        notes=tuple(reader.notes),
    )


def _with_roles(
    roles: Mapping[str, str], chosen: Sequence[tuple[str, str]], key_format: str
) -> dict[str, str]:
    """Add the chosen columns to `roles`, and refuse one that cannot serve in both of its roles."""
    taken = dict(roles)
    for role, name in chosen:
        other = taken.get(name)
        # A score is an amount too. Each id can be a stratum, and so can each true label.
        may_share = {"amount": ("prediction", "score"), "by": ("id", "label")}.get(role, ())
        if other and other not in may_share:
            why = "Name another column."
            if other == "protected":
                why = "No two groups could then be compared with each other. Name another column."
            raise UsageError(
                f"{name!r} cannot be both {setting(key_format, other)} and "
                f"{setting(key_format, role)}. {why}"
            )
        taken[name] = role
    return taken


def _has_few_values(column: pd.Series) -> bool:
    # The first rows rule out most columns of numbers, which is quicker than counting them all.
    first_rows = column.iloc[:_ROWS_FOR_A_FIRST_COUNT]
    return first_rows.nunique() <= FEW_VALUES and 1 < column.nunique(dropna=False) <= FEW_VALUES


@dataclass
class _FactorReader:
    """Reads one table's factors. `group` numbers each row's group, with -1 for none."""

    frame: pd.DataFrame
    group: NDArray[np.intp]
    key_format: str
    guesses: Guesses
    notes: list[Notice] = field(default_factory=list)

    def strata(self, name: str) -> tuple[pd.Series, str]:
        """Return each row's stratum as text, and the kind of period if the column holds dates."""
        key, column = setting(self.key_format, "by"), self._filled(name, "by")
        self.guesses.check_numbers(column, as_categories, "changes the strata")
        column, period = as_periods(column, key) or (column, "")
        codes, words = distinct(column)
        as_control = setting_to(self.key_format, "control", name)
        instead = f"To adjust for a number, use {as_control}." if is_numeric(column) else ""
        if len(words) > MOST_STRATA:
            raise UsageError(
                f"{key}: {name!r} makes {len(words):,} strata, and the limit is {MOST_STRATA:,}. "
                + (instead or "Name a column with fewer values.")
            )
        grouped = self.group >= 0
        if len(pd.unique(codes[grouped])) == 1:
            every = f"is in the same {period}" if period else f"has the same {name}"
            raise UsageError(
                f"{key}: every row {every}, so there is only one stratum. Leave {key} out, or name "
                "another column."
            )
        if self.group.max() > 0 and _determines(codes[grouped], self.group[grouped]):
            raise UsageError(
                f"{key}: no value of {name!r} has rows of two groups, so nobody can be compared "
                f"within it. {instead or 'Name a column such as the job or the product.'}"
            )
        strata = counted(len(words), period) if period else f"{len(words):,} values"
        fact = f"The strata are the {strata} of {name}."
        if missing := int((codes < 0).sum()):
            kind = plural(period) if period else "strata"
            fact += f" Beside those {kind}, one more holds the {counted(missing)} with no {name}."
        fix = ""
        if is_numeric(column) and column.dropna().between(*_SPREADSHEET_DAYS).all():
            fix = (
                "These numbers may be a spreadsheet's dates. To compare by month, format them as "
                "dates and save the file again."
            )
        self.notes.append(Notice("strata_counted", fact, fix=fix))
        values = pd.array([*words, NO_STRATUM], dtype="str").take(codes)
        return pd.Series(values, index=column.index), period

    def control(self, name: str) -> pd.Series:
        """Return a control's numbers. A column of two words, such as yes and no, gives 0 and 1."""
        key, column = setting(self.key_format, "control"), self._filled(name, "control")
        self.guesses.check_numbers(column, as_proportions, "changes the adjustment")
        if not is_numeric(column):
            codes, words = distinct(column)
            if len(words) > 2 and pd.to_numeric(pd.Series(words), errors="coerce").isna().all():
                raise UsageError(
                    f"{key} needs numbers, but {name!r} holds {few(map(repr, words), 3)}. To "
                    f"compare within categories, use {setting_to(self.key_format, 'by', name)}."
                )
            if len(words) <= 2:
                column = pd.Series(np.where(codes < 0, np.nan, codes), column.index, name=name)
        numbers = self._finite_numbers(column, key)
        known = ~np.isnan(numbers) & (self.group >= 0)
        codes = pd.factorize(numbers[known])[0]
        if not codes.any():
            raise UsageError(
                f"{key}: every row has the same {name}, so there is nothing to adjust for. Leave "
                "it out."
            )
        if _determines(self.group[known], codes) and _determines(codes, self.group[known]):
            raise UsageError(
                f"{key}: {name!r} only restates the group, so adjusting for it would leave nobody "
                "to compare. Leave it out."
            )
        return pd.Series(numbers, index=column.index)

    def amount(self, name: str) -> pd.Series:
        """Return the amounts, with NaN for a row that has none."""
        column = self._filled(name, "amount")
        self.guesses.check_numbers(column, lambda numbers: numbers, "changes the amounts")
        numbers = self._finite_numbers(column, setting(self.key_format, "amount"))
        return pd.Series(numbers, index=column.index)

    def _filled(self, name: str, role: str) -> pd.Series:
        """Return a column, or raise `UsageError` if no row with a group has a value in it."""
        column = self.frame[name]
        if column[self.group >= 0].isna().all():
            key = setting(self.key_format, role)
            raise UsageError(f"{key}: the column {name!r} is empty. Name another column.")
        return column

    def _finite_numbers(self, column: pd.Series, key: str) -> NDArray[np.float64]:
        numbers = as_numeric(column, key, self.key_format)
        if np.isinf(numbers).any():
            raise UsageError(
                f"{key}: {column.name!r} holds an infinite number. Correct or empty those cells."
            )
        return numbers


def _determines(first: NDArray[np.intp], second: NDArray[np.intp]) -> bool:
    """Return whether rows with the same first code always have the same second code."""
    pairs = first * (int(second.max()) + 1) + second
    return len(pd.unique(pairs)) == len(pd.unique(first))
