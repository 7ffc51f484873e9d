"""The engine with the real clients, against the providers' stubs."""

import pytest

from fairicl.engine import Budget, Plan, Work, estimate, open_store
from tests.engine.fakes import keys_of, run
from tests.models.hosted import PROVIDERS, build, request
from tests.stubs import Faults


def sweep(model, rows, rules=1, shots=0):
    return [
        Work(model, [request(row, f"\nRule {rule}: be fair.", shots) for row in range(rows)])
        for rule in range(rules)
    ]


def texts(store, works):
    return {key: reply.text for key, reply in store.replies(keys_of(works)).items()}


@pytest.mark.parametrize("name", PROVIDERS)
def test_thirty_percent_faults_change_no_answer(stub, store, tmp_path, name):
    works = sweep(build(name, stub), 30, rules=2)
    with open_store(str(tmp_path / "clean.db")) as clean:
        run(works, clean)
        expected = texts(clean, works)
    stub.reset()
    stub.faults = Faults(rate=0.3)
    done = run(sweep(build(name, stub, "timeout=1"), 30, rules=2), store)
    assert (done.failures, done.errors) == ({}, {})
    assert len(expected) == 60 and texts(store, works) == expected
    assert len({call.fault for call in stub.calls}) > 4


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("fault", ["quota", "key"])
def test_a_spent_quota_or_a_bad_key_stops_at_once(stub, store, name, fault):
    stub.faults = Faults(rate=1.0, kinds=[fault])
    [failure] = run(sweep(build(name, stub, "concurrency=4"), 100), store).failures.values()
    assert fault in str(failure) and stub.key not in str(failure)
    assert stub.received <= 4


@pytest.mark.parametrize(("name", "most"), [("gpt4", 0.35), ("gpt", 0.25)])
def test_the_prefix_cache_hits_and_the_estimate_is_close(stub, store, name, most):
    stub.latency, budget = 0.002, Budget()
    works = sweep(build(name, stub), 6, rules=17, shots=80)
    expected = estimate(Plan(works, store)).usd
    run(works, store, budget)
    assert stub.bill.usd <= most * stub.bill.uncached_usd
    assert budget.spent == pytest.approx(stub.bill.usd)
    assert stub.bill.usd <= expected <= 1.5 * stub.bill.usd


def test_the_bill_stays_under_the_budget_when_replies_are_lost(stub, store):
    stub.faults = Faults(rate=0.3, kinds=["lost", "429", "500"])
    done = run(sweep(build("gpt4", stub), 200, shots=10), store, Budget(0.05))
    assert done.failures and done.bought
    assert stub.bill.usd <= 0.05


@pytest.mark.parametrize("name", ["gpt4", "gemini"])
def test_batches_with_faults_buy_each_line_once(stub, store, name):
    stub.batches.outcomes = ["expired", "flawed"]
    stub.faults = Faults(["lost"], only="batches")
    works, budget = sweep(build(name, stub), 12), Budget(1.0)
    done = run(works, store, budget, batch=True)
    assert (done.failures, done.bought) == ({}, keys_of(works))
    assert (len(stub.batches.jobs), stub.bill.requests) == (3, 12)
    assert budget.spent == pytest.approx(stub.bill.usd) == stub.bill.uncached_usd / 2
