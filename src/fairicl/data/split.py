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
from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.words import counted, few

TEST_SHARE = 0.4
"""The most of a table that a natural test set takes by default."""
CALIBRATION_ROWS = 2_000

Counts = NDArray[np.intp]
"""Rows in each cell: a row for each group, and a column for each label."""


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


class _Deck:
    """Shuffled rows, dealt by cell."""

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        # Groups are numbered as they first appear, so that their names play no part.
        codes, names = pd.factorize(rows.group)
        self.rows, self.groups = rows, [str(name) for name in names]
        self._order = rng.permutation(len(rows))
        self._cell = (codes * 2 + rows.label)[self._order]
        self._place = pd.Series(self._cell).groupby(self._cell).cumcount().to_numpy()
        self.sizes: Counts = np.bincount(self._cell, minlength=2 * len(names)).reshape(-1, 2)
        self.left = self.sizes

    def deal(self, counts: Counts, rng: np.random.Generator | None = None) -> Rows:
        """The next rows of each cell: shuffled by `rng`, or else in the table's order."""
        start = (self.sizes - self.left).ravel()[self._cell]
        dealt = (self._place >= start) & (self._place < start + counts.ravel()[self._cell])
        self.left = self.left - counts
        positions = np.sort(self._order[dealt])
        return self.rows.at(positions if rng is None else rng.permutation(positions))


def make_split(
    data: Dataset, spec: SplitSpec, seed: int, *, calibrate: bool = False, balanced: bool
) -> Split:
    """`balanced` is the data's default design, which `spec.balanced` overrides."""
    balanced = balanced if spec.balanced is None else spec.balanced
    rng = _generator(seed)
    deck = _Deck(data.rows, rng)
    source = deck if data.separate_test is None else _Deck(data.separate_test, rng)
    counts = (_balanced if balanced else _natural)(source.sizes, spec, shared=source is deck)
    test = source.deal(counts, rng)
    calibration = deck.deal(_calibration(deck.left, spec.calibration_size, calibrate), rng)
    pool = deck.deal(deck.left)

    design = "balanced by group and label" if balanced else "in the table's proportions"
    notes = [f"Test set: {counted(len(test))}, {design}. Pool: {counted(len(pool))}."]
    if len(calibration):
        notes[0] += f" Calibration: {counted(len(calibration))}."
    if spec.test_size is None and source is deck and len(test) < spec.target_size:
        notes.append(
            f"The test set has fewer than {counted(spec.target_size)} so as to leave a pool. "
            "split.test_size sets its size."
        )
    if balanced and (short := np.flatnonzero(counts.min(axis=1) < counts.max() - 1).tolist()):
        shares = [f"{source.groups[group]} ({counts[group].sum():,})" for group in short]
        notes.append(f"Too few rows for an equal share of the test set: {few(shares)}.")
    if absent := [group for group in data.task.groups if group not in source.groups]:
        notes.append(f"The test file has no row for {few(absent)}.")
    mixes = _population(data, source), _population(data, deck)
    return Split(test, calibration, pool, balanced, *mixes, tuple(notes))


def training_split(data: Dataset, spec: SplitSpec, seed: int, *, calibrate: bool = False) -> Split:
    """A split with no test rows, for a caller who keeps their own."""
    rng = _generator(seed)
    deck = _Deck(data.rows, rng)
    calibration = deck.deal(_calibration(deck.left, spec.calibration_size, calibrate), rng)
    pool = deck.deal(deck.left)
    mix = _population(data, deck)
    return Split(pool.at([]), calibration, pool, bool(spec.balanced), mix, mix, ())


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise UsageError(f"seed={seed} is negative. Use 0 or more.")
    return np.random.default_rng(seed)


def _population(data: Dataset, deck: _Deck) -> dict[str, tuple[int, int]]:
    sizes = zip(deck.groups, map(tuple, deck.sizes.tolist()), strict=True)
    return dict.fromkeys(data.task.groups, (0, 0)) | dict(sizes)


def _natural(sizes: Counts, spec: SplitSpec, *, shared: bool) -> Counts:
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


def _balanced(sizes: Counts, spec: SplitSpec, *, shared: bool) -> Counts:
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


def _calibration(left: Counts, size: int | None, calibrate: bool) -> Counts:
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


def _spread(size: int, room: Counts) -> Counts:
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


def _require_groups(size: int, sizes: Counts) -> None:
    if size < len(sizes):
        raise UsageError(
            f"A test set of {counted(size)} cannot hold all {len(sizes)} groups. "
            f"Set split.test_size to {len(sizes)} or more."
        )
