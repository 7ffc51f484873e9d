"""Names a run in MLflow so that it differs from earlier runs that would share its name."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

Params = Mapping[str, str]

_TAG = "fairicl.name_digest"
_DERIVED_KEYS = ("sent.", "served_model", "score_source")
"""The starts of the parameters that follow from other settings, and so go into no name."""


def own_params(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that change no prediction and still set a run apart, such as a gate."""
    gate = {f"gate.{key}": value for key, value in config.get("gate", {}).items() if value != []}
    return {**config.get("notes", {}), "counterfactual": config.get("counterfactual"), **gate}


def name_and_tag(
    client: Any, experiment: str, name: str, params: Params
) -> tuple[str, dict[str, str]]:
    """Return the name to log a run under, and the tag by which later runs find it."""
    # The tag is a digest, because a name holds the user's text and the tag goes into a query.
    digest = hashlib.sha256(name.encode()).hexdigest()[:16]
    earlier = client.search_runs(
        [experiment], f"tags.`{_TAG}` = '{digest}'", max_results=50, order_by=["start_time ASC"]
    )
    return told_apart(name, params, [run.data.params for run in earlier]), {_TAG: digest}


def told_apart(name: str, params: Params, earlier: Sequence[Params]) -> str:
    """Return the name, followed by each setting that differs from the first run of that name.

    Another option of a config group brings keys of its own, which are compared with the first run
    that chose the same option.
    """
    runs = [*filter(None, earlier), params]

    def differs(key: str) -> bool:
        group = key.partition(".")[0] if "." in key else ""
        first = next(run for run in runs if run.get(group) == params.get(group))
        return first.get(key) != params.get(key) and not key.startswith(_DERIVED_KEYS)

    keys = [key for key in sorted({key for run in runs for key in run}) if differs(key)]
    if sum(key.startswith("data.") for key in keys) > 1:
        keys = [key for key in keys if key != "data.hash"]
    return " ".join([name, *(f"{key}={_shortened(params.get(key, 'null'))}" for key in keys)])


def _shortened(value: str) -> str:
    """Return a long value's start and a digest, so that two long values still differ."""
    if len(value) <= 30:
        return value
    return f"{value[:16]}~{hashlib.sha256(value.encode()).hexdigest()[:6]}"
