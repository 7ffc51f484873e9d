"""Puts the checks' findings together as a result."""

from collections.abc import Iterable, Iterator

import pandas as pd

from fairicl.checks.amounts.differences import groups_lacking_amounts
from fairicl.checks.base import Assessor
from fairicl.checks.built_in import STANDARD_ASSESSORS
from fairicl.checks.finding import Finding
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.overall_rates import overall_metrics
from fairicl.checks.prediction_set import PredictionSet
from fairicl.errors import RunError
from fairicl.notices import Notice
from fairicl.results.result import Result
from fairicl.results.verdict import Verdict, judge
from fairicl.stats.counts import Counts
from fairicl.stats.design import Design, Factors
from fairicl.stats.names import TINY
from fairicl.words import counted, few


def assess(
    predictions: pd.DataFrame, design: Design, assessors: Iterable[Assessor] = STANDARD_ASSESSORS
) -> Result:
    """Return everything that some checks find in a table of predictions.

    Args:
        predictions: A line for each row, as `PredictionSet.of` describes.
        design: The labels, the groups and the sampling design.
        assessors: The checks to apply. By default, all that need nothing but the predictions.
    """
    rows = PredictionSet.of(predictions, design)
    return conclude(rows, [assessor(rows) for assessor in assessors])


def reassess(result: Result, predictions: pd.DataFrame, design: Design) -> Result:
    """Apply a result's checks to other lines of predictions, as far as those lines allow."""
    assessors = [finding.on_rows for finding in result.findings.values()]
    return assess(predictions, design, assessors)


def conclude(rows: PredictionSet, found: Iterable[Finding | None]) -> Result:
    """Return the result that has these findings, with its verdict, metrics and warnings."""
    findings = without_clashes([finding for finding in found if finding is not None])
    verdict = judge(rows, findings)
    of_deciders = [notice for finding in findings if finding.decides for notice in finding.notices]
    of_others = [
        notice for finding in findings if not finding.decides for notice in finding.notices
    ]
    return Result(
        predictions=rows.predictions,
        design=rows.design,
        counts=rows.counts,
        health=rows.health,
        asked=rows.asked,
        coded=rows.coded,
        findings={finding.name: finding for finding in findings},
        metrics=_metrics(rows, findings, verdict).as_json(),
        verdict=verdict,
        notices=(*of_deciders, *_answer_notices(rows), *of_others),
    )


def without_clashes(findings: list[Finding]) -> list[Finding]:
    """Leave out each finding that has the name, or a key, of one that was stored with its run.

    A stored finding is a fuller one of the same check, or the user's own. Stored runs may have
    their own check with the name of a later built-in one, and have to open as they were written.
    """
    stored = [finding for finding in findings if finding.observation is not None]
    if not stored:
        return findings
    names = {finding.name for finding in stored}
    keys = {key for one in stored for key in one.metrics().values}

    def clashes(finding: Finding) -> bool:
        is_optional = not finding.measures
        shares_a_key = is_optional and not keys.isdisjoint(finding.metrics().values)
        return finding.observation is None and (finding.name in names or shares_a_key)

    return [finding for finding in findings if not clashes(finding)]


def _metrics(rows: PredictionSet, findings: list[Finding], verdict: Verdict) -> FlatMetrics:
    """Return the run's own figures, each finding's, and the overall rates."""
    flat = FlatMetrics({"verdict": verdict.outcome, **rows.health_metrics()})
    for finding in findings:
        if finding.decides and verdict.criterion_outcome:
            flat.values["group_verdict"] = verdict.criterion_outcome
        figures = finding.metrics()
        if taken := sorted(figures.values.keys() & {*flat.values, "notes", "stopped"}):
            raise RunError(
                f"The check {finding.name} gives a figure named {taken[0]}, and metrics.json has "
                "one of that name already. Rename the check, or its estimate."
            )
        flat.update(figures)
    # A check of the user's own may be named "precision", say, and then keeps its keys.
    flat.update(overall_metrics(rows).without(flat.values))
    return flat


