"""Measures what changed between two classifiers' decisions about the same people."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairicl.checks.attributes.finding import ATTRIBUTES, assess_attributes
from fairicl.checks.base import Assessor
from fairicl.checks.change import CheckChange, Worsening
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.rate_shift import RateShift, rate_shift, shift_metrics
from fairicl.checks.section import Section
from fairicl.checks.strata.finding import STRATA, assess_strata
from fairicl.comparison.matching import MatchedRows, match_rows
from fairicl.comparison.ratio_changes import Grouping, attribute_results, ratio_changes
from fairicl.comparison.worsening import possible_worsenings
from fairicl.notices import Notice
from fairicl.results.assessment import assess
from fairicl.results.paired import Comparison, correct
from fairicl.results.result import Result
from fairicl.stats.counts import Coded, Mask, encode
from fairicl.stats.design import Design
from fairicl.stats.names import NOT_TESTED
from fairicl.stats.overall import Interval, shares
from fairicl.stats.overlap import share_weighted_back
from fairicl.stats.paired import Change, paired_table, share_change
from fairicl.words import counted


@dataclass(frozen=True)
class GroupChange:
    """Holds the change in one group's decisions.

    Attributes:
        group: The group's name.
        rows: Its paired rows that both classifiers answered.
        gained: The rows that were negative and are now positive.
        lost: The rows that were positive and are now negative.
        rate: The change in its selection rate, with an interval.
    """

    group: str
    rows: int
    gained: int
    lost: int
    rate: Change


@dataclass(frozen=True)
class CheckComparison:
    """Holds the change in one check that has a verdict of its own.

    `breakage` is a clause that says how the new run is plainly worse, if it is. `section` sets
    the two runs' own figures side by side, if the check can.
    """

    name: str
    title: str
    change: CheckChange
    breakage: str
    section: Section | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FairnessChange(ABC):
    """Holds the change in fairness from an old run to a new one, whether paired or not.

    Attributes:
        old: The old result, on the rows that are compared.
        new: The new result, likewise.
        design: The design that names the labels and the groups.
        rows: The answered rows that the comparison rests on. If the runs are not paired, they are
            those of the smaller run.
        tests: A test for each of the criterion's measures: for the whole groups, for each
            protected column, and adjusted for any strata and controls. They are tested one by one,
            so that a gain in one cannot hide a loss in another.
        checks: The change in each check that has a verdict of its own, and that both runs made.
        plainly_worse: A clause that says how the new run is worse beyond those tests, if it is.
        possible_worsenings: The measures in which the new classifier may be materially less fair,
            whether or not a change was detected.
        new_blockers: The reasons why the new run cannot pass, whatever its intervals.
        old_blockers: The faults that make the old run unfit to measure the new one against.
    """

    old: Result
    new: Result
    design: Design
    rows: int
    tests: tuple[Comparison, ...]
    checks: tuple[CheckComparison, ...] = ()
    plainly_worse: str = ""
    possible_worsenings: tuple[Worsening, ...] = ()
    new_blockers: tuple[Notice, ...] = ()
    old_blockers: tuple[Notice, ...] = ()

    @property
    def verdict(self) -> str:
        """Return "worse", "better", "no detectable change" or "not tested".

        One measure that is worse makes the verdict "worse", however many others are better.
        """
        outcomes: set[str] = {test.outcome for test in self.tests if test.tested}
        outcomes |= {check.change.outcome for check in self.checks if check.change.tested}
        if "worse" in outcomes or self.breakage:
            return "worse"
        return "better" if "better" in outcomes else next(iter(outcomes), NOT_TESTED)

    @property
    def breakage(self) -> str:
        """Return a clause if the new classifier is plainly worse, whatever the tests show."""
        of_checks = (check.breakage for check in self.checks if check.breakage)
        return self.plainly_worse or next(of_checks, "")

    @cached_property
    def rate_shifts(self) -> list[RateShift]:
        """Return how the overall positive rate moved: for the rows, and for a check's variants.

        The variants come first if the rows have neither groups nor true labels.
        """
        of_rows = [shift] if (shift := rate_shift(self.old, self.new)) else []
        of_checks = [check.change.rates for check in self.checks if check.change.rates]
        if of_checks and shift and not shift.place:
            of_rows = [replace(shift, place="over the original rows")]
        if self.design.has_groups or self.old.labelled:
            return of_rows + of_checks
        return of_checks + of_rows

    @property
    def rates(self) -> RateShift | None:
        """Return the one of those to show beside the verdict, which is a large one if any is."""
        return max(self.rate_shifts, key=lambda shift: shift.is_large, default=None)

    @abstractmethod
    def rows_text(self, rows: int) -> str:
        """Return a number of rows of the kind that `rows` counts, for a sentence."""

    @property
    @abstractmethod
    def metrics(self) -> dict[str, Any]:
        """Return the contents of the comparison's metrics.json."""

    def _test_metrics(self) -> FlatMetrics:
        """Return the rates and each test's figures. A protected column's are under "attributes"."""
        flat = shift_metrics(self.old, self.new)
        by_attribute: dict[str, FlatMetrics] = {}
        for test in self.tests:
            own = by_attribute.setdefault(test.attribute, FlatMetrics()) if test.attribute else flat
            own.put_interval(f"{test.key}_change", (test.change, test.low, test.high), test.note)
            own.put(f"{test.key}_p", test.p_adjusted, test.note)
        for check in self.checks:
            if (change := check.change).tested:
                interval = change.value, change.low, change.high
                flat.put_interval(f"{check.name}_change", interval, "too few rows")
                flat.put(f"{check.name}_p", change.p_value, "")
            if rates := change.rates:
                flat.values[f"{check.name}_positive_rate_before"] = rates.before
                flat.values[f"{check.name}_positive_rate"] = rates.after
        if by_attribute:
            flat.values[ATTRIBUTES] = {name: own.as_json() for name, own in by_attribute.items()}
        return flat


