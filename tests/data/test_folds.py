from collections import Counter

import numpy as np
import pandas as pd
import pytest

from fairicl.data.split import SplitSpec, make_split
from fairicl.errors import UsageError
from fairicl.notices import codes
from tests.data.support import loans, notice
from tests.data.test_split import split
from tests.samples import dataset, people


def folded(data, folds=4, seed=0, **keys):
    return make_split(data, SplitSpec(folds=folds), seed, balanced=True, **keys)


@pytest.mark.parametrize("folds", [2, 7, 90])
def test_every_row_is_tested_once_and_each_cell_is_dealt_evenly(folds):
    data = dataset(90)
    whole = folded(data, folds)
    assert whole.test.ids.tolist() == data.rows.ids.tolist()
    assert not whole.balanced
    cells = pd.crosstab([whole.test.group, whole.test.label], whole.test.fold)
    assert list(cells) == list(range(1, folds + 1))
    assert np.ptp(cells.to_numpy(), axis=1).max() <= 1
    assert np.ptp(cells.sum().to_numpy()) <= 1
    for number, one in enumerate(whole.folds, 1):
        assert set(one.test.fold) == {number}
        assert sorted([*one.test.ids, *one.pool.ids]) == whole.test.ids.tolist()


def test_the_seed_alone_chooses_the_folds():
    frame = people(80)
    first = folded(loans(frame)).test.fold.tolist()
    renamed = frame.replace({"Female": "Z", "Male": "A"})
    assert folded(loans(renamed), calibrate=True).test.fold.tolist() == first
    assert folded(loans(frame), seed=1).test.fold.tolist() != first


def test_a_fit_sees_no_copy_of_its_rows_and_none_of_their_people():
    frame = people(200).assign(who=np.arange(200) // 2)
    copies = frame[:60:2].assign(who=np.arange(30) + 500, approved="Y")
    data = loans(pd.concat([frame, copies], ignore_index=True), id="who")
    for one in folded(data, calibrate=True).folds:
        seen = one.pool + one.calibration
        assert len(one.calibration) > 20
        assert set(one.test.person).isdisjoint(seen.person)
        assert set(one.test.texts()).isdisjoint(seen.texts())
        assert sum(map(sum, one.training_mix.values())) == 230 - len(one.test)


def test_a_common_kind_of_person_is_learnt_from():
    whole = folded(loans(people(200)[["sex", "home", "approved"]]))
    assert Counter(whole.test.fold.tolist()) == dict.fromkeys([1, 2, 3, 4], 50)
    assert "200 rows" in notice(whole, "common_rows_across_folds").fact
    assert "common_rows_across_folds" not in codes(folded(dataset(200)).notes)


def test_rows_with_no_label_are_tested_and_never_shown():
    frame = people(120)
    frame.loc[:39, "approved"] = None
    whole = folded(loans(frame, verbatim=True))
    assert len(whole.test) == 120
    for one in whole.folds:
        assert set(one.pool.ids) == set(range(40, 120)) - set(one.test.ids)


def test_a_classifier_that_learns_nothing_needs_no_folds():
    data = loans(people(120), verbatim=True)
    plain = folded(data, needs_pool=False)
    assert (len(plain.test), plain.folds, plain.test.fold) == (120, (), None)
    assert "folds_not_needed" in codes(plain.notes)
    mitigated = folded(data, needs_pool=False, calibrate=True)
    assert [(len(one.pool), len(one.calibration)) for one in mitigated.folds] == [(0, 90)] * 4


def test_the_shuffles_order_is_the_same_for_any_design():
    data = loans(people(120).assign(who=np.arange(120) % 40), id="who")
    order = folded(data, in_shuffle_order=True).test
    assert (np.diff(order.person.reshape(-1, 3) == order.person[::3, None]) == 0).all()
    assert order.ids.tolist() != sorted(order.ids)
    some = make_split(
        data, SplitSpec(test_size=30), 0, balanced=False, in_shuffle_order=True
    ).test.ids
    assert some.tolist() == [row for row in order.ids if row in some]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"test_size": 20}, "Set split.test_size=null, or split.folds=null"),
        ({"separate": [(9, 9)] * 2}, "Set data.test_path=null"),
        ({"folds": 121}, "the data has 120 rows. Use at most 120"),
        ({"calibration_size": 100}, "Use at most 6"),
    ],
)
def test_a_conflict_names_its_fix(keys, expected):
    with pytest.raises(UsageError, match=expected):
        split([(30, 30)] * 2, **{"folds": 4} | keys)
