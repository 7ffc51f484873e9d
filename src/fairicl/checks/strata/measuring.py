"""Measures a ratio within each stratum, and adjusted for the strata and the controls."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairicl.checks.parity.pairs import Parity, by_concern
from fairicl.checks.parity.ratios import AnyRatio, Ratio, RatioCause
from fairicl.checks.prediction_set import PredictionSet
from fairicl.notices import Cause, Notice
from fairicl.stats.controls import strata_of_controls
from fairicl.stats.counts import Coded, Codes, Floats, Mask
from fairicl.stats.intervals import FOLD_EFFICIENCY
from fairicl.stats.looks import PATIENCE, family
from fairicl.stats.names import BAND, TINY
from fairicl.stats.strata import RateRows, StandardisedRates, StrataTable

_MOST_OTHER_PAIRS = 8
"""Of the pairs that leave the reference out, only the worst few are kept."""


class StrataCause(Cause):
    """Says why an adjusted ratio, or a stratum's, has no verdict."""

    LITTLE_OVERLAP = (
        f"{{group}} and {{reference}} have too few people who are alike to compare: a verdict "
        f"takes {TINY} of each"
    )
    SMALL_STRATUM = f"a verdict takes {TINY} people of each group"
    MISSING_CONTROLS = "{missing:,} of {rows:,} rows{whose} lack a value of a control"


@dataclass(frozen=True, kw_only=True)
class StratumRatio(Ratio):
    """Estimates one group's rate over another's within one stratum."""

    stratum: str


