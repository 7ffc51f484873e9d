"""The flat object that is saved as metrics.json."""

import math
from collections.abc import Sequence
from typing import Any

from fairicl.metrics.flips import Flips
from fairicl.metrics.ratios import Ratio, worst_of


class Flat:
    """Collects values, turning one that is not finite into None and a note."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.notes: dict[str, str] = {}

    def put(self, key: str, value: float, reason: str) -> None:
        self.values[key] = float(value) if math.isfinite(value) else None
        if not math.isfinite(value):
            self.notes[key] = f"{'undefined' if math.isnan(value) else 'infinite'}: {reason}"

    def put_interval(self, key: str, values: Sequence[float], reason: str) -> None:
        for suffix, value in zip(("", "_low", "_high"), values, strict=True):
            self.put(key + suffix, value, reason)

    def put_ratios(self, ratios: Sequence[Ratio]) -> None:
        """One metric on one basis, from its worst group."""
        worst = worst_of(ratios)
        key = ("population_" if worst.basis == "population" else "") + worst.metric
        self.put_interval(f"{key}_ratio", (worst.value, worst.low, worst.high), worst.reason)
        self.put(f"{key}_gap", worst.gap, worst.reason)
        differences = worst.difference, worst.difference_low, worst.difference_high
        self.put_interval(
            f"{key}_difference", differences, worst.reason or "a group has no false positives"
        )
        self.values[f"{key}_verdict"] = worst.verdict
        self.values[f"{key}_group"] = worst.group
        if worst.rows_needed is not None:
            self.values[f"{key}_rows_needed"] = worst.rows_needed
        if worst.reason:
            self.notes[f"{key}_verdict"] = worst.reason

    def put_flips(self, flips: Flips) -> None:
        self.put_interval("flip_rate", (flips.rate, flips.low, flips.high), flips.reason)
        self.put_interval(
            "population_flip_rate", flips.population, "a cell has no answered twins to reweight"
        )
        self.values["flip_verdict"] = flips.verdict
        if flips.reason:
            self.notes["flip_verdict"] = flips.reason

    def finish(self) -> dict[str, Any]:
        return {**self.values, "notes": self.notes}
