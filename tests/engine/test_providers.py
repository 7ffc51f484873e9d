"""The engine with the real clients, against the providers' stubs."""

from collections import Counter

import pytest

from fairicl.engine import Budget, Plan, Work, estimate
from fairicl.store.connect import open_store
from tests.engine.fakes import keys_of, run
from tests.models.hosted import PROVIDERS, build, request
from tests.stubs import Answer, Faults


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
    assert done.failures and done.answered
    assert stub.bill.usd <= 0.05


@pytest.mark.parametrize("name", ["gpt4", "gemini"])
def test_batches_with_faults_buy_each_line_once(stub, store, name):
    stub.batches.outcomes = ["expired", "flawed"]
    stub.faults = Faults(["lost"], only="batches")
    works, budget = sweep(build(name, stub), 12), Budget(1.0)
    done = run(works, store, budget, batch=True)
    assert (done.failures, done.answered) == ({}, keys_of(works))
    assert (len(stub.batches.jobs), stub.bill.requests) == (3, 12)
    assert budget.spent == pytest.approx(stub.bill.usd) == stub.bill.uncached_usd / 2


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    ("error", "finish"), [("filtered", "refusal"), ("flagged", "refusal"), ("over", "length")]
)
def test_an_error_about_one_row_is_that_rows_stored_answer(stub, store, batch, error, finish):
    stub.answer = lambda said: Answer("", error) if "<row: 2>" in said[-1].content else ">50K"
    [work] = works = sweep(build("gpt4", stub), 4)
    done = run(works, store, batch=batch)
    assert (done.failures, done.errors) == ({}, {})
    finishes = [store.replies([key])[key].finish for key in work.keys]
    assert finishes == ["stop", "stop", finish, "stop"]


@pytest.mark.parametrize("name", ["gpt4", "gemini"])
@pytest.mark.parametrize("batch", [False, True])
def test_an_empty_reply_is_tried_again_and_never_stored(stub, store, name, batch):
    asked = Counter()

    def answer(said):
        asked[row := said[-1].content[6]] += 1
        return "" if row == "0" or (row == "1" and asked[row] == 1) else ">50K"

    stub.answer, budget = answer, Budget()
    [work] = works = sweep(build(name, stub), 3)
    done = run(works, store, budget, batch=batch)
    assert (done.failures, list(done.errors)) == ({}, work.keys[:1])
    assert "empty reply" in done.errors[work.keys[0]]
    assert texts(store, works) == dict.fromkeys(work.keys[1:], ">50K")
    assert asked == {"0": 3 if batch else 4, "1": 2, "2": 1}
    assert (budget.spent, budget.doubtful) == (pytest.approx(stub.bill.usd), 0)


def test_a_model_with_only_empty_replies_is_stopped(stub, store):
    stub.answer = lambda said: ""
    [failure] = run(sweep(build("gpt4", stub, "concurrency=2"), 500), store).failures.values()
    assert "only empty replies" in str(failure)
    assert stub.received < 200


def test_a_server_that_fails_every_call_is_not_blamed_on_the_address(stub, store):
    stub.faults = Faults(rate=1.0, kinds=["500"])
    [failure] = run(sweep(build("gpt4", stub, "tries=2"), 40), store).failures.values()
    assert "presence_penalty" in str(failure) and "base_url" not in str(failure)


@pytest.mark.parametrize("wait", [None, 0.01])
def test_a_gemini_job_over_the_queues_cap_is_made_smaller(stub, store, wait):
    stub.batches.queue, stub.batches.polls, stub.faults = 4, 0, Faults(retry_after=wait)
    works, budget = sweep(build("gemini", stub), 12), Budget(1.0)
    done = run(works, store, budget, batch=True)
    assert (done.failures, done.answered, stub.bill.requests) == ({}, keys_of(works), 12)
    uploads = [file.count(b"\n") for name, file in stub.batches.files.items() if "input" in name]
    assert uploads == [12, 6, 3, 3, 3, 3]
    assert budget.committed == pytest.approx(stub.bill.usd)


def test_a_gemini_queue_that_takes_nothing_is_called_throttling(stub, store):
    stub.batches.queue = 0
    works = sweep(build("gemini", stub), 2)
    [failure] = run(works, store, batch=True).failures.values()
    assert "throttling" in str(failure) and "batch=false" in str(failure)
    assert run(works, store).answered == keys_of(works)


def test_calls_made_ready_ahead_never_pass_the_concurrency(stub, store):
    model = build("gpt4", stub, "concurrency=32")
    stub.latency = 1.0
    done = run(sweep(model, 50), store)
    assert model.lookahead and len(done.answered) == 50
    assert 16 < stub.peak <= 32
