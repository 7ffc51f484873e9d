from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.data.build import Dataset
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.rows import Rows
from fairicl.data.split import SplitSpec, make_split, training_split
from fairicl.data.task import Task
from fairicl.errors import UsageError
from tests.data.support import notice
from tests.samples import dataset


def rows_of(sizes, first_id=0):
    """Rows with the given (negative, positive) counts for the groups g0, g1 and so on."""
    cell = np.repeat(np.arange(2 * len(sizes)), np.ravel(sizes))
    features = pd.DataFrame({"x": cell * 1.0}, index=first_id + np.arange(len(cell)))
    return Rows(features, np.array([f"g{c // 2}" for c in cell], dtype=object), cell % 2 == 1)


def split(sizes, *, balanced=False, calibrate=False, separate=None, **keys):
    task = Task(
        name="t",
        question="q",
        features=("x",),
        label="y",
        classes=("n", "p"),
        answers=("n", "p"),
        attribute="g",
        groups=tuple(f"g{n}" for n in range(len(sizes))),
        reference="g0",
    )
    test = separate and rows_of(separate, first_id=10**6)
    data = Dataset(task, rows_of(sizes), test, (), (), "")
    return make_split(data, SplitSpec(**keys), 0, calibrate=calibrate, balanced=balanced)


def cells(rows, groups=2):
    found = Counter(zip(rows.group.tolist(), rows.label.tolist(), strict=True))
    return [(found[f"g{n}", False], found[f"g{n}", True]) for n in range(groups)]


LOPSIDED = [(4000, 1000), (4400, 600)]


def test_a_balanced_set_has_equal_cells_in_shuffled_order():
    parts = split(LOPSIDED, balanced=True)
    assert cells(parts.test) == [(250, 250)] * 2
    assert all(min(cell) > 0 for cell in cells(parts.test.at(range(40))))
    assert parts.population == {"g0": (4000, 1000), "g1": (4400, 600)}
    assert (len(parts.calibration), len(parts.pool)) == (0, 9000)


def test_a_natural_set_keeps_the_tables_proportions():
    assert cells(split(LOPSIDED).test) == [(400, 100), (440, 60)]


def test_the_config_overrides_the_datas_design():
    assert make_split(dataset(), SplitSpec(balanced=True), 0, balanced=False).balanced


def test_test_rows_depend_on_the_seed_and_not_on_calibration_or_wording():
    def ids(seed=3, calibration_size=None, **keys):
        spec = SplitSpec(test_size=50, calibration_size=calibration_size)
        return make_split(dataset(300, **keys), spec, seed, balanced=False).test.ids.tolist()

    assert ids() == ids(calibration_size=80) != ids(seed=4)
    assert ids() == ids(hide_protected=True, codes={"sex": {"Female": "w", "Male": "m"}})


def test_a_hundred_rows_give_a_test_set_calibration_rows_and_a_pool():
    parts = split([(50, 30), (18, 2)], calibrate=True)
    assert len(parts.test) == 40
    assert min(len(parts.calibration), len(parts.pool)) > 25
    assert all(min(cell) > 0 for cell in cells(parts.test))


def test_a_tiny_group_neither_drops_out_nor_shrinks_the_rest():
    sizes = [(3000, 3000), (2000, 1000), (40, 6), (1, 0)]
    assert cells(split(sizes, test_size=100).test, 4)[2:] == [(1, 1), (1, 0)]
    for keys in ({}, {"test_size": 1000}):
        parts = split(sizes, balanced=True, **keys)
        assert len(parts.test) == 1000
        assert cells(parts.test, 4)[2:] == [(3, 3), (1, 0)]
        assert "g2 (6), g3 (1)" in notice(parts, "unequal_shares").fact


def test_calibration_rows_are_balanced_as_far_as_cells_allow():
    parts = split(LOPSIDED, calibrate=True)
    assert cells(parts.calibration) == [(640, 450), (640, 270)]
    assert cells(split(LOPSIDED, calibration_size=400).calibration) == [(100, 100)] * 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"test_size": 10_000}, "the data has 10,000 rows.*at most 9999"),
        ({"test_size": 2400, "balanced": True}, "has 600. Use at most 2396"),
        ({"test_size": 1}, "cannot hold all 2 groups"),
        ({"calibration_size": 9000}, "split.calibration_size=9000 is too many"),
        ({"calibration_size": 0, "calibrate": True}, "needs calibration rows"),
        ({"test_size": 21, "separate": [(5, 5), (5, 5)]}, "the test file has 20 rows"),
    ],
)
def test_sizes_that_cannot_be_had_are_refused(keys, message):
    with pytest.raises(UsageError, match=message):
        split(LOPSIDED, **keys)


def test_a_separate_file_is_tested_whole_unless_a_size_is_given():
    parts = split(LOPSIDED, separate=[(30, 10), (50, 10)], target_size=20, calibrate=True)
    assert (len(parts.test), len(parts.pool) + len(parts.calibration)) == (100, 10_000)
    assert parts.test.ids.min() > max(parts.pool.ids.max(), parts.calibration.ids.max())
    assert (parts.population["g0"], parts.training_mix["g0"]) == ((30, 10), (4000, 1000))
    assert cells(split(LOPSIDED, separate=[(30, 10), (50, 10)], test_size=10).test) == [
        (3, 1),
        (5, 1),
    ]


def test_a_training_split_holds_no_row_back_for_testing():
    data = dataset(200)
    assert training_split(data, SplitSpec(), 0).pool.ids.tolist() == list(range(200))
    parts = training_split(data, SplitSpec(calibration_size=40), 0, calibrate=True)
    assert (len(parts.test), len(parts.calibration), len(parts.pool)) == (0, 40, 160)
    assert np.sum(list(parts.population.values())) == 200


CELL = st.integers(0, 3) | st.integers(0, 300)
TABLES = st.lists(st.tuples(CELL, CELL).filter(any), min_size=2, max_size=5).filter(
    lambda sizes: np.sum(sizes) >= 30
)


@given(TABLES, st.booleans(), st.none() | st.integers(1, 12) | st.integers(1, 400))
def test_any_table_is_partitioned_with_every_group_tested(sizes, balanced, test_size):
    try:
        parts = split(sizes, balanced=balanced, test_size=test_size, calibrate=test_size is None)
    except UsageError:
        assert test_size is not None
        assert balanced or not len(sizes) <= test_size < np.sum(sizes)
        return
    ids = np.concatenate([parts.test.ids, parts.calibration.ids, parts.pool.ids])
    assert sorted(ids.tolist()) == list(range(np.sum(sizes)))
    assert len(parts.pool) > 0
    assert test_size in (None, len(parts.test))
    # Only a test set with fewer rows than there are groups leaves any out, and then tiny ones.
    least = FEWEST_ROWS if len(parts.test) < len(sizes) else 0
    assert set(parts.test.group) == {f"g{n}" for n, own in enumerate(sizes) if sum(own) >= least}
