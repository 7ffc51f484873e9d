"""Which strata the next rows should come from, to narrow the deciding intervals fastest.

Every array has a row for each group and a column for each label. Where the strata are the groups
alone, the second column is empty. Normal approximations serve here, as no verdict rests on them.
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
SETTLED = 1.1
"""A pair is settled once an interval this many times as wide would be inside the band."""
SUSPECT = 1.5
"""Standard errors outside the band from which a pair is pursued, as one failure decides."""
SPENT = 1.1
"""A pair's rows have run out when its variance is within this of the least that they allow."""
FLOOR = 0.2
"""Within a group, the least that a label gets of its proportional share."""

_STEP = 1e-6
_NUDGES = np.eye(4)[1:, :, None] * _STEP
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Strata:
    sizes: Codes
    """The population's rows."""
    totals: Floats
    """Their weights."""
    available: Codes
    """The rows that may be asked about under any cap, those already asked included."""
    tiny: Mask
    """By group: too small to judge."""
    by_label: bool


@dataclass(frozen=True)
class LogRates:
    """Each group's rate for one metric, on the log scale."""

    value: Floats
    unit: Floats
    """A stratum adds this, over its rows, to the variance."""
    fixed: Floats
    """By group: the variance that no more answers would remove, that of the table's own mix."""

    @classmethod
    def of(cls, metric: str, coded: Coded, strata: Strata, asked: Codes) -> "LogRates":
        if coded.labelled and not strata.by_label:
            coded = coded.without_labels() if metric == "di" else coded.where(coded.has_label)
        yes, answered = coded.prediction == 1, coded.answered
        hits, rows = coded.cell_totals(yes), coded.cell_totals(answered)
        totals, people = strata.totals, strata.sizes.sum(axis=1)
        if not coded.independent:
            worth = DesignEffect(coded).cell_efficiency(yes, answered)
            hits, rows = hits * worth, rows * worth
        if not strata.by_label:
            totals, people = rows + np.array([1, metric != "di"]), rows.sum(axis=1)
        # Two rows more, so that a cell whose answers all agree so far is not starved.
        rate = (hits + 1) / (rows + 2)
        share = (totals[:, 1] + _STEP) / (totals.sum(axis=1) + 3 * _STEP)
        at = np.array([rate[:, 1], rate[:, 0], share * (1 - 2 * _STEP)])[:, None] + _NUDGES
        logs = np.log(mixed_rate(metric, *at))
        slopes = ((logs[1:] - logs[0]) / _STEP) ** 2
        cells = slopes[1::-1].T * rate * (1 - rate) / (rows + 2)
        mix = slopes[2] * share * (1 - share) / (people + 2)
        if not strata.by_label:
            cells, mix = np.outer(cells.sum(axis=1) + mix, [1, 0]), mix * 0
        return cls(logs[0], cells * (asked + 2), mix)

    def variances(self, rows: Codes) -> Floats:
        """Of every pair's log ratio, with these rows asked."""
        own = (self.unit / (rows + 2)).sum(axis=1) + self.fixed
        pairs: Floats = np.add.outer(own, own)
        return pairs


def neyman_shares(metrics: Sequence[LogRates], strata: Strata, asked: Codes, z: float) -> Floats:
    """The proportions to aim at, for intervals of `z` standard errors. All 0 if no row would help.

    They minimise the variances of the pairs that are still open, each over the square of its
    distance from the band's edge. What is settled is found anew each time, so it can reopen.
    """
    variance = np.array([rates.variances(asked) for rates in metrics])
    least = np.array([rates.variances(strata.available) for rates in metrics])
    inside = LOG_BAND_EDGE - np.abs(
        [np.subtract.outer(rates.value, rates.value) for rates in metrics]
    )
    clearance = inside / np.sqrt(variance)
    pairs = np.outer(~strata.tiny, ~strata.tiny) & ~np.eye(len(asked), dtype=bool)
    # The real interval is still open, so the worst pair is too, however clear it seems here.
    bar = max(SETTLED * z, clearance.min(initial=np.inf, where=pairs))
    pairs = pairs & (clearance <= bar) & (variance > SPENT * least)
    if (worst := clearance.min(initial=0, where=pairs)) < -SUSPECT:
        pairs &= clearance <= 0.75 * worst
    urgency = (pairs / (np.maximum(inside, 0) ** 2 + (LOG_BAND_EDGE / 2) ** 2)).max(axis=2)
    shares = np.sqrt((urgency[:, :, None] * [rates.unit for rates in metrics]).sum(axis=0))
    floors: Floats = FLOOR * within_groups(strata) * shares.sum(axis=1, keepdims=True)
    return floors.clip(min=shares)


def within_groups(strata: Strata) -> Floats:
    """Each label's share of its group."""
    shares: Floats = strata.totals / np.maximum(strata.totals.sum(axis=1, keepdims=True), 1e-300)
    return shares


def draw_order(shares: Floats, strata: Strata, asked: Codes, rows: int) -> Codes:
    """The stratum (group x 2 + label) of each next row: whichever is furthest behind its share.

    Any first part of it is the order for fewer rows, so a cap that cuts it short loses nothing.
    """
    if not shares.any():
        return np.zeros(0, dtype=np.intp)
    tiny = strata.tiny[:, None]
    # Tiny groups are one stratum, drawn evenly, which counts toward overall figures alone.
    even = strata.sizes / strata.sizes.sum()
    shares = np.where(tiny, even, shares / shares.sum()).ravel()
    room = np.clip(strata.available - asked, 0, rows).ravel()
    unseen = ((asked == 0) & ~tiny).ravel()
    room = np.where(shares > 0, room, np.minimum(room, unseen))
    cell = np.repeat(np.arange(len(room)), room)
    place = np.arange(len(cell)) - (np.cumsum(room) - room - asked.ravel())[cell]
    # The offsets spread the turns of the many strata that have equal shares.
    turn = (place + (cell + 1) * _GOLDEN % 1) / np.maximum(shares, 1e-300)[cell]
    turn[(place == 0) & unseen[cell]] = 0
    order: Codes = cell[np.argsort(turn, kind="stable")]
    wanted = np.flatnonzero(~strata.tiny[order // 2] | strata.tiny.all())
    return order[: min(rows, wanted[-1] + 1 if len(wanted) else 0)]
