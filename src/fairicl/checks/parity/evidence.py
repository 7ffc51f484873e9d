"""Sums up each group's rows as the evidence that its rates and intervals are drawn from."""

from dataclasses import replace

import numpy as np

from fairicl.stats.counts import Coded, Floats, Mask, population_sizes, population_totals
from fairicl.stats.design import Design
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import Evidence, hits_and_rest
from fairicl.stats.names import RATIO_METRICS, Basis

ByGroup = dict[str, Evidence]


def gather_evidence(
    coded: Coded, design: Design, is_first_line: Mask, draws: int
) -> dict[Basis, ByGroup]:
    """Return each group's evidence on each basis. "population" is left out if it equals "sample".

    Args:
        coded: The rows, with the weights that they came with.
        design: The groups and the sampling design.
        is_first_line: False for each line that repeats an earlier row, as in pooled seeds.
        draws: The number of draws to make of each rate.
    """
    sample = _as_sampled(coded, design, draws)
    sizes = population_sizes(coded, design)
    if not coded.labelled or np.array_equal(sizes, coded.cell_sizes(coded.answered)):
        return {"sample": sample}
    totals = population_totals(coded, design).tolist()
    rows = (sizes * _table_efficiency(coded.where(is_first_line))).tolist()
    population = {
        name: replace(evidence, population=tuple(totals[group]), population_rows=tuple(rows[group]))
        for group, (name, evidence) in enumerate(sample.items())
    }
    if design.look:
        # Rounds draw most where the rates are least certain, so only reweighted figures count.
        return {"sample": population}
    return {"sample": sample, "population": population}


def _as_sampled(coded: Coded, design: Design, draws: int) -> ByGroup:
    """Return each group's confusion counts, and their efficiency if rows are not independent."""
    yes, no = coded.prediction == 1, coded.prediction == 0
    fp, tp = coded.cell_totals(yes).T.tolist()
    tn, fn = coded.cell_totals(no).T.tolist()
    by_group = {
        name: Evidence(
            tp=tp[group],
            fp=fp[group],
            tn=tn[group],
            fn=fn[group],
            balanced=design.balanced and coded.labelled,
            is_reference=name == design.reference,
            size=draws,
            folded=bool(design.folds),
        )
        for group, name in enumerate(design.groups)
    }
    if coded.independent:
        return by_group
    effect, truly = DesignEffect(coded), coded.label == 1
    confusion_masks = yes & truly, yes & ~truly, no & ~truly, no & truly
    by_metric = []
    for metric in RATIO_METRICS:
        hits, rest = hits_and_rest(metric, *confusion_masks)
        by_metric.append(effect.efficiency(hits, hits | rest))
    efficiency = np.column_stack(by_metric).tolist()
    by_label = effect.cell_efficiency(yes, coded.answered).tolist()
    return {
        name: replace(
            evidence, efficiency=tuple(efficiency[group]), cell_efficiency=tuple(by_label[group])
        )
        for group, (name, evidence) in enumerate(by_group.items())
    }


def _table_efficiency(coded: Coded) -> Floats:
    """Estimate the independent rows that a row of the table counts as, by group and label."""
    every_row = np.ones(len(coded.group), dtype=bool)
    effective = DesignEffect(coded).cell_efficiency(every_row, every_row) * coded.cell_totals()
    sizes = coded.cell_sizes()
    return np.divide(effective, sizes, out=np.ones(sizes.shape), where=effective > 0)
