"""Builds the checks of a run from its settings: the built-in ones, and the user's own."""

from collections.abc import Iterable, Mapping
from typing import Any

from fairicl.checks.base import BuiltInCheck, Check
from fairicl.checks.built_in import BUILT_IN_MEASURES, BUILT_IN_NAMES
from fairicl.checks.measure import Measure
from fairicl.components import component_builder
from fairicl.errors import UsageError


def build_own_checks(nodes: Any) -> Any:
    """Turn the `checks` node into the user's own checks. Each is named by its key.

    A key whose value is null is left out, so that a command line can turn a check off.
    """
    if not isinstance(nodes, Mapping):
        return nodes
    checks = {}
    for name, node in nodes.items():
        if node is None:
            continue
        if not isinstance(node, Mapping):
            raise UsageError(
                f"checks.{name} names no class. Add +checks.{name}._target_=MODULE.CLASS."
            )
        if name in BUILT_IN_NAMES:
            raise UsageError(f"checks.{name} has the name of a built-in check. Choose another.")
        check = component_builder(f"checks.{name}", Check)({**node, "name": name})
        if isinstance(check, BuiltInCheck):
            raise UsageError(f"checks.{name} is built in. Turn it on with its own setting.")
        checks[name] = check
    return checks


def known_measures(own_checks: Iterable[Check]) -> dict[str, Measure]:
    """Return the built-in measures and those of the user's checks, whose names must all differ."""
    measures = dict(BUILT_IN_MEASURES)
    for check in own_checks:
        for measure in check.measures:
            if measure.name in measures:
                raise UsageError(
                    f"checks.{check.name} has a measure named {measure.name}, and so has another "
                    "check. Choose another name."
                )
            measures[measure.name] = measure
    return measures
