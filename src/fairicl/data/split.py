"""Splits a data set into test rows, calibration rows and a pool.

Calibration rows are those that a mitigation is fitted on. The pool is what a classifier learns
from, or takes its demonstrations from. A stratum is the rows of one group with one true label.

The rows are shuffled once by the seed. Each stratum gives its first rows to the test set and its
next rows to calibration, so asking for calibration rows does not change the test rows, unless
`split.calibration_size` needs more rows than a test set of the default size would leave.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.allocation import (
    SplitSpec,
    StratumCounts,
    counts_to_calibrate,
    counts_to_test,
    size_leaving_calibration,
    target_leaving_calibration,
)
from fairicl.data.build import Dataset
from fairicl.data.folds import assign_folds
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

__all__ = ["Split", "SplitSpec", "make_split", "sizes_note", "training_split"]

CountsByGroup = dict[str, tuple[int, int]]
"""For each group, a count for its negative rows and a count for its positive rows."""
WeightSums = dict[str, tuple[float, float]]
"""For each group, the total sampling weight of its negative rows and of its positive rows."""


@dataclass(frozen=True, eq=False)
class Split:
    """Holds the three parts of a data set, and the make-up of the tables that they came from.

    Attributes:
        test: The rows on which the classifier is judged.
        calibration: The rows on which a mitigation is fitted.
        pool: The rows that the classifier may learn from.
        balanced: Whether the test set is balanced by group and label.
        population: The counts of the table or file that the test rows come from. A row with no
            true label counts as negative.
        training_mix: The counts of the table that the pool comes from. This is all that a
            mitigation may know of the population.
        notes: Notes on the split. The first gives the sizes of its parts.
        population_weight: The sampling weights of `population`, if the rows have weights.
        training_weight: The sampling weights of `training_mix`, if the rows have weights.
        warnings: Warnings about the split.
        folds: Under `split.folds`, the split that each fit may see. `pool` then holds every
            labelled row, and must not be used to decide any test row.
        population_people: The counts of distinct people in `population`, if the rows have ids.
    """

    test: Rows
    calibration: Rows
    pool: Rows
    balanced: bool
    population: CountsByGroup
    training_mix: CountsByGroup
    notes: tuple[Notice, ...]
    population_weight: WeightSums | None = None
    training_weight: WeightSums | None = None
    warnings: tuple[Notice, ...] = ()
    folds: tuple["Split", ...] = ()
    population_people: CountsByGroup | None = None


class _Sampler:
    """Shuffles rows once, and draws them by stratum. A person's rows go to one draw at most.

    Attributes:
        rows: All the rows, whether or not they have been drawn.
        groups: The groups that have rows, in the order of the lines of `sizes`.
        sizes: The number of rows in each stratum, whether or not they have been drawn.
        set_aside: The number of rows that were discarded because their person had been drawn.
    """

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        # Groups are numbered as they first appear, so that their names play no part.
        codes, names = pd.factorize(rows.group)
        self.rows, self.groups = rows, [str(name) for name in names]
        self._stratum = codes * 2 + (rows.label if len(rows.label) else 0)
        # People are shuffled, and not rows, so that each person's rows stay together.
        person = np.arange(len(rows)) if rows.person is None else pd.factorize(rows.person)[0]
        person_rank = np.argsort(rng.permutation(int(person.max()) + 1))
        self._queue = np.argsort(person_rank[person], kind="stable")
        self._row_rank = np.argsort(self._queue)
        self._in_totals = np.ones(len(rows), dtype=bool)
        self.sizes = self.remaining
        self.set_aside = 0

    @property
    def remaining(self) -> StratumCounts:
        """Count the rows of each stratum that can still be drawn."""
        counts = np.bincount(self._stratum[self._queue], minlength=2 * len(self.groups))
        return counts.reshape(-1, 2)

    def draw(self, counts: StratumCounts, rng: np.random.Generator | None = None) -> Rows:
        """Draw the next `counts` rows of each stratum, shuffled by `rng` or else in table order."""
        stratum = self._stratum[self._queue]
        rank_in_stratum = pd.Series(stratum).groupby(stratum).cumcount().to_numpy()
        is_drawn = rank_in_stratum < counts.ravel()[stratum]
        positions, self._queue = np.sort(self._queue[is_drawn]), self._queue[~is_drawn]
        rows = self.rows.at(positions if rng is None else rng.permutation(positions))
        self.exclude_people(rows)
        return rows

    def draw_calibration_and_pool(
        self, spec: SplitSpec, rng: np.random.Generator, *, calibrate: bool, needs_pool: bool
    ) -> tuple[Rows, Rows]:
        """Draw the calibration rows and then, if a pool is needed, all the rows that remain."""
        counts = counts_to_calibrate(
            self.remaining, spec.calibration_size, calibrate=calibrate, needs_pool=needs_pool
        )
        calibration = self.draw(counts, rng)
        if not needs_pool:
            return calibration, self.rows.at([])
        if not len(self._queue):
            raise UsageError(
                "No row is left for the pool: by data.id, each is about someone in the test set or "
                "the calibration rows. Lower split.test_size, and check that data.id names people."
            )
        return calibration, self.draw(self.remaining)

    def in_shuffle_order(self, drawn: Rows) -> Rows:
        """Sort some of the rows into the shuffle's order, which has a person's rows together."""
        positions = self.rows.features.index.get_indexer(drawn.features.index)
        return drawn.at(np.argsort(self._row_rank[positions]))

    def exclude_people(self, drawn: Rows) -> None:
        """Discard the undrawn rows that are about the same people as `drawn`."""
        if drawn.person is not None and self.rows.person is not None:
            same_person = pd.Index(self.rows.person[self._queue]).isin(drawn.person)
            self._queue = self._queue[~same_person]
            self.set_aside += int(same_person.sum())

    def exclude_unlabelled(self) -> int:
        """Discard the undrawn rows that have no true label, and return how many there were.

        From here on, `sizes` and the totals by group count only labelled rows.
        """
        before = len(self._queue)
        self._in_totals = self.rows.has_label
        self._queue = self._queue[self._in_totals[self._queue]]
        self.sizes = self._sum_by_stratum(self._in_totals).astype(np.intp)
        return before - len(self._queue)

    def row_counts(self, groups: Sequence[str]) -> CountsByGroup:
        """Count the negative and the positive rows of each of these groups."""
        return self._by_group(self.sizes, groups)

    def people_counts(self, groups: Sequence[str]) -> CountsByGroup | None:
        """Count the distinct people in each group's two strata, or return None without ids."""
        if self.rows.person is None:
            return None
        is_first = ~pd.MultiIndex.from_arrays([self._stratum, self.rows.person]).duplicated()
        return self._by_group(self._sum_by_stratum(is_first).astype(np.intp), groups)

    def weight_sums(self, groups: Sequence[str]) -> WeightSums | None:
        """Sum the sampling weights of each group's two strata, or return None without weights."""
        if self.rows.weight is None:
            return None
        sums = self._sum_by_stratum(self.rows.weight * self._in_totals)
        present = zip(self.groups, map(tuple, sums.tolist()), strict=True)
        return dict.fromkeys(groups, (0.0, 0.0)) | dict(present)

    def _by_group(self, counts: StratumCounts, groups: Sequence[str]) -> CountsByGroup:
        """Key the counts by the groups' names. A group with no rows gets zeros."""
        present = zip(self.groups, map(tuple, counts.tolist()), strict=True)
        return dict.fromkeys(groups, (0, 0)) | dict(present)

    def _sum_by_stratum(self, amounts: NDArray[np.float64 | np.bool_]) -> NDArray[np.number]:
        return np.bincount(self._stratum, amounts, 2 * len(self.groups)).reshape(-1, 2)


