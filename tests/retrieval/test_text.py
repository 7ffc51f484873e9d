"""The hosted embedders, over HTTP, into a real Chroma index."""

import json
import shutil

import numpy as np
import pytest

from fairicl.data.rows import describe
from fairicl.engine import Budget, BudgetExceeded
from fairicl.errors import RunError, UsageError
from fairicl.locations import cache_dir
from fairicl.models.base import ModelUnavailable
from fairicl.progress import Progress
from fairicl.retrieval import index
from fairicl.retrieval.costs import embedding_costs
from fairicl.retrieval.text import GeminiRetriever, OpenAIRetriever
from fairicl.store import open_store
from tests.engine.worker import FORKS, exit_codes
from tests.retrieval.tables import loans, selector, table
from tests.stubs import Faults, ProviderStub, embed
from tests.stubs.state import reply


@pytest.fixture
def stub(monkeypatch):
    with ProviderStub() as server:
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        monkeypatch.setenv("GOOGLE_API_KEY", server.key)
        yield server


def hosted(stub, provider="openai", **settings):
    settings = {"batch_size": 20, "backoff": 0.001} | settings
    if provider == "gemini":
        return GeminiRetriever(base_url=stub.gemini_url, **settings)
    return OpenAIRetriever(base_url=stub.openai_url, **settings)


def assert_nearest(task, pool, rows, chosen):
    def vectors(some):
        return np.array([embed(describe(task.features, values), 64) for values in some.texts()])

    closeness = vectors(rows) @ vectors(pool).T
    for own, ids in zip(closeness, chosen, strict=True):
        found = own[pool.features.index.get_indexer(ids)]
        np.testing.assert_allclose(found, np.sort(own)[-len(ids) :], atol=1e-5)


def parts():
    return sorted(cache_dir().glob("indexes/*/part-*"))


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


@pytest.mark.parametrize("provider", ["openai", "gemini"])
def test_the_nearest_are_found_through_faults_and_bought_once(store, stub, provider, monkeypatch):
    monkeypatch.setattr(index, "PART_ROWS", 70)
    stub.faults = Faults(["429", "500", "reset", "cut", "html", "empty"])
    task, pool, rows = loans(120, 10)
    budget = Budget(1.0)
    source = selector(store, task, pool, hosted(stub, provider), budget=budget)
    [line] = embedding_costs([(source, rows), (source, rows.at([0, 1]))])
    assert (line.requests, line.stored, stub.calls) == (130, 0, [])

    assert_nearest(task, pool, rows, source.choose(rows))
    assert len(parts()) == 2
    assert stub.bill.embedded_texts == 130
    assert source.spent_usd == pytest.approx(budget.spent)
    assert stub.bill.usd <= line.usd_list <= 1.5 * stub.bill.usd
    assert source.is_free(rows) and not embedding_costs([(source, rows)])


def test_the_recorded_cost_is_the_providers_bill(store, stub):
    stub.latency, stub.faults = 0.02, Faults(["429", "500", "cut"])
    task, pool, rows = loans(90, 10)
    budget = Budget(1.0)
    source = selector(store, task, pool, hosted(stub), budget=budget)
    [line] = embedding_costs([(source, rows)])
    source.vectors.ensure(source.texts_needed(rows))
    assert stub.bill.input_tokens != line.input_tokens
    assert source.spent_usd == pytest.approx(source.vectors.price(stub.bill.input_tokens))
    assert source.spent_usd == pytest.approx(stub.bill.usd) == pytest.approx(budget.spent)


