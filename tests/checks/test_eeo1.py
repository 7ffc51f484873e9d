"""Ways in which an applicant tracking system might word sex and race. All are made up."""

import pytest

from fairicl.checks.ll144.eeo1 import sort_categories

EEO1 = [
    *("M", "F", "Female", "male", "Woman", "Men", "Cis woman", "Caucasian", "Latinx", "WHT"),
    *("White (Not Hispanic or Latino)", "Non-Hispanic Black", "African-American", "Hisp.", "BLK"),
    *("Native Hawaiian or Other Pacific Islander", "Other Pacific Islander", "Other Asian"),
    *("American Indian or Alaska Native", "AI/AN", "NHOPI", "nhpi", "two_or_more", "Multiracial"),
]
OTHER = [
    *("Other", "OTH", "O", "Some other race", "Other (Not Hispanic or Latino)", "Not listed", "X"),
    *("Middle Eastern or North African", "MENA", "Non-binary", "Two-Spirit", "Genderqueer"),
    "Prefer to self-describe",
]


@pytest.mark.parametrize("value", EEO1 + OTHER)
def test_usual_words_are_recognised(value):
    found = sort_categories("race", [value])
    assert (found.other, found.unrecognised) == ((value,) if value in OTHER else (), ())


@pytest.mark.parametrize(
    ("column", "values", "doubtful"),
    [
        ("race", list("1234567"), ()),
        ("race", list("12345678"), tuple("12345678")),
        ("gender", ["1", "2"], ()),
        ("s", ["F", "M", "N"], ("N",)),
        ("race", ["W", "B", "A", "H"], ()),
        ("race", ["White", "B", "Creole"], ("Creole",)),
        ("sexe", ["Femme", "Homme"], ()),
    ],
)
def test_codes_are_doubted_only_if_something_speaks_against_them(column, values, doubtful):
    assert sort_categories(column, values).doubtful == doubtful


def test_the_user_settles_a_value_for_one_column_or_for_both():
    assert sort_categories("sex", ["1", "2", "3"], not_eeo1=["sex=3"]).doubtful == ()
    assert sort_categories("race", ["1", "2", "3"], not_eeo1=["sex=3"]).other == ()
    assert sort_categories("race", ["White", "Other"], eeo1=["other"]).other == ()