def make_split(
    data: Dataset,
    spec: SplitSpec,
    seed: int,
    *,
    calibrate: bool = False,
    balanced: bool,
    needs_pool: bool = True,
    in_shuffle_order: bool = False,
    needs_labels: bool = True,
) -> Split:
    """Split a data set into test rows, calibration rows and a pool, or into folds.

    Args:
        data: The data set. If it has a separate test file, the test rows come from that file.
        spec: The `split.*` settings.
        seed: The seed of the shuffle.
        calibrate: Whether a mitigation needs calibration rows.
        balanced: Whether the data set's default is a balanced test set. `spec.balanced` wins.
        needs_pool: Whether a user's own classifier needs a pool. If not, every row that is not a
            calibration row is tested by default. A built-in classifier always gets a pool.
        in_shuffle_order: Whether to order the test rows so that test sets of different sizes
            start with the same rows.
        needs_labels: Whether the calibration rows must have true labels, as a pool's always must.
    """
    needs_pool = needs_pool or not data.task.verbatim
    learns = needs_pool or calibrate or bool(spec.calibration_size)
    needs_labels = learns and (needs_pool or needs_labels)
    if needs_labels:
        _require_labels(data, needs_pool)
    if spec.folds:
        _refuse_other_test_sets(data, spec)
        if learns:
            return _fold_split(data, spec, seed, calibrate, needs_pool, in_shuffle_order)

    # `main` and `test_source` are one sampler, unless there is a separate test file.
    rng, groups = _generator(seed), data.task.groups
    main = _Sampler(data.rows, rng)
    test_source = main if data.separate_test is None else _Sampler(data.separate_test, rng)
    # These are taken now, while they still count the rows that have no true label.
    population, population_weight = test_source.row_counts(groups), test_source.weight_sums(groups)

    tests_all_by_default = not needs_pool and not spec.test_size
    balanced = _is_balanced(test_source.rows, spec, default=balanced and not tests_all_by_default)
    separate_file = data.separate_test is not None
    leave_rows = learns and not separate_file
    if leave_rows and tests_all_by_default and not balanced:
        usable = int(data.rows.has_label.sum()) if needs_labels else len(data.rows)
        size = size_leaving_calibration(len(data.rows), usable, spec)
        spec = spec.model_copy(update={"test_size": size})
    tested = _groups_to_test(test_source.sizes, spec.test_size)
    counts = np.zeros_like(test_source.sizes)
    allocate = partial(
        counts_to_test,
        test_source.sizes[tested],
        balanced=balanced,
        leave_rows=leave_rows,
        separate_file=separate_file,
    )
    counts[tested] = allocate(spec)
    if leave_rows and needs_pool and spec.calibration_size:
        labelled = int(data.rows.has_label.sum())
        target = target_leaving_calibration(test_source.sizes, counts, labelled, spec)
        counts[tested] = allocate(spec.model_copy(update={"target_size": target}))
    warnings = _tiny_group_warnings(test_source, counts)

    # When a user's own classifier is tested on every row, the rows keep the file's order.
    tests_all = data.task.verbatim and counts.sum() == len(test_source.rows)
    test = test_source.draw(counts, None if tests_all else rng)
    if in_shuffle_order:
        test = test_source.in_shuffle_order(test)
    main.exclude_people(test)
    unlabelled = main.exclude_unlabelled() if needs_labels else 0
    if unlabelled and not main.remaining.any():
        raise UsageError(
            f"Every row with a value for {data.task.label} is in the test set, and none is left "
            "to learn from. Lower split.test_size, or label more rows."
        )
    calibration, pool = main.draw_calibration_and_pool(
        spec, rng, calibrate=calibrate, needs_pool=needs_pool
    )

    design = "balanced by group and label" if balanced else "in the table's proportions"
    test_set = f"all {counted(len(test))}" if tests_all else f"{counted(len(test))}, {design}"
    notes = [sizes_note(test_set, pool, calibration)]
    if spec.test_size is None and leave_rows and len(test) < spec.target_size:
        notes.append(_reduced_test_set_note(needs_pool))
    if spec.folds:
        fact = "This classifier learns nothing from the rows, so it needs no folds."
        notes.append(Notice("folds_not_needed", fact))
    if unlabelled:
        fact = f"Not used: {counted(unlabelled)} outside the test set with no {data.task.label}."
        notes.append(Notice("unlabelled_rows_unused", fact))
    notes += _short_group_notes(test_source, counts, groups, balanced)
    if main.set_aside and learns:
        fact = (
            f"Set aside {counted(main.set_aside)}, so that nobody is in two of the test set, "
            "the calibration rows and the pool."
        )
        notes.append(Notice("rows_set_aside", fact))
    return Split(
        test=test,
        calibration=calibration,
        pool=pool,
        balanced=balanced,
        population=population,
        training_mix=main.row_counts(groups),
        notes=tuple(notes),
        population_weight=population_weight,
        training_weight=main.weight_sums(groups),
        warnings=warnings,
        population_people=test_source.people_counts(groups),
    )


