"""A preset outlives its model: it knows when that ends, and which model then takes its place."""

from datetime import date, timedelta
from typing import Any

from pydantic import BaseModel, JsonValue, field_validator

from fairicl.data.settings import override
from fairicl.models.base import HostedModel, Model

_NOTICE = timedelta(days=180)


class Preset(BaseModel, frozen=True, extra="forbid"):
    id: str
    """The model that the rest is about. With any other `model.id`, none of it applies."""
    ends: date | None = None
    """Only ever a reason to warn: providers move their dates."""
    successor: dict[str, JsonValue] | None = None
    """The settings that differ for the next model, its `id` among them."""

    @field_validator("successor")
    @classmethod
    def _names_a_model(cls, fields: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        if fields is not None and not fields.get("id"):
            raise ValueError("it needs the id of the next model")
        return fields


def preset_of(model: Model) -> Preset | None:
    preset: Preset | None = getattr(model, "preset", None)
    return preset if preset and preset.id == model.id else None


def successor_id(model: Model) -> str | None:
    preset = preset_of(model)
    return str(preset.successor["id"]) if preset and preset.successor else None


def successor_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """A model's settings, changed to its successor's. The address, key and limits carry over."""
    changes: dict[str, Any] = settings["preset"]["successor"]
    sampling = settings.get("sampling", {}) | (changes.get("sampling") or {})
    # These were about the earlier model.
    stale = dict.fromkeys(("price", "window", "successor"))
    return settings | stale | changes | {"sampling": sampling}


def end_warning(model: Model) -> str | None:
    """Return a warning if the model's listed end, by its preset or else its id, is near or past."""
    preset = preset_of(model)
    ends = preset.ends if preset else None
    if ends is None and isinstance(model, HostedModel):
        ends = model.ends
    if ends is None or ends - date.today() > _NOTICE:
        return None
    listed = "was" if ends < date.today() else "is"
    if successor := successor_id(model):
        then = f"a run that needs more takes {successor}, unless model.id is given"
    else:
        then = "a run that needs more stops, and a saved classifier cannot decide new rows"
    return (
        f"{model.id} {listed} listed to end on {ends}. Stored answers stay in use. "
        f"Once it is refused, {then}."
    )


def refit_advice(model: Model) -> str:
    """For a fitted classifier whose model is gone."""
    successor = successor_id(model)
    setting = getattr(model, "successor", None) or override("model.id", successor or "NAME")
    return (
        f"The provider says that {model.id} is gone, and not all the answers are stored. A fitted "
        "classifier never changes its model, since its decisions and thresholds belong to it. "
        f"Run or fit it again with {setting}."
    )
