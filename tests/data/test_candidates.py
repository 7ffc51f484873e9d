"""The rows that a run in rounds reserves, and the cap on them."""

import pytest

from fairicl.data.candidates import capped, reserve
from fairicl.data.split import SplitSpec
from fairicl.notices import codes
from tests.data.support import loans
from tests.samples import people


def reserved(*, needs_pool, **keys):
    data = loans(people(200), verbatim=True)
    split = reserve(data, SplitSpec(**keys), 0, calibrate=False, needs_pool=needs_pool)
    return split, data.task.groups


@pytest.mark.parametrize(
    ("needs_pool", "allows_passes", "cap", "warnings"),
    [
        (False, False, 200, ["cap_lowered"]),
        (False, True, 200, []),
        (True, True, 100, ["cap_lowered"]),
    ],
)
def test_a_cap_above_the_rows_is_warned_of_unless_further_passes_use_it(
    needs_pool, allows_passes, cap, warnings
):
    split, candidates = capped(*reserved(needs_pool=needs_pool), 900, allows_passes=allows_passes)
    assert (len(split.test), candidates.cap, candidates.requested_cap) == (cap, cap, 900)
    assert codes(split.warnings) == warnings


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ({}, "40 rows of 100 reserved. Pool: 100 rows."),
        ({"folds": 4}, "40 rows of 200 reserved, in 4 folds. Pool: about 150 rows a fit."),
    ],
)
def test_the_note_gives_the_cap_and_the_pool(keys, sizes):
    split, _ = capped(*reserved(needs_pool=True, **keys), 40)
    assert codes(split.notes).count("split_sizes") == 1
    assert split.notes[0].fact.endswith(sizes)
