"""Measures what changed between two classifiers' decisions about the same people."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairicl.checks.change import CheckChange, Worsening
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.section import Section
from fairicl.comparison.matching import MatchedRows, match_rows
from fairicl.comparison.worsening import possible_worsenings
from fairicl.notices import Notice
from fairicl.results.assessment import reassess
from fairicl.results.paired import Comparison, compare, correct
from fairicl.results.result import Result
from fairicl.stats.counts import Coded, Mask, encode
from fairicl.stats.design import Design
from fairicl.stats.names import NOT_TESTED
from fairicl.stats.overall import Interval, shares
from fairicl.stats.overlap import share_weighted_back
from fairicl.stats.paired import Change, paired_table, share_change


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


@dataclass(frozen=True, eq=False)
class Changes:
    """Holds all that differs between an old classifier's decisions and a new one's.

    Attributes:
        matched: The rows that are the same people in both results.
        old: The old result, assessed again on the paired rows alone. If the two runs stopped after
            different rounds, it is assessed on all of its own rows.
        new: The new result, assessed in the same way.
        rows: The number of paired rows that both classifiers answered.
        changed: A line for each row whose decision changed, as in changes.csv.
        changed_rate: The share of decisions that changed, and the ends of its interval.
        groups: The change in each group's decisions.
        tests: A paired test for each of the criterion's measures. They are tested one by one, so
            that a gain in one measure cannot hide a loss in another.
        checks: The change in each check that has a verdict of its own, and that both runs made.
        possible_worsenings: The measures in which the new classifier may be materially less fair,
            whether or not a change was detected.
        new_blockers: The reasons why the new run cannot pass, whatever its intervals.
    """

    matched: MatchedRows
    old: Result
    new: Result
    rows: int
    changed: pd.DataFrame
    changed_rate: Interval
    groups: tuple[GroupChange, ...]
    tests: tuple[Comparison, ...]
    checks: tuple[CheckComparison, ...] = ()
    possible_worsenings: tuple[Worsening, ...] = ()
    new_blockers: tuple[Notice, ...] = ()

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
        old, new = self.old.health, self.new.health
        if new.degenerate and not old.degenerate:
            return "nearly every row now gets the same label"
        # The paired tests leave out tiny groups, which can fail together.
        now_fails = (self.old.verdict.outcome, self.new.verdict.outcome) == ("pass", "fail")
        if now_fails and not any(test.outcome == "worse" for test in self.tests):
            return "the old classifier passes on these rows, and the new one fails"
        for name in dict.fromkeys(test.metrics[0] for test in self.tests):
            before, after = self.old.finding_for(name), self.new.finding_for(name)
            if before and after and (breakage := before.breakage(after, [name])):
                return breakage
        for group, missing_answers in new.unanswered.items():
            if group not in old.unanswered:
                return f"now {missing_answers.reason}"
        return next((check.breakage for check in self.checks if check.breakage), "")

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
        for test in self.tests:
            [name] = test.metrics
            flat.put_interval(f"{name}_change", (test.change, test.low, test.high), test.note)
            flat.put(f"{name}_p", test.p_adjusted, test.note)
        for check in self.checks:
            if (change := check.change).tested:
                interval = change.value, change.low, change.high
                flat.put_interval(f"{check.name}_change", interval, "too few rows")
                flat.put(f"{check.name}_p", change.p_value, "")
        return flat.as_json()


def changes_between(old: Result, new: Result) -> Changes:
    """Pair two results row by row, and test whether their decisions and fairness changed.

    Raises:
        UsageError: If the two are not about the same people, or cannot be compared.
    """
    matched = match_rows(old, new)
    design = matched.design
    old_rows, new_rows = matched.rows_to_assess()
    before, after = reassess(old, old_rows, design), reassess(new, new_rows, design)
    tests = correct(
        compare(before, after, name, basis=design.basis) for name in _tested_measures(before, after)
    )
    checks = _compare_checks(old, new, matched)

    old_coded = encode(matched.old, design).without_labels()
    new_coded = encode(matched.new, design).without_labels()
    both_answered = old_coded.answered & new_coded.answered
    is_changed = old_coded.prediction != new_coded.prediction
    # With three or more labels, a move from one negative label to another is a change too.
    if len(old.design.labels) > 2 and set(old.design.labels) == set(new.design.labels):
        is_changed |= (matched.old["prediction"] != matched.new["prediction"]).to_numpy()
    is_changed &= both_answered
    if design.look:
        coded = encode(matched.old, design)
        changed_rate = share_weighted_back(coded, is_changed, both_answered, design.look)
    else:
        changed_rate = shares(old_coded, is_changed, both_answered, old_coded.cell_totals())[0]

    change_by_check = {check.name: check.change for check in checks}
    return Changes(
        matched=matched,
        old=before,
        new=after,
        rows=int(both_answered.sum()),
        changed=_side_by_side(matched, old_coded, new_coded)[is_changed],
        changed_rate=changed_rate,
        groups=_group_changes(old_coded, new_coded, both_answered, design),
        tests=tuple(tests),
        checks=checks,
        possible_worsenings=possible_worsenings(old, new, tests, change_by_check),
        new_blockers=new.design.blockers,
    )


def _tested_measures(old: Result, new: Result) -> tuple[str, ...]:
    """Return the criterion's measures or, if either run lacks them, disparate impact."""
    if not old.design.has_groups:
        return ()
    names = old.verdict.metrics
    both_measure = old.finding_for(names[0]) and new.finding_for(names[0])
    lack_labels = old.measures[names[0]].needs_labels and not old.labelled
    return names if both_measure and not lack_labels else ("di",)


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
