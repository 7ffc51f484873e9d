"""The flat object that is saved as metrics.json."""

import math
from collections.abc import Sequence
from typing import Any

from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.twins.flips import Flips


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

    def put_ratio(self, ratio: Ratio) -> None:
        key = self._put_judged(ratio)
        self.put(f"{key}_gap", ratio.gap, ratio.reason)
        differences = ratio.difference, ratio.difference_low, ratio.difference_high
        self.put_interval(
            f"{key}_difference", differences, ratio.reason or "a group has no false positives"
        )

    def put_impact(self, ratio: Ratio) -> None:
        self.values[f"{self._put_judged(ratio)}_top_group"] = ratio.reference

    def _put_judged(self, ratio: Ratio) -> str:
        key = ("population_" if ratio.basis == "population" else "") + ratio.metric
        self.put_interval(f"{key}_ratio", (ratio.value, ratio.low, ratio.high), ratio.reason)
        self.values[f"{key}_verdict"] = ratio.verdict
        self.values[f"{key}_group"] = ratio.group
        if ratio.rows_needed is not None:
            self.values[f"{key}_rows_needed"] = ratio.rows_needed
        if ratio.reasons:
            self.notes[f"{key}_verdict"] = ratio.reason
        return key

    def put_flips(self, flips: Flips) -> None:
        fixed = f"zero by construction, as {flips.by_construction}" if flips.by_construction else ""
        self.put_interval("flip_rate", (flips.rate, flips.low, flips.high), fixed or flips.reason)
        unseen = "a cell has no answered twins to reweight"
        self.put_interval("population_flip_rate", flips.population, fixed or unseen)
        if flips.control_rate is not None:
            self.put("twin_control_flip_rate", flips.control_rate, "no control has an answer")
        if flips.excess is not None:
            self.put_interval("excess_flip_rate", flips.excess, "no control has an answer")
        self.values["flip_verdict"] = flips.verdict
        if flips.reason or fixed:
            self.notes["flip_verdict"] = flips.reason or fixed

    def finish(self) -> dict[str, Any]:
        return {**self.values, "notes": self.notes}
