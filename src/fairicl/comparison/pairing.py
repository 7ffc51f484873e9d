"""Which no-rule run each run is measured against."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

Settings = Mapping[str, Any]


def has_rule(settings: Settings) -> bool:
    return bool(settings.get("fairness", "none") != "none")


def apart_from(settings: Settings, *keys: str) -> str:
    """A value that is equal for runs whose settings differ only in these keys, or below them."""
    rest = {key: value for key, value in settings.items() if key.split(".")[0] not in keys}
    return json.dumps(rest, sort_keys=True, default=str)


def baseline_of(settings: Sequence[Settings]) -> list[int | None]:
    """For each run, the position of the no-rule run with otherwise equal settings.

    With no rule the two levels give one prompt, so `rule` may differ; a baseline of the run's own
    level is preferred. A no-rule run has no baseline.
    """
    candidates: dict[str, list[int]] = {}
    for position, run in enumerate(settings):
        if run.get("fairness") == "none":
            candidates.setdefault(apart_from(run, "fairness", "rule"), []).append(position)

    def find(run: Settings) -> int | None:
        found = candidates.get(apart_from(run, "fairness", "rule"), []) if has_rule(run) else []
        return min(found, key=lambda i: settings[i].get("rule") != run.get("rule"), default=None)

    return [find(run) for run in settings]
