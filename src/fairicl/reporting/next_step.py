"""What to do about a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairicl.checks.advice import Advice
from fairicl.data.settings import flag, override
from fairicl.reporting.rerun import amended, more_money, more_rows, out_of_money, rows_for_blocker
from fairicl.results.advice import (
    Asked,
    obstacle,
    rows_lacking,
    undecided_at_gate,
    undecided_in_verdict,
)
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.results.shortfall import shortfall
from fairicl.words import few


def next_step(record: RunRecord) -> str:
    """Return what to do next about a run: fix an error, settle it, mitigate it, or gate it."""
    info, result = record.info, record.result
    if result is None or not record.finished:
        return "Fix the error below, and run the same command again: answers are kept."
    if advice := advice_for(record):
        return advice.words
    if result.verdict.outcome == "fail":
        return _after_failure(info, result)
    if result.verdict.also_failing:
        return "Read the report for the measures that fail."
    return "" if info.gate else f"To keep it so in CI, add {_gate_settings(info, result)}"


def _after_failure(info: RunInfo, result: Result) -> str:
    """Return what to read, and which mitigation to try, after a failure."""
    settings = info.settings
    is_mitigated = settings.get("mitigation", "none") != "none"
    for finding in result.deciders:
        if finding.verdict == "fail":
            return finding.after_failure(is_mitigated=is_mitigated or "mitigation" in info.swept)
    remedy = result.measures[result.verdict.metrics[0]].remedy
    can_fit = "model" in settings and result.labelled and not is_mitigated
    # A search does without scores, and any other mitigation needs them.
    if can_fit and (remedy == "search" or _can_score(result, settings)):
        return f"Read the report, or try to fix it with mitigation={remedy}"
    return "Read the report for every group and measure."


def _gate_settings(info: RunInfo, result: Result) -> str:
    """Return the settings, or an audit's flag, that gate every measure of the verdict."""
    names = result.verdict.deciding
    if "model" not in info.settings:
        return flag("--gate-metrics", ",".join(names))
    keys = {name: result.measures[name].gate_key for name in names}
    metrics = [name for name, key in keys.items() if not key]
    settings = [override("gate.metrics", metrics)] if metrics else []
    for name, key in keys.items():
        if key:
            settings.append(f"gate.{key}={result.estimates(name)[0].limits[1]:g}")
    return " ".join(settings)


def next_step_for(records: Sequence[RunRecord]) -> str:
    """For a sweep: what its unfinished runs need, or else its failing ones."""
    settled = [record for record in records if not advice_for(record)]

    def urgency(record: RunRecord) -> int:
        outcome = record.result.verdict.outcome if record.result and record.finished else ""
        return ("", "fail", "pass").index(outcome)

    first = min(settled, key=urgency, default=None)
    # It is too soon to keep a pass while other runs are open.
    return next_step(first) if first and (urgency(first) < 2 or settled == [*records]) else ""


def advice_for(record: RunRecord) -> Advice | None:
    """Return what could settle the run's gate if that is undecided, and else its verdict."""
    result, info = record.result, record.info
    if result is None or not record.finished:
        return None
    asked = _held_at_gate(info, result) or undecided_in_verdict(result)
    if not (asked or out_of_money(result)):
        return None
    advice = _advice(info, result, list(dict.fromkeys(asked))) if asked else more_money(info)
    return replace(advice, commands=amended(info.command, advice.overrides))


def with_advice(record: RunRecord) -> RunRecord:
    result = record.result
    return replace(record, result=result and replace(result, advice=advice_for(record)))


def _advice(info: RunInfo, result: Result, asked: Asked) -> Advice:
    if misnamed := _never_positive(result, info.settings):
        return Advice(misnamed)
    blockers = result.health.blockers
    if blockers and all(blocker.rows_may_help for blocker in blockers):
        return rows_for_blocker(info, result, blockers[0].fix)
    if found := obstacle(result, asked):
        offline = bool(found.overrides and info.config.get("offline"))
        return replace(found, overrides=(*found.overrides, *["offline=false"] * offline))
    gate = info.gate_spec
    if any(name in gate.limits and gate.limits[name][1] == 0 for name, _ in asked):
        words = "No number of rows can show that a rate is exactly 0. Judge the rate that was seen."
        return Advice(words, ("gate.strict=false",))
    short = shortfall(result, asked, info.table_rows, gate)
    if "model" in info.settings:
        return more_rows(info, result, short)
    return rows_lacking(result, short)


def _held_at_gate(info: RunInfo, result: Result) -> Asked:
    return [] if info.gate_exempt else undecided_at_gate(result, info.gate, info.gate_spec.basis)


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
        f"No answer is {result.design.classes[1]}: they are {few(said, 4)}. Name the positive one "
        "with reply.positive or, for a number, give reply.cutoff."
    )
