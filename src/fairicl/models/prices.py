"""Reads prices and context windows from the data that comes with the `genai-prices` package.

Nothing is downloaded: upgrading the package is what brings newer prices.
"""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from fairicl.models.base import LongContext, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_RATE_NAMES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}
"""The package's name for each field of `Price`."""


def published_price(provider: str, model_id: str, now: datetime | None = None) -> Price | None:
    """Return a model's price by the token, or None if the package does not know it.

    Some prices change with the hour, or from a given date. A budget is an upper limit, so the
    highest price of the next 24 hours is the one that is returned.
    """
    model = _find_model(provider, model_id)
    if model is None:
        return None
    now = now or datetime.now(UTC)
    hourly = [_to_price(model.get_prices(now + timedelta(hours=hour))) for hour in range(24)]
    return max(filter(None, hourly), key=lambda price: price.input + price.output, default=None)


def published_window(provider: str, model_id: str) -> int | None:
    """Return a model's context window in tokens, or None if the package does not know it."""
    model = _find_model(provider, model_id)
    return (model.context_window or None) if model else None


def _find_model(provider: str, model_id: str) -> "ModelInfo | None":
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(), model_id, provider_id=provider).model
    except LookupError:
        return None


def _to_price(published: "ModelPrice") -> Price | None:
    """Convert the package's rates to a `Price`, or return None if they have no rate for input."""
    from genai_prices.types import TieredPrices

    rates: dict[str, float] = {}
    factors_by_start: dict[int, dict[str, float]] = {}
    for name, published_name in _RATE_NAMES.items():
        rate = getattr(published, published_name)
        if isinstance(rate, TieredPrices):
            rates[name] = float(rate.base)
            if rate.base:
                for tier in rate.tiers:
                    factor = float(tier.price / rate.base)
                    factors_by_start.setdefault(tier.start, {})[name] = factor
        elif rate is not None:
            rates[name] = float(rate)
    if "input" not in rates:
        return None
    tiers = [LongContext(above=start, **factors) for start, factors in factors_by_start.items()]
    return Price(**rates, long_context=tuple(sorted(tiers, key=lambda tier: tier.above)))
