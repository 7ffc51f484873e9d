"""From predictions to a result."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from fairicl.checks.parity import sentences
from fairicl.checks.parity.distribution import cutoff_curve, label_rates, score_summaries
from fairicl.checks.parity.evidence import ByGroup, gather
from fairicl.checks.parity.pairs import Parity, compare_groups
from fairicl.checks.parity.ratios import Context
from fairicl.checks.parity.tiny_groups import with_tiny_groups_together
from fairicl.checks.twins.flips import measure_flips
from fairicl.results.flat import Flat
from fairicl.results.measures import Measures
from fairicl.results.result import Result, Verdict
from fairicl.results.verdict import judge
from fairicl.stats import overall
from fairicl.stats.counts import (
    Coded,
    Floats,
    Mask,
    count,
    encode_as_asked,
    population_sizes,
    population_totals,
    weight_back,
)
from fairicl.stats.design import Design
from fairicl.stats.health import Health, examine
from fairicl.stats.intervals import draw_count
from fairicl.stats.names import BASES, RATIO_METRICS, WITHIN_LABEL, Basis
from fairicl.stats.reasons import Cause


def assess(predictions: pd.DataFrame, design: Design) -> Result:
    """Everything that the predictions show.

    Args:
        predictions: A line for each row, with `row_id`, `group`, `label`, `prediction` and
            `status`, and optionally `score`, `weight`, `person` and `flipped`. Rows with no answer
            are counted and left out, and those with no true label count toward selection rates
            alone. With `positive` and `label_positive`, the two hold any words. A repeated
            `row_id` or `person` is no new evidence.
        design: The labels, the groups and the sampling design.
    """
    asked = encode_as_asked(predictions, design)
    coded = weight_back(asked, design)
    counts = count(design, coded)
    health = examine(asked, design)
    scores = np.full(len(predictions), np.nan)
    if "score" in predictions:
        scores = pd.to_numeric(predictions["score"], errors="coerce").to_numpy(np.float64)
    found = Measures(design, counts, health, parities={}, flips=None, labelled=coded.labelled)
    if design.has_groups:
        compare = Comparer(predictions["row_id"], asked, design, health)
        found = replace(
            found,
            parities=compare.parities(asked),
            flips=measure_flips(predictions, coded.for_selection(), design, health),
            by_label=label_rates(predictions, coded, design, compare.selection, compare.errors),
            scores=score_summaries(scores, coded, design, health.judged),
            cutoffs=cutoff_curve(scores, coded, design, compare.selection),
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
    _put_overall(flat, scores, coded, design)
    for basis in BASES if design.has_groups else ():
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


class Comparer:
    """Compares the groups on these rows' decisions, or on others for the same rows."""

    def __init__(
        self, row_ids: "pd.Series[int]", coded: Coded, design: Design, health: Health
    ) -> None:
        self._first = np.ones(len(row_ids), dtype=bool)
        if coded.person is not None:
            self._first = ~row_ids.duplicated().to_numpy()
        distinct = available = int(self._first.sum())
        if design.population is not None:
            sizes = population_sizes(coded if design.balanced else coded.without_labels(), design)
            available = int(sizes.min() * sizes.size if design.balanced else sizes.sum())
        self._context = Context(design, distinct, max(available, distinct), health)
        self._draws = draw_count(len(health.judged) - 1, design.look)

    def parities(self, coded: Coded) -> dict[tuple[str, Basis], Parity]:
        found: dict[tuple[str, Basis], Parity] = {}

        def add(evidence: dict[Basis, ByGroup], name: str, metric: str) -> None:
            sample = found[name, "sample"] = self._compare(evidence, metric, "sample")
            found[name, "population"] = (
                self._compare(evidence, metric, "population")
                if "population" in evidence and metric not in WITHIN_LABEL
                else sample.on("population")
            )

        evidence = self._everyone(coded)
        add(evidence, "di", "di")
        if coded.labelled:
            evidence = evidence if coded.has_label.all() else self._labelled(coded)
            for metric in RATIO_METRICS[1:]:
                add(evidence, metric, metric)
        if not self._context.design.adverse:
            return found | {("impact", basis): found["di", basis] for basis in BASES}
        favourable = np.where(coded.answered, 1 - coded.prediction, -1)
        add(self._everyone(replace(coded, prediction=favourable)), "impact", "di")
        return found

    def selection(self, coded: Coded, metric: str) -> Parity:
        """On the basis that the verdict has."""
        evidence, basis = self._everyone(coded), self._context.design.basis
        return self._compare(evidence, metric, basis if basis in evidence else "sample")

    def errors(self, coded: Coded, metric: str) -> Parity:
        return self._compare(self._labelled(coded), metric, "sample")

    def _everyone(self, coded: Coded) -> dict[Basis, ByGroup]:
        return self._gather(coded.for_selection(), self._first)

    def _labelled(self, coded: Coded) -> dict[Basis, ByGroup]:
        known = coded.has_label
        return self._gather(coded.where(known), self._first[known])

    def _gather(self, coded: Coded, first: Mask) -> dict[Basis, ByGroup]:
        design, health = self._context.design, self._context.health
        evidence = gather(coded, design, first, self._draws)
        return with_tiny_groups_together(evidence, coded, design, health, first)

    def _compare(self, evidence: dict[Basis, ByGroup], metric: str, basis: Basis) -> Parity:
        return compare_groups(metric, basis, evidence[basis], self._context)


def _put_overall(flat: Flat, scores: Floats, coded: Coded, design: Design) -> None:
    if not coded.labelled:
        for prefix in ("", "population_"):
            flat.put_interval(f"{prefix}accuracy", [math.nan] * 3, Cause.NO_LABELS.value)
            flat.put(f"{prefix}f1", math.nan, Cause.NO_LABELS.value)
            flat.put(f"{prefix}auc", math.nan, Cause.NO_LABELS.value)
        return
    scores, coded = scores[coded.has_label], coded.where(coded.has_label)
    sizes, population = coded.cell_totals(coded.answered), population_totals(coded, design)
    right, folded = coded.prediction == coded.label, bool(design.folds)
    accuracy = overall.shares(coded, right, coded.answered, population, design.look, folded=folded)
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
