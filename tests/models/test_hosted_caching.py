import pytest

from tests.models.hosted import ask, build, request

RULES = ["", *(f"\nBe fair in way number {n}, and treat like people alike." for n in range(16))]
SHOTS = 80


def family(row=0):
    return [request(row, rule, SHOTS) for rule in RULES]


@pytest.mark.parametrize(("name", "most"), [("gpt4", 0.35), ("gpt", 0.25)])
def test_siblings_read_the_first_prompts_prefix(name, most, stub):
    model = build(name, stub)
    first, *rest = replies = ask(model, *family(), shared=True)
    assert first.usage.cached_tokens == 0
    assert all(reply.usage.cached_tokens > 0.9 * reply.usage.input_tokens for reply in rest)
    assert [bool(r.usage.cache_write_tokens) for r in replies] == [name == "gpt"] + [False] * 16
    assert sum(model.price.of(reply.usage) for reply in replies) == pytest.approx(stub.bill.usd)
    assert stub.bill.usd < most * stub.bill.uncached_usd


@pytest.mark.parametrize("name", ["gpt4", "gpt"])
def test_the_cache_key_names_the_row_and_hints_leave_the_prompt_alone(name, stub):
    asked = [*family(0)[:2], family(1)[1]]
    ask(build(name, stub), *asked, shared=True)
    one, sibling, other = (call.body["prompt_cache_key"] for call in stub.calls)
    assert one == sibling != other
    assert [call.messages for call in stub.calls] == [r.messages for r in asked]


def test_the_breakpoint_stands_just_before_the_rule(stub):
    ask(build("gpt", stub), family()[1], shared=True)
    shared, rule = stub.calls[0].body["messages"][-1]["content"]
    assert shared["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert rule == {"type": "text", "text": RULES[1]}


def test_a_prompt_with_no_siblings_pays_for_no_cache_write(stub):
    ask(build("gpt", stub), family()[1])
    assert stub.bill.usd == stub.bill.uncached_usd
    assert "prompt_cache_key" not in stub.calls[0].body


def test_without_hints_the_newer_model_costs_more_than_its_list_price(stub):
    ask(build("gpt", stub, "cache_hints=none"), *family()[:3], shared=True)
    assert stub.bill.cached_tokens == 0
    assert stub.bill.usd > 1.2 * stub.bill.uncached_usd


@pytest.mark.parametrize("name", ["gpt4", "gpt"])
def test_a_prefix_is_unusable_until_its_first_request_is_done(name, stub):
    stub.latency = 0.5
    ask(build(name, stub), *family()[:2], shared=True, together=True)
    first, second = stub.calls
    assert (second.usage.cached_tokens == 0) == (second.started < first.finished)


@pytest.mark.parametrize(("name", "minutes"), [("gpt4", 5), ("gpt", 30)])
def test_a_prefix_expires_when_left_idle(name, minutes, stub):
    model, hits = build(name, stub), []
    for asked, idle in zip(family(), (0, minutes - 1, minutes - 1, minutes + 1), strict=False):
        stub.advance(60 * idle)
        hits.append(ask(model, asked, shared=True)[0].usage.cached_tokens > 0)
    assert hits == [False, True, True, False]


@pytest.mark.parametrize("name", ["gpt4", "gpt"])
def test_short_prefixes_are_not_cached(name, stub):
    ask(build(name, stub), *(request(0, rule, 20) for rule in RULES[:3]), shared=True)
    assert stub.bill.cached_tokens == stub.bill.cache_write_tokens == 0


def test_the_older_model_caches_in_whole_increments(stub):
    cached = ask(build("gpt4", stub), *family()[:2], shared=True)[1].usage.cached_tokens
    assert cached >= 1024
    assert cached % 128 == 0