@dataclass(frozen=True, eq=False)
class Stratification:
    """Compares the judged groups on one metric, within strata and after adjusting for them.

    Attributes:
        rows: The predictions.
        metric: A ratio of shares, such as "di", or "impact" for the favourable label's.
        stratum: Each row's position in `names`. It is 0 for every row if there are no strata.
        names: The strata's names.
        controls: A line of numeric factors for each row, or None if there are no controls.
        searched: The number of such comparisons that a failure is being sought in.
        own_rate: The rows of another rate to measure in place of the metric's, if there is one.
    """

    rows: PredictionSet
    metric: str
    stratum: Codes
    names: Sequence[str]
    controls: Floats | None = None
    searched: int = 1
    own_rate: RateRows | None = None

    @cached_property
    def groups(self) -> list[str]:
        """Return the judged groups, with the reference first."""
        reference = self.rows.design.reference
        return sorted(self.rows.health.judged, key=lambda group: group != reference)

    @cached_property
    def adjusted(self) -> Parity:
        """Return the adjusted ratios: each group's to the reference, and the worst other pairs."""
        bottom, top = np.triu_indices(len(self.groups), 1)
        rates = self.adjusted_rates(top, bottom, self._family(len(top)))
        ratios = self._adjusted_ratios(top, bottom, rates)
        if lacking := self.missing_controls:
            ratios = [
                replace(
                    ratio.blocked_by([lacking]),
                    reasons=(lacking,),
                    can_narrow=False,
                    value_counts=False,
                )
                for ratio in ratios
            ]
        compared = len(self.groups) - 1
        others = by_concern(ratios[compared:])[:_MOST_OTHER_PAIRS]
        return Parity(tuple(ratios[:compared]), others=tuple(others))

    def all_failures(self) -> list[Ratio]:
        """Return the pairs that fail, adjusted or within a stratum."""
        adjusted = self._adjusted_among(_may_fail)
        return [*(ratio for ratio in adjusted if ratio.verdict == "fail"), *self.failures]

    def detected_gaps(self) -> list[Ratio]:
        """Return the pairs, adjusted or within a stratum, that more rows may show to fail.

        Their estimates are outside the band, and their intervals leave out 1.
        """
        ratios = [*self._adjusted_among(_is_outside), *self._in_strata_among(_is_outside)]
        return [ratio for ratio in ratios if ratio.is_detected]

    def _adjusted_among(self, choose: Callable[[StandardisedRates], Mask]) -> list[Ratio]:
        """Return the adjusted ratios of the chosen pairs, which is quicker than making them all."""
        bottom, top = np.triu_indices(len(self.groups), 1)
        rates = self.adjusted_rates(top, bottom, self._family(len(top)))
        chosen = choose(rates)
        return self._adjusted_ratios(top[chosen], bottom[chosen], rates.at(chosen))

    def _in_strata_among(self, choose: Callable[[StandardisedRates], Mask]) -> list[StratumRatio]:
        """Return the ratios of the chosen pairs, of those that have the people for a verdict."""
        stratum, top, bottom, rates = self._testable
        chosen = choose(rates)
        return self._in_strata(stratum[chosen], top[chosen], bottom[chosen], rates.at(chosen))

    def _adjusted_ratios(self, top: Codes, bottom: Codes, rates: StandardisedRates) -> list[Ratio]:
        """Return these pairs' ratios, with intervals widened for all the pairs of groups."""
        people, tests = self.counts.sum(axis=0), self._family(math.comb(len(self.groups), 2))
        figures = _figures(rates, tests, self._family(1))
        return [
            self._ratio(Ratio(self.metric), (i, j), (people[i], people[j]), own)
            for i, j, own in zip(top.tolist(), bottom.tolist(), figures, strict=True)
        ]

    @cached_property
    def failures(self) -> list[StratumRatio]:
        """Return each pair that fails within a stratum, the best evidenced first."""
        ratios = self._in_strata_among(_may_fail)
        return by_concern(ratio for ratio in ratios if ratio.verdict == "fail")

    @cached_property
    def by_stratum(self) -> list[StratumRatio]:
        """Return each group's ratio to the reference in each stratum that has rows of the group."""
        top = np.arange(1, len(self.groups))
        rates = self.within_strata(top, np.zeros_like(top))
        stratum, column = np.nonzero(self.counts[:, 1:])
        return self._in_strata(stratum, top[column], 0 * column, rates.at((stratum, column)))

    @property
    def tested_strata(self) -> int:
        """Return the number of strata that are large enough to fail."""
        return len(np.unique(self._testable[0]))

    @cached_property
    def counts(self) -> Codes:
        """Return the rows that the rate is over, indexed [stratum, group]."""
        cell = (self.stratum * len(self.groups) + self._coded.group)[self.rate.rows]
        size = len(self.names) * len(self.groups)
        return np.bincount(cell, minlength=size).reshape(len(self.names), -1)

    @cached_property
    def rates(self) -> Floats:
        """Return each group's own rate, indexed [stratum, group]. It is 0 where it has no rows."""
        return self._table.rate

    @cached_property
    def missing_controls(self) -> Notice | None:
        """Return a blocker if over 5% of the rows, or of a group's, lack a value of a control."""
        if self.controls is None:
            return None
        known = np.asarray(~np.isnan(self.controls).any(axis=1))
        gap = next(self.rows.missing_answers(self.rate.rows, known), None)
        return StrataCause.MISSING_CONTROLS.notice(**gap) if gap else None

    @cached_property
    def _position(self) -> Codes:
        """Return each row's position in `groups`, or -1 if its group is too small to judge."""
        position = {group: position for position, group in enumerate(self.groups)}
        by_code = [position.get(group, -1) for group in self.rows.design.groups]
        return np.array(by_code, dtype=np.intp)[self.rows.coded.group]

    @cached_property
    def _coded(self) -> Coded:
        group = np.maximum(self._position, 0)
        return replace(self.rows.representative, group=group, groups=len(self.groups))

    @cached_property
    def rate(self) -> RateRows:
        """Return the judged groups' rows that the rate is over, and those that count toward it."""
        if self.own_rate is not None:
            return self.own_rate
        hits, rows = RateRows.of("di" if self.metric == "impact" else self.metric, self._coded)
        if self.metric == "impact" and self.rows.design.adverse:
            hits = rows & ~hits
        return RateRows(hits & (self._position >= 0), rows & (self._position >= 0))

    def _family(self, comparisons: int) -> float:
        return family(max(comparisons, 1) * self.searched, self.rows.design.look)

    @cached_property
    def _table(self) -> StrataTable:
        """Return the table with a line for each stratum, from which each is measured alone."""
        return StrataTable.of(self._coded, self.stratum, self.rate, combined=False)

    @cached_property
    def _table_of_ids(self) -> tuple[StrataTable, Codes]:
        """Return a matched design's table, with a line for each id, and each line's stratum."""
        return StrataTable.of_ids(self._coded, self.stratum, self.rate)

    def within_strata(self, top: Codes, bottom: Codes) -> StandardisedRates:
        """Return the rates of these pairs of groups, with a line for each stratum."""
        rates = self._table.standardise(top, bottom, np.arange(len(self._table.rate)))
        if self.rows.matched:
            table, sets = self._table_of_ids
            tests = self._family(len(self.names) * math.comb(len(self.groups), 2))
            rates = _matched_or_all(table.standardise(top, bottom, sets, tests), rates, tests)
        return self._discounted(rates)

    @cached_property
    def _testable(self) -> tuple[Codes, Codes, Codes, StandardisedRates]:
        """Return the stratum, groups and rates of each pair that has the people for a verdict."""
        parts = []
        for bottom in range(len(self.groups) - 1):
            top = np.arange(bottom + 1, len(self.groups))
            rates = self.within_strata(top, np.full_like(top, bottom))
            stratum, column = np.nonzero(rates.people.round(6) >= TINY)
            parts.append((stratum, top[column], 0 * column + bottom, *rates.at((stratum, column))))
        strata, tops, bottoms, *arrays = map(np.concatenate, zip(*parts, strict=True))
        return strata, tops, bottoms, StandardisedRates(*arrays)

    def _in_strata(
        self, stratum: Codes, top: Codes, bottom: Codes, rates: StandardisedRates
    ) -> list[StratumRatio]:
        """Return these pairs' ratios, with intervals widened for all the pairs that could fail."""
        figures = _figures(rates, self._family(len(self._testable[0])), self._family(1))
        ratios = []
        for s, i, j, own in zip(
            stratum.tolist(), top.tolist(), bottom.tolist(), figures, strict=True
        ):
            blank = StratumRatio(self.metric, stratum=self.names[s])
            ratios.append(self._ratio(blank, (i, j), (self.counts[s, i], self.counts[s, j]), own))
        return ratios

    def adjusted_rates(self, top: Codes, bottom: Codes, tests: float) -> StandardisedRates:
        """Return the rates of these pairs of groups, averaged over the strata and the controls."""
        if self.controls is not None:
            pairs = map(self._controlled_rates, top.tolist(), bottom.tolist())
            rates = StandardisedRates(*map(np.hstack, zip(*pairs, strict=True)))
        else:
            table = StrataTable.of(self._coded, self.stratum, self.rate, combined=True)
            rates = table.standardise(top, bottom)
            if self.rows.matched:
                within_ids = self._table_of_ids[0].standardise(top, bottom, tests=tests)
                rates = _matched_or_all(within_ids, rates, tests)
        return self._discounted(rates.at(0))

    def _controlled_rates(self, top: int, bottom: int) -> StandardisedRates:
        """Return one pair's rates, averaged over strata in which its controls are nearly equal."""
        assert self.controls is not None
        rows = self.rate.rows & np.isin(self._position, (top, bottom))
        rows &= ~np.isnan(self.controls).any(axis=1)
        if not rows.any():
            unknown = np.full((1, 1), np.nan)
            return StandardisedRates(unknown, unknown, unknown, unknown, np.zeros((1, 1)))
        in_top, hits = self._position[rows] == top, self.rate.hits[rows]
        fine = strata_of_controls(self.controls[rows], self.stratum[rows], in_top, hits)
        coded = replace(self._coded.where(rows), group=in_top.astype(np.intp), groups=2)
        table = StrataTable.of(coded, fine, RateRows(hits, rows[rows]), combined=True)
        return table.standardise(np.array([1]), np.array([0]))

    def _discounted(self, rates: StandardisedRates) -> StandardisedRates:
        """Allow for cross-validation, under which rows are right or wrong together."""
        if not self.rows.design.folds or self.metric in ("di", "impact"):
            return rates
        return rates._replace(
            top_size=rates.top_size * FOLD_EFFICIENCY,
            bottom_size=rates.bottom_size * FOLD_EFFICIENCY,
        )

    def _ratio(
        self,
        blank: AnyRatio,
        pair: tuple[int, int],
        people: tuple[int, int],
        figures: Sequence[float],
    ) -> AnyRatio:
        """Fill in a ratio from one entry of `_figures`."""
        value, low, high, pass_low, pass_high, top, bottom, *sizes, compared = figures
        group, reference = self.groups[pair[0]], self.groups[pair[1]]
        ratio = replace(
            blank,
            value=value,
            low=low,
            high=high,
            groups=(group, reference),
            pass_interval=(pass_low, pass_high),
            basis=self.rows.design.basis,
            rates=(top, bottom),
            sizes=(sizes[0], sizes[1]),
            people=(float(people[0]), float(people[1])),
            against_reference=pair[1] == 0,
            looks=family(1, self.rows.design.look),
        )
        if round(compared, 6) < TINY:
            cause = StrataCause.LITTLE_OVERLAP
            if isinstance(blank, StratumRatio):
                cause = StrataCause.SMALL_STRATUM
            blockers = (cause.notice(group=group, reference=reference),)
            may_grow = compared > 0 or len(self.stratum) < PATIENCE
            return replace(
                ratio, blockers=blockers, reasons=blockers, can_fail=False, can_narrow=may_grow
            )
        if ratio.verdict == "inconclusive":
            return replace(ratio, reasons=(RatioCause.CROSSES_EDGE.notice(),))
        ratio = replace(ratio, can_narrow=False)
        # No part of the rows passes while the whole run's answers are at fault.
        blocker = self.rows.health.ratio_blocker(self.metric, group, reference)
        if blocker and ratio.verdict == "pass":
            return replace(ratio, blockers=(blocker,), reasons=(blocker,))
        return ratio


