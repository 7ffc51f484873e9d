import numpy as np
import pytest

from fairicl.notices import codes
from tests.data.support import loans
from tests.samples import people

N = 400
RNG = np.random.default_rng(1)
SCATTERED = RNG.choice(900_000, N, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("ticket", RNG.permutation(N) + 1000, False),
        ("CustomerID", SCATTERED, False),
        ("customerid", SCATTERED, False),
        ("account_no", SCATTERED, False),
        ("customer_id", np.arange(N) % 300, False),
        ("contact", [f"u{n}@example.org" for n in range(N)], False),
        ("Full name", [f"Given{n % 250} Family" for n in range(N)], False),
        ("salary", SCATTERED, True),
        ("amount paid", SCATTERED, True),
        ("price index", SCATTERED, True),
        ("ratio", RNG.random(N), True),
        ("branch_id", np.arange(N) % 7, True),
        ("remarks", [f"asked for a loan of {n} to mend the roof" for n in range(N)], True),
    ],
)
def test_identifiers_are_left_out_and_other_varied_columns_are_not(name, values, kept):
    frame = people(N).assign(**{name: values})
    data = loans(frame)
    assert (name in data.task.features) == kept
    assert ("identifier_columns" in codes(data.notes)) != kept
    assert name in loans(frame, columns=["age", name]).task.features


@pytest.mark.parametrize("n", [100, 2000])
@pytest.mark.parametrize("kind", ["word", "number", "missing"])
def test_a_column_that_gives_the_label_away_is_warned_of(kind, n):
    frame = people(n)
    yes, noise = (frame["approved"] == "Y").to_numpy(), np.random.default_rng(0).random(n)
    frame["after"] = {
        "word": np.where(yes, "paid out", "closed"),
        "number": yes + noise,
        "missing": np.where(yes, noise, np.nan),
    }[kind]
    [warning] = loans(frame).warnings
    assert warning.code == "label_leak"
    assert "'data.drop=[after]'" in warning.fix


def test_a_strong_column_is_suspect_only_when_it_stands_alone():
    rng = np.random.default_rng(0)
    frame = people(2000).drop(columns="income")
    frame["call length"] = (frame["approved"] == "Y") * 1.6 + rng.normal(size=2000)
    [warning] = loans(frame).warnings
    assert warning.code == "possible_label_leak"
    assert "call length" in warning.fact
    frame["score"] = (frame["approved"] == "Y") * 1.4 + rng.normal(size=2000)
    assert not loans(frame).warnings


def test_a_stand_in_is_warned_of_until_it_is_swapped_or_hidden():
    frame = people(N).drop(columns="income")
    frame["title"] = np.where(frame["sex"] == "Male", "Mr", "Ms")
    frame.loc[::10, "title"] = "Dr"
    [warning] = loans(frame, hide_protected=True).warnings
    assert warning.code == "possible_proxy"
    assert "title" in warning.fact
    assert not loans(frame, proxies=["title"], hide_protected=True).warnings
    assert not loans(frame, proxies={"title": {"Male": "Mr", "Female": "Ms"}}).warnings
    assert loans(frame, proxies=["title"]).warnings == (warning,)


@pytest.mark.parametrize("seed", range(8))
def test_noise_with_many_values_raises_no_alarm(seed):
    rng = np.random.default_rng(seed)
    frame = people(120, seed)[["sex", "approved"]].assign(
        street=[f"s{n}" for n in rng.integers(0, 80, 120)], amount=rng.random(120)
    )
    assert not loans(frame).warnings
