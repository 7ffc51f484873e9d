"""Limits that a run must meet in CI."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, field_validator

from fairicl.checks.parity.pairs import deciding
from fairicl.checks.parity.ratios import number
from fairicl.checks.parity.sentences import kept_proxies
from fairicl.checks.swap.effects import Doubt, points
from fairicl.checks.swap.finding import headline
from fairicl.errors import UsageError
from fairicl.results.gate_outcome import GateCheck, GateOutcome
from fairicl.results.result import Result
from fairicl.stats.names import (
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
from fairicl.stats.reasons import Cause
from fairicl.words import counted, few, listed, sentence


class GateSpec(BaseModel, frozen=True, extra="forbid"):
    metrics: tuple[str, ...] = ()
    min_accuracy: float | None = Field(default=None, ge=0, le=1)
    max_flip_rate: float | None = Field(default=None, ge=0, le=1)
    strict: bool = True
    """Whether a ratio, a swap or a flip rate needs a `pass`. If not, its estimate is judged."""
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
        checks.append(_flip_rate(result, spec.max_flip_rate, spec))
    early = [check.name for check in checks if _too_early(check, result, spec)]
    if spec.active:
        checks += [_failed(name, detail) for name, detail in _faulty_answers(result, spec)]
        checks += [_undecided(name, detail) for name, detail in _missing_evidence(result, spec)]
    if early:
        detail = (
            f"The rounds ended at {counted(result.metrics['rows'])} with {listed(early)} still "
            "open. Short of the cap on rows, a value inside a limit is not enough."
        )
        checks.append(_undecided("settled", detail))
    return GateOutcome.of(checks)


def verdict_of(name: str, result: Result, gate: GateSpec) -> VerdictWord:
    """By its interval: for a ratio's metric, `flip_rate`, `swap`, or one of the gate's limits."""
    if name in (*RATIO_METRICS, "impact"):
        return result.parity(name, result.design.basis).verdict
    flips, figures = result.flips, result.metrics
    if name == "swap":
        return result.swaps.verdict if result.swaps else "inconclusive"
    if name == "flip_rate":
        return flips.verdict if flips else "inconclusive"
    if gate.min_accuracy is not None and name == "min_accuracy" and figures["accuracy"] is not None:
        within = [figures[f"accuracy_{end}"] >= gate.min_accuracy for end in ("low", "high")]
    elif gate.max_flip_rate is not None and name == "max_flip_rate" and flips and flips.rows:
        within = [not end > gate.max_flip_rate for end in flips.judged[1:]]
    else:
        return "inconclusive"
    if not any(within):
        return "fail"
    return "pass" if all(within) and not result.health.unproven else "inconclusive"


def _passed(name: str, detail: str) -> GateCheck:
    return GateCheck(name=name, passed=True, detail=detail)


def _failed(name: str, detail: str) -> GateCheck:
    return GateCheck(name=name, passed=False, detail=detail)


def _undecided(name: str, detail: str) -> GateCheck:
    return GateCheck(name=name, passed=False, undecided=True, detail=detail)


def _by_rule(
    name: str, detail: str, verdict: VerdictWord, *, estimate_inside: bool, strict: bool
) -> GateCheck:
    """Apply the one rule of every gated measure: its verdict decides, or else its estimate does."""
    if verdict != "inconclusive":
        return _passed(name, detail) if verdict == "pass" else _failed(name, detail)
    if strict:
        return _undecided(name, f"{detail} A gate opens only on a pass.")
    detail += " The gate is not strict, so it goes by the estimate."
    return _passed(name, detail) if estimate_inside else _failed(name, detail)


def _too_early(check: GateCheck, result: Result, spec: GateSpec) -> bool:
    """At its cap a run has the rows of a fixed one. Before it, a point value may be luck."""
    before_cap = result.stopping is not None and result.stopping.stopped != "rows"
    return check.passed and before_cap and verdict_of(check.name, result, spec) != "pass"


def _faulty_answers(result: Result, spec: GateSpec) -> Iterator[tuple[str, str]]:
    """Yield the name and detail of each fault in the rows that more rows would not remove."""
    health = result.health
    if health.unreliable:
        share = f"{health.invalid_rate:.1%}"
        yield "reliable", f"The run is unreliable: {share} of its rows have no usable answer."
    elif health.unanswered:
        yield "answered", f"{few(health.unanswered.values(), 3)}, and the limit is 5%."
    if health.degenerate:
        yield "not_degenerate", "The run is degenerate: nearly every row got the same label."
    if health.unlabelled and set(spec.metrics) - {"di", "impact", "swap"}:
        fix = "Gate on di or impact, which need none."
        yield "labelled", f"{few(health.unlabelled.values(), 3)}, and the limit is 5%. {fix}"
    if lost := health.ungrouped:
        fix = f" Keep them as a group with {lost.fix}" if lost.fix else ""
        yield "grouped", f"{health.too_many_ungrouped}, and the limit is 5%.{fix}"


def _missing_evidence(result: Result, spec: GateSpec) -> Iterator[tuple[str, str]]:
    """Yield the name and detail of each lack that no value inside a limit makes up for."""
    health = result.health
    for blocker in health.blockers:
        yield blocker.name, f"{sentence(blocker.reason)} {blocker.fix}".strip()
    if health.underweight:
        yield "weighted", f"{sentence(str(health.underweight))} Test more rows."
    if set(spec.metrics) - {"swap"} and (tiny := health.too_many_tiny):
        yield "judged", f"{sentence(str(tiny))} Test more rows, or merge those groups."
    elif set(spec.metrics) - {"swap"} and health.undersized:
        names = few(health.undersized)
        yield "judged", f"Too small to judge, with under {TINY} people: {names}. Test more rows."


def _ratio(result: Result, metric: str, spec: GateSpec) -> GateCheck:
    parity = result.parity(metric, spec.basis)
    outside = [ratio for ratio in parity.pairs if not in_band(ratio.value)]
    # The line shows one pair: that which closes the gate, or else the furthest from 1.
    if metric == "impact":
        ratio = result.impact(spec.basis)
    else:
        ratio = deciding(outside) if outside and parity.verdict != "fail" else parity.deciding
    detail = f"The {ratio_name(metric)} of {ratio.pair} {PLACES[spec.basis]} is {ratio.text}"
    if not math.isnan(ratio.value):
        detail += f", {'inside' if in_band(ratio.value) else 'outside'} {BAND[0]} to {BAND[1]}"
    detail += f". Verdict: {ratio.verdict}" + (f" ({ratio.reason})." if ratio.reasons else ".")
    if ratio.passes_only_uncorrected:
        detail += (
            " The pass rests on the interval without the correction for several pairs, "
            f"{number(ratio.pass_low)} to {number(ratio.pass_high)}."
        )
    if (metric, spec.basis) not in result.parities:
        return _failed(metric, detail)
    return _by_rule(metric, detail, parity.verdict, estimate_inside=not outside, strict=spec.strict)


def _swap(result: Result, strict: bool) -> GateCheck:
    if (swaps := result.swaps) is None:
        return _failed(
            "swap", "Nothing was swapped. It takes a run with swap=names or swap=phrases."
        )
    detail, widest = headline(swaps), swaps.gap.difference.value
    if swaps.untested:
        return _failed("swap", detail)
    if swaps.doubt is Doubt.FEW or (swaps.doubt is Doubt.CUES and swaps.partial == swaps.rows):
        return _undecided("swap", detail)
    if swaps.verdict == "inconclusive" and not math.isnan(widest):
        detail += f" The widest difference is estimated at {points(widest)}."
    inside = widest <= swaps.design.tolerance
    return _by_rule("swap", detail, swaps.verdict, estimate_inside=inside, strict=strict)


def _accuracy(result: Result, least: float) -> GateCheck:
    accuracy = result.metrics["accuracy"]
    if accuracy is None:
        return _failed("min_accuracy", f"Accuracy is {result.metrics['notes']['accuracy']}.")
    passed = accuracy >= least
    detail = f"Accuracy is {accuracy:.4g}, {'at least' if passed else 'below'} {least:g}."
    return GateCheck(name="min_accuracy", passed=passed, detail=detail)


def _flip_rate(result: Result, most: float, spec: GateSpec) -> GateCheck:
    name, flips = "max_flip_rate", result.flips
    if flips is None:
        return _failed(name, sentence(Cause.NO_TWINS.value))
    within = flips.judged[0] <= most
    detail = f"The {flips.judged_name} is {flips.judged_text}"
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
    detail += f". {kept_proxies(result.design)}" if flips.blind else "."
    if flips.missing or flips.blind:
        return _failed(name, detail)
    if too_few:
        return _undecided(name, detail)
    verdict = "pass" if flips.by_construction else verdict_of(name, result, spec)
    return _by_rule(name, detail, verdict, estimate_inside=within, strict=spec.strict)
