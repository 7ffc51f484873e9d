"""Handles the retirement of a preset's model: when it ends, and which model takes its place."""

from datetime import date, timedelta
from typing import Any

from pydantic import BaseModel, JsonValue, field_validator

from fairicl.data.settings import override
from fairicl.models.base import HostedModel, Model
from fairicl.notices import Notice

_WARNING_PERIOD = timedelta(days=180)


class Preset(BaseModel, frozen=True, extra="forbid"):
    """Holds the end date and the successor of the model that a preset names.

    Attributes:
        id: The model that the end date and the successor are about. They do not apply if you choose
            another `model.id`.
        ends: The day on which the provider is listed to retire the model. It only causes a warning,
            since providers move their dates.
        successor: The settings that differ for the next model, including its `id`. They are used
            once the provider says that this model is gone.
    """

    id: str
    ends: date | None = None
    successor: dict[str, JsonValue] | None = None

    @field_validator("successor")
    @classmethod
    def _names_a_model(cls, fields: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        if fields is not None and not fields.get("id"):
            raise ValueError("it needs the id of the next model")
        return fields


def preset_of(model: Model) -> Preset | None:
    """Return a model's `Preset`, or None if it has none or the user gave another id."""
    preset: Preset | None = getattr(model, "preset", None)
    return preset if preset and preset.id == model.id else None


def successor_id(model: Model) -> str | None:
    """Return the id of the model that replaces this one, if its preset names one."""
    preset = preset_of(model)
    return str(preset.successor["id"]) if preset and preset.successor else None


def successor_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a model's config, changed to that of its preset's successor.

    The address, the key's variable, the limits and the sampling settings carry over.
    """
    changes: dict[str, Any] = settings["preset"]["successor"]
    sampling = settings.get("sampling", {}) | (changes.get("sampling") or {})
    # These settings were about the earlier model.
    cleared = dict.fromkeys(("price", "window", "successor"))
    return settings | cleared | changes | {"sampling": sampling}


def end_warning(model: Model) -> Notice | None:
    """Return a warning if the model's listed end is past or under 180 days away.

    The day is taken from the preset, or else is looked up by the model's id.
    """
    preset = preset_of(model)
    ends = preset.ends if preset else None
    if ends is None and isinstance(model, HostedModel):
        ends = model.ends
    if ends is None or ends - date.today() > _WARNING_PERIOD:
        return None
    tense = "was" if ends < date.today() else "is"
    if successor := successor_id(model):
        outcome = f"a run that needs more takes {successor}, unless model.id is given"
    else:
        outcome = "a run that needs more stops, and a saved classifier cannot decide new rows"
    return Notice(
        "model_ending",
        f"{model.id} {tense} listed to end on {ends}.",
        fix=f"Stored answers stay in use. Once it is refused, {outcome}.",
    )


def refit_advice(model: Model) -> str:
    """Return the error message for a fitted classifier whose model the provider has retired."""
    successor = successor_id(model)
    setting = getattr(model, "successor", None) or override("model.id", successor or "NAME")
    return (
        f"The provider says that {model.id} is gone, and not all the answers are stored. A fitted "
        "classifier never changes its model, since its decisions and thresholds belong to it. "
        f"Run or fit it again with {setting}."
    )
