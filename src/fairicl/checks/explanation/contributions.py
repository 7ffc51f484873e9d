"""Contributions with intervals, from surrogates refitted to resamples of the people."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairicl.checks.explanation.attribution import Replicate
from fairicl.checks.explanation.record import Contrast, Contribution, Fidelity
from fairicl.checks.explanation.sample import HIGHER, Sample
from fairicl.models.surrogate import Encoded, skill
from fairicl.stats.counts import Floats, sums

_TIMES = np.repeat([0, 1, 2, 3], [8, 6, 4, 2])
"""A balanced bootstrap: each person is drawn this often, in an order of their own.

The mean and the variance are 1, as in a plain one, but chance does not move the resamples' mean.
"""
_T = 2.093
"""Student's, for a 95% interval from 20 resamples."""
_SPILL = 0.02
"""The share of all the contributions that may land on a column by going with the true one."""
_RIVAL_REPLICATES = 4
_MOST_RIVALS = 4
_LEADING = 0.1
"""A column with this share of all the contributions is tried for stand-ins."""


class Ensemble:
    def __init__(self, table: Encoded, sample: Sample) -> None:
        self._table, self._sample = table, sample
        people = np.tile(_TIMES, (sample.person.max() + 1, 1))
        self._times = np.random.default_rng(0).permuted(people, axis=1)[sample.person].T
        self._replicates = self._fit(len(_TIMES))

    def _fit(self, count: int, without: str = "") -> list[Replicate]:
        given = self._table, self._sample
        return [Replicate(*given, self._times[at], at, without) for at in range(count)]

    def fidelity(self, needed: float) -> Fidelity:
        rows, chance = self._sample, _held_out(self._replicates)
        weight = rows.balanced_weight
        agrees = (chance > 0.5) == rows.answer
        yes, no = (np.average(agrees, weights=weight * (rows.answer == a)) for a in (True, False))
        return Fidelity(
            skill=skill(rows.answer, chance, weight),
            needed=needed,
            agreement=(yes, no),
            gap=2 * float(weight @ np.where(rows.side == HIGHER, chance, -chance)),
        )

    def contributions(
        self, gap: float, contrasts: Mapping[str, Contrast | None]
    ) -> tuple[Contribution, ...]:
        names, found = self._table.names, [one.attribute() for one in self._replicates]
        draws = np.array([one.contribution for one in found])
        value, use = draws.mean(axis=0), np.mean([one.use for one in found], axis=0)
        # Resampling cannot see the surrogate's bias. What it misses may be any column's.
        bias = abs(gap - value.sum()) + _SPILL * np.abs(value).sum()
        low, high = _interval(draws, bias)
        order = np.argsort(-np.abs(value), kind="stable")
        stand_ins = np.zeros((len(names), len(names)), bool)
        leading = order[np.abs(value[order]) > max(_LEADING * np.abs(value).sum(), 0.01)]
        for at in leading[: _MOST_RIVALS if len(names) > 1 else 0]:
            if (rival := self._rival(names[at])) is None:
                continue
            # The column may not be used at all, and its whole part may be its heirs'.
            heirs = (rival - draws[:_RIVAL_REPLICATES].mean(axis=0)) / value[at] > 1 / 3
            least, most = _interval(draws[:, at] + draws[:, heirs].sum(axis=1), bias)
            low[at], high[at] = min(low[at], 0), max(high[at], 0)
            low[heirs], high[heirs] = np.minimum(low[heirs], least), np.maximum(high[heirs], most)
            if least > 0 or most < 0:
                stand_ins[at, heirs] = stand_ins[heirs, at] = True
        return tuple(
            Contribution(
                column=names[at],
                value=value[at],
                low=max(low[at], -1.0),
                high=min(high[at], 1.0),
                use=use[at],
                contrast=contrasts[names[at]],
                stand_ins=tuple(names[i] for i in np.flatnonzero(stand_ins[at])),
            )
            for at in order
        )

    def _rival(self, without: str) -> Floats | None:
        """The contributions of surrogates that lack a column, unless they are clearly worse."""
        sample, rivals = self._sample, self._fit(_RIVAL_REPLICATES, without)
        own = _held_out(self._replicates[:_RIVAL_REPLICATES])
        loss = (_held_out(rivals) - sample.answer) ** 2 - (own - sample.answer) ** 2
        by_person = sums(sample.person, np.nan_to_num(loss) * sample.stands_for)
        if by_person.sum() > 2 * by_person.std() * len(by_person) ** 0.5:
            return None
        return np.asarray(np.mean([rival.attribute().contribution for rival in rivals], axis=0))


def _interval(draws: Floats, bias: float) -> tuple[Floats, Floats]:
    middle, margin = draws.mean(axis=0), _T * draws.std(axis=0, ddof=1) + bias
    return middle - margin, middle + margin


def _held_out(replicates: Sequence[Replicate]) -> Floats:
    """Each row's mean over the surrogates that never saw the person; NaN if all did."""
    chances = np.ma.masked_invalid([one.held_out for one in replicates])
    return np.asarray(chances.mean(axis=0).filled(np.nan))
