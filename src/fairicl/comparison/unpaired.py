"""Measures how fairness differs between two runs or audits of different people."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.comparison.changes import CheckComparison, FairnessChange
from fairicl.comparison.matching import check_same_positive
from fairicl.comparison.ratio_changes import (
    Grouping,
    adjust_alike,
    attribute_results,
    ratio_changes,
)
from fairicl.comparison.worsening import possible_worsenings
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.results.paired import Comparison, correct
from fairicl.results.result import Result
from fairicl.stats.names import RATIO_METRICS, TINY
from fairicl.stats.overall import Interval
from fairicl.stats.reasons import HealthCause
from fairicl.words import counted, few

_MISSED_GROUP_ROWS = 3 * TINY
"""A group that would have this many rows, at its old share, is not too small to judge by chance."""


class RateChange(NamedTuple):
    """Holds one group's answered rows and its selection rate, in the old run and in the new."""

    group: str
    rows: tuple[int, int]
    before: Interval
    after: Interval

    @property
    def change(self) -> Interval:
        """Return the change in the rate, with Newcombe's interval for independent rates."""
        (old, old_low, old_high), (new, new_low, new_high) = self.before, self.after
        down = math.hypot(new - new_low, old_high - old)
        up = math.hypot(new_high - new, old - old_low)
        return Interval(new - old, new - old - down, new - old + up)


@dataclass(frozen=True, eq=False, kw_only=True)
class UnpairedChanges(FairnessChange):
    """Holds the change in fairness between two sets of people, and in each group's rate.

    Attributes:
        groups: The rates of the groups that both runs have, and that either can judge.
        only_old: The judged groups that only the old run has.
        only_new: Those that only the new run has.
    """

    groups: tuple[RateChange, ...]
    only_old: tuple[str, ...]
    only_new: tuple[str, ...]

    def rows_text(self, rows: int) -> str:
        """Return a number of rows in the smaller run, for a sentence."""
        return f"{counted(rows, self.design.unit)} in the smaller run"

    @property
    def metrics(self) -> dict[str, Any]:
        """Return the contents of the comparison's metrics.json."""
        flat = FlatMetrics({"format": 2, "verdict": self.verdict, "paired_by": None})
        for role, result in (("old", self.old), ("new", self.new)):
            flat.values[f"{role}_rows"] = int(result.coded.answered.sum())
        flat.update(self._test_metrics())
        flat.values["groups"] = {group.group: _group_metrics(group) for group in self.groups}
        return flat.as_json()


def _group_metrics(group: RateChange) -> dict[str, Any]:
    flat, reason = FlatMetrics(), "the group has no answered rows"
    flat.values |= {"old_rows": group.rows[0], "new_rows": group.rows[1]}
    flat.put("old_rate", group.before.value, reason)
    flat.put("new_rate", group.after.value, reason)
    flat.put_interval("rate_change", group.change, reason)
    return flat.as_json()


def unpaired_changes(old: Result, new: Result) -> UnpairedChanges:
    """Test whether fairness differs between two results that are about different people.

    Each result keeps its own weights, ids and sampling design.

    Raises:
        UsageError: If the two do not have the same groups, or the same positive label.
    """
    check_same_positive(old, new)
    # The groups of a ranking belong to its candidates, and its own check compares them.
    of_lists = old.design.of_lists
    if not of_lists:
        _check_same_groups(old, new)
    whole = Grouping(old, new)
    parts = whole.by_attribute()
    ratios = ratio_changes(whole, parts)
    tests = correct(ratios.tests)
    checks = tuple(
        CheckComparison(
            finding.name,
            finding.title,
            finding.unpaired_change_to(new_finding),
            finding.breakage(new_finding, finding.decides),
        )
        for finding in old.deciders
        if (new_finding := new.findings.get(finding.name))
    )
    worsenings = possible_worsenings(old, new, tests, {}, ratios.worsenings, is_paired=False)
    names = [test.metrics[0] for test in tests if test.metrics[0] in RATIO_METRICS]
    return UnpairedChanges(
        old=old,
        new=new,
        design=old.design,
        rows=min(int(result.coded.answered.sum()) for result in (old, new)),
        tests=tuple(tests),
        checks=checks,
        plainly_worse=_breakage(old, new, tests, ratios.breakage),
        possible_worsenings=worsenings,
        new_blockers=(*_faults(new, names), *_missed_groups([whole, *parts])),
        # Faults can make the old run look less fair than it was, which a new pass does not need.
        old_blockers=() if new.verdict.outcome == "pass" else _faults(old, names),
        groups=tuple(
            rates for one in parts or [whole] if not of_lists for rates in _group_rates(one)
        ),
        only_old=tuple(g for one in parts or [whole] for g in _only_in(one.old, one.new)),
        only_new=tuple(g for one in parts or [whole] for g in _only_in(one.new, one.old)),
    )


