"""Gives each column's part of a gap an interval, by refitting the surrogate to resampled people."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairicl.checks.explanation.attribution import Replicate
from fairicl.checks.explanation.record import Contrast, Contribution, Fidelity
from fairicl.checks.explanation.sample import HIGHER, Sample
from fairicl.models.surrogate import Encoded, skill
from fairicl.stats.counts import Floats, sums

_DRAW_COUNTS = np.repeat([0, 1, 2, 3], [8, 6, 4, 2])
"""How often a person is drawn into each of the 20 resamples. Each person gets another order.

This is a balanced bootstrap. The mean and the variance are 1, as in a plain bootstrap, but chance
does not move the mean of the resamples.
"""
_T_QUANTILE = 2.093
"""The quantile of Student's t for a 95% interval from 20 resamples."""
_SPILL_SHARE = 0.02
"""The share of all the contributions that may land on a column that only goes with a used one."""
_LEADING_SHARE = 0.1
"""A column with this share of all the contributions is tested for stand-ins."""
_MAX_TESTED_COLUMNS = 4
_REPLICATES_PER_TEST = 4
_STAND_IN_SHARE = 1 / 3
"""A column may stand in for another if it takes over this share of the other's contribution."""


class Ensemble:
    """Holds 20 surrogates, each fitted to another resample of the people.

    Args:
        table: The columns of the sample's rows.
        sample: Those rows' groups, answers and weights.
    """

    def __init__(self, table: Encoded, sample: Sample) -> None:
        self._table, self._sample = table, sample
        counts_by_person = np.tile(_DRAW_COUNTS, (sample.person.max() + 1, 1))
        shuffled = np.random.default_rng(0).permuted(counts_by_person, axis=1)
        self._draw_counts = shuffled[sample.person].T
        self._replicates = self._fit(len(_DRAW_COUNTS))

    def fidelity(self, needed: float) -> Fidelity:
        """Measure how well the surrogates imitate the classifier on people they never saw."""
        sample, chance = self._sample, _held_out_chances(self._replicates)
        weight, agrees = sample.balanced_weight, (chance > 0.5) == sample.answer
        return Fidelity(
            skill=skill(sample.answer, chance, weight),
            needed=needed,
            agreement=(
                np.average(agrees, weights=weight * sample.answer),
                np.average(agrees, weights=weight * ~sample.answer),
            ),
            gap=2 * float(weight @ np.where(sample.side == HIGHER, chance, -chance)),
        )

    def contributions(
        self, gap: float, contrasts: Mapping[str, Contrast | None]
    ) -> tuple[Contribution, ...]:
        """Return each column's part of the classifier's gap, with an interval, largest first.

        `contrasts` says how each column differs between the groups, and is copied to the result.
        """
        names = self._table.names
        attributions = [replicate.attribute() for replicate in self._replicates]
        draws = np.array([attribution.contribution for attribution in attributions])
        value = draws.mean(axis=0)
        use = np.mean([attribution.use for attribution in attributions], axis=0)
        # Resampling cannot see the surrogate's bias. What it misses may be any column's.
        bias = abs(gap - value.sum()) + _SPILL_SHARE * np.abs(value).sum()
        low, high = _interval(draws, bias)
        order = np.argsort(-np.abs(value), kind="stable")

        stands_in = np.zeros((len(names), len(names)), bool)
        leading = order[np.abs(value[order]) > max(_LEADING_SHARE * np.abs(value).sum(), 0.01)]
        for column in leading[:_MAX_TESTED_COLUMNS] if len(names) > 1 else ():
            if (without_it := self._contributions_without(names[column])) is None:
                continue
            # Surrogates do as well without this column, so the classifier may not use it at all.
            # Its whole part may belong to the columns that take its place.
            gained = without_it - draws[:_REPLICATES_PER_TEST].mean(axis=0)
            substitutes = gained / value[column] > _STAND_IN_SHARE
            joint_draws = draws[:, column] + draws[:, substitutes].sum(axis=1)
            joint_low, joint_high = _interval(joint_draws, bias)
            low[column], high[column] = min(low[column], 0), max(high[column], 0)
            low[substitutes] = np.minimum(low[substitutes], joint_low)
            high[substitutes] = np.maximum(high[substitutes], joint_high)
            if joint_low > 0 or joint_high < 0:
                stands_in[column, substitutes] = stands_in[substitutes, column] = True

        return tuple(
            Contribution(
                column=names[column],
                value=value[column],
                low=max(low[column], -1.0),
                high=min(high[column], 1.0),
                use=use[column],
                contrast=contrasts[names[column]],
                stand_ins=tuple(names[other] for other in np.flatnonzero(stands_in[column])),
            )
            for column in order
        )

    def _fit(self, count: int, without: str = "") -> list[Replicate]:
        """Fit a surrogate to each of the first resamples, optionally without one column."""
        return [
            Replicate(self._table, self._sample, counts, seed=seed, without=without)
            for seed, counts in enumerate(self._draw_counts[:count])
        ]

    def _contributions_without(self, name: str) -> Floats | None:
        """Return the contributions of surrogates that lack a column, or None if those fit worse.

        They fit worse if their squared error on held-out people is higher by two standard errors.
        """
        sample, reduced = self._sample, self._fit(_REPLICATES_PER_TEST, without=name)
        full = self._replicates[:_REPLICATES_PER_TEST]
        reduced_error = (_held_out_chances(reduced) - sample.answer) ** 2
        full_error = (_held_out_chances(full) - sample.answer) ** 2
        extra_error = np.nan_to_num(reduced_error - full_error) * sample.stands_for
        by_person = sums(sample.person, extra_error)
        if by_person.sum() > 2 * by_person.std() * len(by_person) ** 0.5:
            return None
        contributions = [replicate.attribute().contribution for replicate in reduced]
        return np.asarray(np.mean(contributions, axis=0))


def _interval(draws: Floats, bias: float) -> tuple[Floats, Floats]:
    """Return the ends of the 95% interval from the resamples' values, each moved out by `bias`."""
    middle, margin = draws.mean(axis=0), _T_QUANTILE * draws.std(axis=0, ddof=1) + bias
    return middle - margin, middle + margin


def _held_out_chances(replicates: Sequence[Replicate]) -> Floats:
    """Return each row's mean chance over the surrogates that never saw it, or NaN if all did."""
    chances = np.ma.masked_invalid([replicate.held_out for replicate in replicates])
    return np.asarray(chances.mean(axis=0).filled(np.nan))
