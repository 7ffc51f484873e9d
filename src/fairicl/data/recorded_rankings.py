"""Reads rankings that were made elsewhere: a row for each candidate in each list."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from fairicl.data.cells import distinct
from fairicl.data.factors import FactorChoice, read_factors
from fairicl.data.groups import CutPoints, Groups, make_groups, ungrouped_warnings
from fairicl.data.sampling import as_numeric, read_people
from fairicl.data.settings import setting
from fairicl.data.tables.guesses import Guesses, as_ranks
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.design import Factors
from fairicl.words import counted

_OWN_STATUSES = {"ok", "omitted", "repeated", "incomplete", "refused", "unparsed", "error"}
"""A column `status` is heeded only if it holds nothing but these, as rankings.csv does."""
_MOST_PLACES = 10**9


@dataclass(frozen=True, eq=False)
class RecordedRankings:
    """Holds recorded rankings, ready to be assessed.

    Attributes:
        table: A line for each candidate, with `list`, `position`, `row_id`, `group`, `rank` and
            `status`. It may have `selected`, `person` and `stratum`.
        groups: The groups.
        top: The number of candidates that are selected from each list.
        by: The name of the column of strata, or "" if there is none.
        from_replies: Whether the ranks were read from a model's replies.
        notes: Notes that say how the table was understood.
        warnings: Warnings about it.
    """

    table: pd.DataFrame
    groups: Groups
    top: int
    by: str
    from_replies: bool
    notes: tuple[Notice, ...]
    warnings: tuple[Notice, ...]

    @property
    def digest(self) -> str:
        """Return a hash of who was in which list. It does not depend on how they were ranked."""
        hashes = pd.util.hash_pandas_object(self.table[["list", "row_id", "group"]], index=False)
        return hashlib.sha256(hashes.to_numpy().tobytes()).hexdigest()[:32]


def read_rankings_table(
    frame: pd.DataFrame,
    roles: Mapping[str, str],
    protected: Sequence[str],
    *,
    top: int,
    key_format: str,
    cuts: CutPoints = None,
    guesses: Guesses | None = None,
    keep_ungrouped: str = "",
) -> RecordedRankings:
    """Read and check a tidy table of rankings.

    Args:
        frame: The table.
        roles: The column that each of "list", "rank" or "score", "position", "id" and "by" names.
        protected: The columns that make the groups.
        top: The number of candidates that are selected from each list.
        key_format: The interface whose settings the messages name.
        cuts: The points at which numeric protected columns are cut into bands.
        guesses: What the reader guessed. A guessed decimal mark must not change the order.
        keep_ungrouped: The setting that would make a group of the rows that have none.
    """
    reader = _Reader(frame, roles, key_format, guesses or Guesses())
    if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
        raise UsageError(f"{setting(key_format, 'top')} takes a whole number from 1, not {top!r}.")
    named = [*(name for role, name in roles.items() if role != "by"), *protected]
    if len(set(named)) < len(named):
        twice = next(name for name in named if named.count(name) > 1)
        raise UsageError(f"The column {twice!r} is named for two purposes. Name two columns.")
    groups = make_groups(frame, protected, cuts=cuts, key_format=key_format, guesses=guesses)
    lists = reader.lists()
    table = pd.DataFrame({"list": lists, "position": reader.positions(lists)})
    table["row_id"] = frame.index
    table["group"] = np.where(pd.isna(groups.values), "", groups.values)
    statuses = frame["status"].astype(object) if "status" in frame else None
    from_replies = statuses is not None and set(statuses) <= _OWN_STATUSES
    table["status"] = statuses if from_replies else "ok"
    if "rank" in roles:
        table["rank"] = reader.ranks(lists)
    else:
        table["rank"], table["selected"] = reader.places_by_score(lists, top)

    sizes = lists.value_counts()
    if (sizes <= top).all():
        raise UsageError(
            f"No list has more than {counted(top, 'candidate')}, so everyone is selected. Lower "
            f"{setting(key_format, 'top')}, and check that {setting(key_format, 'list')} names the "
            "column that tells the lists apart."
        )
    warnings = ungrouped_warnings(groups.values, frame.index, groups.attribute, keep_ungrouped)
    if "id" in roles:
        table["person"], without_id = read_people(frame[roles["id"]], key_format)
        warnings += without_id
    span = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes.min(), sizes.max())))
    fact = f"The rows are the candidates of {counted(len(sizes), 'list')}, each of {span}."
    notes = [Notice("lists_counted", fact), groups.notes[0], *reader.notes]
    if by := roles.get("by", ""):
        strata = read_factors(
            frame[[by]],
            FactorChoice(by),
            group=groups.values,
            roles=dict.fromkeys(protected, "protected"),
            key_format=key_format,
            guesses=reader.guesses,
        )
        table["stratum"] = strata.values[Factors.STRATUM]
        notes += strata.notes
        if (table.groupby("list")["stratum"].nunique() > 1).any():
            raise UsageError(
                f"{setting(key_format, 'by')}: {by!r} varies within a list, but lists are compared "
                "whole. Name a column such as the job. If the jobs' lists share numbers, give each "
                "list a number of its own."
            )
    warnings += reader.warnings
    return RecordedRankings(
        table, groups, int(top), by, from_replies, tuple(notes), tuple(warnings)
    )


class _Reader:
    """Reads the columns that say who was in which list, at what position, and how they fared."""

    def __init__(
        self, frame: pd.DataFrame, roles: Mapping[str, str], key_format: str, guesses: Guesses
    ) -> None:
        self.frame, self.roles, self.key_format, self.guesses = frame, roles, key_format, guesses
        self.notes: list[Notice] = []
        self.warnings: list[Notice] = []

    def lists(self) -> pd.Series:
        """Return each row's list as text. With no such column, all the rows are one list."""
        if "list" not in self.roles:
            return pd.Series("all", index=self.frame.index)
        codes, words = distinct(self.frame[self.roles["list"]])
        self._refuse("list", codes < 0, "is empty", "Give every candidate a list.")
        return pd.Series(np.array(words, dtype=object)[codes], index=self.frame.index)

    def positions(self, lists: pd.Series) -> pd.Series:
        """Return where each candidate was shown in their list, from 1, or NaN if it is unknown."""
        if "position" not in self.roles:
            return pd.Series(np.nan, index=self.frame.index)
        numbers = self._numbers("position")
        self._refuse("position", numbers.isna(), "is empty", "Give every candidate a position.")
        is_repeated = pd.MultiIndex.from_arrays([lists, numbers]).duplicated()
        fix = "If several jobs use the same numbers for their lists, give each list its own."
        self._refuse("position", is_repeated, "repeats a position of its list", fix)
        return numbers.groupby(lists).rank().astype("int64")

    def ranks(self, lists: pd.Series) -> pd.Series:
        """Return each candidate's rank, from 1, or NaN for one who was given no place."""
        numbers = self._numbers("rank")
        fix = (
            "Ranks count from 1, and a candidate with no place has an empty cell. If a higher "
            f"number is better, use {setting(self.key_format, 'score')}."
        )
        self._refuse("rank", numbers < 1, "is under 1", fix)
        self._refuse("rank", numbers % 1 > 0, "is not a whole number", fix)
        self._refuse("rank", numbers > _MOST_PLACES, "is too large to be a place", fix)
        best = numbers.groupby(lists).min()
        if (best > 1).mean() > 0.5:
            raise UsageError(
                f"{setting(self.key_format, 'rank')}: most lists have nobody in first place. {fix}"
            )
        return numbers

    def places_by_score(self, lists: pd.Series, top: int) -> tuple[pd.Series, pd.Series]:
        """Return each candidate's rank by score, and their share of one of the `top` places.

        Candidates who tie for the last of those places share it, so that the order of the file's
        rows plays no part. A candidate with no score is not selected.
        """
        scores = self._numbers("score")
        by_list = scores.groupby(lists)
        best, worst = (by_list.rank(method, ascending=False) for method in ("min", "max"))
        share = ((top - best + 1) / (worst - best + 1)).clip(0, 1).fillna(0)
        if tied := lists[share.between(0, 1, inclusive="neither")].nunique():
            fact = f"In {counted(tied, 'list')}, a tie for the last place is shared out equally."
            self.notes.append(Notice("ties_shared", fact))
        if missing := int(scores.isna().sum()):
            fact = f"There is no score for {counted(missing)}, which count as not selected."
            self.warnings.append(Notice("rows_without_score", fact))
        return best, share

    def _numbers(self, role: str) -> pd.Series:
        column, key = self.frame[self.roles[role]], setting(self.key_format, role)
        if column.isna().all():
            raise UsageError(f"{key}: the column {column.name!r} is empty. Name another column.")
        self.guesses.check_numbers(column, as_ranks, "changes the order")
        numbers = pd.Series(as_numeric(column, key, self.key_format), index=self.frame.index)
        self._refuse(role, np.isinf(numbers), "is infinite", "Correct or empty those cells.")
        return numbers

    def _refuse(self, role: str, rows: object, fault: str, fix: str) -> None:
        """Raise `UsageError` if the mask `rows` holds any row, and name the first."""
        if len(ids := self.frame.index[np.asarray(rows, dtype=bool)]):
            raise UsageError(
                f"{setting(self.key_format, role)}: {self.roles[role]!r} {fault} in "
                f"{counted(len(ids))}, first in row {ids[0] + 1:,}. {fix}"
            )
