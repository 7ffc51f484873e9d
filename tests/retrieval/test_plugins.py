"""A user's retriever or LangChain selector is held to the rules that the built-in ones keep."""

import random
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.example_selectors import BaseExampleSelector, SemanticSimilarityExampleSelector
from langchain_core.vectorstores import InMemoryVectorStore

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.recipe import Spending
from fairicl.components import component_builder
from fairicl.errors import UsageError
from fairicl.progress import Progress
from fairicl.retrieval import Retriever
from fairicl.retrieval.features import FeatureRetriever
from tests.retrieval.tables import loans, selector, table

build = component_builder("retriever", Retriever)


class Scripted(Retriever):
    """Searches with whatever function a test has put in `script`."""

    script: ClassVar = None

    def open(self, corpus):
        return lambda rows, count: type(self).script(corpus, rows, count)


class Returning(BaseExampleSelector):
    """Takes its examples through `add_example`, and selects with the function in `script`."""

    script = None

    def __init__(self):
        self.examples = []

    def add_example(self, example):
        self.examples.append(example)

    def select_examples(self, input_variables):
        return type(self).script(self.examples, input_variables)


class Warnings(Progress):
    def __init__(self):
        self.texts = []

    def warn(self, text):
        self.texts.append(text)


def semantic(examples, input_keys, k):
    return SemanticSimilarityExampleSelector.from_examples(
        examples, DeterministicFakeEmbedding(size=8), InMemoryVectorStore, k, input_keys
    )


def first(corpus, rows, count):
    return [corpus.candidates.ids[:count]] * len(rows)


def last(corpus, rows, count):
    return [corpus.candidates.ids[-count:]] * len(rows)


def adapter(factory, **args):
    target = "fairicl.retrieval.adapter.SelectorRetriever"
    return build({"_target_": target, "factory": factory, "args": args})


@pytest.fixture
def scripted(monkeypatch):
    def retriever(script):
        monkeypatch.setattr(Scripted, "script", script)
        return Scripted()

    return retriever


@pytest.fixture
def returning(monkeypatch):
    def retriever(script):
        monkeypatch.setattr(Returning, "script", script)
        return adapter(f"{__name__}.Returning")

    return retriever


def test_a_retrievers_best_comes_last_and_a_selectors_order_is_kept(store, scripted, returning):
    task, pool, rows = loans(20, 2)
    assert selector(store, task, pool, scripted(first)).choose(rows) == [(3, 2, 1, 0)] * 2
    everything = returning(lambda examples, row: examples)
    assert selector(store, task, pool, everything).choose(rows) == [(0, 1, 2, 3)] * 2


def test_a_plugin_sees_no_label_of_a_row_and_cannot_change_the_pool(store, scripted):
    task, pool, rows = loans(20, 2)
    pool = replace(pool, given_frame=(pool + rows).features)
    labels, seen = pool.label.copy(), []

    def meddle(corpus, rows, count):
        seen.append((corpus.pool.given_frame, corpus.candidates.given_frame, rows))
        corpus.pool.label[:] = corpus.candidates.label[:] = True
        corpus.candidates.features["age"] = 0
        return first(corpus, rows, count)

    selector(store, task, pool, scripted(meddle)).choose(rows)
    *whole_tables, asked = seen[0]
    assert whole_tables == [None, None]
    assert (len(asked.label), set(asked.group), asked.ids.tolist()) == (0, {""}, [0, 1])
    assert asked.texts() == rows.texts()
    assert (pool.label == labels).all() and pool.features.age.min() > 0


def test_copies_of_the_row_are_dropped_and_replaced(store, scripted):
    task, pool = table({"x": [1] * 6 + [2, 3, 4, 5]})
    rows = pool.at([0, 9])
    chosen = selector(store, task, pool, scripted(first), shots=3).choose(rows)
    assert chosen == [(8, 7, 6), (2, 1, 0)]
    # A search by similarity ranks all six copies first.
    similar = selector(store, task, pool, adapter(f"{__name__}.semantic"), shots=3).choose(rows)
    assert len(set(similar[0]) & {6, 7, 8, 9}) == 3
    assert len(set(similar[1]) - {9}) == 3


def test_demos_decides_what_a_selector_is_given(store, returning):
    task, pool, rows = loans(200, 1)
    given = []
    retriever = returning(lambda examples, row: given.append((examples, row)) or examples)
    source = selector(store, task, pool, retriever, demos="unprivileged")
    source.choose(rows)
    examples, row = given[0]
    assert row == dict(zip(task.features, rows.texts()[0], strict=True))
    assert len(examples) == len(source.candidates) < len(pool)
    assert {example["sex"] for example in examples} == {"Female"}
    assert [e["outcome"] == "Y" for e in examples] == source.candidates.label.tolist()


def test_an_edit_takes_effect_and_is_announced_once(store, scripted):
    task, pool, rows = loans(20, 2)

    def run(script):
        progress = Warnings()
        [ids, _] = selector(store, task, pool, scripted(script), progress=progress).choose(rows)
        return ids[0], len(progress.texts)

    runs = [run(script) for script in (first, first, last, last, first)]
    assert runs == [(3, 0), (3, 0), (19, 1), (19, 0), (3, 0)]


