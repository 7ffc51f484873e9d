"""A model's price and window, which belong to its id and not to the option that named it."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PositiveInt

from fairicl.errors import UsageError
from fairicl.models.base import Price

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
def _models(provider: str) -> dict[str, Any]:
    """MLflow has no public way in, so pyproject.toml pins its version, and a test the layout."""
    # Importing MLflow takes seconds, and only its data files are needed.
    package = find_spec("mlflow")
    assert package and package.origin
    folder = Path(package.origin).parent / "utils" / "model_catalog"
    try:
        file = {path.stem: path for path in folder.iterdir()}.get(provider)
        return dict(json.loads(file.read_bytes())["models"]) if file else {}
    except (OSError, ValueError, KeyError):
        raise UsageError(
            "This version of MLflow does not keep its list of prices where fairicl reads it. "
            'Run pip install "mlflow>=3.18,<3.19".'
        ) from None


def look_up(provider: str | None, model_id: str, declared: Listing | None = None) -> Listing:
    """The YAML's own listing if it is for this id, else MLflow's catalogue, else nothing."""
    if declared is not None and declared.id == model_id:
        return declared
    entry = _models(provider).get(model_id.removeprefix("models/"), {}) if provider else {}
    pricing = entry.get("pricing", {})
    rates = {ours: pricing[theirs] for ours, theirs in _RATES.items() if theirs in pricing}
    priced = "input" in rates and ("output" in rates or entry.get("mode") == "embedding")
    return Listing(
        id=model_id,
        window=entry.get("context_window", {}).get("max_input") or None,
        price=Price(**rates) if priced else None,
    )


def _price_of(given: Any, listing: Listing, node: str, needs: tuple[str, ...]) -> Any:
    """The listed rates, with any that the user gave in their place."""
    if not isinstance(given, Mapping):
        return listing.price if given is None else given
    own = {name: rate for name, rate in given.items() if rate is not None}
    if not own:
        return listing.price
    rates = {**(listing.price.model_dump() if listing.price else {}), **own}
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
