"""Tests the change in a criterion's ratios wherever a verdict would judge them.

A verdict needs a pass from each protected column, both as it is and adjusted for any strata and
controls. So each of those has its own test, and a gate must rule out a worsening in each. A single
stratum or intersection only must not fail. So it matters here only if it fails in the new run, and
then an extreme gap elsewhere cannot hide it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fairicl.checks.attributes.finding import ATTRIBUTES, AttributesFinding
from fairicl.checks.change import Worsening
from fairicl.checks.formats import ratio_text
from fairicl.checks.parity.change import material_worsening
from fairicl.checks.strata.measuring import Stratification
from fairicl.checks.strata.ratios import StrataRatios, stratified_metrics
from fairicl.comparison.pairs_of_groups import NamedPairs, PairsOfGroups
from fairicl.results.assessment import conclude
from fairicl.results.paired import Comparison, compare
from fairicl.results.result import Result
from fairicl.stats.design import Factors
from fairicl.stats.gap_change import GapChanges, gaps
from fairicl.stats.looks import Look, family
from fairicl.stats.names import METRIC_NAMES, RATIO_METRICS
from fairicl.stats.overlap import strictest_look
from fairicl.stats.strata import StandardisedRates


@dataclass(frozen=True, eq=False)
class Grouping:
    """Holds two results with their rows grouped in the same way, such as by sex.

    Attributes:
        old: The old result.
        new: The new result.
        is_paired: Whether they share their people, so that the paired test applies.
        is_aligned: Whether, moreover, neither has a row that the other lacks.
    """

    old: Result
    new: Result
    is_paired: bool = False
    is_aligned: bool = False

    @property
    def look(self) -> Look | None:
        """Return the interim analysis to allow for, if either run could stop early."""
        return strictest_look([self.old.design, self.new.design])

    def by_attribute(self) -> "list[Grouping]":
        """Return a grouping for each protected column, or none if there is only one column."""
        columns = zip(attribute_results(self.old), attribute_results(self.new), strict=False)
        return [replace(self, old=old, new=new) for old, new in columns]

    def pairs(self, metric: str, *, adjusted: bool) -> PairsOfGroups:
        """Return one metric for the pairs of groups, as it is or adjusted."""
        old, new = (
            StrataRatios(result).of(metric)
            if adjusted
            else Stratification(result, metric, np.zeros_like(result.coded.group), [""])
            for result in (self.old, self.new)
        )
        return PairsOfGroups(old, new, self.is_aligned, self.look)


class RatioChanges(NamedTuple):
    """Holds what changed in the criterion's measures.

    Attributes:
        tests: The tests, not yet corrected for their number.
        worsenings: The possible worsenings that those of the whole groups' own findings leave out.
        breakage: A clause that names a single pair of groups that fails and has got worse, if any.
    """

    tests: Sequence[Comparison]
    worsenings: Sequence[Worsening]
    breakage: str


def attribute_results(result: Result) -> list[Result]:
    """Return the result that each protected column would have alone, if there are several."""
    finding = result.findings.get(ATTRIBUTES)
    if not isinstance(finding, AttributesFinding):
        return []
    return [conclude(one.rows, one.findings) for one in finding.attributes]


def adjust_alike(old: Factors, new: Factors) -> bool:
    """Return whether two runs have the same column of strata, and the same controls."""

    def columns(factors: Factors) -> tuple[str, set[str]]:
        return factors.by.casefold(), {name.casefold() for name in factors.controls}

    return columns(old) == columns(new)


def ratio_changes(
    whole: Grouping, parts: Sequence[Grouping], *, for_gate: bool = True
) -> RatioChanges:
    """Test each of the old run's criterion's measures, for the whole groups and for their parts.

    Args:
        whole: The two results, whose groups are intersections if several columns are protected.
        parts: The same results for each protected column, if there are several.
        for_gate: Whether the paired tests need their cautious upper ends.
    """
    tester = _Tester(for_gate)
    for name in _tested_measures(whole.old, whole.new):
        for grouping in [whole, *parts] if name in RATIO_METRICS else [whole]:
            tester.add(grouping, name, is_part=grouping is not whole)
    worsenings, breakage = _single_pairs(tester.single_pairs, whole.look)
    return RatioChanges(tester.tests, [*tester.worsenings, *worsenings], breakage)


def _tested_measures(old: Result, new: Result) -> tuple[str, ...]:
    """Return the criterion's measures or, if either run lacks them, disparate impact."""
    if not old.design.has_groups:
        return ()
    names = old.verdict.metrics
    both_measure = old.finding_for(names[0]) and new.finding_for(names[0])
    lack_labels = old.measures[names[0]].needs_labels and not old.labelled
    return names if both_measure and not lack_labels else ("di",)


