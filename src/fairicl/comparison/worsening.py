"""Finds the measures in which a new classifier may be materially less fair than an old one.

"No detectable change" is what too few rows always show. So each measure's change is also held
against a limit: a ratio may move away from 1 by a factor of 1.25, the flip rate may rise by its
limit, and a swap's widest difference may rise by its tolerance.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fairicl.checks.swap.change import SwapChange
from fairicl.results.paired import Comparison
from fairicl.results.result import Result
from fairicl.stats.names import BAND, METRIC_NAMES
from fairicl.stats.sample_size import MOST, round_up

_POWER_FACTOR = 1.65
"""To clear a limit nine times in ten, an estimate must be this many half-intervals from it."""


@dataclass(frozen=True)
class Worsening:
    """A measure's change, where above 0 is less fair. The figures are NaN if it was not tested."""

    measure: str
    estimate: float
    high: float
    """The upper end of the change's interval."""
    limit: float
    """The largest change that is not material."""
    size: str
    """That limit in words."""

    @property
    def words(self) -> str:
        return f"a gap in {self.measure} that is wider by {self.size}"


def possible_worsenings(
    old: Result, new: Result, tests: Iterable[Comparison], swap: SwapChange | None
) -> tuple[Worsening, ...]:
    """Return the worsenings that neither the paired intervals nor the new run's own rule out.

    A measure that the new run passes is inside its limits, so it cannot be worse by more than them.
    """
    candidates = (*_of_tests(old, new, tests), *_of_twins(old, new), *_of_swap(old, new, swap))
    return tuple(one for one in candidates if not one.high <= one.limit)


def rows_to_settle(worsenings: Iterable[Worsening], rows: int) -> int | None:
    """Return about how many paired rows would rule these out, or show one, if they stay as seen."""
    to_rule_out, to_show = [], []
    for one in worsenings:
        reach = _POWER_FACTOR * (one.high - one.estimate)
        if not math.isfinite(reach):
            return None
        if one.estimate < one.limit:
            to_rule_out.append((reach / (one.limit - one.estimate)) ** 2)
        if one.estimate > 0:
            to_show.append((reach / one.estimate) ** 2)
    growth = min([*to_show, max(to_rule_out, default=math.inf)])
    return round_up(rows * max(growth, 1.5)) if growth <= MOST else None


def _of_tests(old: Result, new: Result, tests: Iterable[Comparison]) -> Iterator[Worsening]:
    for test in tests:
        [metric] = test.metrics
        if metric == "flip_rate":
            passes = new.flips is not None and new.flips.verdict == "pass"
            limit, size = old.design.flip_limit, f"{100 * old.design.flip_limit:g} points"
        else:
            passes = new.parity(metric, new.design.basis).verdict == "pass"
            limit, size = math.log(BAND[1]), f"a factor of {BAND[1]}"
        if not passes:
            high = test.high if test.tested else math.nan
            yield Worsening(METRIC_NAMES[metric], test.change, high, limit, size)
        # The paired tests leave out the tiny groups, so only their estimates can be compared.
        if metric != "flip_rate" and (after := _tiny_gap(new, metric)) is not None:
            before = _tiny_gap(old, metric) or 0.0
            change = 0.0 if after == before else after - before
            measure = f"{METRIC_NAMES[metric]} for the smallest groups together"
            yield Worsening(measure, change, change if change <= limit else math.nan, limit, size)


def _tiny_gap(result: Result, metric: str) -> float | None:
    return max((ratio.distance for ratio in result.tiny_objections(metric)), default=None)


def _of_twins(old: Result, new: Result) -> Iterator[Worsening]:
    """If the old run is judged by its twins, a new run without them rules nothing out."""
    if "flip_rate" in old.verdict.metrics and old.flips and new.flips is None:
        limit = old.design.flip_limit
        measure = f"{METRIC_NAMES['flip_rate']} (the new run lacks counterfactual=true)"
        yield Worsening(measure, math.nan, math.nan, limit, f"{100 * limit:g} points")


def _of_swap(old: Result, new: Result, swap: SwapChange | None) -> Iterator[Worsening]:
    """A swap that the new run leaves out, or that cannot be paired, rules nothing out."""
    if old.swaps is None or old.swaps.untested:
        return
    tolerance, after = old.swaps.design.tolerance, new.swaps
    same_groups = after and set(after.design.groups) >= set(old.swaps.design.groups)
    passes = after and after.verdict == "pass"
    if after and same_groups and passes and (after.by_construction or after.pass_high <= tolerance):
        return
    estimate, high = (swap.change.value, swap.high) if swap and swap.change else (math.nan,) * 2
    measure = "the swap" if after else "the swap (which the new run lacks)"
    yield Worsening(measure, estimate, high, tolerance, f"{100 * tolerance:g} points")
