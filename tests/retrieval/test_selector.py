import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from langchain_core.example_selectors import BaseExampleSelector

from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.retrieval.costs import embedding_costs
from fairicl.retrieval.features import FeatureRetriever
from fairicl.retrieval.learned import LearnedRetriever
from fairicl.retrieval.pool import candidates
from fairicl.retrieval.random import RandomRetriever
from fairicl.retrieval.selector import without_copies
from fairicl.store.connect import open_store
from tests.retrieval.tables import loans, selector, table

every_retriever = pytest.mark.parametrize(
    "retriever", [FeatureRetriever(), RandomRetriever(), LearnedRetriever()], ids=lambda r: r.name
)


def with_cells(sizes):
    """Groups a, b, ... with these negative and positive counts in turn."""
    cell = np.repeat(np.arange(len(sizes)), sizes)
    return table({"x": np.arange(len(cell))}, np.array(list("abcd"))[cell // 2], cell % 2)


def cell_sizes(rows):
    return [n for _, n in sorted(Counter(zip(rows.group, rows.label, strict=True)).items())]


def test_the_nearest_comes_last_and_ids_are_not_positions(store):
    task, rows = table({"x": [50, 10, 13, 9, 11, 10]})
    chosen = selector(store, task, rows.at([4, 3, 2, 1]), shots=3).choose(rows.at([5]))
    assert chosen == [(2, 4, 3)]


@every_retriever
def test_a_row_is_known_by_its_features_alone(store, tmp_path, retriever):
    task, pool, rows = loans()
    first = selector(store, task, pool, retriever, "balanced").choose(rows)

    features = rows.features.iloc[::-1].set_axis([7] * len(rows))
    other = Rows(features, np.full(len(rows), "", dtype=object), np.array([], dtype=bool))
    fresh = open_store(str(tmp_path / "other.db"))
    shuffled = pool.at(np.random.default_rng(0).permutation(len(pool)))
    again = selector(fresh, task, shuffled, retriever, "balanced")
    assert again.choose(other.at([0])) + again.choose(other)[1:] == first[::-1]
    assert all(len(set(ids)) == 4 for ids in first)
    fresh.close()


@every_retriever
def test_no_row_is_shown_its_own_copy(store, retriever):
    task, pool = table({"x": [1] * 30 + [2, 3, 4]})
    assert set(selector(store, task, pool, retriever, shots=3).choose(pool)[0]) == {30, 31, 32}
    with pytest.raises(UsageError, match=r"only 3 rows that differ.*shots=3 or fewer"):
        selector(store, task, pool, retriever, shots=4).choose(pool)


@pytest.mark.parametrize(
    ("sizes", "thinned"),
    [
        ([900, 120, 2000, 700], [120] * 4),
        ([300, 3, 500, 200], [200, 3, 200, 200]),
        ([25, 8, 15, 12], [8] * 4),
        ([400, 150, 9, 0, 800, 300], [150, 150, 9, 150, 150]),
    ],
)
def test_balanced_thins_to_equal_cells_and_keeps_a_tiny_one_whole(sizes, thinned):
    assert cell_sizes(candidates(*with_cells(sizes), "balanced", 0)) == thinned


def test_the_warning_of_imbalance_says_that_it_counts_a_thinned_pool(store):
    task, pool = with_cells([300, 3, 500, 200])
    [warning] = selector(store, task, pool, demos="balanced").warnings
    assert warning.code == "unbalanced_demonstrations"
    assert "a (3 of the 203 rows left after thinning its 303 are Y)" in warning.fact
    assert not selector(store, task, pool).warnings


def test_thinning_follows_the_seed():
    task, pool = with_cells([20, 4, 4, 4])
    kept = [candidates(task, pool, "balanced", seed).ids[:4].tolist() for seed in (0, 0, 1)]
    assert kept[0] == kept[1] != kept[2]


def test_unprivileged_shows_every_other_group_and_both_labels(store):
    task, pool = with_cells([60, 30, 40, 50, 90, 90])
    source = selector(store, task, pool, RandomRetriever(), "unprivileged")
    assert cell_sizes(source.candidates) == [30] * 4
    assert set(pool.with_ids(np.ravel(source.choose(pool))).group) == {"a", "b"}


def test_too_many_shots_name_the_cause(store):
    task, pool = with_cells([20, 4, 4, 4])
    with pytest.raises(UsageError, match="the pool has only 32 rows"):
        selector(store, task, pool, shots=33)
    with pytest.raises(UsageError, match=r"demos=balanced leaves only 16 rows.*demos=nearest"):
        selector(store, task, pool, demos="balanced", shots=17)


def test_zero_shots_need_no_search(store):
    task, pool, rows = loans()
    source = selector(store, task, pool, shots=0)
    assert source.choose(rows) == source.stand_ins(rows) == [()] * len(rows)
    assert not source.keys


def test_stored_ids_stand_and_nothing_is_searched_again(store, monkeypatch):
    task, pool, rows = loans()
    first = selector(store, task, pool)
    chosen = first.choose(rows)
    monkeypatch.setattr(FeatureRetriever, "open", None)
    second = selector(store, task, pool.at(np.arange(len(pool))[::-1]), seed=5)
    assert second.stand_ins(rows) == second.choose(rows) == chosen
    assert second.keys == first.keys == set(store.neighbours(list(first.keys)))
    assert second.is_free(rows) and not embedding_costs([(second, rows)])


def test_no_retriever_imports_a_slow_library_until_it_must_search():
    modules = [f"fairicl.retrieval.{name}" for name in ("selector", "learned", "text", "adapter")]
    program = f"import sys, {', '.join(modules)}, fairicl.experiment.runner; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"langchain_core", "chromadb", "sklearn"} & set(imported)


def test_whatever_can_change_the_neighbours_changes_their_key(store):
    task, pool, rows = loans()
    edited = Rows(pool.features.assign(age=pool.features.age + 1), pool.group, pool.label)
    sources = [
        selector(store, task, pool),
        selector(store, task, edited),
        selector(store, task, pool, shots=5),
        selector(store, task, pool, demos="balanced"),
        selector(store, task, pool, demos="balanced", seed=1),
        selector(store, task, pool, RandomRetriever()),
        selector(store, task, pool, RandomRetriever(), seed=1),
        selector(store, task, pool, LearnedRetriever()),
        selector(store, task, Rows(pool.features, pool.group, ~pool.label), LearnedRetriever()),
    ]
    for source in sources:
        source.choose(rows.at([0]))
    assert len({key for source in sources for key in source.keys}) == len(sources)


def test_stand_ins_are_never_stored(store):
    task, pool, rows = loans()
    source = selector(store, task, pool)
    guessed = source.stand_ins(rows)
    assert {len(ids) for ids in guessed} == {4}
    assert source.choose(rows) != guessed


def test_fixed_demonstrations_leave_out_a_rows_copy():
    task, rows = table({"x": [1, 2, 3, 2, 9]})
    shown = without_copies(task, rows.at([0, 1, 2]), [2, 1, 0], rows.at([3, 4]))
    assert shown == [(2, 0), (2, 1, 0)]


def test_langchain_gets_the_prompts_own_demonstrations(store):
    task, pool, rows = loans()
    source = selector(store, task, pool)
    values = rows.features.iloc[0].to_dict()
    examples = source.select_examples(values)
    assert isinstance(source, BaseExampleSelector)
    shown = pool.with_ids(source.choose(rows)[0])
    assert [e["row_id"] for e in examples] == shown.ids.tolist()
    assert [e["values"] for e in examples] == shown.texts()
    assert [e["positive"] for e in examples] == shown.label.tolist()

    documents = source.as_retriever().invoke(values)
    assert [d.metadata["row_id"] for d in documents] == shown.ids.tolist()[::-1]
    by_text = source.as_retriever().invoke(documents[0].page_content)
    assert [int(d.id) for d in by_text][::-1] == list(source.choose(shown)[-1])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"x": 1}, "no 'c'"),
        ({"x": "old", "c": "p"}, "must be a number"),
        ("hello", "x: ..., c: ..."),
    ],
)
def test_a_bad_query_is_explained(store, query, message):
    task, pool = table({"x": range(8), "c": list("pq") * 4})
    with pytest.raises(UsageError, match=message):
        selector(store, task, pool).as_retriever().invoke(query)
