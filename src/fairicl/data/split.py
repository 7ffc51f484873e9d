"""Test rows, calibration rows and the pool.

The rows are shuffled once by the seed. Each cell of group and label gives its first rows to the
test set and its next to calibration, so that calibration never changes the test rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.allocation import (
    CellSizes,
    SplitSpec,
    counts_to_calibrate,
    counts_to_test,
    size_beside_calibration,
)
from fairicl.data.build import Dataset
from fairicl.data.folds import assign_folds
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

__all__ = ["Split", "SplitSpec", "make_split", "training_split"]

WeightSums = dict[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Split:
    test: Rows
    calibration: Rows
    pool: Rows
    balanced: bool
    population: dict[str, tuple[int, int]]
    """Negative and positive rows by group, in the table or file that the test rows come from.

    A row with no true label counts as negative.
    """
    training_mix: dict[str, tuple[int, int]]
    """The same for the pool's table: all that a mitigation may know of the population."""
    notes: tuple[Notice, ...]
    population_weight: WeightSums | None = None
    training_weight: WeightSums | None = None
    """The sampling weights of those two, summed, if the rows have any."""
    warnings: tuple[Notice, ...] = ()
    folds: tuple["Split", ...] = ()
    """Under `split.folds`, what each fit may see. `pool` is then every labelled row, and must
    decide no test row."""
    population_people: dict[str, tuple[int, int]] | None = None
    """The people whom the population's rows are about, if they have ids."""


class _Strata:
    """Shuffled rows, drawn by cell. A person's rows go to one draw at most."""

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        # Groups are numbered as they first appear, so that their names play no part.
        codes, names = pd.factorize(rows.group)
        self.rows, self.groups = rows, [str(name) for name in names]
        self._cell = codes * 2 + (rows.label if len(rows.label) else 0)
        person = np.arange(len(rows)) if rows.person is None else pd.factorize(rows.person)[0]
        turn = np.argsort(rng.permutation(int(person.max()) + 1))
        self._order = np.argsort(turn[person], kind="stable")
        self.place = np.argsort(self._order)
        """Each row's place in the shuffle."""
        self.sizes = self.left
        self.set_aside = 0
        self._counted = np.ones(len(rows), dtype=bool)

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

    def in_turn(self, drawn: Rows) -> Rows:
        """Some of these rows in the shuffle's own order, which has a person's rows together."""
        return drawn.at(
            np.argsort(self.place[self.rows.features.index.get_indexer(drawn.features.index)])
        )

    def exclude(self, drawn: Rows) -> None:
        """Set aside what is left of these people's rows."""
        if drawn.person is not None and self.rows.person is not None:
            theirs = pd.Index(self.rows.person[self._order]).isin(drawn.person)
            self._order = self._order[~theirs]
            self.set_aside += int(theirs.sum())

    def labelled_only(self) -> int:
        """Forget the rows with no true label, and count those that had not been drawn."""
        before, self._counted = len(self._order), self.rows.has_label
        self._order = self._order[self._counted[self._order]]
        self.sizes = self._sums(self._counted).astype(np.intp)
        return before - len(self._order)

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
        sums = self._sums(self.rows.weight * self._counted)
        found = {g: (no, yes) for g, (no, yes) in zip(self.groups, sums.tolist(), strict=True)}
        return dict.fromkeys(groups, (0.0, 0.0)) | found

    def people(self, groups: tuple[str, ...]) -> dict[str, tuple[int, int]] | None:
        if self.rows.person is None:
            return None
        first = ~pd.MultiIndex.from_arrays([self._cell, self.rows.person]).duplicated()
        found = zip(self.groups, map(tuple, self._sums(first).astype(int).tolist()), strict=True)
        return dict.fromkeys(groups, (0, 0)) | dict(found)

    def _sums(self, amounts: NDArray[np.float64 | np.bool_]) -> NDArray[np.number]:
        return np.bincount(self._cell, amounts, 2 * len(self.groups)).reshape(-1, 2)


