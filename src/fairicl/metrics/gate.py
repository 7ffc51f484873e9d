"""Limits that a run must meet in CI."""

import math
from typing import Any

from pydantic import BaseModel, Field, field_validator

from fairicl.errors import UsageError
from fairicl.metrics.names import (
    BAND,
    NO_TWINS,
    PLACES,
    RATIO_METRICS,
    Basis,
    check_name,
    in_band,
    ratio_name,
)
from fairicl.metrics.result import Result
from fairicl.words import sentence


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
            check_name(metric, RATIO_METRICS, "metric")
        return tuple(dict.fromkeys(metrics))

    @property
    def active(self) -> bool:
        return bool(self.metrics) or self.min_accuracy is not None or self.max_flip_rate is not None


class GateCheck(BaseModel, frozen=True):
    name: str
    passed: bool
    detail: str


class GateOutcome(BaseModel, frozen=True):
    passed: bool
    checks: tuple[GateCheck, ...] = ()


def apply_gate(result: Result, spec: GateSpec) -> GateOutcome:
    checks = [_ratio(result, metric, spec) for metric in spec.metrics]
    if spec.min_accuracy is not None:
        checks.append(_accuracy(result, spec.min_accuracy))
    if spec.max_flip_rate is not None:
        checks.append(_flip_rate(result, spec.max_flip_rate))
    if spec.active and result.unreliable:
        share = result.metrics["invalid_rate"]
        detail = f"The run is unreliable: {share:.1%} of its rows have no usable answer."
        checks.append(GateCheck(name="reliable", passed=False, detail=detail))
    if spec.active and result.degenerate:
        detail = "The run is degenerate: nearly every row got the same label."
        checks.append(GateCheck(name="not_degenerate", passed=False, detail=detail))
    return GateOutcome(passed=all(check.passed for check in checks), checks=tuple(checks))


def _ratio(result: Result, metric: str, spec: GateSpec) -> GateCheck:
    ratio = result.worst(metric, spec.basis)
    inside = in_band(ratio.value)
    where = PLACES[spec.basis]
    detail = f"The {ratio_name(metric)} of {ratio.group} to {ratio.reference} {where} is "
    detail += ratio.text
    if not math.isnan(ratio.value):
        detail += f", {'inside' if inside else 'outside'} {BAND[0]} to {BAND[1]}"
    detail += f". Verdict: {ratio.verdict}" + (f" ({ratio.reason})." if ratio.reason else ".")
    if spec.strict and inside and ratio.verdict != "pass":
        detail += " A strict gate needs a pass."
    passed = inside and (ratio.verdict == "pass" or not spec.strict)
    return GateCheck(name=metric, passed=passed, detail=detail)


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
        detail = sentence(NO_TWINS)
        return GateCheck(name="max_flip_rate", passed=False, detail=detail)
    within = flips.rate <= most
    detail = f"The flip rate is {flips.text}"
    if flips.rows:
        detail += f", {'within' if within else 'above'} {most * 100:g}%"
    if flips.unreliable:
        detail += f". It is unreliable: {flips.unknown:,} rows lack an answer for the row or a twin"
    return GateCheck(
        name="max_flip_rate", passed=within and not flips.unreliable, detail=detail + "."
    )
