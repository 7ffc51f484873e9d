"""Providers' prices, from the data that comes with the `genai-prices` package.

Nothing is downloaded: upgrading the package is what brings newer prices.
"""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from fairicl.models.base import LongContext, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


def published_price(provider: str, model_id: str, now: datetime | None = None) -> Price | None:
    """Return a model's price by the token, or None if the package does not know it.

    Some prices change with the hour, or from a given date. A budget is an upper limit, so the
    highest price of the next 24 hours is the one that is returned.
    """
    from genai_prices import Usage, calc_price

    try:
        model = calc_price(Usage(), model_id, provider_id=provider).model
    except LookupError:
        return None
    now = now or datetime.now(UTC)
    hourly = [_convert(model.get_prices(now + timedelta(hours=hour))) for hour in range(24)]
    return max(filter(None, hourly), key=lambda price: price.input + price.output, default=None)


def _convert(published: "ModelPrice") -> Price | None:
    from genai_prices.types import TieredPrices

    rates: dict[str, float] = {}
    factors: dict[int, dict[str, float]] = {}
    for name, published_name in _RATES.items():
        rate = getattr(published, published_name)
        if isinstance(rate, TieredPrices):
            rates[name] = float(rate.base)
            for tier in rate.tiers if rate.base else ():
                factors.setdefault(tier.start, {})[name] = float(tier.price / rate.base)
        elif rate is not None:
            rates[name] = float(rate)
    if "input" not in rates:
        return None
    tiers = tuple(LongContext(above=start, **factors[start]) for start in sorted(factors))
    return Price(**rates, long_context=tiers)
