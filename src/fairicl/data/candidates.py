"""Reserves the rows that a run with `until=verdict` may ask about, round by round.

The rule that reserves them ignores the run's cap on rows. So the pool, and with it every prompt,
is the same however far a run goes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.allocation import DEFAULT_CAP, SplitSpec, StratumCounts
from fairicl.data.build import Dataset
from fairicl.data.rows import Rows
from fairicl.data.split import Split, make_split, sizes_note
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted

ROUNDS_WEIGHT = "until_weight"
"""The column of predictions.csv whose weights make the rows asked representative of their table."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Holds the reserved rows, and hands them out by stratum.

    A stratum is the rows of one group with one true label. Its number is twice the group's index,
    plus one if the label is positive. Unless every row has a label, all count as negative.

    Attributes:
        rows: The reserved rows in the seed's order, with each person's rows together.
        groups: The names of the groups, in the order that numbers the strata.
        cap: The most rows that the run may ask about.
        requested_cap: The cap before it was lowered to the number of reserved rows. A run that asks
            about its rows again in further passes may go on until it reaches this.
    """

    rows: Rows
    groups: tuple[str, ...]
    cap: int
    requested_cap: int

    @property
    def by_label(self) -> bool:
        """Return whether the strata divide the groups by label, which needs every row's label."""
        return bool(self.rows.has_label.all())

    @cached_property
    def sizes(self) -> StratumCounts:
        """Count the reserved rows of each stratum, with a line for each group."""
        return np.bincount(self._stratum_of_row, minlength=2 * len(self.groups)).reshape(-1, 2)

    def take(self, strata: tuple[int, ...]) -> Rows:
        """Return one reserved row for each stratum number in `strata`, in the same order.

        The first mention of a stratum gets that stratum's first row, the second gets its second,
        and so on. The caller must not mention a stratum more often than `sizes` allows.
        """
        wanted = pd.Series(strata)
        rows_by_stratum = np.argsort(self._stratum_of_row, kind="stable")
        stratum_sizes = self.sizes.ravel()
        stratum_starts = np.cumsum(stratum_sizes) - stratum_sizes
        earlier_mentions = wanted.groupby(wanted).cumcount().to_numpy()
        return self.rows.at(rows_by_stratum[stratum_starts[wanted] + earlier_mentions])

    @cached_property
    def _stratum_of_row(self) -> NDArray[np.intp]:
        group = pd.Index(self.groups).get_indexer(pd.Index(self.rows.group))
        return group * 2 + (self.rows.label if self.by_label else 0)


def reserve(
    data: Dataset,
    spec: SplitSpec,
    seed: int,
    *,
    calibrate: bool,
    needs_pool: bool,
    needs_labels: bool = True,
) -> Split:
    """Return a split whose test rows are all the rows that a run in rounds may ask about.

    If the same table also gives the pool, and there are no folds, half of its rows are reserved.
    Otherwise every row that can be tested is reserved, apart from any calibration rows.
    `calibrate`, `needs_pool` and `needs_labels` are as for `make_split`.
    """
    size = None
    if needs_pool and data.separate_test is None and not spec.folds:
        size = max(len(data.rows) // 2, len(data.task.groups))
    # A target of one row suppresses the note that the test set is smaller than its target.
    spec = spec.model_copy(update={"test_size": size, "target_size": 1, "balanced": False})
    return make_split(
        data,
        spec,
        seed,
        calibrate=calibrate,
        balanced=False,
        needs_pool=needs_pool,
        in_shuffle_order=True,
        needs_labels=needs_labels,
    )


def capped(
    split: Split,
    groups: tuple[str, ...],
    asked: int | None,
    *,
    default: int = DEFAULT_CAP,
    allows_passes: bool = False,
) -> tuple[Split, Candidates]:
    """Apply a run's cap on rows to the split that `reserve` made.

    Args:
        split: The split whose test rows are the reserved rows.
        groups: The names of the groups.
        asked: The cap that the user set, or None.
        default: The cap if the user set none.
        allows_passes: Whether the run can ask about its rows again in further passes. A cap above
            the number of rows is then of use, so a table that has no more rows gets no warning.

    Returns:
        The split with only as many test rows as the cap allows, and all the reserved rows.
    """
    reserved = split.test
    requested_cap = asked or default
    cap = min(requested_cap, len(reserved))
    if asked and cap < (group_count := len(set(reserved.group))):
        raise UsageError(
            f"A test set of {counted(cap)} cannot hold all {group_count} groups. "
            f"Set split.test_size to {group_count} or more."
        )

    test_set = f"in rounds until a verdict, at most {counted(cap)}"
    if cap < len(reserved):
        test_set += f" of {len(reserved):,} reserved"
    if split.folds:
        test_set += f", in {len(split.folds)} folds"
    notes = (sizes_note(test_set, split.pool, split.calibration, split.folds), *split.notes[1:])

    warnings = list(split.warnings)
    if asked and cap < asked:
        lowered = f"The cap is {counted(cap)}, and not {asked:,}"
        table_size = sum(map(sum, split.population.values()))
        if len(reserved) < table_size:
            fact = (
                f"{lowered}: the others are kept to learn from, so that no prompt depends on the "
                "cap."
            )
            fix = "split.folds=5 lets every row be tested."
            warnings.append(Notice("cap_lowered", fact, fix=fix))
        elif not allows_passes:
            warnings.append(Notice("cap_lowered", f"{lowered}: the data has no more."))

    split = replace(split, test=reserved.at(np.arange(cap)), notes=notes, warnings=tuple(warnings))
    return split, Candidates(rows=reserved, groups=groups, cap=cap, requested_cap=requested_cap)


def in_given_order(data: Dataset, size: int, calibration: int) -> tuple[Split, Candidates]:
    """Return a split that tests the first rows of a data set, and all its rows as candidates.

    It is for rows that were built in the order in which they are to be asked, and are in one group.
    The calibration rows are blanks, which whatever built the rows fills in with other people.
    """
    rows, none = data.rows, data.rows.at([])
    counts = dict.fromkeys(data.task.groups, (len(rows), 0))
    split = Split(
        test=rows.at(np.arange(size)),
        calibration=rows.at(np.arange(calibration)),
        pool=none,
        balanced=False,
        population=counts,
        training_mix=counts,
        notes=(),
    )
    return split, Candidates(rows, data.task.groups, cap=size, requested_cap=size)
