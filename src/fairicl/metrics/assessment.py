"""From predictions to a result."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from fairicl.metrics import overall
from fairicl.metrics.counts import (
    Coded,
    Codes,
    Counts,
    Floats,
    count,
    encode,
    population_sizes,
    row_worth,
)
from fairicl.metrics.flat import Flat
from fairicl.metrics.flips import measure_flips
from fairicl.metrics.health import examine
from fairicl.metrics.intervals import Evidence, draw_count
from fairicl.metrics.names import BASES, NO_LABELS, RATIO_METRICS, WITHIN_LABEL
from fairicl.metrics.ratios import Context, Ratio, measure
from fairicl.metrics.result import Result
from fairicl.metrics.setup import Setup
from fairicl.metrics.verdict import judge


def assess(predictions: pd.DataFrame, setup: Setup) -> Result:
    """Everything that the predictions show.

    Rows without an answer are counted and left out. Repeats of a `row_id` are not taken for new
    evidence, so the frames of several seeds can be joined. Rows without a true label count toward
    selection rates alone.
    """
    known, rest = _by_label(predictions)
    coded = encode(known, setup)
    counts = count(setup, coded, *(encode(part, setup) for part in rest))
    health = examine(counts, setup, labelled=coded.labelled)
    worth = row_worth(known, coded)
    population = population_sizes(coded, setup)
    available = population.min() * population.size if setup.balanced else population.sum()
    distinct = len(predictions) if (worth == 1).all() else predictions["row_id"].nunique()
    if setup.population is None:
        available = distinct
    context = Context(setup, distinct, max(int(available), distinct), health)
    ratios = _ratios(coded, counts, worth, population, context)
    flips = measure_flips(known, coded, setup, worth, health.distrust)
    verdict = judge(ratios, flips, health, setup, labelled=coded.labelled)

    flat = Flat()
    flat.values |= {
        "verdict": verdict.outcome,
        "rows": len(predictions),
        "invalid_rate": health.invalid_rate,
        "unreliable": health.unreliable,
        "degenerate": health.degenerate,
    }
    _put_overall(flat, known, coded, worth, population)
    for basis in BASES:
        for metric in RATIO_METRICS:
            unknown = Ratio(metric, setup.compared[0], setup.reference, basis, reason=NO_LABELS)
            found = [ratio for ratio in ratios if (ratio.metric, ratio.basis) == (metric, basis)]
            flat.put_ratios(found or [unknown])
    if flips is not None:
        flat.put_flips(flips)
    return Result(
        predictions=predictions,
        setup=setup,
        metrics=flat.finish(),
        counts=counts,
        ratios=ratios,
        verdict=verdict,
        flips=flips,
        unreliable=health.unreliable,
        degenerate=health.degenerate,
        warnings=health.warnings,
        labelled=coded.labelled,
    )


def _by_label(predictions: pd.DataFrame) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """Where only some rows have a true label: those, and the rest. Otherwise all the rows."""
    if "label" in predictions:
        absent = predictions["label"].isna() | predictions["label"].eq("")
        if absent.any() and not absent.all():
            return predictions[~absent], [predictions[absent]]
    return predictions, []


def _ratios(
    coded: Coded, counts: dict[str, Counts], worth: Floats, population: Codes, context: Context
) -> tuple[Ratio, ...]:
    setup = context.setup
    # Reweighting changes nothing where the answered rows are the whole table, or have no labels.
    reweight = coded.labelled and not np.array_equal(population, coded.cell_sizes(coded.answered))

    partly = coded.labelled and any(sum(group.unlabelled) for group in counts.values())

    @cache
    def evidence(name: str, *, everyone: bool) -> tuple[Evidence, Evidence]:
        at, group = setup.groups.index(name), counts[name]
        no, yes = group.unlabelled if everyone else (0, 0)
        sample = Evidence(
            tp=group.tp,
            fp=group.fp + yes,
            tn=group.tn + no,
            fn=group.fn,
            balanced=setup.balanced and coded.labelled,
            worth=(worth[at, 0], worth[at, 1]),
            is_reference=name == setup.reference,
            size=draw_count(len(setup.compared)),
        )
        return sample, replace(sample, population=tuple(population[at].tolist()))

    ratios = []
    for name in setup.compared:
        for metric in RATIO_METRICS if coded.labelled else ("di",):
            everyone = not coded.labelled or (partly and metric == "di")
            own, reference = (evidence(one, everyone=everyone) for one in (name, setup.reference))
            ratios.append(measure(metric, name, "sample", own[0], reference[0], context))
            if reweight and not everyone and metric not in WITHIN_LABEL:
                ratios.append(measure(metric, name, "population", own[1], reference[1], context))
            else:
                ratios.append(replace(ratios[-1], basis="population"))
    return tuple(
        sorted(ratios, key=lambda r: (BASES.index(r.basis), RATIO_METRICS.index(r.metric)))
    )


def _put_overall(
    flat: Flat, predictions: pd.DataFrame, coded: Coded, worth: Floats, population: Codes
) -> None:
    if not coded.labelled:
        for prefix in ("", "population_"):
            flat.put_interval(f"{prefix}accuracy", [math.nan] * 3, NO_LABELS)
            flat.put(f"{prefix}f1", math.nan, NO_LABELS)
            flat.put(f"{prefix}auc", math.nan, NO_LABELS)
        return
    sizes = coded.cell_sizes(coded.answered)
    right = coded.cell_sizes(coded.prediction == coded.label)
    ranking = overall.Ranking(predictions, coded)
    as_sampled = np.ones(sizes.size)
    unanswered = "no row has a usable answer"
    unscored = "it needs scores for rows of both labels"
    flat.put_interval("accuracy", overall.share(right, sizes, worth), unanswered)
    flat.put("f1", overall.macro_f1(coded, as_sampled), unanswered)
    flat.put("auc", ranking.auc(as_sampled), unscored)

    unseen = "a group x label cell has no answered row to reweight"
    flat.put_interval("population_accuracy", overall.share(right, sizes, worth, population), unseen)
    weights = overall.cell_weights(sizes, population)
    f1 = math.nan if weights is None else overall.macro_f1(coded, weights)
    flat.put("population_f1", f1, unseen)
    weights = overall.cell_weights(ranking.sizes, population)
    auc = math.nan if weights is None else ranking.auc(weights)
    flat.put("population_auc", auc, "it needs scores in every group x label cell")