@pytest.mark.parametrize("count", [7, 0, None])
@pytest.mark.parametrize(
    ("provider", "usage", "field"),
    [("openai", "usage", "prompt_tokens"), ("gemini", "usageMetadata", "promptTokenCount")],
)
def test_the_estimate_is_recorded_only_where_no_count_is_given(
    store, stub, monkeypatch, provider, usage, field, count
):
    given = {usage: None if count is None else {field: count}}
    monkeypatch.setattr(f"tests.stubs.{provider}.reply", lambda body: reply(body | given))
    task, pool, rows = loans(35, 5)
    source = selector(store, task, pool, hosted(stub, provider))
    [line] = embedding_costs([(source, rows)])
    source.vectors.ensure(source.texts_needed(rows))
    tokens = count * len(stub.calls) if count else line.input_tokens
    assert source.spent_usd == pytest.approx(source.vectors.price(tokens))
    assert source.spent_usd == pytest.approx(line.usd_list * tokens / line.input_tokens)


def test_only_features_are_sent_and_calls_overlap(store, stub):
    stub.latency = 0.2
    task, pool = table({"x": range(40), "c": ["p"] * 40})
    selector(store, task, pool, hosted(stub, batch_size=10)).choose(pool.at([0]))
    sent = sorted(text for call in stub.calls for text in call.body["input"])
    assert sent == sorted(f"x: {n}, c: p" for n in range(40))
    assert stub.peak > 1


def test_another_split_buys_nothing_and_keeps_the_index(store, stub):
    task, rows, _ = loans(150, 0)
    first = selector(store, task, rows.at(np.arange(130)), hosted(stub))
    first.choose(rows.at(np.arange(130, 150)))
    [built] = parts()
    pool, asked = rows.at(np.arange(20, 150)), rows.at(np.arange(20))
    for demos in ("nearest", "balanced"):
        source = selector(store, task, pool, hosted(stub), demos, seed=1)
        assert source.is_free(asked)
        assert_nearest(task, source.candidates, asked, source.choose(asked))
    assert stub.bill.embedded_texts == 150
    assert built in parts()
    [added] = set(parts()) - {built}
    assert len(json.loads((added / index.MANIFEST).read_text())["keys"]) == 20


def test_copies_of_the_row_are_left_out_and_equal_rows_go_by_id(store, stub):
    task, pool = table({"c": ["red fox"] * 20 + ["blue whale"] + ["red fox cub"] * 20})
    source = selector(store, task, pool, hosted(stub), shots=3)
    assert source.choose(pool.at([0])) == [(23, 22, 21)]


@pytest.mark.parametrize(
    ("faults", "error"), [(["quota"], ModelUnavailable), (["503"] * 3, RunError)]
)
def test_a_stopped_run_keeps_its_vectors_and_goes_on(store, stub, faults, error):
    task, pool, rows = loans(90, 10)
    stub.faults = Faults([None, None, *faults])
    retriever = hosted(stub, concurrency=1, tries=3)
    with pytest.raises(error):
        selector(store, task, pool, retriever).choose(rows)
    assert len(stub.calls) == 2 + len(faults)

    source = selector(store, task, pool, retriever)
    assert embedding_costs([(source, rows)])[0].stored == 40
    assert_nearest(task, pool, rows, source.choose(rows))
    assert stub.bill.embedded_texts == 100


def test_the_budget_stops_embedding_before_it_is_passed(store, stub):
    task, pool, rows = loans(90, 10)
    [line] = embedding_costs([(selector(store, task, pool, hosted(stub)), rows)])
    budget = Budget(line.usd_list / 2)
    with pytest.raises(BudgetExceeded):
        selector(store, task, pool, hosted(stub), budget=budget).choose(rows)
    assert 0 < stub.bill.usd <= line.usd_list / 2


def test_an_interrupted_index_keeps_its_finished_parts(store, stub, monkeypatch):
    monkeypatch.setattr(index, "PART_ROWS", 40)
    task, pool, rows = loans(80, 5)
    fill = index._write_collection

    def interrupted(*args):
        fill(*args)
        if parts():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "_write_collection", interrupted)
        selector(store, task, pool, hosted(stub)).choose(rows)
    [finished] = parts()
    killed = shutil.copytree(finished, finished.with_name("draft-of-a-killed-process"))

    assert_nearest(task, pool, rows, selector(store, task, pool, hosted(stub)).choose(rows))
    assert finished in parts() and len(parts()) == 2 and not killed.exists()


