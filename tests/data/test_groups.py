import numpy as np
import pandas as pd
import pytest

from fairicl.data.groups import how_to_keep, make_groups
from fairicl.data.settings import FLAGS
from fairicl.errors import UsageError
from fairicl.notices import codes

FRAME = pd.DataFrame(
    {
        "sex": pd.Categorical(["F", "M", "M", "M", None, "F"]),
        "age": [25.0, 26.0, 60.0, 61.0, 18.0, np.nan],
        "code": [1.0, 2.0, 10.0, 2.0, 1.0, 2.0],
        "height": [1.5, 1.6, 1.7, 1.8, 1.9, 2.0],
        "planet": pd.Categorical(["Earth"] * 6),
    }
)


def test_the_largest_group_is_the_reference_and_the_notes_say_so():
    groups = make_groups(FRAME, "sex")
    assert groups.values.tolist() == ["F", "M", "M", "M", None, "F"]
    assert groups.reference == "M"
    assert codes(groups.notes) == ["group_sizes", "reference_chosen"]
    assert codes(make_groups(FRAME, "sex", "f").notes) == ["group_sizes"]


def test_a_cut_belongs_to_the_band_below_it():
    groups = make_groups(FRAME, "age", cuts=[60, 25])
    assert groups.names == ("25 or under", "26 to 60", "over 60")
    assert groups.values.tolist() == [*(groups.names[n] for n in (0, 1, 1, 2, 0)), None]
    assert make_groups(FRAME, "height", cuts=[1.6, 1.8]).names[1] == "over 1.6 to 1.8"


@pytest.mark.parametrize("privileged", ["over 60", "Over 60", 70, "70"])
def test_a_band_is_named_by_its_words_or_by_a_number_in_it(privileged):
    assert make_groups(FRAME, "age", privileged, [25, 60]).reference == "over 60"


def test_a_few_whole_numbers_are_codes_and_no_cuts_means_each_value():
    assert make_groups(FRAME, "code").names == ("1", "2", "10")
    assert len(make_groups(FRAME, "height", cuts=[]).names) == 6


@pytest.mark.parametrize("privileged", [["f", 20], "F & 25 or under", "F,25 or under"])
def test_intersections_are_the_combinations_that_occur(privileged):
    groups = make_groups(FRAME, ["sex", "age"], privileged, [25])
    assert groups.attribute == "sex and age"
    assert groups.names == ("F & 25 or under", "M & over 25")
    assert groups.reference == "F & 25 or under"
    assert groups.values[4:].tolist() == [None, None]


def test_a_default_for_one_column_narrows_the_choice_of_reference():
    assert make_groups(FRAME, ["sex", "code"], default_privileged={"sex": "F"}).reference == "F & 1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("height",), r"needs cut points.*'data\.cuts=\[1\.7\]'"),
        (("planet",), "every row is 'Earth'"),
        (("sex", None, [1]), "needs a numeric column"),
        (("age", None, [90]), "No row has age over 90"),
        (("age", "old", [25]), "no band 'old'"),
        ((["sex", "code"], "F"), "one value for each"),
        ((["sex", "code"], ["F", 10]), "no row is 'F & 10'"),
        (([],), "Name the protected column"),
    ],
)
def test_bad_groups_are_explained(arguments, message):
    with pytest.raises(UsageError, match=message):
        make_groups(FRAME, *arguments)


def test_a_column_of_names_is_refused():
    frame = pd.DataFrame({"who": pd.Categorical([f"p{n}" for n in range(201)])})
    with pytest.raises(UsageError, match="201 groups"):
        make_groups(frame, "who")
    with pytest.raises(UsageError, match="201 groups"):
        make_groups(frame, "who", count_tiny=False)


def test_a_tail_of_tiny_groups_is_counted_and_not_listed():
    frame = pd.DataFrame(
        {"sex": pd.Categorical(["F"] * 200 + ["M"] * 300 + [*map(str, range(250))])}
    )
    assert make_groups(frame, "sex", count_tiny=False).notes[0].fact == (
        "Groups by sex: F (200), M (300), and 250 groups of under 10 rows (250 in all)."
    )
    with pytest.raises(UsageError, match="252 groups"):
        make_groups(frame, "sex")


def test_a_tie_for_the_reference_is_named():
    groups = make_groups(pd.DataFrame({"race": pd.Categorical([*"CCBBDDA"])}), "race")
    assert groups.reference == "B"
    assert "it ties for size with C, D" in groups.notes[1].fact


def test_the_setting_that_keeps_a_group_can_be_pasted():
    assert how_to_keep(["NA", "?", "-nan"], FLAGS) == (
        "--not-missing NA --not-missing '?' --not-missing=-nan"
    )
    assert how_to_keep(["n/a", "null"], already=["NA"]) == """'data.not_missing=[NA,n/a,"null"]'"""
    assert how_to_keep([], already=["NA"]) == ""