def training_split(
    data: Dataset, spec: SplitSpec, seed: int, *, calibrate: bool = False, needs_pool: bool = True
) -> Split:
    """Split the labelled rows into calibration rows and a pool, for a caller with its own tests."""
    _require_labels(data, needs_pool)
    rng = _generator(seed)
    sampler = _Sampler(data.rows, rng)
    sampler.exclude_unlabelled()
    calibration, pool = sampler.draw_calibration_and_pool(
        spec, rng, calibrate=calibrate, needs_pool=needs_pool
    )
    counts, weights = sampler.row_counts(data.task.groups), sampler.weight_sums(data.task.groups)
    return Split(
        test=pool.at([]),
        calibration=calibration,
        pool=pool,
        balanced=bool(spec.balanced),
        population=counts,
        training_mix=counts,
        notes=(),
        population_weight=weights,
        training_weight=weights,
    )


def sizes_note(test_set: str, pool: Rows, calibration: Rows, folds: Sequence[Split] = ()) -> Notice:
    """Return a note with the words `test_set`, and the sizes of the pool and the calibration rows.

    If there are `folds`, the note gives the mean sizes of theirs instead.
    """
    sizes = {"Pool": len(pool), "Calibration": len(calibration)}
    wording = "{}: {}."
    if folds:
        sizes["Pool"] = sum(len(fold.pool) for fold in folds) // len(folds)
        sizes["Calibration"] = sum(len(fold.calibration) for fold in folds) // len(folds)
        wording = "{}: about {} a fit."
    others = [wording.format(part, counted(size)) for part, size in sizes.items() if size]
    return Notice("split_sizes", " ".join([f"Test set: {test_set}.", *others]))


