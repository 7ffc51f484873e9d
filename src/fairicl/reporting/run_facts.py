"""Words the facts that every report gives about a run: its model, cost, dates and counts."""

from collections.abc import Sequence

from fairicl.checks.estimate import Estimate, format_on_scale
from fairicl.checks.formats import percent, span
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.naming import model_of
from fairicl.results.provenance import AnswerDates
from fairicl.results.record import RunInfo
from fairicl.results.result import Result
from fairicl.words import clip, counted, dollars, listed

_MAX_UNUSABLE_REPLIES = 5


def estimate_cell(estimate: Estimate) -> Cell:
    """Return a table cell with an estimate and its interval, coloured by its verdict."""
    value = format_on_scale(estimate.value, estimate.scale)
    return Cell(value, estimate.interval_text, estimate.verdict)


def cause_of_failure(info: RunInfo) -> str:
    """Return the error that stopped a run."""
    return info.error or "No cause is known."


def model_line(info: RunInfo) -> str:
    """Return the model's name, and any other name under which the provider served it."""
    model = model_of(info)
    other_names = [name for name in info.served_models if name != model]
    return f"{model} (served as {listed(other_names)})" if other_names else model


def cost_line(infos: Sequence[RunInfo]) -> str:
    """Say how many requests some runs made and what they spent, or return "" if neither."""
    requests = sum(info.requests for info in infos)
    asked = sum(info.bought for info in infos)
    spent = sum(info.cost_usd or 0.0 for info in infos)
    if not requests:
        return f"Spent {dollars(spent)} on embeddings." if spent else ""
    line = f"{counted(requests, 'request')}: {asked:,} asked now, {requests - asked:,} reused."
    if spent:
        line += f" Spent {dollars(spent)}."
    if any(info.requests and info.cost_usd is None for info in infos):
        line += " A cost is not known: a model has no price, or its server counts no tokens."
    if cached := sum(info.usage.cached_tokens for info in infos):
        share = cached / sum(info.usage.input_tokens for info in infos)
        line += f" {share:.0%} of input tokens were cached."
    return line


def answers_line(infos: Sequence[RunInfo]) -> str:
    """Say when the answers behind these runs were given, or return "" if no model was asked."""
    dates = AnswerDates.of_runs(info.provenance for info in infos)
    return f"{dates.text}." if dates else ""


def missing_value(result: Result) -> str:
    """Return what an unanswered row lacks: a usable answer, or else the audited amount."""
    return result.design.factors.amount if result.design.has_only_amount else "usable answer"


def rows_line(result: Result) -> str:
    """Return the number of rows, with the accuracy, F1 and AUC if metrics.json has them."""
    metrics = result.metrics
    rows = counted(metrics["rows"], result.noun)
    if unusable := sum(counts.invalid for counts in result.counts.values()):
        rows += f" ({unusable:,} with no {missing_value(result)})"
    parts = [rows]
    if metrics["accuracy"] is not None:
        interval = span(metrics["accuracy_low"], metrics["accuracy_high"])
        parts += [f"accuracy {metrics['accuracy']:.3f} ({interval})", f"F1 {metrics['f1']:.2f}"]
    if metrics["auc"] is not None:
        parts.append(f"AUC {metrics['auc']:.2f}")
    return ", ".join(parts)


def unusable_replies(result: Result) -> list[tuple[str, int]]:
    """Return the commonest replies that gave no decision, each with its number of rows."""
    rows = result.predictions
    if "reply" not in rows or not result.metrics["invalid_rate"]:
        return []
    replies = rows["reply"][(rows["status"] != "ok") & (rows["reply"] != "")]
    commonest = replies.value_counts().head(_MAX_UNUSABLE_REPLIES)
    return [(clip(reply, 500), count) for reply, count in commonest.items()]


def counts_sheet(result: Result) -> Sheet:
    """Return a table of each group's rows, decisions, errors and missing answers."""
    design = result.design
    groups = {name: result.counts[name] for name in result.health.judged}
    if tiny := result.health.tiny:
        groups[f"{counted(len(tiny), 'group')} too small to judge"] = result.tiny_counts
    has_unlabelled = any(sum(counts.unlabelled) for counts in result.counts.values())

    columns = ["Group", result.count_heading, f"Given {design.classes[1]}"]
    if result.labelled:
        columns += ["True positive", "False positive", "True negative", "False negative"]
        if has_unlabelled:
            columns.append("No true label")
    columns += ["Refused", "Unreadable", "Failed"]

    rows = []
    for name, counts in groups.items():
        is_reference = design.has_groups and name == design.reference
        row = [
            Cell(f"{name} (reference)" if is_reference else name),
            Cell(f"{counts.rows:,}"),
            Cell(f"{counts.selected:,}", "" if design.look else percent(counts.selection_rate)),
        ]
        if result.labelled:
            row += [Cell(f"{count:,}") for count in (counts.tp, counts.fp, counts.tn, counts.fn)]
            if has_unlabelled:
                row.append(Cell(f"{sum(counts.unlabelled):,}"))
        for count in (counts.refused, counts.unparsed, counts.error):
            row.append(Cell(f"{count:,}", tone="inconclusive" if count else ""))
        rows.append(row)

    note = "Refused, unreadable and failed answers are never guessed: the rates leave them out."
    if design.look or "weight" in result.predictions:
        note += " These counts are not weighted."
    return Sheet("", columns, rows, notes=(note,))
