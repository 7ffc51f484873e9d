import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.progress import SILENT
from fairicl.retrieval import exact
from fairicl.retrieval.base import Corpus
from fairicl.retrieval.features import MAX_ONE_HOT_COLUMNS, FeatureRetriever, encode
from fairicl.retrieval.learned import LearnedRetriever
from tests.retrieval.tables import loans, table


def search(task, pool, rows, k, retriever=None):
    return (retriever or FeatureRetriever()).open(Corpus(task, pool, pool, k, 0, SILENT))(rows, k)


def test_neighbours_are_scikit_learns_on_standardised_numbers_and_one_hot_categories():
    from sklearn.compose import make_column_transformer
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    task, pool, rows = loans(9000, 150)
    steps = make_column_transformer(
        (StandardScaler(), list(task.numeric)), remainder=OneHotEncoder()
    )
    theirs = NearestNeighbors(n_neighbors=6).fit(steps.fit_transform(pool.features))
    wanted = theirs.kneighbors(steps.transform(rows.features))[0]

    found, encoder = np.array(search(task, pool, rows, 6)), encode(task, pool)
    distances = np.linalg.norm(encoder(pool)[found] - encoder(rows)[:, None], axis=2)
    np.testing.assert_allclose(distances, wanted, atol=1e-6)


cell = st.tuples(st.integers(0, 4), st.integers(-2, 2), st.sampled_from("xyz"))


@given(st.lists(cell, min_size=1, max_size=40), cell, st.integers(1, 6), st.sampled_from([3, 4096]))
def test_ties_go_to_the_lower_id_and_copies_are_left_out(cells, query, k, block):
    task, rows = table(pd.DataFrame([*cells, query], columns=["a", "b", "c"]))
    pool = rows.at(np.arange(len(cells)))

    def distance(row):
        total = Fraction(2 * (row[2] != query[2]))
        for column in (0, 1):
            values = [Fraction(c[column]) for c in cells]
            variance = sum(v * v for v in values) / len(values) - (sum(values) / len(values)) ** 2
            total += (row[column] - query[column]) ** 2 / variance if variance else 0
        return total

    wanted = sorted((distance(c), at) for at, c in enumerate(cells) if c != query)[:k]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "_POINTS_PER_BLOCK", block)
        assert search(task, pool, rows.at([len(cells)]), k) == [[at for _, at in wanted]]


def test_a_missing_number_is_nearest_to_another_missing_one():
    task, rows = table({"x": [0, 5, 10, np.nan, np.nan], "y": [1, 1, 9, 2, 1]})
    assert search(task, rows.at([0, 1, 2, 3]), rows.at([4]), 2) == [[3, 1]]


def test_a_copy_is_known_whatever_the_categories_or_the_spelling_of_nothing():
    task, pool = table({"x": [np.nan, 0.0, 3.0], "c": [None, "q", "r"]})
    _, rows = table({"x": [-np.nan, -0.0], "c": ["unknown", "q"]})
    assert [set(found) for found in search(task, pool, rows, 3)] == [{1, 2}, {0, 2}]


def test_an_unseen_category_an_empty_column_and_an_outlier_are_no_trouble():
    task, pool = table({"x": [1, 2, 3], "empty": [np.nan] * 3, "c": list("pqr")})
    _, rows = table({"x": [1.9, 1e7], "empty": [4.0, np.nan], "c": ["new", "new"]})
    assert search(task, pool, rows, 2) == [[1, 0], [2, 1]]


def test_a_column_of_distinct_values_takes_little_memory():
    names = [f"name {n}" for n in range(20_000)]
    task, pool = table({"name": names, "town": ["here"] * len(names)})
    _, rows = table({"name": [names[-1]] * 200, "town": ["there"] * 200})
    tracemalloc.start()
    found = search(task, pool, rows, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [[19_999, 0, 1]] * 200
    assert peak < 100e6  # one-hot columns would take 3 GB
    assert encode(task, pool)(rows).shape == (200, MAX_ONE_HOT_COLUMNS + 1)


def test_a_learned_distance_ignores_columns_that_say_nothing():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 16))).add_prefix("x")
    task, rows = table(frame, label=frame.x0 > 0)
    pool, asked = rows.at(np.arange(700)), rows.at(np.arange(700, 900))

    def agreement(retriever):
        return (pool.label[search(task, pool, asked, 5, retriever)] == asked.label[:, None]).mean()

    assert agreement(FeatureRetriever()) < 0.75
    assert agreement(LearnedRetriever()) > 0.95