def _check_same_groups(old: Result, new: Result) -> None:
    """Raise `UsageError` unless the results share two groups of each protected column."""
    if not (old.design.has_groups and new.design.has_groups):
        raise UsageError(
            "--unpaired compares the rows' own groups, and one of the two has none. Make both "
            "with --protected or data.protected."
        )
    before, after = attribute_results(old) or [old], attribute_results(new) or [new]
    if len(before) != len(after) or any(
        len(_spellings(first).keys() & _spellings(second).keys()) < 2
        for first, second in zip(before, after, strict=True)
    ):
        raise UsageError(
            f"The two have different groups: {few(old.design.groups, 4)} by "
            f"{old.design.attribute}, and {few(new.design.groups, 4)} by {new.design.attribute}. "
            "Make both with the same protected columns, in the same order and with the same "
            "values and cut points."
        )


def _spellings(result: Result) -> dict[str, str]:
    """Return a result's groups by their names in lower case, in which two files may agree."""
    return {group.casefold(): group for group in result.design.groups}


def _only_in(result: Result, other: Result) -> list[str]:
    """Return the groups that one result judges and the other does not have."""
    others = _spellings(other)
    return [group for group in result.health.judged if group.casefold() not in others]


def _breakage(old: Result, new: Result, tests: list[Comparison], of_single_pairs: str) -> str:
    """Return a clause if the new run is plainly worse, whatever the tests show."""
    if new.degenerate and not old.degenerate:
        return "nearly every row now gets the same label"
    if any(test.outcome == "worse" for test in tests):
        return ""
    if of_single_pairs:
        return of_single_pairs
    judged_alike = old.verdict.deciding == new.verdict.deciding and adjust_alike(
        old.design.factors, new.design.factors
    )
    if judged_alike and (old.verdict.outcome, new.verdict.outcome) == ("pass", "fail"):
        return "the old run passes, and the new one fails"
    return ""


def _faults(result: Result, metrics: list[str]) -> tuple[Notice, ...]:
    """Return the faults in a run's rows or answers that may have biased these ratios.

    Paired rows show what became of each person. Unpaired rows do not, so a run that has stopped
    answering for the people whom it would turn down looks fairer than it is.
    """
    faults = list(result.design.blockers)
    for one in attribute_results(result) or [result]:
        for metric in dict.fromkeys(metrics):
            blocker = one.health.ratio_blocker(metric, *one.health.judged)
            for ratio in one.findings_for(metric)[0].estimates_of(metric, one.design.basis):
                blocker = blocker or next(filter(_could_reverse, ratio.blockers), None)
            faults += [blocker] if blocker else []
    return tuple({fault.code: fault for fault in reversed(faults)}.values())[::-1]


def _could_reverse(blocker: Notice) -> bool:
    return blocker.code == HealthCause.COULD_REVERSE.code


def _missed_groups(groupings: list[Grouping]) -> Iterator[Notice]:
    """Yield a blocker if a group that was well represented is now too small to judge."""
    missed = []
    for grouping in groupings:
        old, new = grouping.old, grouping.new
        judged = {group.casefold() for group in new.health.judged}
        growth = len(new.predictions) / len(old.predictions)
        missed += [
            group
            for group in old.health.judged
            if group.casefold() not in judged
            and old.counts[group].rows * growth >= _MISSED_GROUP_ROWS
        ]
    if missed:
        yield Notice.blocker(
            "missed_groups",
            f"there are too few rows to judge {few(missed, 3)}, of whom the old run had many",
            fix="Check that both spell the groups alike, and that no rows were left out.",
        )


def _group_rates(grouping: Grouping) -> Iterator[RateChange]:
    """Yield the selection rates of each group that both results have, and that either judges."""
    old, new = grouping.old, grouping.new
    spellings = _spellings(new)
    for group in old.design.groups:
        in_new = group if group in new.counts else spellings.get(group.casefold())
        if in_new and (group in old.health.judged or in_new in new.health.judged):
            rows = old.counts[group].answered, new.counts[in_new].answered
            yield RateChange(group, rows, _rate(old, group), _rate(new, in_new))


def _rate(result: Result, group: str) -> Interval:
    """Return a group's selection rate, on the basis that the result's verdict has."""
    coded = result.coded
    known = coded.answered & (coded.group == result.design.groups.index(group))
    as_sampled, in_population = result.share(known & (coded.prediction == 1), known)
    return in_population if result.design.basis == "population" else as_sampled
