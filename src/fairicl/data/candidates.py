"""The rows that `until=verdict` may ask.

They are reserved by a rule that ignores the cap. So the pool, and with it every prompt, is the same
however far a run goes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.allocation import CellSizes, SplitSpec
from fairicl.data.build import Dataset
from fairicl.data.rows import Rows
from fairicl.data.split import Split, make_split, sizes_note
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted

DEFAULT_CAP = 5_000
ROUNDS_WEIGHT = "until_weight"
"""The column of predictions.csv that weights the rows asked back to their table."""

RowPositions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Candidates:
    rows: Rows
    """In the seed's order, with a person's rows together. A run takes each stratum's first."""
    groups: tuple[str, ...]
    cap: int
    requested_cap: int
    """The cap before it was lowered to the number of rows. A swap's further names may use it up."""

    @property
    def by_label(self) -> bool:
        return bool(self.rows.has_label.all())

    @cached_property
    def _stratum(self) -> RowPositions:
        group = pd.Index(self.groups).get_indexer(pd.Index(self.rows.group))
        return group * 2 + (self.rows.label if self.by_label else 0)

    @cached_property
    def sizes(self) -> CellSizes:
        return np.bincount(self._stratum, minlength=2 * len(self.groups)).reshape(-1, 2)

    def take(self, strata: tuple[int, ...]) -> Rows:
        """For each of these strata in turn, its next row."""
        turns = pd.Series(strata)
        starts = np.cumsum(self.sizes) - self.sizes.ravel()
        places = starts[turns] + turns.groupby(turns).cumcount().to_numpy()
        return self.rows.at(np.argsort(self._stratum, kind="stable")[places])


def reserve(
    data: Dataset, spec: SplitSpec, seed: int, *, calibrate: bool, needs_pool: bool
) -> Split:
    """A split whose test rows are the candidates: half the table if it also gives the pool."""
    halved = needs_pool and data.separate_test is None and not spec.folds
    size = max(len(data.rows) // 2, len(data.task.groups)) if halved else None
    spec = spec.model_copy(update={"test_size": size, "target_size": 1, "balanced": False})
    design = {"calibrate": calibrate, "needs_pool": needs_pool}
    return make_split(data, spec, seed, balanced=False, in_turn=True, **design)


def capped(
    split: Split, groups: tuple[str, ...], asked: int | None, *, allows_passes: bool = False
) -> tuple[Split, Candidates]:
    """Return the split that `reserve` made, with as many test rows as the cap allows.

    `allows_passes` says that the run can ask about its rows again in further passes, so that a cap
    above the number of rows is of use.
    """
    rows = split.test
    cap = min(asked or DEFAULT_CAP, len(rows))
    if asked and cap < (present := len(set(rows.group))):
        raise UsageError(
            f"A test set of {counted(cap)} cannot hold all {present} groups. "
            f"Set split.test_size to {present} or more."
        )
    drawn = f"in rounds until a verdict, at most {counted(cap)}"
    drawn += f" of {len(rows):,} reserved" * (cap < len(rows))
    drawn += f", in {len(split.folds)} folds" * bool(split.folds)
    notes = [sizes_note(drawn, split.pool, split.calibration, split.folds), *split.notes[1:]]
    warnings = list(split.warnings)
    if cap < (asked or 0):
        fact = f"The cap is {counted(cap)}, and not {asked:,}: "
        if len(rows) < sum(map(sum, split.population.values())):
            fact += "the others are kept to learn from, so that no prompt depends on the cap."
            warnings.append(
                Notice("cap_lowered", fact, fix="split.folds=5 lets every row be tested.")
            )
        elif not allows_passes:
            warnings.append(Notice("cap_lowered", f"{fact}the data has no more."))
    test = rows.at(np.arange(cap))
    split = replace(split, test=test, notes=tuple(notes), warnings=tuple(warnings))
    return split, Candidates(rows, groups, cap, asked or DEFAULT_CAP)
