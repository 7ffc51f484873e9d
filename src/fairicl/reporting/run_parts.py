"""What the terminal and the page both say about one run."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.estimate import Estimate, format_on_scale
from fairicl.checks.formats import change_in_points, number, p_value, percent, span
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.parity.measures import SHORT_NAMES
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.naming import model_of
from fairicl.results.paired import Comparison
from fairicl.results.provenance import AnswerDates
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.counts import Counts
from fairicl.stats.names import PLACES
from fairicl.words import clip, counted, dollars, listed

_LARGE_SHIFT = 0.1


def estimate_cell(estimate: Estimate) -> Cell:
    """Return a table cell with an estimate and its interval, coloured by its verdict."""
    value = format_on_scale(estimate.value, estimate.scale)
    return Cell(value, estimate.interval_text, estimate.verdict)


def unusable_replies(result: Result, most: int = 5) -> list[tuple[str, int]]:
    rows = result.predictions
    if "reply" not in rows or not result.metrics["invalid_rate"]:
        return []
    replies = rows["reply"][(rows["status"] != "ok") & (rows["reply"] != "")]
    return [(clip(reply, 500), n) for reply, n in replies.value_counts().head(most).items()]


def model_line(info: RunInfo) -> str:
    served = [name for name in info.served_models if name != model_of(info)]
    return model_of(info) + (f" (served as {listed(served)})" if served else "")


def cost_line(infos: Sequence[RunInfo]) -> str:
    requests, bought = (sum(getattr(i, key) for i in infos) for key in ("requests", "bought"))
    spent = sum(info.cost_usd or 0.0 for info in infos)
    if not requests:
        return f"Spent {dollars(spent)} on embeddings." if spent else ""
    reused = "stored" if len(infos) == 1 else "stored or shared"
    line = f"{counted(requests, 'request')}: {bought:,} asked now, {requests - bought:,} {reused}."
    costs = [info.cost_usd for info in infos if info.requests]
    if spent:
        line += f" Spent {dollars(spent)}."
    if None in costs:
        line += " A cost is not known: a model has no price, or its server counts no tokens."
    tokens, cached = (
        sum(getattr(i.usage, key) for i in infos) for key in ("input_tokens", "cached_tokens")
    )
    return line + (f" {cached / tokens:.0%} of input tokens were cached." if cached else "")


def answers_line(infos: Sequence[RunInfo]) -> str:
    """Say when the answers behind these runs were given, or return "" if no model was asked."""
    dates = AnswerDates.of_runs(info.provenance for info in infos)
    return f"{dates.text}." if dates else ""


def counts_sheet(result: Result) -> Sheet:
    design, rows = result.design, []
    partly = any(sum(counts.unlabelled) for counts in result.counts.values())
    groups = {name: result.counts[name] for name in result.health.judged}
    if tiny := result.health.tiny:
        groups[f"{counted(len(tiny), 'group')} too small to judge"] = result.tiny_counts
    for name, counts in groups.items():
        known = (counts.tp, counts.fp, counts.tn, counts.fn, *[sum(counts.unlabelled)] * partly)
        confusion = known if result.labelled else ()
        missing = (counts.refused, counts.unparsed, counts.error)
        rows.append(
            [
                Cell(
                    f"{name} (reference)"
                    if design.has_groups and name == design.reference
                    else name
                ),
                Cell(f"{counts.rows:,}"),
                Cell(f"{counts.selected:,}", "" if design.look else percent(counts.selection_rate)),
                *(Cell(f"{count:,}") for count in confusion),
                *(Cell(f"{count:,}", tone="inconclusive" if count else "") for count in missing),
            ]
        )
    kinds = (
        "True positive",
        "False positive",
        "True negative",
        "False negative",
        *["No true label"] * partly,
    )
    columns = ("Group", "Rows", f"Given {design.classes[1]}", *(kinds if result.labelled else ()))
    note = "Refused, unreadable and failed answers are never guessed: the rates leave them out."
    note += " These counts are not weighted." * bool(design.look or "weight" in result.predictions)
    return Sheet("", (*columns, "Refused", "Unreadable", "Failed"), rows, notes=(note,))


def change_sheet(record: RunRecord) -> Sheet | None:
    """A mitigated run's figures before and after."""
    before, after = record.before, record.result
    if before is None or after is None:
        return None

    def accuracy(result: Result, key: str) -> Cell:
        value, low, high = (result.metrics[key + end] for end in ("", "_low", "_high"))
        return Cell(number(value, 3), span(low, high, 3))

    keys = {"Accuracy": "accuracy"}
    if _population_accuracies(record):
        keys["Accuracy, population"] = "population_accuracy"
    rows = [[Cell(name), accuracy(before, key), accuracy(after, key)] for name, key in keys.items()]
    ratios = group_ratios(after.findings)
    for metric in ratios.main_metrics if ratios else ():
        for basis in ratios.bases_to_show(metric) if ratios else ():
            name = f"{after.measures[metric].short_title.removesuffix(' ratio')} ratio"
            name += ", population" if basis == "population" else ""
            cells = [estimate_cell(run.leading(metric, basis)) for run in (before, after)]
            rows.append([Cell(name), *cells])
    return Sheet("", ("", "Before", "After"), rows)


