"""Upgrades the contents of a run.json, or of an ll144.json, from an earlier version.

Until version 4, a run's warnings were plain strings, and each check had fields of its own.
"""

from typing import Any

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.earlier_runs import take_observations
from fairicl.reporting.version_1_facts import fact_in
from fairicl.results.gate import measure_name
from fairicl.stats.names import BAND
from fairicl.words import sentence

LAST_TO_UPGRADE = 3
"""Version 4 of run.json is read as it is. Versions 5 and 6 only added keys, which have defaults."""
_TEXT_LISTS = ("notes", "warnings", "answer_warnings", "mitigation")
_FITTED_TO_CRITERION = ("thresholds", "auto", "search")
"""Earlier versions did not store `fitted_to_criterion`. It was true of just these mitigations."""


def upgrade_run(stored: dict[str, Any], prediction_columns: set[str]) -> None:
    """Rewrite, in place, a run.json of version 1, 2 or 3 as version 4 has it."""
    stored["checks"] = take_observations(stored, prediction_columns)
    upgrade_info(stored["info"])
    mitigation = stored["info"].get("settings", {}).get("mitigation")
    stored["info"]["fitted_to_criterion"] = mitigation in _FITTED_TO_CRITERION
    if design := stored["setup"]:
        design["blockers"] = list(map(_blocker, design.get("blockers", ())))
    if stopping := stored.get("stopping"):
        stopping["passes_left"] = stopping.pop("names_left", False)
        for stored_round in stopping["rounds"]:
            stored_round["figures"] = list(map(_round_estimate, stored_round["figures"]))


def upgrade_info(info: dict[str, Any]) -> None:
    """Turn a run's warnings and notes into notices, in place.

    The wording that was stored for formal reports becomes the fact. A text without one has no
    fact, so a formal report withholds it.
    """
    formal = info.pop("formal", {})
    if not info.get("provenance"):  # Version 1 stored neither that nor the formal wording.
        formal = {text: fact_in(text) for key in _TEXT_LISTS for text in info.get(key, ())}
    for key in _TEXT_LISTS:
        info[key] = [
            {"code": "stored", "fact": formal.get(text, ""), "stored_text": text}
            for text in info.get(key, ())
        ]
    take_observations({"info": info, "setup": None}, set())


def _blocker(blocker: dict[str, Any]) -> dict[str, Any]:
    """Return a stored blocker as a notice, whose code is the blocker's name."""
    name = blocker.pop("name")
    return {"code": name, "fact": sentence(blocker["reason"]), **blocker}


def _round_estimate(figure: dict[str, Any]) -> dict[str, Any]:
    """Return a round's figure with its limits. It had one `limit`, or none if it was a ratio."""
    key, limit = figure.pop("name"), figure.pop("limit", None)
    least: float | None = BAND[0]
    most: float | None = BAND[1]
    if limit is not None:
        least, most = (limit, None) if key.startswith("min_") else (None, limit)
    measure = BUILT_IN_MEASURES[measure_name(key)]
    return {
        "name": measure.name,
        "title": measure.short_title,
        "pair": figure.pop("group", ""),
        "scale": "ratio" if limit is None else "share",
        "least": least,
        "most": most,
        **figure,
    }
