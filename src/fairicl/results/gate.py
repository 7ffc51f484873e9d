"""A gate holds a run's estimates to limits, so that CI can act on the outcome."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field, field_validator

from fairicl.checks.attributes.finding import groupings
from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.estimate import Estimate, Limits, verdict_of
from fairicl.checks.measure import Measure
from fairicl.errors import UsageError
from fairicl.results.gate_outcome import GateCheck, GateOutcome
from fairicl.results.result import Result
from fairicl.stats.health import Health
from fairicl.stats.names import TINY, Basis, VerdictWord, check_name
from fairicl.words import counted, few, listed, sentence

_BY_GATE_KEY = {m.gate_key: m for m in BUILT_IN_MEASURES.values() if m.gate_key}


class GateSpec(BaseModel, frozen=True, extra="forbid"):
    """Holds the `gate` settings. With none of the first three, there is no gate.

    Attributes:
        metrics: The measures that must pass, such as `[di,tpr]`. docs/verdicts.md#metrics lists the
            ratios. A check of your own is gated by its name.
        min_accuracy: The lowest accuracy that passes. It is compared with the accuracy as measured,
            and not with its interval.
        max_flip_rate: The highest flip rate that passes. Setting it turns on the test of
            `counterfactual=true`, which at least doubles the requests.
        strict: Whether each measure needs the verdict `pass`. If this is false, an inconclusive
            measure gets through when its estimate is inside the limit, which is a much weaker test.
        basis: Whether ratios are judged after reweighting to the whole table (`population`), or as
            they are in the test rows (`sample`).
    """

    metrics: tuple[str, ...] = ()
    min_accuracy: float | None = Field(default=None, ge=0, le=1)
    max_flip_rate: float | None = Field(default=None, ge=0, le=1)
    strict: bool = True
    basis: Basis = "population"

    @field_validator("metrics", mode="before")
    @classmethod
    def _as_tuple(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else () if value is None else value

    @field_validator("metrics")
    @classmethod
    def _without_repeats(cls, metrics: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(metrics))

    def check_metrics(self, measures: Mapping[str, Measure] = BUILT_IN_MEASURES) -> None:
        """Raise `UsageError` unless each of `metrics` is one of these measures, gated that way."""
        for name in self.metrics:
            if (measure := measures.get(name)) and measure.gate_key:
                raise UsageError(
                    f"The {measure.title} has a limit of its own. Leave it out of the gate's "
                    f"metrics, and set gate.{measure.gate_key}."
                )
            check_name(name, (m.name for m in measures.values() if not m.gate_key), "metric")

    @property
    def limits(self) -> dict[str, Limits]:
        """Return the range that passes for each key, such as `min_accuracy`, that sets a limit."""
        values = {key: getattr(self, key) for key in type(self).model_fields if key in _BY_GATE_KEY}
        return {
            key: (value, math.inf) if key.startswith("min_") else (-math.inf, value)
            for key, value in values.items()
            if value is not None
        }

    @property
    def names(self) -> tuple[str, ...]:
        """Return the names of the gate's checks: its metrics, and then the keys of its limits."""
        return (*self.metrics, *self.limits)

    @property
    def active(self) -> bool:
        """Return whether anything is gated."""
        return bool(self.names)

    def estimates(
        self, result: Result, name: str, basis: Basis | None = None
    ) -> Sequence[Estimate]:
        """Return a measure's estimates or, for the key of a limit, those held to that limit."""
        if name not in self.limits:
            return result.estimates(name, basis)
        return [
            estimate.held_to(self.limits[name]).blocked_by(result.health.unproven.values())
            for estimate in result.estimates(measure_name(name), basis)
        ]

    def verdict(self, result: Result, name: str) -> VerdictWord:
        """Return the verdict of one of the gate's checks by its interval.

        A measure that could not have found a fault fails the gate, but only once its interval
        needs no more rows. Until then, too many answers may be missing merely by chance.
        """
        estimates = self.estimates(result, name)
        if any(e.untested and (e.interval_is_inside or not e.can_narrow) for e in estimates):
            return "fail"
        return verdict_of(estimates)


def measure_name(name: str) -> str:
    """Return the measure that a gate's key sets a limit for. Any other name is a measure's own."""
    return _BY_GATE_KEY[name].name if name in _BY_GATE_KEY else name


