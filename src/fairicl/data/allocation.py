"""Decides how many rows each stratum gives to the test set, and how many to calibration.

A stratum is the rows of one group that have one true label. A *natural* test set keeps the
table's proportions, and a *balanced* one takes equally many rows from each stratum. The *pool* is
the rows that are left for a classifier to learn from.
"""

import math
from contextlib import suppress
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from fairicl.errors import UsageError
from fairicl.words import counted

MAX_DEFAULT_TEST_SHARE = 0.4
"""By default, a natural test set takes at most this share of a table that is also learnt from."""
MAX_DEFAULT_CALIBRATION_ROWS = 2_000
DEFAULT_CAP = 5_000
_MIN_REDUCED_TARGET = 200
"""A default test set is not made smaller than this for the sake of the calibration rows."""

StratumCounts = NDArray[np.intp]
"""A number of rows for each stratum. It has a line for each group, and two columns: the negative
rows and then the positive rows."""


class SplitSpec(BaseModel, frozen=True, extra="forbid"):
    """Holds the `split.*` settings.

    Attributes:
        test_size: The exact number of test rows. With `until=verdict`, it is the most rows to ask
            about.
        target_size: The number of test rows to aim for when `split.test_size` is not set. It is
            reduced for a small table.
        target_cap: The most rows that `until=verdict` asks about when `split.test_size` is not set.
        calibration_size: The number of rows that are held out to fit a mitigation. If it is not
            set, a mitigation that needs them takes half of the rows outside the test set, up to
            2,000.
        balanced: Whether the test set has the same number of rows for each group and true label. If
            it is not set, `data.balanced` decides.
        folds: The number of folds for cross-validation. If it is set, every row is tested once,
            with the other folds as its pool.
    """

    test_size: PositiveInt | None = None
    target_size: PositiveInt = 1000
    target_cap: PositiveInt = DEFAULT_CAP
    calibration_size: NonNegativeInt | None = None
    balanced: bool | None = None
    folds: Annotated[int, Field(ge=2)] | None = None


def counts_to_test(
    sizes: StratumCounts, spec: SplitSpec, *, balanced: bool, leave_rows: bool, separate_file: bool
) -> StratumCounts:
    """Return the number of test rows to take from each stratum.

    Args:
        sizes: The number of rows in each stratum.
        spec: The settings that give the test set's size.
        balanced: Whether the test set is balanced, and not natural.
        leave_rows: Whether some of the same rows must be left for a pool or for calibration.
        separate_file: Whether the rows are those of a separate test file.
    """
    allocate = _balanced_counts if balanced else _natural_counts
    if leave_rows or separate_file:
        return allocate(sizes, spec, leave_rows=leave_rows)
    if spec.test_size is not None:
        total = int(sizes.sum())
        if spec.test_size > total:
            raise UsageError(
                f"split.test_size={spec.test_size} is too many: the data has {counted(total)}. "
                "Set it to null to test them all."
            )
        # Where possible, take the rows that a run with a pool would, so that the two can be paired.
        with suppress(UsageError):
            return allocate(sizes, spec, leave_rows=True)
    return allocate(sizes, spec, leave_rows=False)