def test_a_choice_that_changes_from_run_to_run_warns_every_time(store, scripted):
    task, pool, rows = loans(20, 2)
    progress = Warnings()
    for start in range(3):
        retriever = scripted(lambda corpus, rows, count, s=start: [range(s, s + count)] * len(rows))
        selector(store, task, pool, retriever, progress=progress).choose(rows)
    assert len(progress.texts) == 2 and "for 2 rows" in progress.texts[0]


def test_a_row_is_asked_about_once_in_a_command(store, scripted):
    task, pool, rows = loans(20, 5)
    asked = []
    retriever = scripted(lambda c, rows, count: asked.append(len(rows)) or first(c, rows, count))
    source = selector(store, task, pool, retriever)
    source.choose(rows.at([0, 1, 2, 3]))
    source.choose(rows)
    assert asked == [4, 3, 1]  # The 3 are the check that it repeats itself.


def test_a_subclass_of_a_built_in_retriever_shares_no_stored_choice(store):
    class Mine(FeatureRetriever):
        def open(self, corpus):
            return lambda rows, count: first(corpus, rows, count)

    task, pool, rows = loans(40, 2)
    assert selector(store, task, pool, Mine()).choose(rows) == [(3, 2, 1, 0)] * 2
    assert (3, 2, 1, 0) not in selector(store, task, pool).choose(rows)
    assert selector(store, task, pool, Mine()).choose(rows) == [(3, 2, 1, 0)] * 2


def test_a_plugin_never_goes_by_a_built_in_name():
    target = {"_target_": f"{__name__}.Scripted"}
    given = ({}, {"name": "features"}, {"name": "random"}, {"name": "mine"})
    assert [build(target | name).name for name in given] == ["Scripted"] * 3 + ["mine"]
    assert FeatureRetriever().name == "features"


def test_two_plugins_with_equal_settings_are_not_shared_in_a_sweep():
    class Other(Scripted):
        pass

    with RunContext(Spending()) as context:
        kinds = [context.shared(type, kind(name="mine")) for kind in (Scripted, Other)]
    assert kinds == [Scripted, Other]


def unseeded(corpus, rows, count):
    return [random.sample(corpus.candidates.ids.tolist(), count) for _ in range(len(rows))]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda c, rows, n: [[200, 0, 1, 2]] * len(rows), "returned 200, which is not the id"),
        (lambda c, rows, n: [c.pool.ids] * len(rows), "rows that `demos` excludes"),
        (lambda c, rows, n: [np.ones(n)] * len(rows), "returned a float64"),
        (
            lambda c, rows, n: first(c, rows, n - 1),
            "only 3 demonstrations for one of the rows, and",
        ),
        (lambda c, rows, n: [[c.candidates.ids[0]] * n] * len(rows), "1 demonstration .* repeats"),
        (lambda c, rows, n: first(c, rows, n)[1:], "one list of candidates' ids for each row"),
        (lambda c, rows, n: list(range(len(rows))), "one list of candidates' ids for each row"),
        (lambda c, rows, n: None, "one list of candidates' ids for each row"),
        (lambda c, rows, n: rows.features["agee"], r"plugins\.py, line \d+: KeyError: 'agee'"),
        (unseeded, "every run would pay"),
    ],
)
def test_a_faulty_retriever_gets_one_message(store, scripted, script, message):
    task, pool, rows = loans(200, 4)
    with pytest.raises(UsageError, match=f"retriever=Scripted .*{message}"):
        selector(store, task, pool, scripted(script), demos="balanced").choose(rows)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda examples, row: [row | {"outcome": "Y"}] * 4, "not one of the pool's rows"),
        (lambda examples, row: [e | {"outcome": "?"} for e in examples], "not one of the pool's"),
        (lambda examples, row: [{"age": e["age"]} for e in examples], "has no 'sex'"),
        (lambda examples, row: ["text"] * 4, "a str in place of an example"),
        (lambda examples, row: None, "a NoneType in place of a list"),
        (lambda examples, row: examples[:2], "only 2 demonstrations"),
        (lambda examples, row: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_selector_gets_one_message(store, returning, script, message):
    task, pool, rows = loans(20, 2)
    with pytest.raises(UsageError, match=message):
        selector(store, task, pool, returning(script)).choose(rows)


@pytest.mark.parametrize(
    ("factory", "args", "message"),
    [
        (None, {}, "Add retriever.factory="),
        (f"{__name__}.semantik", {}, "Did you mean 'semantic'"),
        ("math.pi", {}, "must be a class or a function"),
        ("pathlib.Path", {}, "must return a LangChain BaseExampleSelector"),
        (f"{__name__}.semantic", {"size": 3}, "unexpected keyword argument 'size'"),
        (f"{__name__}.semantic", {"api_key": "made-up"}, "retriever.args holds a secret"),
        (
            "langchain_core.example_selectors.LengthBasedExampleSelector",
            {},
            "example_prompt: Field",
        ),
    ],
)
def test_a_faulty_factory_gets_one_message(store, factory, args, message):
    task, pool, rows = loans(20, 2)
    with pytest.raises(UsageError, match=message):
        selector(store, task, pool, adapter(factory, **args)).choose(rows)
