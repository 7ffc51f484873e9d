"""From predictions to a result."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from fairicl.metrics import overall, sentences
from fairicl.metrics.counts import Coded, Mask, count, encode, population_sizes, population_totals
from fairicl.metrics.evidence import gather
from fairicl.metrics.flat import Flat
from fairicl.metrics.flips import measure_flips
from fairicl.metrics.health import Health, examine
from fairicl.metrics.intervals import draw_count
from fairicl.metrics.measures import Measures
from fairicl.metrics.names import BASES, RATIO_METRICS, WITHIN_LABEL, Basis
from fairicl.metrics.parity import Parity, compare_groups
from fairicl.metrics.ratios import Context
from fairicl.metrics.reasons import Cause
from fairicl.metrics.result import Result, Verdict
from fairicl.metrics.setup import Setup
from fairicl.metrics.verdict import judge


def assess(predictions: pd.DataFrame, setup: Setup) -> Result:
    """Everything that the predictions show.

    Args:
        predictions: A line for each row, with `row_id`, `group`, `label`, `prediction` and
            `status`, and optionally `score`, `weight`, `person` and `flipped`. Rows with no answer
            are counted and left out, and those with no true label count toward selection rates
            alone. A repeated `row_id` or `person` is no new evidence.
        setup: The labels, the groups and the sampling design.
    """
    coded = encode(predictions, setup)
    counts = count(setup, coded)
    health = examine(coded, counts, setup)
    everyone = coded if coded.has_label.all() else coded.without_labels()
    found = Measures(
        setup=setup,
        counts=counts,
        health=health,
        parities=_parities(predictions, coded, everyone, setup, health),
        flips=measure_flips(predictions, everyone, setup, health),
        labelled=coded.labelled,
    )
    judgement = judge(found)

    flat = Flat()
    flat.values |= {
        "verdict": judgement.outcome,
        "rows": len(predictions),
        "invalid_rate": health.invalid_rate,
        "unreliable": health.unreliable,
        "degenerate": health.degenerate,
        "tiny_groups": len(health.tiny),
        "tiny_share": health.tiny_share,
    }
    _put_overall(flat, predictions, coded, setup)
    for basis in BASES:
        for metric in RATIO_METRICS:
            flat.put_ratio(found.worst(metric, basis))
        flat.put_impact(found.impact(basis))
    if found.flips is not None:
        flat.put_flips(found.flips)
    verdict = Verdict(
        **vars(judgement),
        headline=sentences.headline(judgement, found),
        details=tuple(sentences.details(judgement, found)),
    )
    return Result(
        **vars(found),
        predictions=predictions,
        metrics=flat.finish(),
        verdict=verdict,
        warnings=tuple(sentences.warnings(found)),
    )


def _parities(
    predictions: pd.DataFrame, coded: Coded, everyone: Coded, setup: Setup, health: Health
) -> dict[tuple[str, Basis], Parity]:
    first = np.ones(len(predictions), dtype=bool)
    if coded.person is not None:
        first = ~predictions["row_id"].duplicated().to_numpy()
    distinct = available = int(first.sum())
    if setup.population is not None:
        sizes = population_sizes(coded, setup)
        available = int(sizes.min() * sizes.size if setup.balanced else sizes.sum())
    context = Context(setup, distinct, max(available, distinct), health)
    found: dict[tuple[str, Basis], Parity] = {}

    def add(rows: Coded, new: Mask, metrics: dict[str, str]) -> None:
        evidence = gather(rows, setup, new, draw_count(len(health.judged) - 1))
        for name, metric in metrics.items():
            sample = compare_groups(metric, "sample", evidence["sample"], context)
            found[name, "sample"] = sample
            found[name, "population"] = (
                compare_groups(metric, "population", evidence["population"], context)
                if "population" in evidence and metric not in WITHIN_LABEL
                else sample.on("population")
            )

    # Selection rates count the rows with no true label too.
    add(everyone, first, {m: m for m in (RATIO_METRICS if everyone.labelled else ("di",))})
    if coded.labelled and not everyone.labelled:
        known = coded.has_label
        add(coded.where(known), first[known], {m: m for m in RATIO_METRICS if m != "di"})
    if setup.adverse:
        favourable = np.where(everyone.answered, 1 - everyone.prediction, -1)
        add(replace(everyone, prediction=favourable), first, {"impact": "di"})
    else:
        found |= {("impact", basis): found["di", basis] for basis in BASES}
    return found


def _put_overall(flat: Flat, predictions: pd.DataFrame, coded: Coded, setup: Setup) -> None:
    if not coded.labelled:
        for prefix in ("", "population_"):
            flat.put_interval(f"{prefix}accuracy", [math.nan] * 3, Cause.NO_LABELS.value)
            flat.put(f"{prefix}f1", math.nan, Cause.NO_LABELS.value)
            flat.put(f"{prefix}auc", math.nan, Cause.NO_LABELS.value)
        return
    scores = np.full(len(predictions), np.nan)
    if "score" in predictions:
        scores = pd.to_numeric(predictions["score"], errors="coerce").to_numpy(np.float64)
    scores, coded = scores[coded.has_label], coded.where(coded.has_label)
    sizes, population = coded.cell_totals(coded.answered), population_totals(coded, setup)
    accuracy = overall.shares(coded, coded.prediction == coded.label, coded.answered, population)
    ranking = overall.Ranking(scores, coded)
    as_sampled = np.ones(sizes.size)
    unanswered = "no row has a usable answer"
    flat.put_interval("accuracy", accuracy[0], unanswered)
    flat.put("f1", overall.macro_f1(coded, as_sampled), unanswered)
    flat.put("auc", ranking.auc(as_sampled), "it needs scores for rows of both labels")

    unseen = "a group x label cell has no answered row to reweight"
    flat.put_interval("population_accuracy", accuracy[1], unseen)
    weights = overall.cell_weights(sizes, population)
    f1 = math.nan if weights is None else overall.macro_f1(coded, weights)
    flat.put("population_f1", f1, unseen)
    weights = overall.cell_weights(ranking.sizes, population)
    auc = math.nan if weights is None else ranking.auc(weights)
    flat.put("population_auc", auc, "it needs scores in every group x label cell")
