"""Gathers all that some rankings show: the estimates with their verdicts, and position's effect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairicl.checks.estimate import Estimate, most_concerning, verdict_of
from fairicl.checks.ranking.blockers import LASTING, UNTESTED, RankCause, doubts, faults
from fairicl.checks.ranking.measuring import RANK, RankComparison, Rankings
from fairicl.notices import Notice
from fairicl.stats.intervals import wilson
from fairicl.stats.looks import Look, family
from fairicl.stats.names import BAND, TINY

_POSITIONS_SHOWN = 20


class Compared(NamedTuple):
    """Holds a comparison of the groups, and its estimates with the lowest ratio first."""

    comparison: RankComparison
    estimates: Sequence[Estimate]


class Share(NamedTuple):
    """Holds a share of the lists with its 95% interval, and the share that chance would give."""

    value: float
    low: float
    high: float
    by_chance: float

    @property
    def is_beyond_chance(self) -> bool:
        """Return whether the interval leaves out the share that chance would give."""
        return self.low > self.by_chance or self.high < self.by_chance


@dataclass(frozen=True, eq=False)
class RankEffects:
    """Holds the comparisons that a ranking's verdict rests on.

    Attributes:
        rankings: The lists.
        look: The interim analysis, if the lists were asked about in rounds.
        overall: The comparisons on all the lists, the pooled one first. Each must pass. With
            several protected columns, only those of one column must, and none may fail.
        strata: The comparisons within strata. They need not pass, but none may fail.
        blockers: The reasons why the ranking cannot pass, the gravest first.
        value_doubts: The reasons why not even ratios inside the band may open a gate.
    """

    rankings: Rankings
    look: Look | None
    overall: Sequence[Compared]
    strata: Sequence[Compared]
    blockers: tuple[Notice, ...]
    value_doubts: tuple[Notice, ...] = ()

    @classmethod
    def of(
        cls, rankings: Rankings, look: Look | None, data_blockers: Sequence[Notice] = ()
    ) -> "RankEffects":
        """Measure some rankings. `data_blockers` are faults that were found in reading the data."""
        groupings = [rankings, *rankings.by_column] if rankings.pooled else []
        on_all = [one for each in groupings for one in (each.pooled, each.contested) if one]
        in_strata = [one for each in groupings for one in each.strata()]
        overall = [Compared(one, one.estimates(len(on_all), look)) for one in on_all]
        strata = [Compared(one, one.estimates(len(in_strata), look)) for one in in_strata]
        effects = cls(rankings, look, overall, strata, (*faults(rankings), *data_blockers))
        required = [e for one in overall if effects.must_pass(one[0]) for e in one.estimates]
        if not required or not all(estimate.is_inside(estimate.value) for estimate in required):
            return effects
        by_value = not all(estimate.interval_is_inside for estimate in required)
        found = tuple(
            doubt
            for each in rankings.by_column or [rankings]
            if each.pooled
            for doubt in doubts(each, look, by_value=by_value)
        )
        if by_value:
            return replace(effects, value_doubts=found)
        return replace(effects, blockers=(*effects.blockers, *found))

    def must_pass(self, comparison: RankComparison) -> bool:
        """Return whether a comparison has to pass. A stratum's or an intersection's need not."""
        return not comparison.stratum and bool(comparison.column or not self.rankings.facts.levels)

    def is_blocked_by(self, *causes: RankCause) -> bool:
        """Return whether any of these causes keeps the ranking from passing."""
        return not {cause.code for cause in causes}.isdisjoint(one.code for one in self.blockers)

    def with_verdicts(self, compared: Compared) -> list[Estimate]:
        """Return a comparison's estimates, with all that bears on their verdicts."""
        comparison, untested = compared.comparison, self.is_blocked_by(*UNTESTED)
        people = dict(zip(comparison.groups, comparison.model.entries.people, strict=True))
        is_swap, is_stuck = bool(self.rankings.facts.noun), self.is_blocked_by(*LASTING)

        def can_be_settled(estimate: Estimate) -> bool:
            if estimate.interval_is_inside:
                # The pair itself needs no more lists, but they may clear a blocker.
                return bool(self.blockers) and not is_stuck
            is_drawn = self.rankings.facts.is_drawn
            return not (is_drawn and estimate.groups in comparison.limited_by_people)

        return [
            replace(
                estimate,
                blockers=self.blockers,
                can_fail=is_swap or min(people[group] for group in estimate.groups) >= TINY,
                can_narrow=not untested and can_be_settled(estimate),
                value_counts=not (self.blockers or self.value_doubts),
                untested=untested,
            )
            for estimate in compared.estimates
        ]

    @cached_property
    def judged(self) -> list[tuple[RankComparison, Estimate]]:
        """Return the estimates that the verdict rests on, each with its comparison."""
        failing = [one for one in self.strata if verdict_of(one.estimates) == "fail"]
        return [
            (one.comparison, estimate)
            for one in (*self.overall, *failing)
            for estimate in self.with_verdicts(one)
            if self.must_pass(one.comparison) or estimate.verdict == "fail"
        ]

    @cached_property
    def by_column(self) -> dict[str, "RankEffects"]:
        """Return the comparisons of each protected column alone, if there are several."""

        def of_column(compared: Sequence[Compared], column: str) -> list[Compared]:
            return [one for one in compared if one.comparison.column == column]

        return {
            one.column: replace(
                self,
                rankings=one,
                overall=of_column(self.overall, one.column),
                strata=of_column(self.strata, one.column),
            )
            for one in self.rankings.by_column
        }

    @property
    def estimates(self) -> list[Estimate]:
        """Return the estimates that the verdict rests on, or an undefined one if there are none."""
        missing = Estimate(RANK.name, limits=BAND, scale="ratio", can_narrow=False, untested=True)
        return [estimate for _, estimate in self.judged] or [missing.blocked_by(self.blockers)]

    @property
    def leading(self) -> tuple[RankComparison, Estimate] | None:
        """Return the estimate that best stands for the verdict, with its comparison."""
        worst = most_concerning(self.estimates)
        if worst.verdict == "inconclusive":
            worst = next((e for e in self.estimates if not e.interval_is_inside), worst)
        return next((pair for pair in self.judged if pair[1] is worst), None)

    @property
    def counted_interval(self) -> tuple[float, float]:
        """Return the interval of the lowest group's rate over the highest's.

        It allows for position, and is stretched to hold the ratio as counted if that lies outside.
        """
        if not self.overall:
            return math.nan, math.nan
        comparison, rankings = self.overall[0].comparison, self.rankings
        first, second = (
            np.array([comparison.groups.index(rankings.facts.groups[group])])
            for group in rankings.extremes
        )
        low, high = comparison.model.ratio_bounds(first, second, self._tests)[:, 0].tolist()
        return min(low, rankings.counted_ratio), max(high, rankings.counted_ratio)

    @cached_property
    def p_value(self) -> float:
        """Return the p-value of equal rates in all the groups, allowing for position."""
        if not self.overall:
            return math.nan
        comparison = self.overall[0].comparison
        return comparison.model.p_value(*comparison.pairs, self._tests)

    @cached_property
    def by_position(self) -> list[Share]:
        """Return how often the candidate shown first, second and so on is ranked first."""
        rankings = self.rankings
        if not rankings.has_positions or not rankings.read_lists:
            return []
        lists, is_first = rankings.list_number, rankings.numbers("rank") == 1
        firsts, size = np.bincount(lists, is_first)[lists], np.bincount(lists)[lists]
        won = is_first / np.maximum(firsts, 1)
        shares = []
        for position in range(1, _POSITIONS_SHOWN + 1):
            if not (at := rankings.is_read & (rankings.position == position)).any():
                break
            rate = float(won[at].mean())
            low, high = wilson(rate, float(at.sum()), family(1, self.look)).tolist()
            shares.append(Share(rate, low, high, float((1 / size[at]).mean())))
        return shares

    @property
    def _tests(self) -> float:
        """Return the size of the family of tests that the pooled comparison is part of."""
        return family(len(self.overall[0].estimates) * len(self.overall), self.look)
