"""Builds a `Mitigation` from the config's `mitigation` node."""

from collections.abc import Mapping
from typing import Any

from fairicl.components import component_builder, load_class
from fairicl.errors import UsageError, suggest
from fairicl.mitigation.base import Mitigation

BUILT_IN_TARGETS = {
    "none": "fairicl.mitigation.none.NoMitigation",
    "calibrate": "fairicl.mitigation.calibrate.Calibrate",
    "thresholds": "fairicl.mitigation.thresholds.Thresholds",
    "counterfactual": "fairicl.mitigation.counterfactual.Counterfactual",
    "auto": "fairicl.mitigation.auto.Auto",
    "redact": "fairicl.mitigation.redact.Redact",
    "search": "fairicl.mitigation.search.AlternativeSearch",
}

_BUILT_IN_SETTINGS = frozenset(
    {"tolerance", "caution", "randomise", "fairness", "demos", "methods"}
    | {"column", "keep", "shortlist", "max_rate_change"}
    | {"instructions", "built_in", "places", "masking"}
)
"""The settings that only some of the built-in mitigations have."""

_build_component = component_builder("mitigation", Mitigation)


def build_mitigation(node: Any) -> Any:
    """Build the mitigation that a config node describes. Anything else is returned as it is.

    `_target_` chooses the class. Among the built-in classes `name` is enough, so a file with no
    `_target_` works.

    A built-in mitigation ignores the settings that belong to the others. An experiment file can
    therefore set `mitigation.caution` and still be swept over `mitigation=none,thresholds`.
    """
    if not isinstance(node, Mapping):
        return node
    target = _choose_target(node.get("_target_"), node.get("name"))
    settings = {**node, "_target_": target}
    if target in BUILT_IN_TARGETS.values():
        for key in _BUILT_IN_SETTINGS.difference(load_class("mitigation", target).model_fields):
            settings.pop(key, None)
    return _build_component(settings)


def _choose_target(target: str | None, name: object) -> str:
    """Return the path of the class to build, given the node's `_target_` and `name`."""
    named_target = BUILT_IN_TARGETS.get(str(name))
    if target is not None and target not in BUILT_IN_TARGETS.values():
        if named_target:
            raise UsageError(
                f"mitigation._target_={target} has the name of the built-in mitigation {name}, so "
                "reports would confuse the two. Set mitigation.name to another word."
            )
        return target
    if name is None:
        if target is None:
            raise UsageError("mitigation._target_ is not set. Choose one, as in mitigation=none.")
        return target
    if named_target is None:
        raise UsageError(
            f"mitigation.name={name} is not a built-in mitigation. "
            + suggest(str(name), BUILT_IN_TARGETS)
        )
    if target not in (None, named_target):
        raise UsageError(
            f"mitigation.name={name} and mitigation._target_={target} are different mitigations. "
            "Leave out both, and choose one with mitigation=NAME."
        )
    return named_target
