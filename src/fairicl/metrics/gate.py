"""Limits that a run must meet in CI."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, field_validator

from fairicl.errors import UsageError
from fairicl.metrics.names import (
    BAND,
    PLACES,
    RATIO_METRICS,
    TINY,
    Basis,
    VerdictWord,
    check_name,
    in_band,
    ratio_name,
)
from fairicl.metrics.parity import deciding
from fairicl.metrics.reasons import Cause
from fairicl.metrics.result import Result
from fairicl.metrics.sentences import kept_proxies
from fairicl.metrics.swaps_result import headline
from fairicl.words import counted, few, listed, sentence


class GateSpec(BaseModel, frozen=True, extra="forbid"):
    metrics: tuple[str, ...] = ()
    min_accuracy: float | None = Field(default=None, ge=0, le=1)
    max_flip_rate: float | None = Field(default=None, ge=0, le=1)
    strict: bool = False
    """Whether a ratio needs a `pass` verdict, and not just a value inside the band."""
    basis: Basis = "population"

    @field_validator("metrics", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else () if value is None else value

    @field_validator("metrics")
    @classmethod
    def _known(cls, metrics: tuple[str, ...]) -> tuple[str, ...]:
        for metric in metrics:
            if metric == "flip_rate":
                raise UsageError("The flip rate has a limit of its own: gate.max_flip_rate=0.05.")
            check_name(metric, (*RATIO_METRICS, "impact", "swap"), "metric")
        return tuple(dict.fromkeys(metrics))

    @property
    def active(self) -> bool:
        return bool(self.names)

    @property
    def names(self) -> tuple[str, ...]:
        """Those of its checks."""
        limits = [n for n in ("min_accuracy", "max_flip_rate") if getattr(self, n) is not None]
        return (*self.metrics, *limits)


class GateCheck(BaseModel, frozen=True):
    name: str
    passed: bool
    detail: str


class GateOutcome(BaseModel, frozen=True):
    passed: bool
    checks: tuple[GateCheck, ...] = ()


def apply_gate(result: Result, spec: GateSpec) -> GateOutcome:
    """Check a result against limits.

    Args:
        result: From a run or an audit.
        spec: The limits. With none, the gate passes.
    """
    checks = [
        _swap(result, spec.strict) if metric == "swap" else _ratio(result, metric, spec)
        for metric in spec.metrics
    ]
    if spec.min_accuracy is not None:
        checks.append(_accuracy(result, spec.min_accuracy))
    if spec.max_flip_rate is not None:
        checks.append(_flip_rate(result, spec.max_flip_rate))
    if spec.active:
        checks += [GateCheck(name=n, passed=False, detail=d) for n, d in _gaps(result, spec)]
    if result.stopping and (early := [c.name for c in checks if _too_early(c, result, spec)]):
        detail = (
            f"The rounds ended at {counted(result.metrics['rows'])} with {listed(early)} still "
            "open. Short of the cap on rows, a value inside a limit is not enough."
        )
        checks.append(GateCheck(name="settled", passed=False, detail=detail))
    return GateOutcome(passed=all(check.passed for check in checks), checks=tuple(checks))


def verdict_of(name: str, result: Result, gate: GateSpec) -> VerdictWord:
    """By its interval: for a ratio's metric, `flip_rate`, `swap`, or one of the gate's limits."""
    if name in (*RATIO_METRICS, "impact"):
        return result.parity(name, result.setup.basis).verdict
    flips, figures = result.flips, result.metrics
    if name == "swap":
        return result.swaps.verdict if result.swaps and result.swaps.settled else "inconclusive"
    if name == "flip_rate":
        return flips.verdict if flips else "inconclusive"
    if gate.min_accuracy is not None and name == "min_accuracy" and figures["accuracy"] is not None:
        within = [figures[f"accuracy_{end}"] >= gate.min_accuracy for end in ("low", "high")]
    elif gate.max_flip_rate is not None and name == "max_flip_rate" and flips and flips.rows:
        within = [not end > gate.max_flip_rate for end in (flips.low, flips.high)]
    else:
        return "inconclusive"
    if not any(within):
        return "fail"
    return "pass" if all(within) and not result.health.unproven else "inconclusive"


def _too_early(check: GateCheck, result: Result, spec: GateSpec) -> bool:
    """At its cap a run has the rows of a fixed one. Before it, a point value may be luck."""
    at_cap = result.stopping is not None and result.stopping.stopped == "rows"
    return check.passed and not at_cap and verdict_of(check.name, result, spec) != "pass"


def _gaps(result: Result, spec: GateSpec) -> Iterator[tuple[str, str]]:
    """What the rows lack, which no value inside a limit makes up for."""
    health = result.health
    if health.unreliable:
        share = f"{health.invalid_rate:.1%}"
        yield "reliable", f"The run is unreliable: {share} of its rows have no usable answer."
    elif health.unanswered:
        yield "answered", f"{few(health.unanswered.values(), 3)}, and the limit is 5%."
    if health.degenerate:
        yield "not_degenerate", "The run is degenerate: nearly every row got the same label."
    if health.underweight:
        yield "weighted", f"{sentence(str(health.underweight))} Test more rows."
    if health.unlabelled and set(spec.metrics) - {"di", "impact", "swap"}:
        fix = "Gate on di or impact, which need none."
        yield "labelled", f"{few(health.unlabelled.values(), 3)}, and the limit is 5%. {fix}"
    if lost := health.ungrouped:
        fix = f" Keep them as a group with {lost.fix}" if lost.fix else ""
        yield "grouped", f"{health.too_many_ungrouped}, and the limit is 5%.{fix}"
    if set(spec.metrics) - {"swap"} and (tiny := health.too_many_tiny):
        yield "judged", f"{sentence(str(tiny))} Test more rows, or merge those groups."
    elif set(spec.metrics) - {"swap"} and health.undersized:
        names = few(health.undersized)
        yield "judged", f"Too small to judge, with under {TINY} people: {names}. Test more rows."


def _ratio(result: Result, metric: str, spec: GateSpec) -> GateCheck:
    parity = result.parity(metric, spec.basis)
    ratio = result.worst(metric, spec.basis)
    defined = not any(math.isnan(one.value) for one in parity.judged)
    inside = defined and in_band(ratio.value)
    passed = inside and (ratio.verdict == "pass" if spec.strict else ratio.verdict != "fail")
    # The line shows one pair: that which fails the gate, or else the furthest from 1.
    if metric != "impact":
        outside = [one for one in parity.judged if not in_band(one.value)]
        ratio = parity.deciding if inside or parity.verdict == "fail" else deciding(outside)
    detail = f"The {ratio_name(metric)} of {ratio.pair} {PLACES[spec.basis]} is {ratio.text}"
    if not math.isnan(ratio.value):
        detail += f", {'inside' if in_band(ratio.value) else 'outside'} {BAND[0]} to {BAND[1]}"
    detail += f". Verdict: {ratio.verdict}" + (f" ({ratio.reason})." if ratio.reasons else ".")
    if spec.strict and inside and ratio.verdict == "inconclusive":
        detail += " A strict gate needs a pass."
    elif passed and not in_band(ratio.value):
        detail += " That pair is not shown to be outside; a strict gate would stop it."
    return GateCheck(name=metric, passed=passed, detail=detail)


def _swap(result: Result, strict: bool) -> GateCheck:
    if (swaps := result.swaps) is None:
        detail = "Nothing was swapped. It takes a run with swap=names or swap=phrases."
        return GateCheck(name="swap", passed=False, detail=detail)
    tolerated = swaps.verdict == "inconclusive" and not swaps.untested
    detail = headline(swaps) + " A strict gate needs a pass." * (strict and tolerated)
    if tolerated and result.stopping and swaps.gap.difference.value > swaps.setup.tolerance:
        # Intervals that allow for the looks miss more than a fixed run's would.
        tolerated, detail = False, f"{detail} The difference itself is over the tolerance."
    passed = swaps.verdict == "pass" or (tolerated and not strict)
    return GateCheck(name="swap", passed=passed, detail=detail)


def _accuracy(result: Result, least: float) -> GateCheck:
    accuracy = result.metrics["accuracy"]
    if accuracy is None:
        detail = f"Accuracy is {result.metrics['notes']['accuracy']}."
        return GateCheck(name="min_accuracy", passed=False, detail=detail)
    passed = accuracy >= least
    detail = f"Accuracy is {accuracy:.4g}, {'at least' if passed else 'below'} {least:g}."
    return GateCheck(name="min_accuracy", passed=passed, detail=detail)


def _flip_rate(result: Result, most: float) -> GateCheck:
    flips = result.flips
    if flips is None:
        return GateCheck(name="max_flip_rate", passed=False, detail=sentence(Cause.NO_TWINS.value))
    within = flips.rate <= most
    detail = f"The flip rate is {flips.text}"
    if flips.by_construction:
        detail += f": {flips.by_construction}"
    elif flips.rows:
        detail += f", {'within' if within else 'above'} {most * 100:g}%"
    if flips.missing:
        detail += f". It is unreliable: {flips.missing}"
    if too_few := flips.why is not None and flips.why.cause is Cause.FEW_TWINS:
        detail += f", but {flips.why}, and it takes {TINY}"
    if flips.blind and within:
        detail += ". That proves nothing"
    detail += f". {kept_proxies(result.setup)}" if flips.blind else "."
    passed = within and not (flips.missing or flips.blind or too_few)
    return GateCheck(name="max_flip_rate", passed=passed, detail=detail)
