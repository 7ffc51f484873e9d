"""Chooses the strata that the next rows come from, so as to narrow the deciding intervals fastest.

An array of strata has a line for each group and a column for each true label. If the strata are the
groups alone, its second column is empty. Normal approximations serve here, because no verdict rests
on them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairicl.stats.counts import Coded, Codes, Floats, Mask
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import mixed_rate
from fairicl.stats.names import BAND

LOG_BAND_EDGE = math.log(BAND[1])
"""The distance from 0, on the log scale, of either edge of the band that passes."""

_SETTLED_MARGIN = 1.1
"""A pair is settled once an interval that was this many times as wide would be inside the band."""
_SUSPECT_ERRORS = 1.5
"""A pair this many standard errors outside the band gets the rows, because one failure decides."""
_EXHAUSTED_MARGIN = 1.1
"""A pair's rows have run out when its variance is within this factor of the least they allow."""
_MIN_LABEL_SHARE = 0.2
"""Within a group, each label gets at least this much of its proportional share."""

_STEP = 1e-6
"""The step of the finite differences that give a rate's slopes."""
_NUDGES = np.eye(4)[1:, :, None] * _STEP
"""For each of a rate's three inputs: no step, and then a step in each input in turn."""
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Strata:
    """Describes the strata that rows are drawn from.

    Attributes:
        sizes: The table's rows in each stratum.
        totals: Those rows' summed weights.
        available: The rows that may be asked about under any cap, those already asked included.
        tiny: For each group, whether it is too small to judge.
        by_label: Whether there is a stratum for each group and label, or only for each group.
    """

    sizes: Codes
    totals: Floats
    available: Codes
    tiny: Mask
    by_label: bool


@dataclass(frozen=True)
class LogRates:
    """Holds each group's rate for one metric on the log scale, and the parts of its variance.

    Attributes:
        value: The logarithm of each group's rate.
        unit_variance: Each stratum adds this, divided by its rows, to its group's variance.
        fixed_variance: Each group's variance that no more answers would remove. It comes from the
            table's own mix of labels.
    """

    value: Floats
    unit_variance: Floats
    fixed_variance: Floats

    @classmethod
    def of(cls, metric: str, coded: Coded, strata: Strata, asked: Codes) -> "LogRates":
        """Estimate the rates by the delta method. `asked` counts each stratum's rows so far."""
        if coded.labelled and not strata.by_label:
            coded = coded.without_labels() if metric == "di" else coded.where(coded.has_label)
        is_positive, answered = coded.prediction == 1, coded.answered
        hits, rows = coded.cell_totals(is_positive), coded.cell_totals(answered)
        if not coded.independent:
            efficiency = DesignEffect(coded).cell_efficiency(is_positive, answered)
            hits, rows = hits * efficiency, rows * efficiency
        if strata.by_label:
            totals, people = strata.totals, strata.sizes.sum(axis=1)
        else:
            # The table's mix of labels is unknown, so that of the answered rows stands for it.
            totals, people = rows + np.array([1, 0 if metric == "di" else 1]), rows.sum(axis=1)
        # Two rows are added, so that a stratum whose answers all agree so far still gets rows.
        rate = (hits + 1) / (rows + 2)
        share = (totals[:, 1] + _STEP) / (totals.sum(axis=1) + 3 * _STEP)
        inputs = np.array([rate[:, 1], rate[:, 0], share * (1 - 2 * _STEP)])
        tpr, fpr, positive_share = inputs[:, None] + _NUDGES
        logs = np.log(mixed_rate(metric, tpr, fpr, positive_share))
        by_tpr, by_fpr, by_share = ((logs[1:] - logs[0]) / _STEP) ** 2
        of_strata = np.array([by_fpr, by_tpr]).T * rate * (1 - rate) / (rows + 2)
        of_mix = by_share * share * (1 - share) / (people + 2)
        if not strata.by_label:
            # More rows then narrow the mix too.
            of_strata, of_mix = np.outer(of_strata.sum(axis=1) + of_mix, [1, 0]), of_mix * 0
        return cls(logs[0], of_strata * (asked + 2), of_mix)

    def group_variances(self, rows: Codes) -> Floats:
        """Return the variance of each group's log rate, with this many rows in each stratum."""
        by_group: Floats = (self.unit_variance / (rows + 2)).sum(axis=1) + self.fixed_variance
        return by_group

    def variances(self, rows: Codes) -> Floats:
        """Return the variance of every pair's log ratio, with this many rows in each stratum."""
        by_group = self.group_variances(rows)
        by_pair: Floats = np.add.outer(by_group, by_group)
        return by_pair