@dataclass
class _Tester:
    """Collects the tests, the possible worsenings and the single pairs of several groupings."""

    for_gate: bool
    tests: list[Comparison] = field(default_factory=list)
    worsenings: list[Worsening] = field(default_factory=list)
    single_pairs: list[tuple[str, NamedPairs]] = field(default_factory=list)

    def add(self, grouping: Grouping, name: str, *, is_part: bool) -> None:
        """Test one measure in one grouping: over all its rows, adjusted, and pair by pair."""
        old, new = grouping.old, grouping.new
        has_pairs = name in stratified_metrics(labelled=old.labelled and new.labelled)
        pooled = grouping.pairs(name, adjusted=False) if has_pairs else None
        if grouping.is_paired:
            test = compare(old, new, name, basis=old.design.basis, for_gate=self.for_gate)
        else:
            test = _gap_test(grouping, name, pooled)
        if is_part:
            test = self._add_attribute(grouping, test)
        self.tests.append(test)
        if pooled:
            self._add_single_pairs(name, pooled, "")
        if pooled and grouping.old.design.factors.adjustment:
            self._add_adjusted(grouping, name, test.attribute)

    def _add_attribute(self, grouping: Grouping, test: Comparison) -> Comparison:
        """Add one protected column's possible worsenings, and return its test with its name."""
        [name] = test.metrics
        old, new = grouping.old.finding_for(name), grouping.new.finding_for(name)
        assert old and new
        high = test.gate_high if test.tested else math.nan
        self.worsenings += old.worsenings(new, name, test.change, high)
        basis = grouping.old.design.basis
        figures = test.figures or (old.tested_figure(name, basis), new.tested_figure(name, basis))
        return replace(test, attribute=grouping.old.design.attribute, figures=figures)

    def _add_adjusted(self, grouping: Grouping, name: str, attribute: str) -> None:
        """Add the adjusted ratio's test, and the pairs within each stratum."""
        design = grouping.old.design
        factors = design.factors
        if not adjust_alike(factors, grouping.new.design.factors):
            return
        pairs = grouping.pairs(name, adjusted=True)
        self._add_single_pairs(name, pairs, f" adjusted for {factors.adjustment}")
        if factors.by:
            column = grouping.new.design.factors.period or factors.by
            self.single_pairs.append((name, pairs.in_strata(column)))
        if design.attributes:
            return  # The intersections only must not fail, which their single pairs cover.
        test = _gap_test(grouping, name, pairs)
        test = replace(test, attribute=attribute, adjustment=factors.adjustment)
        self.tests.append(test)
        if pairs.new.adjusted.verdict != "pass":
            lacks_controls = pairs.old.missing_controls or pairs.new.missing_controls
            high = test.gate_high if test.tested and not lacks_controls else math.nan
            title = METRIC_NAMES[name] + test.scope
            self.worsenings.append(material_worsening(title, test.change, high))

    def _add_single_pairs(self, name: str, pairs: PairsOfGroups, adjustment: str) -> None:
        """Add the single pairs of groups, unless there is only one pair, which has its own test."""
        if len(pairs.new.groups) > 2 or pairs.new.rows.design.attributes:
            changes, names = pairs.single_pairs()
            names = [pair + adjustment for pair in names]
            self.single_pairs.append((name, NamedPairs(changes, names)))


