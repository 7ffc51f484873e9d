import numpy as np
import pandas as pd
import pytest

from fairicl.data.sampling import read_people, read_weights, repeated_people
from fairicl.data.settings import FLAGS
from fairicl.data.tables import tidy
from fairicl.errors import UsageError
from fairicl.notices import codes

GROUP = np.array([*"FFMMMM"], dtype=object)


def table(**columns):
    return tidy(pd.DataFrame(columns)).frame


def test_rows_of_weight_zero_are_counted():
    weights, notes = read_weights(table(w=[0, 1.5, 2, 2, 2, 2])["w"], GROUP)
    assert (weights.tolist(), codes(notes)) == ([0, 1.5, 2, 2, 2, 2], ["zero_weights"])
    assert "1 row " in notes[0].fact


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, None, 1, 1, 1, 1], r"data.weight: no weight for 1 row \(row ids 1\)"),
        ([1, 1, np.inf, 1, 1, 1], "no weight for 1 row"),
        ([None] * 6, "no weight for 6 rows"),
        ([1, 1, 1, -2, -1, 1], r"a negative weight for 2 rows \(row ids 3, 4\)"),
        ([0, 0, 1, 1, 1, 1], "every row of F has weight 0"),
        ([*"FFMMMM"], "needs numbers, but 'w' holds 'F', 'M'"),
    ],
)
def test_a_bad_weight_is_never_guessed(weights, message):
    with pytest.raises(UsageError, match=message):
        read_weights(table(w=weights)["w"], GROUP)


def test_a_few_rows_with_no_id_are_people_of_their_own():
    people, warnings = read_people(table(who=[None, None, *range(19), *range(19)])["who"])
    assert (len(set(people)), people[2], people[21]) == (21, "0", "0")
    assert codes(warnings) == ["rows_without_id"]
    assert "2 of 40 rows" in warnings[0].fact
    assert "0, 1" in warnings[0].private
    with pytest.raises(UsageError, match="--id: no id for 3 of 41 rows"):
        read_people(table(who=[None] * 3 + [*range(38)])["who"], FLAGS)


def test_repeated_people_are_warned_of_and_repeated_answers_are_not():
    rows = np.arange(90)
    plain = {"sex": rows % 2, "age": 20 + rows % 10}
    copies = table(ref=[f"K{n % 30}" for n in rows], **plain)
    assert repeated_people(copies).code == "independent"
    assert "60 of 90 rows" in repeated_people(copies).reason
    assert "add --id ref." in repeated_people(copies, FLAGS).fix
    visits = table(patient_id=rows % 30, day=rows, **plain)
    assert "add data.id=patient_id." in repeated_people(visits).fix
    few_repeats = repeated_people(table(patient_id=rows % 88, day=rows, **plain))
    assert (few_repeats.code, few_repeats.reason) == ("repeated_people", "")
    assert repeated_people(copies, ignore=["ref"]) is None
    assert repeated_people(table(**plain)) is None
    assert repeated_people(table(id=rows, job_id=rows % 3, **plain)) is None
