"""What changed between two classifiers' decisions about the same people."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairicl.checks.change import CheckChange, Worsening
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.comparison.matching import Matched, match
from fairicl.comparison.worsening import possible_worsenings
from fairicl.notices import Notice
from fairicl.results.assessment import reassess
from fairicl.results.paired import Comparison, compare, correct
from fairicl.results.result import Result
from fairicl.stats.counts import encode
from fairicl.stats.names import NOT_TESTED
from fairicl.stats.overall import Interval, shares
from fairicl.stats.overlap import share_weighted_back
from fairicl.stats.paired import Change, paired_table, share_change


@dataclass(frozen=True)
class GroupChange:
    group: str
    rows: int
    gained: int
    """Rows that are positive now, and were not."""
    lost: int
    rate: Change


@dataclass(frozen=True)
class CheckComparison:
    """Holds the change in one check that has a verdict of its own.

    `breakage` is a clause that says how the new run is plainly worse, if it is.
    """

    name: str
    title: str
    change: CheckChange
    breakage: str


@dataclass(frozen=True, eq=False)
class Changes:
    matched: Matched
    old: Result
    new: Result
    """Each judged on the paired rows alone, or on all of its own if the two stopped apart."""
    rows: int
    """Paired, and answered in both."""
    changed: pd.DataFrame
    changed_rate: Interval
    groups: tuple[GroupChange, ...]
    tests: tuple[Comparison, ...]
    """One for each of the criterion's metrics, so that a gain in one hides no loss in another."""
    checks: tuple[CheckComparison, ...] = ()
    """One for each check that has a verdict of its own, and that both runs made."""
    possible_worsenings: tuple[Worsening, ...] = ()
    """The measures in which the new classifier may be materially less fair, detected or not."""
    new_blockers: tuple[Notice, ...] = ()
    """Why the new run cannot pass, whatever its intervals."""

    @property
    def verdict(self) -> str:
        outcomes: set[str] = {test.outcome for test in self.tests if test.tested}
        outcomes |= {check.change.outcome for check in self.checks if check.change.tested}
        if "worse" in outcomes or self.broken:
            return "worse"
        return "better" if "better" in outcomes else next(iter(outcomes), NOT_TESTED)

    @property
    def broken(self) -> str:
        """How the new classifier is plainly worse, whatever the paired tests show."""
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
        for group, gap in new.unanswered.items():
            if group not in old.unanswered:
                return f"now {gap.reason}"
        return next((check.breakage for check in self.checks if check.breakage), "")

    @property
    def metrics(self) -> dict[str, Any]:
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
    matched = match(old, new)
    design = matched.design
    frames = [matched.old, matched.new]
    if matched.rest:
        frames = [
            pd.concat(pair, ignore_index=True) for pair in zip(frames, matched.rest, strict=True)
        ]
    before, after = reassess(old, frames[0], design), reassess(new, frames[1], design)
    first, second = (encode(rows, design).without_labels() for rows in (matched.old, matched.new))
    both = first.answered & second.answered
    moved = first.prediction != second.prediction
    if len(old.design.labels) > 2 and set(old.design.labels) == set(new.design.labels):
        moved |= (matched.old["prediction"] != matched.new["prediction"]).to_numpy()
    moved &= both

    table = paired_table(first, first.prediction, second.prediction, both)[:, 0]
    counts = (
        both,
        both & (second.prediction > first.prediction),
        both & (second.prediction < first.prediction),
    )
    sizes = np.column_stack([first.cell_sizes(rows)[:, 0] for rows in counts]).tolist()
    groups = tuple(
        GroupChange(name, rows, gained, lost, share_change(paired, design.look))
        for name, (rows, gained, lost), paired in zip(design.groups, sizes, table, strict=True)
    )
    tests = correct(
        compare(before, after, name, basis=design.basis) for name in _tested_measures(before, after)
    )

    directions = np.array(["to negative", "same side", "to positive"])
    changed = matched.old.filter(["row_id", "person", "group", "label"]).assign(
        old=matched.old["prediction"],
        new=matched.new["prediction"],
        direction=directions[np.clip(second.prediction - first.prediction, -1, 1) + 1],
    )
    rate = shares(first, moved, both, first.cell_totals())[0]
    if design.look:
        rate = share_weighted_back(encode(matched.old, design), moved, both, design.look)
    checks = tuple(
        CheckComparison(
            finding.name,
            finding.title,
            finding.change_to(successor, old_ids=matched.old_ids),
            finding.breakage(successor, finding.decides),
        )
        for finding in old.deciders
        if (successor := new.findings.get(finding.name))
    )
    by_name = {check.name: check.change for check in checks}
    return Changes(
        matched=matched,
        old=before,
        new=after,
        rows=int(both.sum()),
        changed=changed[moved],
        changed_rate=rate,
        groups=groups,
        tests=tuple(tests),
        checks=checks,
        possible_worsenings=possible_worsenings(old, new, tests, by_name),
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
