"""Finds the checks' observations in a run.json of version 1, 2 or 3, which had no list of them."""

from pathlib import PureWindowsPath
from typing import Any

from fairicl.checks.explanation.finding import EXPLANATION
from fairicl.checks.swap.effects import SWAP
from fairicl.checks.twins.finding import TWINS

_TWIN_FACTS = ("flip_limit", "proxies", "flips_impossible")


def take_observations(stored: dict[str, Any], prediction_columns: set[str]) -> list[dict[str, Any]]:
    """Remove the checks' own fields from an earlier run.json, and return them as version 4 does."""
    info, design = stored["info"], stored["setup"] or {}
    settings = info.get("settings", {})
    twin_facts = {key: design.pop(key) for key in _TWIN_FACTS if key in design}
    twin_examples, swap_examples = info.pop("flip_examples", ()), info.pop("swap_examples", ())
    checks: list[dict[str, Any]] = []
    if "flipped" in prediction_columns:
        twin_facts["hold_demos"] = bool(settings.get("hold_demos"))
        checks.append({"name": TWINS, "facts": twin_facts, "examples": twin_examples})
    if swap_facts := stored.pop("swap", None):
        swap_facts["names_file"] = PureWindowsPath(settings.get("swap.names") or "").name
        checks.append({"name": SWAP.name, "facts": swap_facts, "examples": swap_examples})
        if "stopping" in stored:
            stored["stopping"]["drawn"] = swap_facts["noun"]
    if explanation := stored.pop("explanation", None):
        explanation["is_audit"] = "model" not in stored["info"].get("settings", {})
        checks.append({"name": EXPLANATION, "facts": explanation})
    return checks