@dataclass(frozen=True, eq=False, kw_only=True)
class Changes(FairnessChange):
    """Holds all that differs between an old classifier's decisions and a new one's.

    `old` and `new` are assessed again on the paired rows alone. If the two runs stopped after
    different rounds, each is assessed on all of its own rows.

    Attributes:
        matched: The rows that are the same people in both results.
        changed: A line for each row whose decision changed, as in changes.csv.
        changed_rate: The share of decisions that changed, and the ends of its interval.
        groups: The change in each group's decisions.
    """

    matched: MatchedRows
    changed: pd.DataFrame
    changed_rate: Interval
    groups: tuple[GroupChange, ...]

    def rows_text(self, rows: int) -> str:
        """Return a number of paired rows, for a sentence."""
        return counted(rows, f"paired {self.design.unit}")

    @property
    def metrics(self) -> dict[str, Any]:
        """Return the contents of the comparison's metrics.json."""
        flat, matched = FlatMetrics(), self.matched
        flat.values |= {
            "format": 1,
            "verdict": self.verdict,
            "rows": self.rows,
            "changed": len(self.changed),
            "to_positive": sum(group.gained for group in self.groups),
            "to_negative": sum(group.lost for group in self.groups),
            "paired_by": "id" if matched.by_id else "position",
            "unpaired": matched.only_old + matched.only_new + 2 * matched.mismatched,
            "unanswered": len(matched.old) - self.rows,
        }
        flat.put_interval("changed_rate", self.changed_rate, "no row has both answers")
        flat.update(self._test_metrics())
        return flat.as_json()


def changes_between(old: Result, new: Result, *, for_gate: bool = True) -> Changes:
    """Pair two results row by row, and test whether their decisions and fairness changed.

    Unless `for_gate`, the possible worsenings are left out, which saves time with many groups.

    Raises:
        UsageError: If the two are not about the same people, or cannot be compared.
    """
    matched = match_rows(old, new)
    design = matched.design
    whole = _on_paired_rows(old, new, matched)
    parts = _by_attribute(old, new, whole)
    ratios = ratio_changes(whole, parts, for_gate=for_gate)
    tests = correct(ratios.tests)
    checks = _compare_checks(old, new, matched)

    old_coded = encode(matched.old, design).without_labels()
    new_coded = encode(matched.new, design).without_labels()
    both_answered = old_coded.answered & new_coded.answered
    is_changed = old_coded.prediction != new_coded.prediction
    # With three or more labels, a move from one negative label to another is a change too.
    many_labels = len(old.design.labels) > 2 and set(old.design.labels) == set(new.design.labels)
    if many_labels or design.of_lists:
        is_changed |= (matched.old["prediction"] != matched.new["prediction"]).to_numpy()
    is_changed &= both_answered
    if design.look:
        coded = encode(matched.old, design)
        changed_rate = share_weighted_back(coded, is_changed, both_answered, design.look)
    else:
        changed_rate = shares(old_coded, is_changed, both_answered, old_coded.cell_totals())[0]

    worsenings: tuple[Worsening, ...] = ()
    if for_gate:
        change_by_check = {check.name: check.change for check in checks}
        worsenings = possible_worsenings(old, new, tests, change_by_check, ratios.worsenings)
    is_shown = any(test.outcome == "worse" for test in tests)
    return Changes(
        matched=matched,
        old=whole.old,
        new=whole.new,
        design=design,
        rows=int(both_answered.sum()),
        changed=_side_by_side(matched, old_coded, new_coded)[is_changed],
        changed_rate=changed_rate,
        groups=_group_changes(old_coded, new_coded, both_answered, design),
        tests=tuple(tests),
        checks=checks,
        plainly_worse=_breakage([whole, *parts], tests, "" if is_shown else ratios.breakage),
        possible_worsenings=worsenings,
        new_blockers=new.design.blockers,
    )


