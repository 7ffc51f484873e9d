"""What to do about a verdict."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fairicl.analysis.runs import RunRecord
from fairicl.metrics import Result, in_band
from fairicl.metrics.reasons import Cause
from fairicl.metrics.sentences import rows_advice
from fairicl.reporting.swap_parts import swap_step
from fairicl.words import few, sentence


def next_step(record: RunRecord) -> str:
    result, settings = record.result, record.info.settings
    if result is None or not record.finished:
        return "Mend the error below, and run the same command again: answers are kept."
    if (step := swap_step(record)) is not None:
        return step
    verdict, is_run = result.verdict, "model" in settings
    if verdict.outcome == "inconclusive":
        return _never_positive(result, settings) or _settle(result, is_run)
    if verdict.outcome == "fail":
        plain = is_run and settings.get("mitigation", "none") == "none"
        if plain and result.labelled and _can_score(result, settings):
            method = "thresholds" if verdict.grounds else "counterfactual"
            return f"Read the report, or try to mend it with mitigation={method}"
        return "Read the report for every group and measure."
    if verdict.also_failing:
        return "Read the report for the measures that fail."
    if record.info.gate:
        return ""
    metrics = ",".join(verdict.metrics)
    gate = (
        f"'gate.metrics=[{metrics}]' gate.strict=true"
        if verdict.grounds
        else "gate.max_flip_rate=0.05"
    )
    return (
        f"To keep it so in CI, add {gate if is_run else f'--gate-metrics {metrics} --gate-strict'}"
    )


def next_step_for(records: Sequence[RunRecord]) -> str:
    """For a sweep: what its open runs need, or else its failing ones."""
    order = ("inconclusive", "fail", "pass")

    def urgency(record: RunRecord) -> tuple[int, int]:
        if record.result is None or not record.finished:
            return -1, 0
        verdict = record.result.verdict
        rows = max((ratio.rows_needed or 0 for ratio in verdict.grounds), default=0)
        return order.index(verdict.outcome), -rows

    return next_step(min(records, key=urgency))


def _can_score(result: Result, settings: Mapping[str, Any]) -> bool:
    """A mitigation can ask a prompt for the labels' probabilities, but no field or function."""
    fixed = settings["model"] == "python" or {"reply.field", "reply.pattern"} & set(settings)
    return not fixed or bool(result.predictions["score"].notna().any())


def _never_positive(result: Result, settings: Mapping[str, Any]) -> str:
    """With no list of labels, a positive answer that is misnamed makes every answer negative."""
    rows = result.predictions
    if "model" not in settings or {"reply.cutoff", "reply.labels"} & set(settings):
        return ""
    said = sorted(set(rows["prediction"]) - {""})
    if "positive" not in rows or len(said) < 2 or "true" in set(rows["positive"]):
        return ""
    return (
        f"No answer is {result.setup.classes[1]}: they are {few(said, 4)}. Name the positive one "
        "with reply.positive or, for a number, give reply.cutoff."
    )


def _settle(result: Result, is_run: bool) -> str:
    health, setup, verdict = result.health, result.setup, result.verdict
    if health.unreliable or health.unanswered:
        return "See the rows in predictions.csv whose status is not ok, and get answers for them."
    if health.degenerate:
        return "Get a classifier that tells people apart: no number of rows would settle this."
    if health.ungrouped:
        fix = health.ungrouped.fix
        return f"Keep those rows as a group with {fix}" if fix else "Fill in those rows' groups."
    if verdict.unmeasured:
        twins = verdict.unmeasured.cause is Cause.NO_TWINS
        return (
            "Add counterfactual=true"
            if twins
            else "Name the true labels, or judge by demographic parity."
        )
    if not verdict.grounds:
        return (
            f"Add {setup.proxy_fix}"
            if setup.proxy_fix
            else "Test more rows: raise split.test_size."
        )
    # A pass needs every pair settled, but one pair that is outside the band settles a fail.
    ratio = verdict.grounds[0]
    if in_band(ratio.value):
        ratio = max(verdict.grounds, key=lambda r: r.rows_needed or math.inf)
    if health.too_many_tiny and not ratio.rows_needed:
        return "Test more rows, or merge the groups that are too small to judge."
    if ratio.rows_needed and not is_run:
        whose = ", if the new ones are of new people" * ("person" in result.predictions)
        return f"About {ratio.rows_needed:,} rows would settle it{whose}."
    return rows_advice(ratio, setup) or sentence(f"these rows cannot settle it: {ratio.reason}")
