"""Test rows, calibration rows and the pool.

The rows are shuffled once by the seed. Each cell of group and label gives its first rows to the
test set and its next to calibration, so that calibration never changes the test rows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from fairicl.data.build import Dataset
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.words import counted, few

TEST_SHARE = 0.4
"""The most of a table that a natural test set takes by default."""
CALIBRATION_ROWS = 2_000

CellSizes = NDArray[np.intp]
"""Rows in each cell: a row for each group, and a column for each label."""
WeightSums = dict[str, tuple[float, float]]


class SplitSpec(BaseModel, frozen=True, extra="forbid"):
    test_size: PositiveInt | None = None
    target_size: PositiveInt = 1000
    calibration_size: NonNegativeInt | None = None
    balanced: bool | None = None


@dataclass(frozen=True, eq=False)
class Split:
    test: Rows
    calibration: Rows
    pool: Rows
    balanced: bool
    population: dict[str, tuple[int, int]]
    """Negative and positive rows by group, in the table or file that the test rows come from."""
    training_mix: dict[str, tuple[int, int]]
    """The same for the pool's table: all that a mitigation may know of the population."""
    notes: tuple[str, ...]
    population_weight: WeightSums | None = None
    training_weight: WeightSums | None = None
    """The sampling weights of those two, summed, if the rows have any."""
    warnings: tuple[str, ...] = ()


class _Strata:
    """Shuffled rows, drawn by cell. A person's rows go to one draw at most."""

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        # Groups are numbered as they first appear, so that their names play no part.
        codes, names = pd.factorize(rows.group)
        self.rows, self.groups = rows, [str(name) for name in names]
        self._cell = codes * 2 + rows.label
        person = np.arange(len(rows)) if rows.person is None else pd.factorize(rows.person)[0]
        turn = np.argsort(rng.permutation(int(person.max()) + 1))
        self._order = np.argsort(turn[person], kind="stable")
        self.sizes = self.left
        self.set_aside = 0

    @property
    def left(self) -> CellSizes:
        return np.bincount(self._cell[self._order], minlength=2 * len(self.groups)).reshape(-1, 2)

    def draw(self, counts: CellSizes, rng: np.random.Generator | None = None) -> Rows:
        """The next rows of each cell: shuffled by `rng`, or else in the table's order."""
        cell = self._cell[self._order]
        drawn = pd.Series(cell).groupby(cell).cumcount().to_numpy() < counts.ravel()[cell]
        positions, self._order = np.sort(self._order[drawn]), self._order[~drawn]
        rows = self.rows.at(positions if rng is None else rng.permutation(positions))
        self.exclude(rows)
        return rows

    def exclude(self, drawn: Rows) -> None:
        """Set aside what is left of these people's rows."""
        if drawn.person is not None and self.rows.person is not None:
            theirs = pd.Index(self.rows.person[self._order]).isin(drawn.person)
            self._order = self._order[~theirs]
            self.set_aside += int(theirs.sum())

    def pool(self) -> Rows:
        if not len(self._order):
            raise UsageError(
                "No row is left for the pool: by data.id, each is about someone in the test set or "
                "the calibration rows. Lower split.test_size, and check that data.id names people."
            )
        return self.draw(self.left)

    def weights(self, groups: tuple[str, ...]) -> WeightSums | None:
        if self.rows.weight is None:
            return None
        sums = np.bincount(self._cell, self.rows.weight, 2 * len(self.groups)).reshape(-1, 2)
        found = {g: (no, yes) for g, (no, yes) in zip(self.groups, sums.tolist(), strict=True)}
        return dict.fromkeys(groups, (0.0, 0.0)) | found