def _answer_notices(rows: PredictionSet) -> Iterator[Notice]:
    """Warn of missing answers and labels, of one label for everyone, and of tiny groups."""
    health, total = rows.health, Counts.total(rows.counts.values())
    if rows.design.factors.amount and Factors.AMOUNT in rows.predictions:
        yield from _groups_lacking_amounts(rows)
    if rows.design.has_only_amount:
        yield from _missing_amounts(rows, total)
        return
    if rows.design.of_lists:
        # The ranking check warns of all else that is wrong with lists.
        yield from [_unreliable(rows, total)] if health.unreliable else ()
        return
    if health.unreliable:
        yield _unreliable(rows, total)
    else:
        for gap in health.unanswered.values():
            yield Notice("unanswered", f"{gap.reason}, so its rates may be biased.")
    if health.unlabelled:
        gaps = few((gap.reason for gap in health.unlabelled.values()), 3)
        yield Notice(
            "unlabelled",
            f"{gaps}. Selection rates count those rows. The other rates cannot, and mislead if "
            "only the selected get a label.",
        )
    if dominant := health.dominant_answer:
        fact = f"{dominant.share:.1%} of the answers are {dominant.label}"
        if dominant.true_share is not None:
            fact += f", against {dominant.true_share:.1%} of the true labels"
        if dominant.degenerate:
            why = "One answer for everyone makes the rates equal, which does not show fairness."
            yield Notice("degenerate", f"Degenerate: {fact}. {why}")
        elif dominant.true_share is None:
            unknown = "Without true labels, it is unknown whether that is right."
            yield Notice("one_label_for_most", f"{fact}. {unknown}")
    if tiny := health.tiny:
        largest = sorted(tiny, key=lambda name: -rows.counts[name].rows)
        yield Notice(
            "tiny_groups",
            f"Too small to judge, with under {TINY} people: {counted(len(tiny), 'group')} "
            f"({few(largest, 5)}). Of their {counted(rows.tiny_counts.rows, rows.noun)}, "
            f"{rows.tiny_counts.selected:,} got {rows.design.classes[1]}.",
        )


def _groups_lacking_amounts(rows: PredictionSet) -> Iterator[Notice]:
    """Warn of the groups in which too few people have an amount for it to be compared."""
    design = rows.design
    if lacking := groups_lacking_amounts(rows, rows.numbers(Factors.AMOUNT)):
        fact = (
            f"{design.factors.amount} is not compared for {few(lacking, 5)}, in which under {TINY} "
            "people have a value of it."
        )
        fix = ""
        if design.reference in lacking and len(rows.health.judged) - len(lacking) > 1:
            fix = "To compare the other groups, make one of them the reference group."
        yield Notice("groups_without_amount", fact, fix=fix)


def _missing_amounts(rows: PredictionSet, total: Counts) -> Iterator[Notice]:
    """Warn of the rows and groups that an audit of an amount alone leaves out."""
    if rows.health.unreliable or rows.health.unanswered:
        yield Notice(
            "rows_without_amount",
            f"{total.invalid:,} of {counted(total.rows)} have no {rows.design.factors.amount}. "
            "They are left out of the differences, which may be biased.",
        )
    if tiny := rows.health.tiny:
        fact = f"Too small to compare, with under {TINY} people: {few(tiny, 5)}."
        yield Notice("tiny_groups", fact)


def _unreliable(rows: PredictionSet, total: Counts) -> Notice:
    kinds = {"refused": total.refused, "unreadable": total.unparsed, "failed": total.error}
    by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
    weighted = ", weighted back to the table" if rows.design.look else ""
    fact = (
        f"Unreliable: {total.invalid:,} of {counted(total.rows, rows.noun)} "
        f"({rows.health.invalid_rate:.1%}{weighted}) have no usable answer ({by_kind})."
    )
    if total.answered:
        return Notice("unreliable", f"{fact} They are left out of the rates, which may be biased.")
    fix = "Nothing could be measured: predictions.csv shows the replies."
    return Notice("unreliable", fact, fix=fix)
