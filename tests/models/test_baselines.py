from itertools import product

import numpy as np
import pytest

from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.models.baselines import Boosting, NeighbourVote, vote
from tests.retrieval.tables import loans, table


@pytest.mark.parametrize("shots", range(1, 9))
def test_the_majority_wins_a_tie_goes_to_the_nearest_and_no_two_votes_score_alike(shots):
    scores = {labels: vote(np.array(labels)) for labels in product([False, True], repeat=shots)}
    for labels, score in scores.items():
        positive = labels[-1] if 2 * sum(labels) == shots else 2 * sum(labels) > shots
        assert 0 < score < 1 and score != 0.5 and (score > 0.5) == positive
    assert len(set(scores.values())) == 2**shots


def test_a_tie_among_very_many_is_still_settled():
    assert vote(np.array([True] * 100 + [False] * 99 + [True, False])[1:]) < 0.5
    assert vote(np.array([True] * 99 + [False] * 100 + [True])) > 0.5


def test_the_vote_reads_the_very_demonstrations():
    task, rows = table({"x": range(5)}, label=[1, 1, 0, 0, 1])
    score = NeighbourVote().scorer(task, rows.at([3, 2, 1]), 0, balanced=False)
    assert (score(rows.at([0, 0, 4]), [(2, 1), (1, 2), (3, 2, 1)]) > 0.5).tolist() == [
        True,
        False,
        False,
    ]
    assert np.isnan(score(rows.at([0, 4]), [(), ()])).all()


def test_only_the_vote_refuses_zero_shots():
    Boosting().check_shots(0)
    with pytest.raises(UsageError, match="shots=0"):
        NeighbourVote().check_shots(0)


def test_boosting_learns_from_the_pool_alone_and_repeats_itself():
    task, pool, rows = loans(800, 300)
    scores = Boosting().scorer(task, pool, 0, balanced=False)(rows, [])
    assert ((scores > 0.5) == rows.label).mean() > 0.8
    again = Boosting().scorer(task, pool.at(np.arange(800)[::-1]), 0, balanced=False)
    assert again(Rows(rows.features, rows.group, ~rows.label), []).tolist() == scores.tolist()


def test_balanced_weights_take_away_each_groups_base_rate():
    group = np.repeat(["a", "b"], 1000)
    task, pool = table({"g": group}, group, np.arange(2000) % 1000 < np.repeat([100, 700], 1000))
    for balanced, wanted in ((False, [0.1, 0.7]), (True, [0.5, 0.5])):
        score = Boosting().scorer(task, pool, 0, balanced=balanced)
        assert score(pool.at([0, 1000]), []) == pytest.approx(wanted, abs=0.01)


def test_boosting_takes_gaps_unseen_values_and_very_many_categories():
    x = np.where(np.arange(600) % 2, np.nan, 1.0)
    columns = {"x": x, "empty": np.full(600, np.nan), "name": [f"n{n}" for n in range(600)]}
    task, pool = table(columns, label=np.isnan(x))
    _, rows = table({"x": [np.nan, 1.0], "empty": [2.0, np.nan], "name": ["new", None]})
    assert (Boosting().scorer(task, pool, 0, balanced=True)(rows, []) > 0.5).tolist() == [
        True,
        False,
    ]


def test_a_pool_with_one_label_is_explained():
    task, pool = table({"x": range(9)}, label=[True] * 9)
    with pytest.raises(UsageError, match="only one label"):
        Boosting().scorer(task, pool, 0, balanced=False)
