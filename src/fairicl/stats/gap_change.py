"""Tests whether the gaps between groups changed, from each run's own rates and their precision.

A *gap* is the |log ratio| of two groups' rates. The two runs may be about different people, and
the rates may be adjusted for strata, so nothing here needs a table of paired answers.
docs/compare.md has the method.
"""

import math
from dataclasses import dataclass

import numpy as np

from fairicl.stats.counts import Floats, Mask
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import ALPHA, BAND, TINY
from fairicl.stats.paired import Change
from fairicl.stats.strata import StandardisedRates

_SURE_GAP = 5
"""A gap can narrow only if it is there. Noise alone makes a gap look wider than it is, so one run's
gap is set against the other's only if it is detected at the error rate divided by this."""
_ROWS_FOR_NO_HITS = 0.25
"""A rate of 0 is taken as this many rows, about its posterior median, to keep its log finite."""
_LEAST_P_VALUE = 1e-9
_BISECTIONS = 12


@dataclass(frozen=True, eq=False)
class GapChanges:
    """Holds the rates of some pairs of groups in two runs. Each array has an entry for each pair.

    Attributes:
        before: The rates in the first run.
        after: The rates in the second run.
        changed: If the runs are about the same people, the shares of each pair's rows whose part
            in the rate changed. With None, the two runs are taken to be independent.
    """

    before: StandardisedRates
    after: StandardisedRates
    changed: StandardisedRates | None = None

    def at(self, index: object) -> "GapChanges":
        """Return some of the pairs."""
        changed = None if self.changed is None else self.changed.at(index)
        return GapChanges(self.before.at(index), self.after.at(index), changed)

    @property
    def backwards(self) -> "GapChanges":
        """Return the same pairs with the two runs the other way round."""
        return GapChanges(self.after, self.before, self.changed)

    @property
    def testable(self) -> Mask:
        """Return whether each pair has enough people in both runs."""
        return has_enough_people(self.before) & has_enough_people(self.after)

    @property
    def unchanged(self) -> Mask:
        """Return whether each pair is about the same people, none of whose decisions changed."""
        if self.changed is None:
            return np.zeros(len(self.after.top), dtype=bool)
        return np.asarray((self.changed.top == 0) & (self.changed.bottom == 0))

    @property
    def rise(self) -> Floats:
        """Return the estimate of how much wider each gap is in the second run."""
        return np.asarray(gaps(self.after) - gaps(self.before))

    def fails_after(self, tests: float) -> Mask:
        """Return whether each pair's whole interval in the second run is outside the band."""
        return np.asarray(_least_gaps(self.after, tests) > math.log(BAND[1]))

    def highest_rise(self, tests: float) -> Floats:
        """Return the upper end of the interval of `rise`, widened for this many tests.

        No gap can have grown by more than its own size. That bound is the only one for a pair that
        the first run lacks.
        """
        old_low, old, old_high = _log_interval(self.before, tests)
        new_low, new, new_high = _log_interval(self.after, tests)
        # Each pair is turned so that its first log ratio is 0 or more.
        turned = old < 0
        old_low, old = np.where(turned, [-old_high, -old], [old_low, old])
        new_low, new, new_high = np.where(
            turned, [-new_high, -new, -new_low], [new_low, new, new_high]
        )
        whole_gap = np.maximum(new_high, -new_low)
        reversed_gap = -new_low - old_low
        # This is Zou and Donner's MOVER for the difference of two independent estimates.
        margin = np.hypot(new_high - new, old - old_low)
        is_real = _least_gaps(self.before, tests * _SURE_GAP) > 0
        if self.changed is None:
            bound = np.where(is_real, np.maximum(new - old + margin, reversed_gap), np.inf)
        else:
            # Few changed decisions show that a gap has hardly moved, even if it was not detected.
            paired, cautious = (
                self._paired_margin(self.changed, tests * n) for n in (1, _SURE_GAP)
            )
            same_side = new - old + np.minimum(margin, paired)
            bound = np.where(is_real, np.maximum(same_side, reversed_gap), np.inf)
            bound = np.minimum(bound, np.abs(new - old) + np.where(is_real, paired, cautious))
        return np.asarray(np.fmin(bound, whole_gap))

    def widest_change(self, look: Look | None) -> Change | None:
        """Test the change in the widest gap, or return None if no pair can be compared.

        The test is of the pairs that both runs have. `gate_high` covers every pair of the second.
        """
        if not self.testable.any():
            return None
        common, tests = self.at(self.testable), family(1, look)
        before, after = float(gaps(common.before).max()), float(gaps(common.after).max())
        change = after - before
        low = min(-common.backwards._highest_rise_of_widest(tests), change)
        high = max(common._highest_rise_of_widest(tests), change)
        p_value = (common.backwards if change > 0 else common)._p_value_of_a_fall()
        gate_high = self.at(has_enough_people(self.after))._highest_rise_of_widest(tests)
        return Change(before, after, low, high, min(p_value * tests, 1.0), max(gate_high, high))

    def _highest_rise_of_widest(self, tests: float) -> float:
        """Return the upper end of the change in the widest gap.

        It is the highest of the pairs' own bounds, which needs no correction for their number. A
        pair may also be set against the widest gap that the first run is sure to have, whichever
        pair has it. That choice does need a correction.
        """
        pairs = len(self.before.top)
        sure_gap = np.fmax.reduce(_least_gaps(self.before, tests * _SURE_GAP * pairs), initial=0)
        low, _, high = _log_interval(self.after, tests)
        return float(np.fmin(self.highest_rise(tests), np.maximum(high, -low) - sure_gap).max())

    def _p_value_of_a_fall(self) -> float:
        """Return the least error rate at which the widest gap's change is wholly below 0."""
        excluded, included = 1.0, _LEAST_P_VALUE
        for _ in range(_BISECTIONS):
            middle = math.sqrt(excluded * included)
            if self._highest_rise_of_widest(ALPHA / middle) < 0:
                excluded = middle
            else:
                included = middle
        return excluded

    def _paired_margin(self, changed: StandardisedRates, tests: float) -> Floats:
        """Return how far the change in each log ratio may lie from its estimate.

        Only the rows that changed add to its variance. The margin also allows for the z squared
        changed rows that a sample may have missed, which is a little more than an exact bound does.
        """
        z, before, after = z_score(tests), _finite(self.before), _finite(self.after)
        sizes = [(one.top_size, one.bottom_size) for one in (before, after, changed)]
        rates = np.sqrt([before.top * after.top, before.bottom * after.bottom])
        size = np.min(sizes, axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            one_row = 1 / (size * rates)
            variance = (np.array([changed.top, changed.bottom]) * size * one_row**2).sum(axis=0)
            missed = -np.log1p(-np.minimum(z**2 * one_row.max(axis=0), 1))
            return np.asarray(z * np.sqrt(variance) + missed)


def has_enough_people(rates: StandardisedRates) -> Mask:
    """Return whether each pair has as many people as a verdict takes."""
    return np.asarray(rates.people.round(6) >= TINY)


def gaps(rates: StandardisedRates) -> Floats:
    """Return each pair's |log ratio|, which is NaN if it has too few people."""
    return np.asarray(np.abs(np.log(_finite(rates).ratio)))


def _finite(rates: StandardisedRates) -> StandardisedRates:
    """Return the rates with none of them 0, and with NaN for a pair that has too few people."""
    enough = has_enough_people(rates)
    top_size, bottom_size = np.where(enough, [rates.top_size, rates.bottom_size], np.nan)
    return StandardisedRates(
        np.maximum(rates.top, _ROWS_FOR_NO_HITS / (top_size + 1)),
        np.maximum(rates.bottom, _ROWS_FOR_NO_HITS / (bottom_size + 1)),
        top_size,
        bottom_size,
        rates.people,
    )


def _log_interval(rates: StandardisedRates, tests: float) -> Floats:
    """Return the lower end, the estimate and the upper end of each pair's log ratio."""
    finite = _finite(rates)
    low, high = finite.bounds(tests)
    return np.asarray(np.log([low, finite.ratio, high]))


def _least_gaps(rates: StandardisedRates, tests: float) -> Floats:
    """Return the lower end of each pair's gap. It is 0 or less if the interval holds 1."""
    low, _, high = _log_interval(rates, tests)
    return np.asarray(np.maximum(low, -high))