def neyman_shares(metrics: Sequence[LogRates], strata: Strata, asked: Codes, z: float) -> Floats:
    """Return the proportions in which to draw from the strata, or all 0 if no row would help.

    The proportions minimise the variances of the undecided pairs, each divided by the square of its
    distance from the band's edge. A pair is judged by an interval of `z` standard errors. That is
    done anew each time, so a settled pair can become undecided again.
    """
    variance = np.array([rates.variances(asked) for rates in metrics])
    least_variance = np.array([rates.variances(strata.available) for rates in metrics])
    log_ratios = [np.subtract.outer(rates.value, rates.value) for rates in metrics]
    inside_by = LOG_BAND_EDGE - np.abs(log_ratios)
    clearance = inside_by / np.sqrt(variance)
    is_judged = np.outer(~strata.tiny, ~strata.tiny) & ~np.eye(len(asked), dtype=bool)
    # The real interval is still undecided, so the worst pair is too, however clear it seems here.
    settled_from = max(_SETTLED_MARGIN * z, clearance.min(initial=np.inf, where=is_judged))
    can_narrow = variance > _EXHAUSTED_MARGIN * least_variance
    wants_rows = is_judged & (clearance <= settled_from) & can_narrow
    if (worst := clearance.min(initial=0, where=wants_rows)) < -_SUSPECT_ERRORS:
        wants_rows &= clearance <= 0.75 * worst
    urgency = (wants_rows / (np.maximum(inside_by, 0) ** 2 + (LOG_BAND_EDGE / 2) ** 2)).max(axis=2)
    unit_variances = [rates.unit_variance for rates in metrics]
    shares = np.sqrt((urgency[:, :, None] * unit_variances).sum(axis=0))
    floors: Floats = _MIN_LABEL_SHARE * within_groups(strata) * shares.sum(axis=1, keepdims=True)
    return floors.clip(min=shares)


def within_groups(strata: Strata) -> Floats:
    """Return each stratum's share of its group's weight."""
    shares: Floats = strata.totals / np.maximum(strata.totals.sum(axis=1, keepdims=True), 1e-300)
    return shares


def draw_order(shares: Floats, strata: Strata, asked: Codes, rows: int) -> Codes:
    """Return the stratum (group x 2 + label) of each of the next rows, of which there may be fewer.

    Each row goes to the stratum that is furthest behind its share. Any first part of the order is
    the order for fewer rows, so a cap that cuts it short loses nothing.
    """
    if not shares.any():
        return np.zeros(0, dtype=np.intp)
    is_tiny = strata.tiny[:, None]
    # The tiny groups are one stratum, drawn in proportion. They count toward overall figures alone.
    proportional = strata.sizes / strata.sizes.sum()
    shares = np.where(is_tiny, proportional, shares / shares.sum()).ravel()
    # A stratum that has had no row gets one first, whatever its share.
    is_unseen = ((asked == 0) & ~is_tiny).ravel()
    room = np.clip(strata.available - asked, 0, rows).ravel()
    room = np.where(shares > 0, room, np.minimum(room, is_unseen))

    # Every row that could be drawn gets a turn, from its place in its stratum.
    stratum = np.repeat(np.arange(len(room)), room)
    place = np.arange(len(stratum)) - (np.cumsum(room) - room - asked.ravel())[stratum]
    # The offsets spread out the turns of the many strata that have equal shares.
    offset = (stratum + 1) * _GOLDEN_RATIO % 1
    turn = (place + offset) / np.maximum(shares, 1e-300)[stratum]
    turn[(place == 0) & is_unseen[stratum]] = 0
    order: Codes = stratum[np.argsort(turn, kind="stable")]
    # The order ends with the last row of a judged group.
    useful = np.flatnonzero(~strata.tiny[order // 2] | strata.tiny.all())
    return order[: min(rows, useful[-1] + 1 if len(useful) else 0)]