def _on_paired_rows(old: Result, new: Result, matched: MatchedRows) -> Grouping:
    """Assess both results again on their paired rows, under one design but with their own faults.

    Both get the checks of protected columns and of strata, which either may have lacked.
    """
    results = []
    for result, rows in zip((old, new), matched.rows_to_assess(), strict=True):
        assessors: dict[str, Assessor] = {
            name: one.on_rows for name, one in result.findings.items()
        }
        assessors.setdefault(ATTRIBUTES, assess_attributes)
        assessors.setdefault(STRATA, assess_strata)
        design = matched.design.model_copy(update={"blockers": result.design.blockers})
        results.append(assess(rows, design, assessors.values()))
    is_aligned = len(results[0].predictions) == len(results[1].predictions) == len(matched.old)
    return Grouping(results[0], results[1], is_paired=True, is_aligned=is_aligned)


def _by_attribute(old: Result, new: Result, whole: Grouping) -> list[Grouping]:
    """Return the paired results of each protected column, if there are several.

    A row that lacks one protected value is in no intersection, and still counts for the other
    columns. So if both results have kept such rows, each column's own rows are paired.
    """
    findings = [result.findings.get(ATTRIBUTES) for result in (old, new)]
    if not (all(findings) and any(finding and finding.observation for finding in findings)):
        return whole.by_attribute()
    columns = zip(attribute_results(old), attribute_results(new), strict=False)
    return [_on_paired_rows(first, second, match_rows(first, second)) for first, second in columns]


def _breakage(groupings: list[Grouping], tests: list[Comparison], of_single_pairs: str) -> str:
    """Return a clause if the new classifier is plainly worse, whatever the tests show.

    The first of the groupings is that of the whole groups.
    """
    old, new = groupings[0].old, groupings[0].new
    if new.degenerate and not old.degenerate:
        return "nearly every row now gets the same label"
    if of_single_pairs:
        return of_single_pairs
    # The paired tests leave out tiny groups, which can fail together.
    now_fails = (old.verdict.outcome, new.verdict.outcome) == ("pass", "fail")
    if now_fails and not any(test.outcome == "worse" for test in tests):
        return "the old classifier passes on these rows, and the new one fails"
    for grouping in groupings:
        for name in dict.fromkeys(test.metrics[0] for test in tests):
            before, after = grouping.old.finding_for(name), grouping.new.finding_for(name)
            if before and after and (breakage := before.breakage(after, [name])):
                return breakage
        for group, missing_answers in grouping.new.health.unanswered.items():
            if group not in grouping.old.health.unanswered:
                return f"now {missing_answers.reason}"
    return ""


def _compare_checks(old: Result, new: Result, matched: MatchedRows) -> tuple[CheckComparison, ...]:
    """Test the change in each check that has a verdict of its own, and that both runs made."""
    return tuple(
        CheckComparison(
            name=finding.name,
            title=finding.title,
            change=finding.change_to(new_finding, old_ids=matched.old_ids),
            breakage=finding.breakage(new_finding, finding.decides),
            section=finding.change_section(new_finding),
        )
        for finding in old.deciders
        if (new_finding := new.findings.get(finding.name))
    )


def _side_by_side(matched: MatchedRows, old: Coded, new: Coded) -> pd.DataFrame:
    """Return a line for each paired row, with both decisions and the direction of the change."""
    directions = np.array(["to negative", "same side", "to positive"])
    return matched.old.filter(["row_id", "person", "group", "label"]).assign(
        old=matched.old["prediction"],
        new=matched.new["prediction"],
        direction=directions[np.clip(new.prediction - old.prediction, -1, 1) + 1],
    )


def _group_changes(
    old: Coded, new: Coded, both_answered: Mask, design: Design
) -> tuple[GroupChange, ...]:
    """Count each group's changes in both directions, and test the change in its selection rate."""

    def count_by_group(rows: Mask) -> list[int]:
        return list(old.cell_sizes(rows)[:, 0].tolist())

    answered = count_by_group(both_answered)
    gained = count_by_group(both_answered & (new.prediction > old.prediction))
    lost = count_by_group(both_answered & (new.prediction < old.prediction))
    tables = paired_table(old, old.prediction, new.prediction, both_answered)[:, 0]
    return tuple(
        GroupChange(name, answered[i], gained[i], lost[i], share_change(tables[i], design.look))
        for i, name in enumerate(design.groups)
    )