def make_split(
    data: Dataset,
    spec: SplitSpec,
    seed: int,
    *,
    calibrate: bool = False,
    balanced: bool,
    needs_pool: bool = True,
    in_turn: bool = False,
) -> Split:
    """`balanced` is the data's default design, which `spec.balanced` overrides.

    A verbatim task has no pool unless it `needs_pool`, and by default then tests all other rows.
    `in_turn` orders the test rows so that test sets of different sizes start alike.
    """
    needs_pool = needs_pool or not data.task.verbatim
    learns = needs_pool or calibrate or bool(spec.calibration_size)
    if learns:
        _require_labels(data, needs_pool)
    if spec.folds:
        _check_folds(data, spec)
        if learns:
            return _fold_split(data, spec, seed, calibrate, needs_pool, in_turn)
    rng = _generator(seed)
    strata = _Strata(data.rows, rng)
    own_file = data.separate_test is not None
    source = strata if data.separate_test is None else _Strata(data.separate_test, rng)
    population, population_weight = _population(data, source), source.weights(data.task.groups)
    balanced = _is_balanced(source.rows, spec, balanced and (needs_pool or bool(spec.test_size)))
    shared = learns and not own_file
    if shared and not (needs_pool or balanced or spec.test_size):
        size = size_beside_calibration(len(data.rows), int(data.rows.has_label.sum()), spec)
        spec = spec.model_copy(update={"test_size": size})
    tiny = source.sizes.sum(axis=1) < FEWEST_ROWS
    # Each group gets a test row, unless there are too many tiny ones for that.
    crowded = (spec.test_size or len(tiny)) < len(tiny) and (~tiny).sum() > 1
    tested = ~(tiny & crowded)
    counts = np.zeros_like(source.sizes)
    counts[tested] = counts_to_test(
        source.sizes[tested], spec, balanced=balanced, shared=shared, own_file=own_file
    )
    warnings = _tiny_groups(source, counts, tiny)
    whole = data.task.verbatim and counts.sum() == len(source.rows)
    test = source.draw(counts, None if whole else rng)
    test = source.in_turn(test) if in_turn else test
    strata.exclude(test)
    unused = strata.labelled_only() if learns else 0
    if unused and not strata.left.any():
        raise UsageError(
            f"Every row with a value for {data.task.label} is in the test set, and none is left "
            "to learn from. Lower split.test_size, or label more rows."
        )
    held_out = counts_to_calibrate(
        strata.left, spec.calibration_size, calibrate=calibrate, needs_pool=needs_pool
    )
    calibration = strata.draw(held_out, rng)
    pool = strata.pool() if needs_pool else data.rows.at([])

    design = "balanced by group and label" if balanced else "in the table's proportions"
    drawn = f"all {counted(len(test))}" if whole else f"{counted(len(test))}, {design}"
    notes = [sizes_note(drawn, pool, calibration)]
    if spec.test_size is None and shared and len(test) < spec.target_size:
        fact = (
            f"The test set has fewer than {counted(spec.target_size)} so as to leave "
            f"{'a pool' if needs_pool else 'calibration rows'}."
        )
        notes.append(
            Notice(
                "test_set_reduced",
                fact,
                fix="split.test_size sets its size, and split.folds=5 tests all.",
            )
        )
    if spec.folds:
        notes.append(
            Notice(
                "folds_not_needed",
                "This classifier learns nothing from the rows, so it needs no folds.",
            )
        )
    if unused:
        notes.append(
            Notice(
                "unlabelled_rows_unused",
                f"Not used: {counted(unused)} outside the test set with no {data.task.label}.",
            )
        )
    if balanced and (short := np.flatnonzero(counts.min(axis=1) < counts.max() - 1).tolist()):
        shares = [f"{source.groups[group]} ({counts[group].sum():,})" for group in short]
        notes.append(
            Notice(
                "unequal_shares", f"Too few rows for an equal share of the test set: {few(shares)}."
            )
        )
    if absent := [group for group in data.task.groups if group not in source.groups]:
        notes.append(
            Notice("groups_not_in_test_file", f"The test file has no row for {few(absent)}.")
        )
    if strata.set_aside and learns:
        notes.append(
            Notice(
                "rows_set_aside",
                f"Set aside {counted(strata.set_aside)}, so that nobody is in two of the test set, "
                "the calibration rows and the pool.",
            )
        )
    mixes = population, _population(data, strata)
    weights = population_weight, strata.weights(data.task.groups)
    said = tuple(notes)
    split = Split(test, calibration, pool, balanced, *mixes, said, *weights, warnings)
    return replace(split, population_people=source.people(data.task.groups))


def training_split(
    data: Dataset, spec: SplitSpec, seed: int, *, calibrate: bool = False, needs_pool: bool = True
) -> Split:
    """A split with no test rows, for a caller who keeps their own."""
    _require_labels(data, needs_pool)
    rng = _generator(seed)
    strata = _Strata(data.rows, rng)
    strata.labelled_only()
    counts = counts_to_calibrate(
        strata.left, spec.calibration_size, calibrate=calibrate, needs_pool=needs_pool
    )
    calibration = strata.draw(counts, rng)
    pool = strata.pool() if needs_pool else data.rows.at([])
    mix = _population(data, strata)
    weights = strata.weights(data.task.groups)
    nothing = pool.at([])
    return Split(nothing, calibration, pool, bool(spec.balanced), mix, mix, (), weights, weights)