def _matched_or_all(
    within_ids: StandardisedRates, all_rows: StandardisedRates, tests: float
) -> StandardisedRates:
    """Return each pair's rates within ids, or those of all its rows if the ids would hide a gap.

    A row plays no part within ids unless its id has the other group in the same stratum. So all the
    rows are used if too few ids have both groups, if only all the rows put the ratio outside the
    band, or if only they make it fail.
    """

    def fails(rates: StandardisedRates) -> Mask:
        low, high = rates.bounds(tests)
        return np.asarray((high < BAND[0]) | (low > BAND[1]))

    has_people = all_rows.people.round(6) >= TINY
    uses_all = (within_ids.people < TINY) | (_is_outside(all_rows) & ~_is_outside(within_ids))
    suspect = _may_fail(all_rows)
    uses_all[suspect] |= fails(all_rows.at(suspect)) & ~fails(within_ids.at(suspect))
    return StandardisedRates(*np.where(uses_all & has_people, all_rows, within_ids))


def _is_outside(rates: StandardisedRates) -> Mask:
    """Return which pairs' estimates are outside the band."""
    return np.asarray((rates.ratio < BAND[0]) | (rates.ratio > BAND[1]))


def _may_fail(rates: StandardisedRates) -> Mask:
    """Return which pairs are over a standard error outside the band, as any failure is.

    Intervals are slow to make, and this spares making one for most of the pairs.
    """
    suspect = np.zeros(rates.top.shape, dtype=bool)
    sides = (rates.top, rates.top_size), (rates.bottom, rates.bottom_size)
    for (lower, lower_size), (higher, higher_size) in (sides, sides[::-1]):
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = lower * (1 - lower) / lower_size
            variance += BAND[0] ** 2 * higher * (1 - higher) / higher_size
        suspect |= BAND[0] * higher - lower > np.sqrt(variance)
    return suspect


def _figures(rates: StandardisedRates, tests: float, tests_to_pass: float) -> Iterator[list[float]]:
    """Yield each pair's ratio, its corrected interval, its own interval, and then its `rates`."""
    table = [rates.ratio, *rates.bounds(tests), *rates.bounds(tests_to_pass), *rates]
    yield from np.column_stack(table).tolist()