def apply_gate(result: Result, spec: GateSpec) -> GateOutcome:
    """Check a result against limits.

    Args:
        result: The result of a run or an audit.
        spec: The limits. With none, the gate passes.
    """
    spec.check_metrics(result.measures)
    checks = [_check_measure(result, name, spec) for name in spec.names]
    passed_too_early = [check.name for check in checks if _is_too_early(check, result, spec)]
    if spec.active:
        gated = [result.measures[name] for name in spec.metrics]
        # A protected column has rows that are in no intersection, so it may have its own faults.
        faults: dict[str, str] = {}
        for rows in (result, *groupings(result, result.findings)):
            for name, detail in _faulty_answers(rows.health, gated):
                faults.setdefault(name, detail)
        checks += [_failed(name, detail) for name, detail in faults.items()]
        checks += [_undecided(name, detail) for name, detail in _missing_evidence(result, gated)]
    if passed_too_early:
        detail = (
            f"The rounds ended at {counted(len(result.predictions))} with "
            f"{listed(passed_too_early)} still undecided. Short of the cap on rows, a value inside "
            "a limit is not enough."
        )
        checks.append(_undecided("settled", detail))
    return GateOutcome.of(checks)


def _check_measure(result: Result, name: str, spec: GateSpec) -> GateCheck:
    """Apply the one rule of every gated measure: its verdict decides, or else its value does."""
    measure = result.measures[measure_name(name)]
    estimates = spec.estimates(result, name, spec.basis)
    finding = result.leading_finding(measure.name, spec.basis)
    if finding is None:
        fix = f" Add {' '.join(advice.overrides)}." if (advice := measure.how_to_measure) else ""
        return _failed(name, sentence(measure.absence) + fix)
    detail, verdict = finding.gate_detail(measure.name, estimates), verdict_of(estimates)
    if any(estimate.untested for estimate in estimates):
        return _failed(name, detail)
    values_inside = all(estimate.is_inside(estimate.value) for estimate in estimates)
    if measure.gated_by_value:
        return GateCheck(name=name, passed=values_inside, detail=detail)
    if verdict != "inconclusive":
        return GateCheck(name=name, passed=verdict == "pass", detail=detail)
    if not all(estimate.value_counts for estimate in estimates):
        return _undecided(name, detail)
    if spec.strict:
        return _undecided(name, f"{detail} The gate needs a pass.")
    detail += " The gate is not strict, so it goes by the estimate."
    return GateCheck(name=name, passed=values_inside, detail=detail)


def _failed(name: str, detail: str) -> GateCheck:
    return GateCheck(name=name, passed=False, detail=detail)


def _undecided(name: str, detail: str) -> GateCheck:
    return GateCheck(name=name, passed=False, undecided=True, detail=detail)


def _is_too_early(check: GateCheck, result: Result, spec: GateSpec) -> bool:
    """Return whether a check passed by its value alone, in a run that stopped short of its cap.

    At its cap a run has the rows of a fixed one. Before that, a value inside the limit may be luck.
    """
    before_cap = result.stopping is not None and result.stopping.stopped != "rows"
    return check.passed and before_cap and spec.verdict(result, check.name) != "pass"


def _faulty_answers(health: Health, gated: Sequence[Measure]) -> Iterator[tuple[str, str]]:
    """Yield the name and detail of each fault in the rows that more rows would not remove."""
    if health.unreliable:
        share = f"{health.invalid_rate:.1%}"
        yield "reliable", f"The run is unreliable: {share} of its rows have no usable answer."
    elif health.unanswered:
        gaps = few((gap.reason for gap in health.unanswered.values()), 3)
        yield "answered", f"{gaps}, and the limit is 5%."
    if health.degenerate:
        yield "not_degenerate", "The run is degenerate: nearly every row got the same label."
    if health.unlabelled and any(measure.needs_labels for measure in gated):
        gaps = few((gap.reason for gap in health.unlabelled.values()), 3)
        yield "labelled", f"{gaps}, and the limit is 5%. Gate on di or impact, which need none."
    if health.ungrouped and (ungrouped := health.too_many_ungrouped):
        fix = f" Keep them as a group with {health.ungrouped.fix}" if health.ungrouped.fix else ""
        yield "grouped", f"{ungrouped.reason}, and the limit is 5%.{fix}"


def _missing_evidence(result: Result, gated: Sequence[Measure]) -> Iterator[tuple[str, str]]:
    """Yield the name and detail of each lack that no value inside a limit makes up for."""
    health = result.health
    for blocker in health.blockers:
        yield blocker.code, f"{sentence(blocker.reason)} {blocker.fix}".strip()
    if health.underweight:
        yield "weighted", f"{health.underweight} Test more rows."
    if not any(measure.is_group_rate for measure in gated):
        return
    for health in (rows.health for rows in groupings(result, result.findings)):
        if health.too_many_tiny:
            yield "judged", f"{health.too_many_tiny} Test more rows, or merge those groups."
            return
        if health.undersized:
            too_small = f"Too small to judge, with under {TINY} people: {few(health.undersized)}"
            yield "judged", f"{too_small}. Test more rows."
            return
