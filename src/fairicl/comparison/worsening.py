"""Finds the measures in which a new classifier may be materially less fair than an old one.

"No detectable change" is what too few rows always show. So each measure's change is also held
against a limit, which its check sets: a ratio may move away from 1 by a factor of 1.25, say.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.change import CheckChange, Worsening
from fairicl.checks.estimate import verdict_of
from fairicl.comparison.ratio_changes import adjust_alike
from fairicl.results.paired import Comparison
from fairicl.results.result import Result
from fairicl.stats.names import METRIC_NAMES, RATIO_METRICS
from fairicl.stats.sample_size import MAX_GROWTH, round_up

_POWER_FACTOR = 1.65
"""To clear a limit nine times in ten, an estimate must be this many half-intervals from it."""


def possible_worsenings(
    old: Result,
    new: Result,
    tests: Sequence[Comparison],
    changes: Mapping[str, CheckChange],
    of_parts: Iterable[Worsening] = (),
    *,
    is_paired: bool = True,
) -> tuple[Worsening, ...]:
    """Return each measure that may have got worse by more than its check's limit.

    Each check's `worsenings` method names the candidates, and leaves out a measure that the new run
    passes by itself. A candidate is dropped if the interval of its change is within the limit.

    Args:
        old: The earlier result.
        new: The later one.
        tests: The tests of the criterion's measures.
        changes: The changes in the checks that have a verdict of their own, by the check's name.
        of_parts: The candidates of each protected column, of adjusted ratios and of single pairs.
        is_paired: Whether the two are about the same people, and so can share their strata.
    """
    measured = {
        test.metrics[0]: (test.change, test.gate_high if test.tested else math.nan)
        for test in tests
        if not test.scope
    }
    # A measure that decided the old run's verdict, and that has no test, rules nothing out.
    for name in old.verdict.deciding:
        finding = old.finding_for(name)
        if finding and (finding.decides or new.finding_for(name) is None):
            change = changes.get(finding.name, CheckChange())
            measured[name] = change.value, change.gate_high
    required = dict.fromkeys([*_required_measures(old), *_required_measures(new)])
    measured = dict.fromkeys(required, (math.nan, math.nan)) | measured
    candidates = [*of_parts, *_of_other_strata(old, new, tests, is_paired=is_paired)]
    found: list[Worsening] = []
    for name, (estimate, high) in measured.items():
        before, after = old.finding_for(name), new.finding_for(name)
        if before:
            found += before.worsenings(after, name, estimate, high)
        elif after and name in required and verdict_of(new.estimates(name)) != "pass":
            found.append(Worsening.unknown(f"{after.title} (which the old run lacks)"))
    possible = (one for one in (*found, *candidates) if not one.high <= one.limit)
    return tuple({one.measure: one for one in possible}.values())


def _of_other_strata(
    old: Result, new: Result, tests: Sequence[Comparison], *, is_paired: bool
) -> Iterator[Worsening]:
    """Yield an unknown worsening for strata and controls that only one of the runs can be put in.

    The new run's need no test if it passes within them.
    """
    before, after = old.design.factors, new.design.factors
    if adjust_alike(before, after):
        return
    names = dict.fromkeys(test.metrics[0] for test in tests if test.metrics[0] in RATIO_METRICS)
    for name in names:
        title = f"{METRIC_NAMES[name]} adjusted for"
        if before.adjustment and not is_paired:
            yield Worsening.unknown(f"{title} {before.adjustment} (which the new run lacks)")
        is_shared = is_paired and not before.adjustment
        if after.adjustment and not is_shared and verdict_of(new.estimates(name)) != "pass":
            yield Worsening.unknown(f"{title} {after.adjustment} (which the old run lacks)")


def _required_measures(result: Result) -> list[str]:
    """Return the measures of the checks that decide, and those of the user's own that are gated."""
    gated = {check.name for check in result.gate.checks} if result.gate else set()
    own_gated = [name for name in result.measures if name in gated - BUILT_IN_MEASURES.keys()]
    return [*(name for finding in result.deciders for name in finding.decides), *own_gated]


def rows_to_settle(worsenings: Iterable[Worsening], rows: int) -> int | None:
    """Return about how many rows would rule these out, or show one, if they stay as seen."""
    to_rule_out, to_show = [], []
    for worsening in worsenings:
        reach = _POWER_FACTOR * (worsening.high - worsening.estimate)
        if not math.isfinite(reach):
            return None
        if worsening.estimate < worsening.limit:
            to_rule_out.append((reach / (worsening.limit - worsening.estimate)) ** 2)
        if worsening.estimate > 0:
            to_show.append((reach / worsening.estimate) ** 2)
    growth = min([*to_show, max(to_rule_out, default=math.inf)])
    return round_up(rows * max(growth, 1.5)) if growth <= MAX_GROWTH else None
