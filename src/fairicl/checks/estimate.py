"""An estimate is one figure with its interval and its limits. One rule gives every verdict."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self, TypeVar

from fairicl.checks.formats import NOTHING, percent, ratio_text
from fairicl.notices import Notice
from fairicl.stats.names import VerdictWord, combine

Scale = Literal["ratio", "share", "number"]
Limits = tuple[float, float]

NO_LIMITS: Limits = (-math.inf, math.inf)
_ROUNDING = 1e-12
"""Keeps a ratio of exactly four fifths inside its limits, however the division was rounded."""
BY_CONCERN = ("fail", "inconclusive", "pass")
"""The verdicts, from the worst to the best."""


@dataclass(frozen=True)
class Estimate:
    """Holds one figure that a check measured, its 95% interval, and the range that passes.

    An undefined figure is `math.nan`, and is inconclusive.

    Attributes:
        name: The measure that this estimates, such as "di". Several estimates may share a name,
            one for each pair of groups, say. The measure then passes only if they all do.
        value: The figure itself.
        low: The lower end of the interval.
        high: The upper end. If the measure has several estimates, the interval must be widened
            for their number, because one of them is enough to fail it.
        limits: The least and the greatest value that pass.
        scale: How the figure is printed and plotted. A share is printed as a percentage.
        groups: The groups that the figure compares, if any.
        pass_interval: A narrower interval that decides a pass, if there is one. A pass needs
            every estimate, so it needs no correction for their number.
        blockers: The reasons why the estimate cannot pass, whatever its interval.
        can_fail: False if the estimate rests on too few people for even a failure to be believed.
        can_narrow: Whether more rows could settle it. `until=verdict` asks for more only if so.
        value_counts: False if not even a gate that is not strict may go by the value.
        untested: True if the check could not have found a fault. That fails any gate on it.
    """

    name: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    limits: Limits = NO_LIMITS
    _: KW_ONLY
    scale: Scale = "number"
    groups: tuple[str, ...] = ()
    pass_interval: Limits | None = None
    blockers: tuple[Notice, ...] = ()
    can_fail: bool = True
    can_narrow: bool = True
    value_counts: bool = True
    untested: bool = False

    @property
    def verdict(self) -> VerdictWord:
        """Return "pass" if the interval is inside the limits, and "fail" if it is wholly outside.

        Anything else is "inconclusive", and so is a pass that has a blocker.
        """
        least, most = self.limits
        if self.can_fail and (self.high < least - _ROUNDING or self.low > most + _ROUNDING):
            return "fail"
        if self.interval_is_inside and not self.blockers and not self.untested:
            return "pass"
        return "inconclusive"

    @property
    def interval_is_inside(self) -> bool:
        """Return whether the interval that decides a pass is wholly inside the limits."""
        return all(map(self.is_inside, self.pass_interval or (self.low, self.high)))

    @property
    def passes_only_uncorrected(self) -> bool:
        """Return whether the estimate passes although its wider interval crosses a limit."""
        crosses = not (self.is_inside(self.low) and self.is_inside(self.high))
        return self.verdict == "pass" and crosses

    def is_inside(self, value: float) -> bool:
        """Return whether a value is inside the limits. An undefined value is not."""
        return self.limits[0] - _ROUNDING <= value <= self.limits[1] + _ROUNDING

    def held_to(self, limits: Limits) -> Self:
        """Return the estimate with other limits, such as those that a gate sets."""
        return replace(self, limits=limits, can_narrow=not math.isnan(self.high))

    def blocked_by(self, notices: Iterable[Notice]) -> Self:
        """Return the estimate with these further blockers."""
        return replace(self, blockers=(*self.blockers, *notices))

    @property
    def pair(self) -> str:
        """Return the compared groups in words, such as "Female to Male"."""
        return " to ".join(self.groups)

    @property
    def interval_text(self) -> str:
        """Return the interval as "0.71 to 0.93", or "" if it is undefined."""
        ends = format_on_scale(self.low, self.scale), format_on_scale(self.high, self.scale)
        return "" if NOTHING in ends else " to ".join(ends)

    @property
    def text(self) -> str:
        """Return the value and its interval, for a sentence."""
        if math.isnan(self.value):
            return "undefined"
        value = format_on_scale(self.value, self.scale)
        return f"{value} (95% interval {self.interval_text})" if self.interval_text else value

    @property
    def limits_text(self) -> str:
        """Return the range that passes in words, such as "at most 5.0%"."""
        least, most = (format_on_scale(limit, self.scale) for limit in self.limits)
        if math.isinf(self.limits[0]):
            return f"at most {most}"
        return f"at least {least}" if math.isinf(self.limits[1]) else f"{least} to {most}"


AnyEstimate = TypeVar("AnyEstimate", bound=Estimate)


def format_on_scale(value: float | None, scale: Scale) -> str:
    """Format a value as a ratio, a percentage or a plain number."""
    if value is None or math.isnan(value):
        return NOTHING
    if scale == "ratio":
        return ratio_text(value)
    return percent(value) if scale == "share" else f"{value:.4g}"


def verdict_of(estimates: Iterable[Estimate]) -> VerdictWord:
    """Return the verdict of several estimates: one failure fails them, and all must pass."""
    return combine(estimate.verdict for estimate in estimates)


def most_concerning(estimates: Iterable[AnyEstimate]) -> AnyEstimate:
    """Return the first estimate that fails, or else the first that is inconclusive."""
    return min(estimates, key=lambda estimate: BY_CONCERN.index(estimate.verdict))