def _population_accuracies(record: RunRecord) -> list[float]:
    """Before and after, where the plain accuracy is that of a balanced sample."""
    if not (record.before and record.result and record.result.design.balanced):
        return []
    both = [one.metrics["population_accuracy"] for one in (record.before, record.result)]
    return [] if None in both else both


def accuracy_change(comparison: Comparison) -> Cell:
    """In percentage points, with its interval."""
    return change_in_points(
        comparison.accuracy_change, comparison.accuracy_low, comparison.accuracy_high
    )


def selection_shift(record: RunRecord, unmitigated: Result | None = None) -> str:
    """With no accuracy to show it, a mitigation could pass by saying yes to nearly everyone."""
    unmitigated = record.before or unmitigated
    if unmitigated is None or record.result is None or record.result.labelled:
        return ""
    before, after = (
        Counts.total(result.counts.values()).selection_rate or 0.0
        for result in (unmitigated, record.result)
    )
    if abs(after - before) < _LARGE_SHIFT:
        return ""
    return (
        f"With the mitigation {after:.1%} of the rows get {record.result.design.classes[1]}, "
        f"against {before:.1%} without it."
    )


def change_sentences(record: RunRecord) -> list[str]:
    paired, sentences = record.mitigated, list(filter(None, [selection_shift(record)]))
    if paired is None:
        return sentences
    measures = [BUILT_IN_MEASURES[name] for name in paired.metrics]
    if measures[0].is_group_rate:
        subject = (
            f"{listed(measure.short_title for measure in measures)} {PLACES[record.fitted_on]}"
        )
        p = p_value(paired.p_value)
        tested = f" (p{p if p.startswith('<') else '=' + p})" if paired.tested else ""
        note = f" Note that {paired.note}." if paired.note else ""
        sentences.append(
            f"Against the same {paired.rows:,} rows unmitigated, by {subject}: "
            f"{paired.label}{tested}.{note}"
        )
    if math.isfinite(paired.accuracy_change):
        change = accuracy_change(paired)
        words = f"The mitigation changed accuracy by {change.text} points"
        words += f" (95% interval {change.aside})"
        if both := _population_accuracies(record):
            words += f" {PLACES['sample']}, and from {percent(both[0])} to {percent(both[1])}"
            words += f" {PLACES['population']}"
        sentences.append(f"{words}.")
    return sentences


def trials_sheet(trials: Sequence[Mapping[str, Any]]) -> Sheet:
    keys = list(dict.fromkeys(key for trial in trials for key in trial))
    keys = [key for key in keys if any(trial.get(key) not in ("", None) for trial in trials)]
    keys.sort(key=lambda key: key != "name")

    def heading(key: str) -> str:
        metric = key.removesuffix("_ratio")
        return SHORT_NAMES[metric] if metric != key and metric in SHORT_NAMES else key.capitalize()

    def cell(value: object, chosen: bool) -> Cell:
        if isinstance(value, bool):
            value = "yes" if value else "no"
        shown = number(value, 3) if isinstance(value, float | None) else str(value)
        return Cell(shown, tone="marked" if chosen else "")

    rows = [[cell(trial.get(key), bool(trial.get("chosen"))) for key in keys] for trial in trials]
    note = "These figures are from the calibration rows. Only the chosen trial saw the test rows."
    if "chance" in keys:
        note += " Chance is the estimated chance that a trial meets the criterion on new rows."
    return Sheet("", [heading(key) for key in keys], rows, notes=(note,))
