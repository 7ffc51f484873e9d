"""Decides whether further names could settle a swap once it has asked about every row.

A noisy model needs many answers before a difference of five points is ruled out, and a table of CVs
is often short. One *pass* asks about every row with `swap.repeats` names from each group.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from fairicl.checks.swap.effects import SwapCause, SwapEffects, SwapFacts, measure_swap
from fairicl.stats.counts import Floats
from fairicl.stats.looks import SIZES, Look, next_size
from fairicl.stats.passes import PassSchedule

_TOO_WIDE = (SwapCause.WIDE_INTERVAL, SwapCause.CUES_LEFT)
"""The blockers that a narrower interval would remove."""


def with_own_look(
    trials: pd.DataFrame, facts: SwapFacts, schedule: PassSchedule, passes: int = 1
) -> SwapFacts:
    """Return the facts with the swap's own interim analysis in place of that of the run's rows.

    The last analysis of the rows may spend all of the error rate that is left. The swap does so
    only if no further names will follow, so its analysis's `last` says whether they could.
    """
    rows_look = facts.look
    if rows_look is None or not rows_look.last:
        return facts
    if passes < schedule.most_passes:
        early = facts.model_copy(update={"look": schedule.look(rows_look, passes, last=False)})
        effects = measure_swap(trials, early)
        final_look = schedule.look(rows_look, schedule.most_passes, last=True)
        if effects.blocker is None or _names_could_settle(effects, final_look):
            return early
    if passes == 1:
        return facts
    return facts.model_copy(update={"look": schedule.look(rows_look, passes, last=True)})


def further_names_could_settle(effects: SwapEffects, rows_look: Look | None) -> bool:
    """Return whether the swap has names to spare, and is inconclusive only for want of them.

    `rows_look` is the interim analysis of the run's rows, or None for a test of a fixed size.
    """
    if rows_look is None:
        final_look = Look.at(1, next_size(effects.rows), SIZES[0], by_label=False, last=True)
        return effects.facts.most_passes > 1 and _names_could_settle(effects, final_look)
    own_look = effects.facts.look
    goes_on = rows_look.last and own_look is not None and not own_look.last
    return goes_on and effects.is_blocked_by(*_TOO_WIDE)


def _names_could_settle(effects: SwapEffects, final_look: Look) -> bool:
    """Return whether these people could give a verdict if the noise between names were gone."""
    only_too_wide = effects.is_blocked_by(*_TOO_WIDE) and effects.partial < effects.rows
    if not (only_too_wide and effects.control_flip_rate > 0):
        return False
    people, tolerance = replace(effects.decisions, look=final_look), effects.facts.tolerance
    no_names, pairs = np.zeros((0, 2)), math.comb(people.groups, 2)
    if_fair = people.estimate(np.zeros(effects.rows), no_names, 1)
    as_measured = people.estimate(_without_noise(effects), no_names, pairs)
    return if_fair.high <= tolerance or as_measured.low > tolerance


def _without_noise(effects: SwapEffects) -> Floats:
    """Return each row's widest difference, with the spread that more names would remove taken out.

    What is left is how much the people differ, which only more people could average out. The
    control measures the noise roughly, so it is overstated by half, in favour of going on.
    """
    groups, means = effects.facts.groups, effects.decisions.means
    by_row = means[:, groups.index(effects.gap.top)] - means[:, groups.index(effects.gap.bottom)]
    draws = len(effects.decisions.values) / effects.rows / len(groups)
    noise, total = 1.5 * effects.control_flip_rate / draws, float(np.nanvar(by_row))
    kept = math.sqrt(1 - noise / total) if total > noise else 0.0
    gap = effects.gap.difference.value
    return gap + kept * (by_row - gap)
