import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from fairicl.engine import Budget, BudgetExceeded, Plan, estimate
from fairicl.errors import UsageError
from fairicl.models.base import RequestRejected, TransientError
from tests.engine.fakes import PRICE, Hosted, Local, Server, grid, reply_to, run, text_of


def test_a_reservation_waits_for_calls_in_flight():
    budget, held = Budget(1.0), threading.Event()

    def second():
        held.wait()
        with budget.reserve(0.6) as reservation:
            reservation.settle(0.5)

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(second)
        with budget.reserve(0.8) as reservation:
            held.set()
            assert budget.try_reserve(0.6) is None
            with pytest.raises(BudgetExceeded):
                budget.reserve(0.6)
            reservation.settle(0.25)
        waiting.result()
    assert budget.spent == 0.75
    with pytest.raises(BudgetExceeded, match=r"\$1: \$0.7500 is spent"):
        budget.reserve(0.3)


@pytest.mark.parametrize(
    ("fault", "doubtful"),
    [
        (TransientError("timed out"), 0.5),
        (TransientError("429", throttled=True), 0),
        (RequestRejected("400"), 0),
    ],
)
def test_a_call_that_may_be_billed_still_counts(fault, doubtful):
    budget = Budget(1.0)
    with pytest.raises(type(fault)), budget.reserve(0.5):
        raise fault
    assert (budget.spent, budget.doubtful, budget.left) == (0, doubtful, 1 - doubtful)


def test_the_budget_holds_across_models_with_calls_in_flight(store):
    servers, budget = [Server(latency=0.005), Server(latency=0.005)], Budget(5.0)
    works = [w for n, s in enumerate(servers) for w in grid(Hosted(id=str(n), server=s), 100)]
    done = run(works + grid(Local(), 5), store, budget)
    assert budget.spent == pytest.approx(sum(server.bill for server in servers))
    assert 4.5 < budget.spent <= 5.0
    assert {type(failure) for failure in done.failures.values()} == {BudgetExceeded}
    assert len(done.answered) == sum(server.calls.total() for server in servers) + 5


def test_a_budget_just_above_the_estimate_is_enough(store):
    works = grid(Hosted(server=Server(latency=0.001), concurrency=64), 100)
    done = run(works, store, Budget(estimate(Plan(works, store)).usd * 1.05))
    assert (done.failures, len(done.answered)) == ({}, 100)


def test_replies_that_are_billed_and_lost_cannot_break_the_budget(store):
    async def lose_first(server, request):
        if server.calls[text_of(request)] == 1:
            server.bill += PRICE.of(reply_to(request).usage)
            raise TransientError("reset")

    server, budget = Server(lose_first), Budget(10.0)
    done = run(grid(Hosted(server=server, concurrency=2), 200), store, budget)
    assert 7 < server.bill <= budget.spent + budget.doubtful <= 10.0
    assert "may have cost" in str(done.failures[Hosted().fingerprint])


def test_a_budget_needs_a_price(store):
    server = Server()
    with pytest.raises(UsageError, match="price of fake-1"):
        run(grid(Hosted(price=None, server=server), 3), store, Budget(1.0))
    assert not server.calls
    assert len(run(grid(Local(), 3), store, Budget(0.0)).answered) == 3