def _fold_split(
    data: Dataset,
    spec: SplitSpec,
    seed: int,
    calibrate: bool,
    needs_pool: bool,
    in_shuffle_order: bool,
) -> Split:
    """Make every row a test row. Each fold gets its pool and calibration rows from the others."""
    assert spec.folds
    rng, groups = _generator(seed), data.task.groups
    sampler = _Sampler(data.rows, rng)
    fold_of_row, fold_notes = assign_folds(data.rows, spec.folds, rng)
    test = replace(data.rows, fold=fold_of_row)
    folds = []
    for number in range(1, spec.folds + 1):
        others = replace(data, rows=data.rows.at(np.flatnonzero(fold_of_row != number)))
        training = training_split(others, spec, seed, calibrate=calibrate, needs_pool=needs_pool)
        folds.append(replace(training, test=test.at(np.flatnonzero(fold_of_row == number))))

    pool = data.rows.at(np.flatnonzero(data.rows.has_label & needs_pool))
    calibration = pool.at([])
    test_set = (
        f"all {counted(len(test))}, in {len(folds)} folds, each decided by a fit on the others"
    )
    judged_together = Notice(
        "folds_judged_together",
        f"The verdict is on the {len(folds)} fits together. No single fit is judged, so no "
        "classifier is saved.",
    )
    counts, weights = sampler.row_counts(groups), sampler.weight_sums(groups)
    return Split(
        test=sampler.in_shuffle_order(test) if in_shuffle_order else test,
        calibration=calibration,
        pool=pool,
        balanced=False,
        population=counts,
        training_mix=counts,
        notes=(sizes_note(test_set, pool, calibration, folds), judged_together, *fold_notes),
        population_weight=weights,
        training_weight=weights,
        folds=tuple(folds),
        population_people=sampler.people_counts(groups),
    )


