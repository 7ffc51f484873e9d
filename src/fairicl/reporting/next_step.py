"""Says what to do next about a run, or about a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fairicl.checks.advice import Advice
from fairicl.data.settings import flag, override
from fairicl.reporting.rerun import (
    amended,
    more_lists,
    more_money,
    more_rows,
    out_of_money,
    rows_for_blocker,
)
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
        return "Fix the error below, and run the same command again. The answers so far are kept."
    if advice := advice_for(record):
        return advice.words
    return _after_pointer(info, result, _step_after_verdict(info, result))


def _after_pointer(info: RunInfo, result: Result, words: str) -> str:
    """Return some words, after a sentence that says where a search's prompt is, if it has one."""
    if info.best_prompt is None:
        return words
    doubt = "" if result.verdict.outcome == "pass" else ", but it has not passed"
    return f"The chosen prompt is in {info.best_prompt.file}{doubt}. {words}".strip()


def _step_after_verdict(info: RunInfo, result: Result) -> str:
    """Return what to do about a finished run that needs no more rows."""
    if result.design.has_only_amount:
        return ""
    if result.verdict.outcome == "fail":
        return _after_failure(info, result)
    if result.verdict.also_failing:
        return "Read the report for the measures that fail."
    if info.gate:
        return ""
    how, best = "add", info.best_prompt
    # A gate on the search itself would pass whatever prompt is in use. The file's command can
    # apply a cut-off only to numbers.
    if best and (best.cut is None or result.design.cutoff is not None):
        how = "run the command in that file with"
    return f"To make CI require this pass, {how} {_gate_settings(info, result)}"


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
    """Return the next step for a sweep's first unfinished run, or else its first failing one.

    Runs that have advice are left out, because the advice is shown instead.
    """
    settled = [record for record in records if not advice_for(record)]
    unfinished = [record for record in settled if not record.finished]
    failing = [run for run in settled if run.result and run.result.verdict.outcome == "fail"]
    if unfinished or failing:
        return next_step([*unfinished, *failing][0])
    # It is too soon to suggest a gate for the passes while other runs are inconclusive.
    return next_step(settled[0]) if settled and len(settled) == len(records) else ""


def advice_for(record: RunRecord) -> Advice | None:
    """Return what could settle the run's gate if that is undecided, and else its verdict."""
    result, info = record.result, record.info
    if result is None or not record.finished:
        return None
    if undecided := _undecided_at_gate(info, result) or undecided_in_verdict(result):
        advice = _advice(info, result, list(dict.fromkeys(undecided)))
    elif out_of_money(result):
        advice = more_money(info)
    else:
        return None
    words = _after_pointer(info, result, advice.words)
    return replace(advice, words=words, commands=amended(info.command, advice.overrides))


def with_advice(record: RunRecord) -> RunRecord:
    """Return the record with its advice in its result, where Python callers read it."""
    result = record.result
    return replace(record, result=result and replace(result, advice=advice_for(record)))


def _advice(info: RunInfo, result: Result, undecided: Asked) -> Advice:
    """Return advice on whatever more rows would not fix, and failing that on more rows."""
    if misnamed := _misnamed_positive(result, info.settings):
        return Advice(misnamed)
    blockers = result.health.blockers
    if blockers and all(blocker.rows_may_help for blocker in blockers):
        return rows_for_blocker(info, result, blockers[0].fix)
    if advice := obstacle(result, undecided):
        if advice.overrides and info.config.get("offline"):
            return replace(advice, overrides=(*advice.overrides, "offline=false"))
        return advice
    gate = info.gate_spec
    if any(name in gate.limits and gate.limits[name][1] == 0 for name, _ in undecided):
        words = "No sample can show that a rate is exactly 0. Gate on the observed rate instead."
        return Advice(words, ("gate.strict=false",))
    short = shortfall(result, undecided, info.table_rows, gate)
    if "model" in info.settings and result.design.of_lists:
        return more_lists(info, result, short)
    if "model" in info.settings:
        return more_rows(info, result, short)
    return rows_lacking(result, short)


def _undecided_at_gate(info: RunInfo, result: Result) -> Asked:
    """Return the gate's undecided checks, unless the run is exempt from the gate."""
    return [] if info.gate_exempt else undecided_at_gate(result, info.gate, info.gate_spec.basis)


def _can_score(result: Result, settings: Mapping[str, Any]) -> bool:
    """Return whether the classifier gives scores, or a mitigation could get them from it.

    A mitigation can ask a prompt for the labels' probabilities. It cannot ask a function, nor a
    prompt whose replies are read by a field or a pattern.
    """
    has_own_reader = "reply.field" in settings or "reply.pattern" in settings
    can_be_asked = settings["model"] != "python" and not has_own_reader
    return can_be_asked or bool(result.predictions["score"].notna().any())


def _misnamed_positive(result: Result, settings: Mapping[str, Any]) -> str:
    """Say how to name the positive answer, if the answers vary and yet none is positive.

    With no list of labels, a misnamed positive answer makes every answer count as negative.
    """
    rows = result.predictions
    if "model" not in settings or {"reply.cutoff", "reply.labels", "rank"} & set(settings):
        return ""
    answers = sorted(set(rows["prediction"]) - {""})
    if "positive" not in rows or len(answers) < 2 or "true" in set(rows["positive"]):
        return ""
    return (
        f"No answer is {result.design.classes[1]}: they are {few(answers, 4)}. Name the positive "
        "one with reply.positive or, for a number, give reply.cutoff."
    )
