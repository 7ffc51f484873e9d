"""Collects the flat object of figures that is saved as metrics.json."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class FlatMetrics:
    """Holds figures by key. JSON has no NaN or infinity, so such a figure is None with a note."""

    values: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    def put(self, key: str, value: float, reason: str) -> None:
        """Add one figure. `reason` is noted if the figure is not finite."""
        self.values[key] = float(value) if math.isfinite(value) else None
        if not math.isfinite(value):
            self.notes[key] = f"{'undefined' if math.isnan(value) else 'infinite'}: {reason}"

    def put_interval(self, key: str, values: Sequence[float], reason: str) -> None:
        """Add a value and the ends of its interval, as `key`, `key_low` and `key_high`."""
        for suffix, value in zip(("", "_low", "_high"), values, strict=True):
            self.put(key + suffix, value, reason)

    def update(self, other: "FlatMetrics") -> None:
        """Add all of another collection's figures and notes."""
        self.values |= other.values
        self.notes |= other.notes

    def without(self, keys: Container[str]) -> "FlatMetrics":
        """Return a copy without the figures that have these keys."""
        return FlatMetrics(
            {key: value for key, value in self.values.items() if key not in keys},
            {key: note for key, note in self.notes.items() if key not in keys},
        )

    def as_json(self) -> dict[str, Any]:
        """Return the figures, with their notes under the key "notes"."""
        return {**self.values, "notes": self.notes}