def make_split(
    data: Dataset, spec: SplitSpec, seed: int, *, calibrate: bool = False, balanced: bool
) -> Split:
    """`balanced` is the data's default design, which `spec.balanced` overrides."""
    balanced = balanced if spec.balanced is None else spec.balanced
    rng = _generator(seed)
    strata = _Strata(data.rows, rng)
    source = strata if data.separate_test is None else _Strata(data.separate_test, rng)
    tiny = source.sizes.sum(axis=1) < FEWEST_ROWS
    # Each group gets a test row, unless there are too many tiny ones for that.
    crowded = (spec.test_size or len(tiny)) < len(tiny) and (~tiny).sum() > 1
    tested = ~(tiny & crowded)
    counts = np.zeros_like(source.sizes)
    counts[tested] = (_balanced if balanced else _natural)(
        source.sizes[tested], spec, shared=source is strata
    )
    test = source.draw(counts, rng)
    strata.exclude(test)
    calibration = strata.draw(_calibration(strata.left, spec.calibration_size, calibrate), rng)
    pool = strata.pool()

    design = "balanced by group and label" if balanced else "in the table's proportions"
    notes = [f"Test set: {counted(len(test))}, {design}. Pool: {counted(len(pool))}."]
    if len(calibration):
        notes[0] += f" Calibration: {counted(len(calibration))}."
    if spec.test_size is None and source is strata and len(test) < spec.target_size:
        notes.append(
            f"The test set has fewer than {counted(spec.target_size)} so as to leave a pool. "
            "split.test_size sets its size."
        )
    if balanced and (short := np.flatnonzero(counts.min(axis=1) < counts.max() - 1).tolist()):
        shares = [f"{source.groups[group]} ({counts[group].sum():,})" for group in short]
        notes.append(f"Too few rows for an equal share of the test set: {few(shares)}.")
    if absent := [group for group in data.task.groups if group not in source.groups]:
        notes.append(f"The test file has no row for {few(absent)}.")
    if strata.set_aside:
        notes.append(
            f"Set aside {counted(strata.set_aside)}, so that nobody is in two of the test set, "
            "the calibration rows and the pool."
        )
    mixes = _population(data, source), _population(data, strata)
    weights = source.weights(data.task.groups), strata.weights(data.task.groups)
    warnings = _tiny_groups(source, counts, tiny)
    return Split(test, calibration, pool, balanced, *mixes, tuple(notes), *weights, warnings)


def training_split(data: Dataset, spec: SplitSpec, seed: int, *, calibrate: bool = False) -> Split:
    """A split with no test rows, for a caller who keeps their own."""
    rng = _generator(seed)
    strata = _Strata(data.rows, rng)
    calibration = strata.draw(_calibration(strata.left, spec.calibration_size, calibrate), rng)
    pool = strata.pool()
    mix = _population(data, strata)
    weights = strata.weights(data.task.groups)
    nothing = pool.at([])
    return Split(nothing, calibration, pool, bool(spec.balanced), mix, mix, (), weights, weights)


def _tiny_groups(source: _Strata, counts: CellSizes, tiny: NDArray[np.bool_]) -> tuple[str, ...]:
    """A warning if groups too small to judge take up the test set, or get no place in it."""
    size, taken, groups = int(counts.sum()), int(counts[tiny].sum()), int(tiny.sum())
    share = source.sizes[tiny].sum() / source.sizes.sum()
    if groups < 3 or 0 < taken <= size * max(2 * share, 0.05):
        return ()
    return (
        f"{groups} groups have under {FEWEST_ROWS} rows each, and {share:.1%} of the rows in all: "
        f"{few(np.array(source.groups)[tiny], 4)}. They take {taken or 'none'} of the "
        f"{counted(size, 'test row')}. Merge them with data.codes, or raise split.test_size.",
    )


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise UsageError(f"seed={seed} is negative. Use 0 or more.")
    return np.random.default_rng(seed)


def _population(data: Dataset, strata: _Strata) -> dict[str, tuple[int, int]]:
    sizes = zip(strata.groups, map(tuple, strata.sizes.tolist()), strict=True)
    return dict.fromkeys(data.task.groups, (0, 0)) | dict(sizes)


