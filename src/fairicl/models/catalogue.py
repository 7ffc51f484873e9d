"""A model's price, window and end date, which belong to its id and not to the preset that names it.

Prices come from `genai-prices`. It has no end dates, and lacks some providers, such as Replicate.
So windows, end dates and the remaining prices come from the list of models that MLflow includes.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveInt

from fairicl.errors import UsageError
from fairicl.models.base import Price
from fairicl.models.prices import published_price

_RATES = {
    "input": "input_per_million_tokens",
    "output": "output_per_million_tokens",
    "cached": "cache_read_per_million_tokens",
    "cache_write": "cache_write_per_million_tokens",
}


class Listing(BaseModel, frozen=True, extra="forbid"):
    """What is known of one model id."""

    id: str
    window: PositiveInt | None = None
    price: Price | None = None


@cache
def _mlflow_models(provider: str) -> dict[str, Any]:
    """Read MLflow's list, to which it gives no public interface.

    If a later MLflow moves the list, its models are like any other that is not listed.
    """
    # Importing MLflow takes seconds, and only its data files are needed.
    package = find_spec("mlflow")
    assert package and package.origin
    folder = Path(package.origin).parent / "utils" / "model_catalog"
    with suppress(OSError, ValueError, KeyError):
        file = {path.stem: path for path in folder.iterdir()}[provider]
        return dict(json.loads(file.read_bytes())["models"])
    return {}


def _mlflow_price(entry: Mapping[str, Any]) -> Price | None:
    pricing = entry.get("pricing", {})
    rates = {ours: pricing[theirs] for ours, theirs in _RATES.items() if theirs in pricing}
    if "input" not in rates or not ("output" in rates or entry.get("mode") == "embedding"):
        return None
    tiers = [
        {"above": tier["threshold_tokens"]}
        | {
            name: tier[key] / rates[name]
            for name, key in _RATES.items()
            if key in tier and rates.get(name)
        }
        for tier in sorted(pricing.get("long_context", ()), key=lambda t: t["threshold_tokens"])
    ]
    return Price.model_validate(rates | {"long_context": tiers})


@cache
def _published(provider: str, model_id: str) -> Listing:
    name = model_id.removeprefix("models/")
    entry = _mlflow_models(provider).get(name, {})
    return Listing(
        id=model_id,
        window=entry.get("context_window", {}).get("max_input") or None,
        price=published_price(provider, name) or _mlflow_price(entry),
    )


def look_up(provider: str | None, model_id: str, declared: Listing | None = None) -> Listing:
    """Return the published figures for an id. A preset's own figures for that id come first."""
    published = _published(provider, model_id) if provider else Listing(id=model_id)
    if declared is None or declared.id != model_id:
        return published
    price = declared.price or published.price
    if price and published.price and not price.long_context:
        price = price.model_copy(update={"long_context": published.price.long_context})
    return Listing(id=model_id, window=declared.window, price=price)


def end_date(provider: str | None, model_id: str) -> date | None:
    """Return the day on which the provider is listed to retire a model, if there is one."""
    models = _mlflow_models(provider) if provider else {}
    name = model_id.removeprefix("models/")
    day = models.get(name, {}).get("deprecation_date")
    if day is None:
        # An alias, such as gpt-4o-mini, ends with the last of its dated snapshots.
        snapshot = re.compile(rf"{re.escape(name)}-\d{{4}}-?\d\d-?\d\d")
        days = [
            models[other].get("deprecation_date") for other in filter(snapshot.fullmatch, models)
        ]
        day = max(days) if days and all(days) else None
    try:
        return date.fromisoformat(day) if day else None
    except ValueError:
        return None


def _price_of(given: Any, listing: Listing, node: str, needs: tuple[str, ...]) -> Any:
    """The listed rates, with any that the user gave in their place."""
    if not isinstance(given, Mapping):
        return listing.price if given is None else given
    own = {name: rate for name, rate in given.items() if rate is not None}
    if not own:
        return listing.price
    rates = {**dict(listing.price or {}), **own}
    if missing := [name for name in needs if name not in rates]:
        wanted = " ".join(f"{node}.price.{name}=USD" for name in missing)
        raise UsageError(
            f"The price of {listing.id} is incomplete. Add {wanted} (a million tokens)."
        )
    return rates


def fill_listing(
    fields: dict[str, Any], provider: str | None, model_id: str, node: str, *needs: str
) -> None:
    """Give a model's fields the listed price and window, where the user gave none."""
    declared = Listing.model_validate(fields["listed"]) if fields.get("listed") else None
    listing = look_up(provider, model_id, declared)
    fields["price"] = _price_of(fields.get("price"), listing, node, needs)
    if fields.get("window") is None:
        fields["window"] = listing.window
