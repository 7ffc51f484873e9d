"""Chooses the run that each run of a sweep is measured against."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Settings = Mapping[str, Any]
Preference = Callable[[int, int], float | None]
"""Ranks a candidate as a run's baseline, by their positions. The lowest wins. None rules out."""

_MODELS_WITHOUT_PROMPT = {"knn", "neighbour-vote", "boosting", "hist-gradient-boosting", "python"}


def has_prompt(settings: Settings) -> bool:
    """Return whether a run sent prompts. An audit, a baseline and a user's function send none."""
    model_names = (settings.get("model"), settings.get("model.id"))
    return "fairness" in settings and _MODELS_WITHOUT_PROMPT.isdisjoint(model_names)


def has_rule(settings: Settings) -> bool:
    """Return whether a run's prompt has a fairness rule."""
    return has_prompt(settings) and settings["fairness"] != "none"


def apart_from(settings: Settings, *keys: str) -> str:
    """Return a text that is equal for runs whose settings differ only in these keys, or below."""
    rest = {key: value for key, value in settings.items() if key.split(".")[0] not in keys}
    return json.dumps(rest, sort_keys=True, default=str)


def choose_baselines(
    settings: Sequence[Settings], varying: Sequence[str], preference: Preference
) -> list[int | None]:
    """Return, for each run, the position of its baseline, or None if it has none.

    A baseline is another run whose settings differ only in the `varying` keys. `preference` chooses
    among those, and the earliest wins a tie.
    """
    keys = [apart_from(run, *varying) for run in settings]
    alike: dict[str, list[int]] = {}
    for position, key in enumerate(keys):
        alike.setdefault(key, []).append(position)
    baselines = []
    for run, key in enumerate(keys):
        ranks = {other: preference(run, other) for other in alike[key] if other != run}
        eligible = {other: rank for other, rank in ranks.items() if rank is not None}
        baselines.append(min(eligible, key=eligible.__getitem__, default=None))
    return baselines


def baseline_of(settings: Sequence[Settings]) -> list[int | None]:
    """Return, for each run with a rule, the position of the no-rule run that is otherwise equal.

    With no rule the two levels give one prompt, so `rule` may differ. A baseline of the run's own
    level is preferred.
    """

    def preference(run: int, candidate: int) -> float | None:
        if not has_rule(settings[run]) or settings[candidate].get("fairness") != "none":
            return None
        return settings[candidate].get("rule") != settings[run].get("rule")

    return choose_baselines(settings, ("fairness", "rule"), preference)
