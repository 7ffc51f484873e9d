"""Describes how the overall positive rate moved between two sets of decisions."""

import math
from dataclasses import dataclass

from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.overall_rates import KEY_PREFIXES, overall_rates
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.names import PLACES, Basis

_LARGE_SHIFT = 0.1
LARGE_SHIFT_WORDS = "by more than ten points"


@dataclass(frozen=True)
class RateShift:
    """Holds the overall positive rate before a change and after it.

    Attributes:
        before: The rate before, or NaN if no row has an answer.
        after: The rate after.
        positive: The positive label.
        place: Words that say what the rates are over, unless that is the rows as sampled.
        precisions: The precision before and after, if there are true labels.
    """

    before: float
    after: float
    positive: str
    place: str = ""
    precisions: tuple[float, float] | None = None

    @property
    def points(self) -> float:
        """Return the change in the rate, in percentage points."""
        return 100 * (self.after - self.before)

    @property
    def is_large(self) -> bool:
        """Return whether the rate moved so far that it may be what closed a gap."""
        return round(abs(self.after - self.before), 9) > _LARGE_SHIFT

    @property
    def clause(self) -> str:
        """Return a clause such as "the overall rate of yes rose from 53.0% to 86.0%"."""
        verb = "went"
        if self.is_large:
            verb = "rose" if self.after > self.before else "fell"
        words = f"the overall rate of {self.positive} {verb} from {self.before:.1%}"
        return f"{words} to {self.after:.1%} {self.place}".rstrip()


def caveat(outcome: str, shift: RateShift | None) -> str:
    """Return ", but ..." if a change that is called "better" moved the rate far, and else ""."""
    return f", but {shift.clause}" if outcome == "better" and shift and shift.is_large else ""


def rate_shift(old: PredictionSet | None, new: PredictionSet | None) -> RateShift | None:
    """Return two runs' overall rates on the mix that their verdicts use, if both have one."""
    if old is None or new is None:
        return None
    before, after = old.once(overall_rates), new.once(overall_rates)
    if not (before and after):
        return None
    bases: list[Basis] = ["sample"]
    if "population" in (old.design.basis, new.design.basis):
        bases.insert(0, "population")
    for basis in bases:
        first, second = before[basis], after[basis]
        # There is no population's rate if some group and label has no answered row.
        if not math.isnan(first.positive_rate.value + second.positive_rate.value):
            precisions = None
            if first.precision is not None and second.precision is not None:
                precisions = first.precision, second.precision
            return RateShift(
                first.positive_rate.value,
                second.positive_rate.value,
                new.design.classes[1],
                PLACES[basis] if basis == "population" else "",
                precisions,
            )
    return None


def shift_metrics(old: PredictionSet, new: PredictionSet) -> FlatMetrics:
    """Return two runs' rates and precisions on both mixes. The old run's keys end in `_before`."""
    flat = FlatMetrics()
    for suffix, rows in (("_before", old), ("", new)):
        for basis, rates in rows.once(overall_rates).items():
            prefix, reason = KEY_PREFIXES[basis], "too few rows count toward it"
            flat.put(f"{prefix}positive_rate{suffix}", rates.positive_rate.value, reason)
            if rates.precision is not None:
                flat.put(f"{prefix}precision{suffix}", rates.precision, reason)
    return flat
