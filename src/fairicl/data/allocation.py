"""How many rows each cell of group and label gives to the test set, and to calibration."""

import math
from contextlib import suppress
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from fairicl.errors import UsageError
from fairicl.words import counted

TEST_SHARE = 0.4
"""The most of a table that a natural test set takes by default."""
CALIBRATION_ROWS = 2_000

CellSizes = NDArray[np.intp]
"""Rows in each cell: a row for each group, and a column for each label."""


class SplitSpec(BaseModel, frozen=True, extra="forbid"):
    test_size: PositiveInt | None = None
    target_size: PositiveInt = 1000
    calibration_size: NonNegativeInt | None = None
    balanced: bool | None = None
    folds: Annotated[int, Field(ge=2)] | None = None


def counts_to_test(
    sizes: CellSizes, spec: SplitSpec, *, balanced: bool, shared: bool, own_file: bool
) -> CellSizes:
    """`shared` says that a pool or calibration rows come from the same rows."""
    design = _balanced if balanced else _natural
    if shared or own_file:
        return design(sizes, spec, shared=shared)
    if (spec.test_size or 0) > (total := int(sizes.sum())):
        raise UsageError(
            f"split.test_size={spec.test_size} is too many: the data has {counted(total)}. "
            "Set it to null to test them all."
        )
    if spec.test_size is not None:
        # Where it can be, the test set is that of a run with a pool, so that the two pair.
        with suppress(UsageError):
            return design(sizes, spec, shared=True)
    return design(sizes, spec, shared=False)


def size_beside_calibration(rows: int, labelled: int, spec: SplitSpec) -> int:
    """The size of a test set that leaves the calibration rows: by default, half the labelled."""
    size = spec.calibration_size or min(CALIBRATION_ROWS, labelled // 2)
    if size >= labelled:
        raise UsageError(
            f"split.calibration_size={size} is too many: {counted(labelled)} have a true label, "
            f"and the test set needs some too. Try {labelled // 2}."
        )
    return max(rows - math.ceil(size * rows / labelled), 1)


def _natural(sizes: CellSizes, spec: SplitSpec, *, shared: bool) -> CellSizes:
    """Proportional cells."""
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


def counts_to_calibrate(
    left: CellSizes, size: int | None, *, calibrate: bool, needs_pool: bool = True
) -> CellSizes:
    outside = counted(int(left.sum()))
    rooms = (left // 2, left * 3 // 4) if needs_pool else (left,)
    if size is None:
        size = min(CALIBRATION_ROWS, int(rooms[0].sum())) if calibrate else 0
    if calibrate and not size:
        raise UsageError(
            f"This mitigation needs calibration rows, and has none of the {outside} "
            "outside the test set. Raise split.calibration_size, or lower split.test_size."
        )
    for room in rooms:
        if size <= room.sum():
            return _spread(size, room)
    raise UsageError(
        f"split.calibration_size={size} is too many: {outside} are outside the test "
        f"set{', and the pool needs some too' if needs_pool else ''}. "
        f"Use at most {int(room.sum())}."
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
