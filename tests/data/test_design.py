"""Weights, repeated people, rows with no group and tiny groups, from a table to its split."""

import numpy as np
import pandas as pd
import pytest

from fairicl.data.load import load
from fairicl.data.spec import DataSpec
from fairicl.data.split import SplitSpec, make_split, training_split
from fairicl.errors import UsageError
from fairicl.notices import codes
from tests.data.support import LOANS, loans, notice
from tests.samples import people

N = 300
FRAME = people(N)


def split(data, seed=0, balanced=False, **keys):
    calibrate = "calibration_size" in keys
    return make_split(data, SplitSpec(**keys), seed, calibrate=calibrate, balanced=balanced)


def test_weights_and_ids_follow_their_rows_and_are_never_features():
    frame = FRAME.assign(w=np.arange(N) + 0.5, who=[f"p{n % 100}" for n in range(N)])
    data = loans(frame, weight="W", id="who", checks=False)
    parts = split(data, test_size=60)
    assert not {"w", "who"} & set(data.task.features)
    assert parts.test.weight.tolist() == frame["w"][parts.test.ids].tolist()
    assert parts.test.person.tolist() == frame["who"][parts.test.ids].tolist()
    sums = frame.groupby(["sex", "approved"])["w"].sum()
    assert parts.population_weight == {g: (sums[g, "N"], sums[g, "Y"]) for g in data.task.groups}


def test_weights_and_unique_ids_leave_the_split_as_it_was():
    data = loans(FRAME.assign(w=2.5, who=np.arange(N)[::-1]), weight="w", id="who")
    ours, plain = (split(one, test_size=60, calibration_size=40) for one in (data, loans(FRAME)))
    for part in ("test", "calibration", "pool"):
        assert getattr(ours, part).texts() == getattr(plain, part).texts()


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_nobody_is_in_two_parts(seed, balanced):
    data = loans(FRAME.assign(who=np.random.default_rng(seed).integers(0, 70, N)), id="who")
    parts = split(data, seed, balanced, test_size=60, calibration_size=40)
    test, calibration, pool = (set(p.person) for p in (parts.test, parts.calibration, parts.pool))
    assert not (test & calibration or test & pool or calibration & pool)
    assert (len(parts.test), len(parts.calibration)) == (60, 40)
    assert f" {N - 100 - len(parts.pool)} rows" in notice(parts, "rows_set_aside").fact
    parts = training_split(data, SplitSpec(calibration_size=40), seed, calibrate=True)
    assert not set(parts.calibration.person) & set(parts.pool.person)


def test_people_of_the_test_file_leave_the_pool(tmp_path):
    FRAME.assign(who=np.arange(N)).to_csv(tmp_path / "a.csv", index=False)
    people(50, 1).assign(who=np.arange(50) + N - 20).to_csv(tmp_path / "b.csv", index=False)
    paths = {"path": tmp_path / "a.csv", "test_path": tmp_path / "b.csv"}
    parts = split(load(DataSpec(**LOANS, **paths, id="who")))
    assert (len(parts.test), len(parts.pool)) == (50, N - 20)


def test_an_id_that_leaves_no_pool_is_explained():
    with pytest.raises(UsageError, match=r"check that data\.id names people"):
        split(loans(FRAME.assign(who="all"), id="who"))


@pytest.mark.parametrize(
    ("cell", "keys", "message"),
    [
        (-1, {"weight": "x"}, "a negative weight for 30 rows"),
        (None, {"weight": "x"}, "no weight for 30 rows"),
        (None, {"id": "x"}, "no id for 30 of 300 rows"),
        (1, {"weight": "job"}, "data.weight needs numbers"),
        (1, {"weight": "y"}, "data.weight"),
        (1, {"id": "sex"}, "both data.id and in data.protected"),
        (1, {"id": "x", "weight": "x"}, "both data.id and in data.weight"),
        (1, {"weight": "x", "columns": ["age", "x"]}, "both data.weight and in data.columns"),
    ],
)
def test_bad_weights_and_ids_are_explained(cell, keys, message):
    with pytest.raises(UsageError, match=message):
        loans(FRAME.assign(x=[cell] * 30 + [1] * (N - 30)), **keys)


def test_rows_of_weight_zero_are_left_out():
    data = loans(FRAME.assign(w=np.arange(N) % 3), weight="w")
    assert data.rows.weight.tolist() == [1, 2] * 100
    assert "100 rows" in notice(data, "zero_weights").fact
    assert data.ungrouped == (0, N)


def test_repeated_people_are_warned_of_until_their_id_is_named():
    frame = pd.concat([people(40).assign(ref=[f"A{n:03}" for n in range(40)])] * 5)
    assert "add data.id=ref" in notice(loans(frame), "independent").fix
    assert "independent" not in codes(loans(frame, id="ref").warnings)


def test_rows_with_no_group_are_counted_with_the_setting_that_keeps_them():
    frame = people(N, groups=("EU", "ASIA", "NA"))
    data = loans(frame, rename={"sex": "region"})
    assert (data.ungrouped, data.keep_ungrouped) == ((100, N), "'data.not_missing=[NA]'")
    assert loans(frame, not_missing=["NA"]).ungrouped == (0, N)
    frame["w"] = np.where(frame["sex"] == "NA", 6, 1)
    assert loans(frame, weight="w").ungrouped_weight == 0.75


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(("size", "taken"), [(20, "none"), (100, "30")])
def test_many_tiny_groups_do_not_break_the_split_or_crowd_it_silently(size, taken, balanced):
    frame = people(600)
    frame.loc[:29, "sex"] = [f"own words {n}" for n in range(30)]
    parts = split(loans(frame), balanced=balanced, test_size=size)
    assert len(parts.test) == size
    assert f"They take {taken} of the {size} test rows" in notice(parts, "tiny_groups").fact