def _gap_test(grouping: Grouping, name: str, pairs: PairsOfGroups | None) -> Comparison:
    """Test the change in a metric's widest gap, from the two runs' own rates."""
    old, new = grouping.old, grouping.new
    rows = min(int(result.coded.answered.sum()) for result in (old, new))
    test = Comparison((name,), rows, look=grouping.look)
    if pairs is None:
        title = old.measures[name].title.removeprefix("the ")
        lacks_labels = old.measures[name].needs_labels and not new.labelled
        why = "needs true labels in both runs" if lacks_labels else "has no unpaired test"
        return replace(test, note=f"the {title} {why}")
    change = pairs.overall.widest_change(grouping.look)
    if change is None:
        return replace(test, note=f"too few rows to compare the {METRIC_NAMES[name]}")
    common = pairs.overall.at(pairs.overall.testable)
    test = replace(
        test,
        **change._asdict(),
        p_adjusted=change.p_value,
        figures=(_widest_ratio(common.before), _widest_ratio(common.after)),
    )
    if old.degenerate or new.degenerate:
        # One label for everyone makes every measure look fair, which is no gain in fairness.
        note = "one run is degenerate, so its figures say nothing about fairness"
        return replace(test, p_value=math.nan, p_adjusted=math.nan, note=note)
    return test


def _widest_ratio(rates: StandardisedRates) -> str:
    """Return the ratio of the only pair or, of several, the lowest rate over the highest."""
    widest = rates.at(int(gaps(rates).argmax()))
    if len(rates.top) > 1 and widest.top > widest.bottom:
        widest = widest._replace(top=widest.bottom, bottom=widest.top)
    return ratio_text(float(widest.ratio))


def _single_pairs(
    all_pairs: Sequence[tuple[str, NamedPairs]], look: Look | None
) -> tuple[list[Worsening], str]:
    """Return the possible worsenings of the single pairs that now fail, and a clause on the worst.

    A pair has got worse only if that is shown with Bonferroni's correction for all the pairs that
    could have failed. The clause is empty if none has.
    """
    tests = family(max(sum(len(pairs.names) for _, pairs in all_pairs), 1), look)
    worsenings, surest, clause = [], 0.0, ""
    for name, (changes, names) in _failing(all_pairs, look):
        highest = np.where(changes.testable, changes.highest_rise(family(1, look)), np.inf)
        worst = int(highest.argmax())
        title = f"{METRIC_NAMES[name]} of {names[worst]}"
        worsenings.append(material_worsening(title, changes.rise[worst], highest[worst]))
        least = np.where(changes.testable, -changes.backwards.highest_rise(tests), 0)
        if least.max() > surest:
            worst, surest = int(least.argmax()), least.max()
            clause = _went_from(f"{METRIC_NAMES[name]} of {names[worst]}", changes.at(worst))
    return worsenings, clause


def _failing(
    all_pairs: Sequence[tuple[str, NamedPairs]], look: Look | None
) -> Iterator[tuple[str, NamedPairs]]:
    """Yield, of each set of pairs, those that fail in the new run and whose decisions differ."""
    for name, (changes, names) in all_pairs:
        if names:
            fails = changes.fails_after(family(len(names), look)) & ~changes.unchanged
            if positions := np.flatnonzero(fails).tolist():
                yield name, NamedPairs(changes.at(fails), [names[n] for n in positions])


def _went_from(title: str, pair: GapChanges) -> str:
    before, after = (ratio_text(float(rates.ratio)) for rates in (pair.before, pair.after))
    return f"the {title} went from {before} to {after}, which fails"