def _refuse_other_test_sets(data: Dataset, spec: SplitSpec) -> None:
    """Raise an error if a setting chooses a test set, since `split.folds` tests every row."""
    conflicts = {
        "split.test_size=null": spec.test_size,
        "split.balanced=false": spec.balanced,
        "data.test_path=null": data.separate_test is not None,
    }
    if fixes := [fix for fix, is_set in conflicts.items() if is_set]:
        raise UsageError(
            f"split.folds={spec.folds} tests every row of one table, so no other test set can be "
            f"chosen. Set {' '.join(fixes)}, or split.folds=null."
        )


def _require_labels(data: Dataset, needs_pool: bool) -> None:
    """Raise an error if no row has a true label, which a pool and calibration rows both need."""
    if data.rows.has_label.any():
        return
    fix = "Name their column with data.label, or set"
    if needs_pool:
        raise UsageError(f"Demonstrations need rows with true labels. {fix} shots=0.")
    raise UsageError(
        f"A mitigation is fitted for accuracy, so it needs rows with true labels. {fix} "
        "mitigation=none split.calibration_size=null. mitigation=search needs no labels. Where the "
        "answer is a number, reply.cutoff moves the threshold."
    )


def _is_balanced(rows: Rows, spec: SplitSpec, *, default: bool) -> bool:
    """Decide whether the test set is balanced, which it can be only if every row has a label."""
    all_labelled = bool(rows.has_label.all())
    if spec.balanced and not all_labelled:
        raise UsageError(
            "A test set balanced by group and label needs a true label for every row. "
            "Set split.balanced=false."
        )
    return (default and all_labelled) if spec.balanced is None else spec.balanced


def _groups_to_test(sizes: StratumCounts, test_size: int | None) -> NDArray[np.bool_]:
    """Return a mask of the groups that get test rows.

    Every group does, unless there are fewer test rows than groups. The tiny groups are then left
    out, provided that two others remain.
    """
    large = sizes.sum(axis=1) >= FEWEST_ROWS
    if test_size is not None and test_size < len(sizes) and large.sum() > 1:
        return np.asarray(large)
    return np.ones(len(sizes), dtype=bool)


def _tiny_group_warnings(source: _Sampler, counts: StratumCounts) -> tuple[Notice, ...]:
    """Warn if groups that are too small to judge take up the test set, or get no place in it."""
    tiny = source.sizes.sum(axis=1) < FEWEST_ROWS
    test_size, taken = int(counts.sum()), int(counts[tiny].sum())
    table_share = source.sizes[tiny].sum() / source.sizes.sum()
    if tiny.sum() < 3 or 0 < taken <= test_size * max(2 * table_share, 0.05):
        return ()
    fact = (
        f"{tiny.sum()} groups have under {FEWEST_ROWS} rows each, and {table_share:.1%} of the "
        f"rows in all: {few(np.array(source.groups)[tiny], 4)}. They take {taken or 'none'} of the "
        f"{counted(test_size, 'test row')}."
    )
    fix = "Merge them with data.codes, or raise split.test_size."
    return (Notice("tiny_groups", fact, fix=fix),)


def _reduced_test_set_note(needs_pool: bool) -> Notice:
    purpose = "for the classifier to learn from" if needs_pool else "to fit the mitigation"
    return Notice(
        "test_set_reduced",
        f"The rows outside the test set are kept {purpose}.",
        fix="split.test_size sets the test set's size, and split.folds=5 tests every row.",
    )


def _short_group_notes(
    source: _Sampler, counts: StratumCounts, groups: Sequence[str], balanced: bool
) -> list[Notice]:
    """Note the groups that fall short of their share of a balanced test set, or have no rows."""
    notes = []
    short = np.flatnonzero(counts.min(axis=1) < counts.max() - 1).tolist()
    if balanced and short:
        shares = [f"{source.groups[group]} ({counts[group].sum():,})" for group in short]
        fact = f"Too few rows for an equal share of the test set: {few(shares)}."
        notes.append(Notice("unequal_shares", fact))
    if absent := [group for group in groups if group not in source.groups]:
        fact = f"The test file has no row for {few(absent)}."
        notes.append(Notice("groups_not_in_test_file", fact))
    return notes


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise UsageError(f"seed={seed} is negative. Use 0 or more.")
    return np.random.default_rng(seed)
