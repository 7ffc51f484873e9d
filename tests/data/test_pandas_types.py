"""Columns of pandas' own types, such as the bands of `pandas.cut`. The people are made up."""

import numpy as np
import pandas as pd
import pytest

import fairicl
from fairicl.data.tables import tidy

MONTHS = pd.Series(pd.period_range("2024-01", periods=2, freq="M"))
ZONED = pd.Series(pd.to_datetime(["2024-01-01 09:00", "2024-01-02 09:00"], utc=True))
ZONED_TEXTS = ["2024-01-01 09:00:00+00:00", "2024-01-02 09:00:00+00:00"]
PEOPLE = pd.DataFrame({"age": np.arange(400) % 40 + 21, "income": np.arange(400) // 40})
PEOPLE["band"] = pd.cut(PEOPLE["age"], [20, 40, 60])
HIRED = PEOPLE["age"] <= 40


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        (pd.cut(pd.Series([25, 50]), [20, 40, 60]), ["(20, 40]", "(40, 60]"]),
        (pd.Series(pd.interval_range(0.5, 2.5)), ["(0.5, 1.5]", "(1.5, 2.5]"]),
        (MONTHS, ["2024-01", "2024-02"]),
        (MONTHS.astype("category"), ["2024-01", "2024-02"]),
        (ZONED, ZONED_TEXTS),
        (ZONED.astype("category"), ZONED_TEXTS),
        (pd.Series([(1, "a"), (2, "b")], dtype="category"), ["(1, 'a')", "(2, 'b')"]),
    ],
)
def test_each_value_is_read_as_pandas_prints_it(column, texts):
    with_a_gap = column.reindex([0, 1, 2])
    read = tidy(with_a_gap.to_frame("value")).frame["value"]
    assert read[:2].tolist() == texts
    assert pd.isna(read[2])


def test_an_audit_takes_bands_as_groups_and_as_features():
    result = fairicl.audit(None, HIRED, sensitive_features=PEOPLE["band"])
    rates = {group: counts.selection_rate for group, counts in result.counts.items()}
    assert rates == {"(20, 40]": 1, "(40, 60]": 0}

    sex = np.where(PEOPLE["age"] <= 45, "M", "F")
    explained = fairicl.audit(
        None, HIRED, sensitive_features=sex, features=PEOPLE[["band", "income"]]
    )
    as_text = fairicl.audit(
        None,
        HIRED,
        sensitive_features=sex,
        features=PEOPLE[["band", "income"]].astype({"band": str}),
    )
    assert explained.explanation is not None
    assert explained.explanation == as_text.explanation


def test_the_estimator_takes_bands_as_groups_and_as_features():
    X = PEOPLE[["band", "income"]]
    fitted = fairicl.FairICLClassifier("knn", protected="band").fit(X, HIRED)
    assert fitted.classifier_.description.task.groups == ("(20, 40]", "(40, 60]")
    assert fitted.predict(X).tolist() == HIRED.tolist()