def _fold_split(
    data: Dataset, spec: SplitSpec, seed: int, calibrate: bool, needs_pool: bool, in_turn: bool
) -> Split:
    """Every row is a test row, and each fold's pool and calibration rows are of the others."""
    assert spec.folds
    rng = _generator(seed)
    strata = _Strata(data.rows, rng)
    fold, remarks = assign_folds(data.rows, spec.folds, rng)
    test, folds = replace(data.rows, fold=fold), []
    for number in range(1, spec.folds + 1):
        others = replace(data, rows=data.rows.at(np.flatnonzero(fold != number)))
        own = training_split(others, spec, seed, calibrate=calibrate, needs_pool=needs_pool)
        folds.append(replace(own, test=test.at(np.flatnonzero(fold == number))))
    drawn = f"all {counted(len(test))}, in {len(folds)} folds, each decided by a fit on the others"
    notes = (
        sizes_note(drawn, test, test, folds),
        Notice(
            "folds_judged_together",
            f"The verdict is on the {len(folds)} fits together. No single fit is judged, so no "
            "classifier is saved.",
        ),
        *remarks,
    )
    test = strata.in_turn(test) if in_turn else test
    mix, weights = _population(data, strata), strata.weights(data.task.groups)
    pool = data.rows.at(np.flatnonzero(data.rows.has_label & needs_pool))
    said = notes
    split = Split(test, pool.at([]), pool, False, mix, mix, said, weights, weights, (), (*folds,))
    return replace(split, population_people=strata.people(data.task.groups))


def sizes_note(test_set: str, pool: Rows, calibration: Rows, folds: Sequence[Split] = ()) -> Notice:
    """Describe the test set, and give the sizes of the pool and the calibration rows."""
    sizes = {"Pool": len(pool), "Calibration": len(calibration)}
    wording = "{}: {}."
    if folds:
        sizes["Pool"] = sum(len(fold.pool) for fold in folds) // len(folds)
        sizes["Calibration"] = sum(len(fold.calibration) for fold in folds) // len(folds)
        wording = "{}: about {} a fit."
    others = [wording.format(part, counted(size)) for part, size in sizes.items() if size]
    return Notice("split_sizes", " ".join([f"Test set: {test_set}.", *others]))


def _check_folds(data: Dataset, spec: SplitSpec) -> None:
    conflicts = {
        "split.test_size=null": spec.test_size,
        "split.balanced=false": spec.balanced,
        "data.test_path=null": data.separate_test is not None,
    }
    if fixes := [fix for fix, found in conflicts.items() if found]:
        raise UsageError(
            f"split.folds={spec.folds} tests every row of one table, so no other test set can be "
            f"chosen. Set {' '.join(fixes)}, or split.folds=null."
        )


def _require_labels(data: Dataset, needs_pool: bool) -> None:
    if data.rows.has_label.any():
        return
    fix = "Name their column with data.label, or set"
    if needs_pool:
        raise UsageError(f"Demonstrations need rows with true labels. {fix} shots=0.")
    raise UsageError(
        f"A mitigation is fitted for accuracy, so it needs rows with true labels. {fix} "
        "mitigation=none split.calibration_size=null. Where the answer is a number, "
        "reply.cutoff moves the threshold."
    )


def _is_balanced(rows: Rows, spec: SplitSpec, default: bool) -> bool:
    labelled = bool(rows.has_label.all())
    if spec.balanced and not labelled:
        raise UsageError(
            "A test set balanced by group and label needs a true label for every row. "
            "Set split.balanced=false."
        )
    return (default and labelled) if spec.balanced is None else spec.balanced


def _tiny_groups(source: _Strata, counts: CellSizes, tiny: NDArray[np.bool_]) -> tuple[Notice, ...]:
    """A warning if groups too small to judge take up the test set, or get no place in it."""
    size, taken, groups = int(counts.sum()), int(counts[tiny].sum()), int(tiny.sum())
    share = source.sizes[tiny].sum() / source.sizes.sum()
    if groups < 3 or 0 < taken <= size * max(2 * share, 0.05):
        return ()
    fact = (
        f"{groups} groups have under {FEWEST_ROWS} rows each, and {share:.1%} of the rows in all: "
        f"{few(np.array(source.groups)[tiny], 4)}. They take {taken or 'none'} of the "
        f"{counted(size, 'test row')}."
    )
    return (
        Notice("tiny_groups", fact, fix="Merge them with data.codes, or raise split.test_size."),
    )


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise UsageError(f"seed={seed} is negative. Use 0 or more.")
    return np.random.default_rng(seed)


def _population(data: Dataset, strata: _Strata) -> dict[str, tuple[int, int]]:
    sizes = zip(strata.groups, map(tuple, strata.sizes.tolist()), strict=True)
    return dict.fromkeys(data.task.groups, (0, 0)) | dict(sizes)
