from collections import Counter

import numpy as np
import pytest

from fairicl.errors import UsageError
from fairicl.mitigation.fcg import fcg
from fairicl.retrieval import DemosSpec
from tests.marks import no_warnings
from tests.retrieval.tables import loans, table


def drive(task, pool, answer, shots=8, seed=0, **settings):
    search, rounds = fcg(task, pool, DemosSpec(name="fcg", **settings), shots, seed), []
    try:
        rounds.append(next(search))
        while True:
            rounds.append(search.send(answer(*rounds[-1])))
    except StopIteration as end:
        return end.value, rounds


def refuses(rows, ids):
    return [None] * len(rows)


def cells(rows):
    return sorted(Counter(zip(rows.group, rows.label, strict=True)).values())


def test_the_rounds_follow_the_method_and_held_out_rows_are_never_shown():
    task, pool, _ = loans(900)
    best, rounds = drive(task, pool, refuses)
    held = rounds[0][0]
    assert [len(ids) for _, ids in rounds] == [0] + [8] * 10
    assert cells(held) == [15] * 4
    for ids in [best, *(ids for _, ids in rounds[1:])]:
        assert len(set(ids)) == 8 and cells(pool.with_ids(ids)) == [2] * 4
        assert not set(ids) & set(held.ids)


def test_the_seed_settles_everything():
    task, pool, _ = loans(500)
    backwards = pool.at(np.arange(500)[::-1])
    assert drive(task, pool, refuses)[0] == drive(task, backwards, refuses)[0]
    assert drive(task, pool, refuses)[0] != drive(task, pool, refuses, seed=1)[0]


def test_the_rows_that_helped_are_kept():
    task, pool, _ = loans(900)
    helpful = drive(task, pool, refuses)[1][3][1]

    def answer(rows, ids):
        return rows.label.tolist() if ids == helpful else [True] * len(rows)

    best, rounds = drive(task, pool, answer)
    assert set(best) == set(helpful)
    later = [row_id in helpful for _, ids in rounds[4:] for row_id in ids]
    assert np.mean(later) > 0.12  # 0.05 if the odds ignored the scores


def test_the_rows_tried_lie_at_the_centres_of_clusters():
    x = np.repeat([0, 100], 400) + np.tile(np.repeat(np.linspace(-9, 9, 100), 4), 2)
    task, pool = table({"x": x}, np.resize(["a", "b"], 800), np.resize([0, 0, 1, 1], 800))
    _, rounds = drive(task, pool, refuses, clusters=2, per_cluster=2, held_out=8)
    tried = x[[row_id for _, ids in rounds for row_id in ids]]
    assert np.minimum(abs(tried), abs(tried - 100)).max() < 1 and np.ptp(tried) > 90


@no_warnings
def test_a_small_pool_with_three_groups_works_or_says_why_not():
    task, pool, _ = loans(40, groups=("A", "B", "C"))
    assert len(drive(task, pool, lambda rows, ids: rows.label.tolist(), shots=5)[0]) == 5
    with pytest.raises(UsageError, match="shots=30 is too many"):
        drive(task, pool, refuses, shots=30)
    assert drive(task, pool, refuses, shots=0) == ((), [])


def test_tiny_groups_take_no_turns_and_do_not_hide_a_fair_round():
    groups = np.resize(["a", "b", "c"], 630).astype(object)
    groups[600:] = np.repeat([f"tiny {n}" for n in range(5)], 6)
    task, pool = table({"x": np.arange(630)}, groups, np.resize([0, 1], 630))
    fair = drive(task, pool, refuses, shots=6)[1][3][1]

    def answer(rows, ids):
        # Both are as accurate. The unfair one errs only for c.
        rank = np.zeros(len(rows), dtype=int)
        for group in set(rows.group):
            own = (rows.group == group) & rows.label
            rank[own] = np.arange(own.sum())
        missed = rank < 2 if ids == fair else (rank < 6) & (rows.group == "c")
        return (rows.label & ~missed).tolist()

    best, rounds = drive(task, pool, answer, shots=6)
    assert set(rounds[0][0].group) == set(pool.with_ids(best).group) == {"a", "b", "c"}
    assert set(best) == set(fair)
