import pytest

from fairicl.engine import Plan, Work, estimate
from fairicl.errors import UsageError
from fairicl.models.base import Price
from tests.engine.fakes import Batched, Hosted, Local, Requests, grid, run, tokens_of


def test_duplicates_and_stored_requests_are_dropped(store):
    run(grid(Hosted(), 2), store)
    works = [
        *grid(Hosted(), 5, rules=2),
        Work(Hosted(concurrency=1), Requests([4, 4, 5])),
        *grid(Hosted(id="other"), 3),
    ]
    plan = Plan(works, store)
    counts = [(p.requests, p.distinct, p.stored, p.pending) for p in plan.models]
    assert counts == [(13, 11, 2, 9), (3, 3, 0, 3)]
    assert plan.pending == 12
    assert sorted(map(len, plan.models[0].families)) == [1, 1, 1, 2, 2, 2]


def test_a_request_is_rendered_once_to_plan_and_once_to_ask(store):
    [work] = grid(Hosted(window=10_000), 50)
    Plan([work], store)
    Plan([work], store).check_windows()
    assert work.requests.rendered == 51
    run([work], store)
    assert work.requests.rendered == 101


@pytest.mark.parametrize("kind", [Hosted, Local])
def test_only_pending_requests_must_fit_and_need_a_key(store, kind):
    def works(**settings):
        return [Work(kind(**settings), Requests([n], length=40 * n)) for n in (1, 9, 2)]

    Plan(works(window=100), store).check_windows()
    plan = Plan(works(window=50, name="keyless"), store)
    with pytest.raises(UsageError, match="too long"):
        plan.check_windows()
    with pytest.raises(UsageError, match="No key"):
        plan.check_ready()
    run(works(), store)
    plan = Plan(works(window=50, name="keyless"), store)
    assert (plan.check_windows(), plan.check_ready(), plan.pending) == (None, None, 0)


def test_the_three_prices(store):
    model = Batched(price=Price(input=2, output=8, cached=0.5), cache_min_tokens=1024)
    plan = Plan(grid(model, 10, rules=5, length=4387), store)
    [line] = estimate(plan).lines
    assert (line.input_tokens, line.output_tokens, line.sampled) == (55_000, 200, False)
    assert line.usd_list == pytest.approx(0.1116)
    assert line.usd_cached == pytest.approx(0.1116 - 40 * 1024 * 1.5e-6)
    assert estimate(plan).usd == line.usd_cached
    assert estimate(plan, batch=True).usd == pytest.approx(0.0558)


@pytest.mark.parametrize(("rules", "length"), [(1, 5000), (5, 2000)])
def test_lone_or_short_prompts_get_no_discount(store, rules, length):
    plan = Plan(grid(Hosted(cache_min_tokens=1024), 10, rules, length), store)
    [line] = estimate(plan).lines
    assert line.usd_batch is None
    assert line.usd_cached == line.usd_list == estimate(plan, batch=True).usd


def test_a_large_plan_is_sampled_and_says_so(store):
    works = [Work(Hosted(), Requests(300, length=length)) for length in (2000, 6000)]
    [line] = estimate(Plan(works, store)).lines
    exact = sum(tokens_of(request) for work in works for request in work.requests)
    assert line.sampled
    assert line.input_tokens == pytest.approx(exact, rel=0.01)


def test_an_unknown_price_matters_only_while_there_is_something_to_buy(store):
    works = grid(Hosted(price=None), 3) + grid(Local(), 3)
    assert estimate(Plan(works, store)).usd is None
    run(works, store)
    works = grid(Hosted(price=None), 3) + grid(Local(name="no tokenizer"), 3)
    assert estimate(Plan(works, store)).usd == 0
