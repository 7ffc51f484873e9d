"""Looks up a hosted model's price, context window and end date by its id.

A user's own figures come first, and then those that the preset lists for that id. The rest come
from the `genai-prices` package, and from the tables in `listings.py` for what that package lacks.
"""

import re
from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, PositiveInt

from fairicl.errors import UsageError
from fairicl.models import listings
from fairicl.models.base import Price
from fairicl.models.prices import published_price, published_window

_Fact = TypeVar("_Fact")
_SNAPSHOT_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d$")


class Listing(BaseModel, frozen=True, extra="forbid"):
    """Holds the context window and the price of one model id, where they are known."""

    id: str
    """The model that the listed figures are about."""
    window: PositiveInt | None = None
    """The listed context window, in tokens."""
    price: Price | None = None
    """The listed prices."""


def look_up(provider: str | None, model_id: str, preset: Listing | None = None) -> Listing:
    """Return the window and the price of a model.

    Args:
        provider: The provider's name in `genai-prices`, or None for a server of the user's own.
        model_id: The provider's name for the model.
        preset: The figures in the preset's YAML. They are used only if they are for this id.
    """
    if preset is None or preset.id != model_id:
        return _published(provider, model_id)
    if preset.price and model_id in listings.FLAT_RATE_PRESETS:
        return preset
    published = _published(provider, model_id).price
    price = preset.price or published
    if price and published and not price.long_context:
        price = price.model_copy(update={"long_context": published.long_context})
    return Listing(id=model_id, window=preset.window, price=price)


def end_date(provider: str | None, model_id: str) -> date | None:
    """Return the day on which the provider is listed to retire a model, if there is one.

    A dated snapshot with no day of its own, such as gpt-4o-mini-2024-07-18, ends with its alias.
    """
    name = model_id.removeprefix("models/")
    days = listings.END_DATES.get(provider or "", {})
    day = _key_listing(days, name) or _key_listing(days, _SNAPSHOT_DATE.sub("", name))
    return date.fromisoformat(day) if day else None


def fill_listing(
    fields: dict[str, Any],
    provider: str | None,
    model_id: str,
    node: str,
    required_rates: tuple[str, ...],
) -> None:
    """Set `price` and `window` in a model's config to the listed ones, where the user gave none.

    Args:
        fields: The config of a model or an embedder. It is changed in place.
        provider: The provider's name in `genai-prices`, or None for a server of the user's own.
        model_id: The provider's name for the model.
        node: The config's key, "model" or "retriever", for error messages.
        required_rates: The rates that a price must have, such as "input" and "output".
    """
    preset = Listing.model_validate(fields["listed"]) if fields.get("listed") else None
    listing = look_up(provider, model_id, preset)
    fields["price"] = _merge_price(fields.get("price"), listing, node, required_rates)
    if fields.get("window") is None:
        fields["window"] = listing.window


@cache
def _published(provider: str | None, model_id: str) -> Listing:
    """Return the figures for an id from `genai-prices` and from our own tables."""
    if not provider:
        return Listing(id=model_id)
    name = model_id.removeprefix("models/")
    window = _key_listing(listings.WINDOWS.get(provider, {}), name)
    return Listing(
        id=model_id,
        window=window or published_window(provider, name),
        price=published_price(provider, name) or listings.PRICES.get(provider, {}).get(name),
    )


def _key_listing(table: Mapping[_Fact, tuple[str, ...]], model_id: str) -> _Fact | None:
    """Return the key under which a table lists an id, or None if it does not list it."""
    return next((fact for fact, ids in table.items() if model_id in ids), None)


def _merge_price(given: Any, listing: Listing, node: str, required_rates: tuple[str, ...]) -> Any:
    """Return the listed price, with any rates that the user gave in place of the listed ones."""
    if not isinstance(given, Mapping):
        return listing.price if given is None else given
    users_rates = {name: rate for name, rate in given.items() if rate is not None}
    if not users_rates:
        return listing.price
    rates = {**dict(listing.price or {}), **users_rates}
    if missing := [name for name in required_rates if name not in rates]:
        overrides = " ".join(f"{node}.price.{name}=USD" for name in missing)
        raise UsageError(
            f"The price of {listing.id} is incomplete. Add {overrides}, in dollars per million "
            "tokens."
        )
    return rates