@pytest.mark.parametrize("name", ["chroma.sqlite3", "*/data_level0.bin", index.MANIFEST])
@pytest.mark.parametrize("harm", ["cut", "gone"])
def test_a_damaged_index_is_set_aside_and_rebuilt_for_nothing(store, stub, capfd, name, harm):
    task, pool, rows = loans(40, 5)
    selector(store, task, pool, hosted(stub)).choose(rows)
    [part] = parts()
    [file] = part.glob(name)
    file.unlink() if harm == "gone" else file.write_bytes(file.read_bytes()[:2000])

    progress, calls = Notes(), len(stub.calls)
    source = selector(store, task, pool, hosted(stub), shots=3, progress=progress)
    assert_nearest(task, pool, rows, source.choose(rows))
    assert part.with_name(f"damaged-{part.name}").is_dir() and "damaged" in progress.notes[0]
    assert len(stub.calls) == calls
    assert capfd.readouterr() == ("", "")


def test_a_newer_index_is_refused_and_left_alone(store, stub):
    task, pool, rows = loans(20, 2)
    selector(store, task, pool, hosted(stub)).choose(rows)
    [part] = parts()
    (part / index.MANIFEST).write_text('{"format_version": 2}')
    with pytest.raises(UsageError, match="newer fairicl"):
        selector(store, task, pool, hosted(stub), shots=3).choose(rows)
    assert parts() == [part]


def test_a_server_that_changes_its_model_is_named(store, stub):
    task, pool, rows = loans(20, 2)
    source = selector(store, task, pool, hosted(stub))
    source.choose(rows.at([0]))
    stub.dimensions = 32
    with pytest.raises(RunError, match=r"different lengths \(32, 64\)"):
        source.choose(rows)


def test_offline_needs_no_key_and_fails_on_a_miss(store, stub, monkeypatch):
    task, pool, rows = loans(30, 4)
    known = rows.at([0, 1, 2])
    chosen = selector(store, task, pool, hosted(stub)).choose(known)
    calls = len(stub.calls)
    monkeypatch.delenv("OPENAI_API_KEY")
    shutil.rmtree(cache_dir() / "indexes")

    source = selector(store, task, pool, hosted(stub), offline=True)
    source.check_ready(known)
    assert source.choose(known) == chosen and not parts()
    with pytest.raises(RunError, match="offline=true"):
        source.choose(rows)
    with pytest.raises(UsageError, match="OPENAI_API_KEY"):
        selector(store, task, pool, hosted(stub)).check_ready(rows)
    assert len(stub.calls) == calls


def test_a_long_row_or_an_unknown_price_is_refused_before_any_call(store, stub):
    task, pool = table({"note": ["short", "brief", "word " * 3000]})
    with pytest.raises(UsageError, match="never cut"):
        selector(store, task, pool, hosted(stub, "gemini"), shots=1).choose(pool)
    unlisted = hosted(stub, id="our-own")
    with pytest.raises(UsageError, match=r"retriever\.price\.input"):
        selector(store, task, pool, unlisted, shots=1, budget=Budget(5)).choose(pool)
    assert not stub.calls


def choose_when_all_are_ready(url, barrier, results):
    task, pool, rows = loans(60, 5)
    retriever = OpenAIRetriever(base_url=url, batch_size=10, concurrency=1)
    barrier.wait(120)
    results.put(tuple(selector(open_store(), task, pool, retriever).choose(rows)))


def test_processes_that_start_together_embed_and_build_once(store, stub):
    stub.latency = 0.05
    arguments = stub.openai_url, FORKS.Barrier(2), (results := FORKS.SimpleQueue())
    assert exit_codes(choose_when_all_are_ready, *arguments, processes=2) == [0, 0]
    assert results.get() == results.get()
    assert (len(parts()), stub.bill.embedded_texts) == (1, 65)
