"""What to do about a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairicl.data.settings import flag, override
from fairicl.reporting.rerun import amended, more_money, more_rows, out_of_money, rows_for_blocker
from fairicl.reporting.swap_parts import swap_step
from fairicl.results.advice import (
    Advice,
    Asked,
    lacking,
    obstacle,
    open_measures,
    undecided_at_gate,
)
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.results.shortfall import shortfall
from fairicl.words import few


def next_step(record: RunRecord) -> str:
    result, settings = record.result, record.info.settings
    if result is None or not record.finished:
        return "Mend the error below, and run the same command again: answers are kept."
    if advice := advice_for(record):
        return advice.words
    if (step := swap_step(record)) is not None:
        return step
    verdict, is_run = result.verdict, "model" in settings
    if verdict.outcome == "fail":
        plain = is_run and settings.get("mitigation", "none") == "none"
        if plain and result.labelled and (verdict.grounds or _can_score(result, settings)):
            method = "search" if verdict.grounds else "counterfactual"
            return f"Read the report, or try to mend it with mitigation={method}"
        return "Read the report for every group and measure."
    if verdict.also_failing:
        return "Read the report for the measures that fail."
    if record.info.gate:
        return ""
    if not is_run:
        gate = flag("--gate-metrics", ",".join(verdict.metrics))
    elif verdict.grounds:
        gate = override("gate.metrics", verdict.metrics)
    else:
        gate = "gate.max_flip_rate=0.05"
    return f"To keep it so in CI, add {gate}"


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
    asked = _held_at_gate(info, result) or open_measures(result, result.verdict)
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
    max_flip_rate = (info.config.get("gate") or {}).get("max_flip_rate")
    if max_flip_rate == 0 and any(name == "max_flip_rate" for name, _ in asked):
        words = (
            "No number of rows can show that a rate is exactly 0. Judge the flips that were seen."
        )
        return Advice(words, ("gate.strict=false",))
    short = shortfall(result, asked, info.table_rows, max_flip_rate)
    if "model" in info.settings:
        return more_rows(info, result, short)
    return lacking(result, short, people="person" in result.predictions)


def _held_at_gate(info: RunInfo, result: Result) -> Asked:
    basis = (info.config.get("gate") or {}).get("basis", "population")
    return [] if info.gate_exempt else undecided_at_gate(result, info.gate, basis)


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
