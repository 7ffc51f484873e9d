"""Gathers all that some rankings show: the estimates with their verdicts, and position's effect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairicl.checks.estimate import Estimate, most_concerning, verdict_of
from fairicl.checks.ranking.blockers import UNTESTED, RankCause, doubts, faults
from fairicl.checks.ranking.measuring import RANK, Comparison, Rankings
from fairicl.notices import Notice
from fairicl.stats.intervals import wilson
from fairicl.stats.looks import Look, family
from fairicl.stats.names import BAND, TINY

_POSITIONS_SHOWN = 20


class Compared(NamedTuple):
    """Holds a comparison of the groups, and its estimates with the lowest ratio first."""

    comparison: Comparison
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
        overall: The comparisons on all the lists, the pooled one first. Each must pass.
        strata: The comparisons within strata. They need not pass, but none may fail.
        blockers: The reasons why the ranking cannot pass, the gravest first.
    """

    rankings: Rankings
    look: Look | None
    overall: Sequence[Compared]
    strata: Sequence[Compared]
    blockers: tuple[Notice, ...]

    @classmethod
    def of(
        cls, rankings: Rankings, look: Look | None, data_blockers: Sequence[Notice] = ()
    ) -> "RankEffects":
        """Measure some rankings. `data_blockers` are faults that were found in reading the data."""
        pooled = rankings.pooled
        on_all = [pooled, *rankings.further_comparisons()] if pooled else []
        in_strata = list(rankings.strata()) if pooled else []
        overall = [Compared(one, one.estimates(len(on_all), look)) for one in on_all]
        strata = [Compared(one, one.estimates(len(in_strata), look)) for one in in_strata]
        blockers = [*faults(rankings), *data_blockers]
        if overall and all(e.interval_is_inside for one in overall for e in one.estimates):
            blockers += doubts(rankings, look)
        return cls(rankings, look, overall, strata, tuple(blockers))

    def is_blocked_by(self, *causes: RankCause) -> bool:
        """Return whether any of these causes keeps the ranking from passing."""
        return not {cause.code for cause in causes}.isdisjoint(one.code for one in self.blockers)

    @cached_property
    def judged(self) -> list[tuple[Comparison, Estimate]]:
        """Return the estimates that the verdict rests on, each with its comparison."""
        rankings, untested = self.rankings, self.is_blocked_by(*UNTESTED)
        people = dict(zip(rankings.facts.groups, rankings.people(rankings.is_read), strict=True))
        failing = [one for one in self.strata if verdict_of(one.estimates) == "fail"]
        judged = []
        for comparison, estimates in (*self.overall, *failing):
            for estimate in estimates:
                has_people = min(people[group] for group in estimate.groups) >= TINY
                estimate = replace(
                    estimate,
                    blockers=self.blockers,
                    can_fail=has_people or bool(rankings.facts.noun),
                    can_narrow=not untested,
                    value_counts=not self.blockers,
                    untested=untested,
                )
                if not comparison.stratum or estimate.verdict == "fail":
                    judged.append((comparison, estimate))
        return judged

    @property
    def estimates(self) -> list[Estimate]:
        """Return the estimates that the verdict rests on, or an undefined one if there are none."""
        missing = Estimate(RANK.name, limits=BAND, scale="ratio", can_narrow=False, untested=True)
        return [estimate for _, estimate in self.judged] or [missing.blocked_by(self.blockers)]

    @property
    def leading(self) -> tuple[Comparison, Estimate] | None:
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
