"""Continues a swap with further names once `until=verdict` has asked about every row.

A noisy model needs many answers before a difference of five points is ruled out, and a table of CVs
is often short. Asking each row again under new names averages the noise out. It adds no people, so
it cannot help a table that is too small for any verdict.

One *pass* asks every row with `swap.repeats` names from each group. The looks follow the usual
schedule, with rows times passes in place of the rows.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairicl.checks.swap.effects import Doubt, Swaps, SwapSetup, measure_swaps
from fairicl.results.measures import Measures
from fairicl.stats.counts import Floats
from fairicl.stats.looks import SIZES, Look, next_size

_TOO_WIDE = (Doubt.WIDE, Doubt.CUES)
"""The doubts that a narrower interval would remove."""


@dataclass(frozen=True)
class FurtherNames:
    """The schedule of a swap's passes over the rows."""

    first_look: int
    """The rows at the run's first scheduled look."""
    most_passes: int
    """The passes after which some group has no new name left."""
    batch: bool = False

    def next_passes(self, rows: int, passes: int) -> int:
        """Return the number of passes that the next look will have."""
        current = size = next_size(rows * passes - 1)
        while size // rows * rows <= current:
            size = next_size(size, batch=self.batch)
        return min(size // rows, self.most_passes)

    def passes_within(self, rows: int, cap: int) -> int:
        """Return the passes at the last look whose rows times passes do not exceed the cap."""
        passes = 1
        while passes < (following := self.next_passes(rows, passes)) <= cap // rows:
            passes = following
        return passes

    def measure(self, trials: pd.DataFrame, design: SwapSetup, passes: int = 1) -> Swaps:
        """Judge a swap whose `design.look` is that of the run's rows.

        The last look at the rows may spend all of the error rate that is left. The swap does so
        only if no further names will follow, so `design.look.last` of the result says whether
        they could.
        """
        rows_look = design.look
        if rows_look is None or not rows_look.last:
            return measure_swaps(trials, design)

        def measure_at(look: Look) -> Swaps:
            return measure_swaps(trials, design.model_copy(update={"look": look}))

        if passes < self.most_passes:
            swaps = measure_at(self.look(rows_look, passes, last=False))
            final_look = self.look(rows_look, self.most_passes, last=True)
            if swaps.verdict != "inconclusive" or _names_could_settle(swaps, final_look):
                return swaps
        return measure_at(self.look(rows_look, passes, last=True) if passes > 1 else rows_look)

    def look(self, rows_look: Look, passes: int, *, last: bool) -> Look:
        """Return a look with the error rate of the next scheduled size, which is still unused."""
        size = next_size(rows_look.rows * passes - 1)
        return Look.at(
            rows_look.number, size, self.first_look, by_label=rows_look.by_label, last=last
        )


def can_draw_further_names(result: Measures) -> bool:
    """Return whether the rows have run out, and an open swap could go on with further names."""
    rows_look, swaps = result.design.look, result.swaps
    if not (rows_look and rows_look.last and swaps and swaps.design.look):
        return False
    return swaps.doubt in _TOO_WIDE and not swaps.design.look.last


def names_could_help(swaps: Swaps) -> bool:
    """Return whether a swap of a fixed size has a name to spare, and could be settled with more."""
    last_look = Look.at(1, next_size(swaps.rows), SIZES[0], by_label=False, last=True)
    return swaps.design.most_passes > 1 and _names_could_settle(swaps, last_look)


def _names_could_settle(swaps: Swaps, final_look: Look) -> bool:
    """Return whether these people could give a verdict if the noise between names were gone."""
    only_too_wide = swaps.doubt in _TOO_WIDE and swaps.partial < swaps.rows
    if not (only_too_wide and swaps.control_flip_rate > 0):
        return False
    people, tolerance = replace(swaps.decisions, look=final_look), swaps.design.tolerance
    no_names, pairs = np.zeros((0, 2)), math.comb(people.groups, 2)
    if_fair = people.estimate(np.zeros(swaps.rows), no_names, 1)
    as_measured = people.estimate(_without_noise(swaps), no_names, pairs)
    return if_fair.high <= tolerance or as_measured.low > tolerance


def _without_noise(swaps: Swaps) -> Floats:
    """Return each row's widest difference, with the spread that more names would remove taken out.

    What is left is how much the people differ, which only more people could average out. The
    control measures the noise roughly, so it is overstated by half, in favour of going on.
    """
    groups, means = swaps.design.groups, swaps.decisions.means
    by_row = means[:, groups.index(swaps.gap.top)] - means[:, groups.index(swaps.gap.bottom)]
    draws = len(swaps.decisions.values) / swaps.rows / len(groups)
    noise, total = 1.5 * swaps.control_flip_rate / draws, float(np.nanvar(by_row))
    kept = math.sqrt(1 - noise / total) if total > noise else 0.0
    gap = swaps.gap.difference.value
    return gap + kept * (by_row - gap)
