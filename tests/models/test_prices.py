"""Published prices, long-context rates and end dates."""

from datetime import UTC, date, datetime

import pytest
from genai_prices import Usage as PublishedUsage
from genai_prices import calc_price

from fairicl.engine import Plan, Work
from fairicl.engine.cost import estimate, most_usd
from fairicl.messages import Usage
from fairicl.models.base import LongContext, Price
from fairicl.models.embedders import GeminiEmbedder, OpenAIEmbedder
from fairicl.models.presets import end_warning
from fairicl.models.prices import published_price
from fairicl.store.connect import open_store
from tests.engine.fakes import Hosted, Requests
from tests.models.hosted import build


@pytest.mark.parametrize("tokens", [5_000, 200_000, 200_001, 272_000, 272_001, 900_000])
@pytest.mark.parametrize(
    ("preset", "provider", "model_id"),
    [
        ("gpt", "openai", "gpt-6-luna"),
        ("gpt4", "openai", "gpt-4.1"),
        ("claude", "anthropic", "claude-sonnet-4-5"),
    ],
)
def test_a_call_costs_what_genai_prices_says(preset, provider, model_id, tokens):
    usage = PublishedUsage(
        input_tokens=tokens, cache_read_tokens=2000, cache_write_tokens=1000, output_tokens=500
    )
    expected = calc_price(usage, model_id, provider_id=provider).total_price
    price = build(preset, None, f"id={model_id}").price
    assert price.of(Usage(tokens, 2000, 1000, 500)) == pytest.approx(float(expected))


def test_long_context_factors_apply_to_a_users_rates_and_to_a_saved_model():
    model = build("gpt", None, "price.input=1", "price.output=2")
    for one in (model, type(model)(**model.model_dump(mode="json"))):
        assert one.price.of(Usage(500_000, output_tokens=1000)) == pytest.approx(1 + 0.003)
    assert most_usd(model, 500_000) > 1


def test_the_estimate_goes_by_each_prompts_length_and_not_by_their_total(tmp_path):
    model = Hosted(price=Price(input=1, long_context=(LongContext(above=1000, input=3),)))
    short, long = (Work(model, Requests(10, length=length)) for length in (2000, 8000))
    with open_store(str(tmp_path / "store.db")) as store:
        few, many, both = (
            estimate(Plan(works, store)).lines[0] for works in ([short], [long], [short, long])
        )
    assert few.input_tokens > 1000
    assert few.usd() == pytest.approx(few.input_tokens / 1e6)
    assert many.usd() == pytest.approx(3 * many.input_tokens / 1e6)
    assert both.usd() == pytest.approx(few.usd() + many.usd())


def test_a_price_follows_the_date_and_leans_high():
    def on(*day):
        return published_price("gemini", "gemini-2.5-pro", datetime(*day, tzinfo=UTC)).input

    assert on(2026, 12, 15) < on(2026, 12, 31, 12) == on(2027, 1, 15)


def test_a_provider_that_genai_prices_lacks_keeps_its_price_and_window():
    model = build("llama2", None, "id=meta/llama-2-13b-chat")
    assert (model.price.input, model.window) == (0.1, 4096)


def test_the_embedders_have_their_prices_and_windows():
    assert (GeminiEmbedder().price.input, GeminiEmbedder().window) == (0.15, 2048)
    assert (OpenAIEmbedder().price.input, OpenAIEmbedder().window) == (0.1, 8191)


@pytest.mark.parametrize(
    ("preset", "model_id", "window"),
    [
        ("llama2", "meta/llama-3-8b-instruct", 8086),
        ("azure", "gpt-35-turbo", 4097),
        ("langchain", "bedrock_converse:meta.llama2-70b-chat-v1", 4096),
    ],
)
def test_a_small_window_stays_as_released_since_it_decides_max_tokens(preset, model_id, window):
    assert build(preset, id=model_id, base_url="http://localhost:1").window == window


@pytest.mark.parametrize(
    ("preset", "model_id", "ends"),
    [
        ("gpt4", "gpt-4o-mini-2024-07-18", date(2027, 1, 14)),
        ("gpt4", "gpt-4o-mini", date(2027, 1, 14)),
        ("langchain", "openai:gpt-5.1", date(2027, 4, 1)),
        ("gpt4", "gpt-4o-2024-05-13", date(2026, 10, 23)),
        ("claude", "claude-sonnet-4-5-20250929", date(2026, 11, 30)),
        ("gpt4", "my-fine-tune", None),
    ],
)
def test_an_id_has_its_end_date(preset, model_id, ends):
    assert build(preset, id=model_id).ends == ends


def test_a_retiring_id_gets_a_warning_whatever_the_preset():
    warning = end_warning(build("gpt", id="gpt-4o-mini"))
    assert warning.code == "model_ending"
    assert "2027-01-14" in warning.fact
    assert "a run that needs more stops" in warning.fix
    assert end_warning(build("gpt", id="my-fine-tune")) is None
    # A server of the user's own is not retired along with OpenAI's model of that name.
    own = build("openai_compatible", id="gpt-4o-mini", base_url="http://localhost:8000/v1")
    assert end_warning(own) is None