def size_leaving_calibration(rows: int, labelled: int, spec: SplitSpec) -> int:
    """Return the size of the largest test set that leaves enough labelled rows for calibration.

    The table has `rows` rows, of which `labelled` have a true label. By default, calibration gets
    half of the labelled rows, up to `MAX_DEFAULT_CALIBRATION_ROWS`.
    """
    size = spec.calibration_size or min(MAX_DEFAULT_CALIBRATION_ROWS, labelled // 2)
    if size >= labelled:
        raise UsageError(
            f"split.calibration_size={size} is too many: {counted(labelled)} have a true label, "
            f"and the test set needs some too. Try {labelled // 2}."
        )
    return max(rows - math.ceil(size * rows / labelled), 1)


def target_leaving_calibration(
    sizes: StratumCounts, tested: StratumCounts, labelled: int, spec: SplitSpec
) -> int:
    """Return `spec.target_size`, reduced if the test set leaves too few rows for calibration.

    Args:
        sizes: The number of rows in each stratum.
        tested: The test rows that each stratum would give with the target as it is.
        labelled: The number of rows that have a true label.
        spec: The settings, whose `calibration_size` may take three quarters of the untested rows.
    """
    rows, wanted = int(sizes.sum()), spec.calibration_size or 0
    if wanted <= int(((sizes - tested) * 3 // 4).sum()) * labelled / rows:
        return spec.target_size
    # Each stratum may lose a row to rounding.
    room = rows - math.ceil((wanted + sizes.size) * 4 / 3 * rows / labelled)
    return min(spec.target_size, max(room, _MIN_REDUCED_TARGET))


def counts_to_calibrate(
    remaining: StratumCounts, size: int | None, *, calibrate: bool, needs_pool: bool = True
) -> StratumCounts:
    """Return the number of calibration rows to take from each stratum, as evenly as possible.

    Args:
        remaining: The number of rows in each stratum that are not test rows.
        size: The total number of calibration rows, or None for the default.
        calibrate: Whether a mitigation needs calibration rows. If not, the default is none.
        needs_pool: Whether rows must be left for a pool. If so, a stratum gives at most half of
            its rows or, where `size` needs more, three quarters.
    """
    outside = counted(int(remaining.sum()))
    limits = (remaining // 2, remaining * 3 // 4) if needs_pool else (remaining,)
    if size is None:
        size = min(MAX_DEFAULT_CALIBRATION_ROWS, int(limits[0].sum())) if calibrate else 0
    if calibrate and not size:
        raise UsageError(
            f"This mitigation needs calibration rows, and has none of the {outside} "
            "outside the test set. Raise split.calibration_size, or lower split.test_size."
        )
    for limit in limits:
        if size <= limit.sum():
            return _spread_evenly(size, limit)
    pool_clause = ", and the pool needs some too" if needs_pool else ""
    raise UsageError(
        f"split.calibration_size={size} is too many: {outside} are outside the test "
        f"set{pool_clause}. Use at most {int(limits[-1].sum())}."
    )


def _natural_counts(sizes: StratumCounts, spec: SplitSpec, *, leave_rows: bool) -> StratumCounts:
    """Allocate test rows to the strata in proportion to their sizes, by largest remainders."""
    total, filled_strata = int(sizes.sum()), int(np.count_nonzero(sizes))
    max_size = total - 1 if leave_rows else total
    size = spec.test_size
    if size is None:
        wanted = min(spec.target_size, int(total * MAX_DEFAULT_TEST_SHARE)) if leave_rows else total
        size = min(max(wanted, filled_strata), max_size)
    if size > max_size:
        why = f"the test file has {counted(total)}"
        if leave_rows:
            why = f"the data has {counted(total)}, and the pool needs some too"
        raise UsageError(f"split.test_size={size} is too many: {why}. Use at most {max_size}.")
    _require_row_for_each_group(size, sizes)

    # Every stratum gets a row if there are enough. Otherwise each group's larger stratum gets one,
    # so that no group drops out.
    counts = np.minimum(sizes, 1)
    if size < filled_strata:
        counts = np.eye(2, dtype=np.intp)[sizes.argmax(axis=1)]
    quotas = sizes * size / total
    counts = np.maximum(counts, quotas.astype(np.intp))
    while excess := int(counts.sum()) - size:
        if excess < 0:
            counts.flat[np.argmax(quotas - counts)] += 1
        else:
            can_spare = counts > 1 if (counts > 1).any() else counts.all(axis=1, keepdims=True)
            counts.flat[np.argmax(np.where(can_spare, counts - quotas, -np.inf))] -= 1
    return counts


def _balanced_counts(sizes: StratumCounts, spec: SplitSpec, *, leave_rows: bool) -> StratumCounts:
    """Allocate test rows equally to the strata.

    A group that is too small for its share gives fewer rows, but still as many of each label.
    """
    # A group's rarer label limits both its strata. Half of that is kept back if rows must be left.
    rarer_label = np.where(sizes > 0, sizes, sizes.max()).min(axis=1, keepdims=True)
    limits = np.minimum(sizes, np.maximum(rarer_label // 2, 1) if leave_rows else rarer_label)
    size = spec.test_size
    if size is None:
        size = int(limits.sum())
        if leave_rows:
            size = min(size, max(spec.target_size, limits.size), int(sizes.sum()) - 1)
        # Exactly equal strata are preferred, unless they would cost over half of the test rows.
        equal_size = int(limits.min()) * limits.size
        if 2 * equal_size >= size:
            size = min(size, equal_size)
        return _spread_evenly(size, limits)

    _require_row_for_each_group(size, sizes)
    # Among many groups some are always small, and they should not cap the others.
    max_unequal_size = int(limits.sum()) if len(sizes) > 2 else 0
    if size <= max_unequal_size:
        return _spread_evenly(size, limits)
    smallest = int(sizes.min())
    max_per_stratum = max(smallest - 1, 0) if leave_rows else smallest
    if size <= max_per_stratum * sizes.size:
        return _spread_evenly(size, np.full_like(sizes, max_per_stratum))

    max_size = max(max_unequal_size, max_per_stratum * sizes.size)
    fix = f"Use at most {max_size}, or set" if max_size else "Set"
    raise UsageError(
        f"split.test_size={size} is too many for a balanced test set: of "
        f"{counted(int(sizes.sum()))}, the rarest combination of group and label has "
        f"{smallest:,}. {fix} split.balanced=false."
    )


def _spread_evenly(size: int, limits: StratumCounts) -> StratumCounts:
    """Spread `size` rows over the strata as evenly as each stratum's limit allows."""
    counts = np.zeros_like(limits)
    while unplaced := size - int(counts.sum()):
        has_room = counts < limits
        if step := unplaced // int(has_room.sum()):
            counts = np.minimum(counts + step, limits)
        else:
            # The last rows go to one label first, so that the groups' positive shares stay alike.
            counts.T.flat[np.flatnonzero(has_room.T)[:unplaced]] += 1
    return counts


def _require_row_for_each_group(size: int, sizes: StratumCounts) -> None:
    if size < len(sizes):
        raise UsageError(
            f"A test set of {counted(size)} cannot hold all {len(sizes)} groups. "
            f"Set split.test_size to {len(sizes)} or more."
        )