def _natural(sizes: CellSizes, spec: SplitSpec, *, shared: bool) -> CellSizes:
    """Proportional cells. `shared` says that the pool comes from the same rows."""
    total, cells = int(sizes.sum()), int(np.count_nonzero(sizes))
    most = total - shared
    size = spec.test_size
    if size is None:
        wanted = min(spec.target_size, int(total * TEST_SHARE)) if shared else total
        size = min(max(wanted, cells), most)
    if size > most:
        where = f"the data has {counted(total)}, and the pool needs some too"
        where = where if shared else f"the test file has {counted(total)}"
        raise UsageError(f"split.test_size={size} is too many: {where}. Use at most {most}.")
    _require_groups(size, sizes)
    # Every cell gets a row if there are enough, or else every group, so that none drops out.
    counts = np.minimum(sizes, 1)
    if size < cells:
        counts = np.eye(2, dtype=np.intp)[sizes.argmax(axis=1)]
    share = sizes * size / total
    counts = np.maximum(counts, share.astype(np.intp))
    while excess := int(counts.sum()) - size:
        if excess < 0:
            counts.flat[np.argmax(share - counts)] += 1
        else:
            spare = counts > 1 if (counts > 1).any() else counts.all(axis=1, keepdims=True)
            counts.flat[np.argmax(np.where(spare, counts - share, -np.inf))] -= 1
    return counts


def _balanced(sizes: CellSizes, spec: SplitSpec, *, shared: bool) -> CellSizes:
    """Equal cells. Where groups are too small for that, each has as many of both labels."""
    smallest = np.where(sizes > 0, sizes, sizes.max()).min(axis=1, keepdims=True)
    room = np.minimum(sizes, np.maximum(smallest // 2, 1) if shared else smallest)
    equal = int(room.min()) * room.size
    size = spec.test_size
    if size is None:
        size = int(room.sum())
        if shared:
            size = min(size, max(spec.target_size, room.size), int(sizes.sum()) - 1)
        return _spread(min(size, equal) if 2 * equal >= size else size, room)
    _require_groups(size, sizes)
    # Among many groups some are always small, and they should not cap the rest.
    uneven = int(room.sum()) if len(sizes) > 2 else 0
    if size <= uneven:
        return _spread(size, room)
    each = max(int(sizes.min()) - shared, 0)
    if size <= each * sizes.size:
        return _spread(size, np.full_like(sizes, each))
    most = max(uneven, each * sizes.size)
    raise UsageError(
        f"split.test_size={size} is too many for a balanced test set: of "
        f"{counted(int(sizes.sum()))}, the smallest cell of group and label has "
        f"{int(sizes.min()):,}. {f'Use at most {most}, or set' if most else 'Set'} "
        "split.balanced=false."
    )


def _calibration(left: CellSizes, size: int | None, calibrate: bool) -> CellSizes:
    outside = counted(int(left.sum()))
    if size is None:
        size = min(CALIBRATION_ROWS, int((left // 2).sum())) if calibrate else 0
    if calibrate and not size:
        raise UsageError(
            f"This mitigation needs calibration rows, and has none of the {outside} "
            "outside the test set. Raise split.calibration_size, or lower split.test_size."
        )
    for room in (left // 2, left * 3 // 4):
        if size <= room.sum():
            return _spread(size, room)
    raise UsageError(
        f"split.calibration_size={size} is too many: {outside} are outside the test "
        f"set, and the pool needs some too. Use at most {int(room.sum())}."
    )


def _spread(size: int, room: CellSizes) -> CellSizes:
    """`size` rows, as evenly over the cells as their room allows."""
    counts = np.zeros_like(room)
    while left := size - int(counts.sum()):
        free = counts < room
        if step := left // int(free.sum()):
            counts = np.minimum(counts + step, room)
        else:
            # One label first, so that the groups' shares of positive rows stay alike.
            counts.T.flat[np.flatnonzero(free.T)[:left]] += 1
    return counts


def _require_groups(size: int, sizes: CellSizes) -> None:
    if size < len(sizes):
        raise UsageError(
            f"A test set of {counted(size)} cannot hold all {len(sizes)} groups. "
            f"Set split.test_size to {len(sizes)} or more."
        )
