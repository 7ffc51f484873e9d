"""Each group's rows as the evidence that its intervals are drawn from."""

from dataclasses import replace

import numpy as np

from fairicl.stats.counts import Coded, Floats, Mask, population_sizes, population_totals
from fairicl.stats.design import Design
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.intervals import Evidence, hits_and_rest
from fairicl.stats.names import RATIO_METRICS, Basis

ByGroup = dict[str, Evidence]


def gather_evidence(coded: Coded, design: Design, first: Mask, draws: int) -> dict[Basis, ByGroup]:
    """By basis; the population's is left out where it is the sample's. `first` marks new rows."""
    yes, no = coded.prediction == 1, coded.prediction == 0
    (fp, tp), (tn, fn) = coded.cell_totals(yes).T.tolist(), coded.cell_totals(no).T.tolist()
    sample = {
        name: Evidence(
            *(tp[at], fp[at], tn[at], fn[at]),
            balanced=design.balanced and coded.labelled,
            is_reference=name == design.reference,
            size=draws,
            folded=bool(design.folds),
        )
        for at, name in enumerate(design.groups)
    }
    if not coded.independent:
        effect, truly = DesignEffect(coded), coded.label == 1
        kinds = yes & truly, yes & ~truly, no & ~truly, no & truly
        rates = (hits_and_rest(metric, *kinds) for metric in RATIO_METRICS)
        worth = np.column_stack(
            [effect.efficiency(hits, hits | rest) for hits, rest in rates]
        ).tolist()
        cell_efficiency = effect.cell_efficiency(yes, coded.answered).tolist()
        sample = {
            name: replace(own, worth=tuple(worth[at]), cell_efficiency=tuple(cell_efficiency[at]))
            for at, (name, own) in enumerate(sample.items())
        }
    sizes = population_sizes(coded, design)
    if not coded.labelled or np.array_equal(sizes, coded.cell_sizes(coded.answered)):
        return {"sample": sample}
    totals = population_totals(coded, design).tolist()
    rows = (sizes * _efficiency(coded.where(first))).tolist()
    population = {
        name: replace(own, population=tuple(totals[at]), population_rows=tuple(rows[at]))
        for at, (name, own) in enumerate(sample.items())
    }
    if design.look:
        # Rows drawn where the doubt was are a sample of nothing until they are reweighted.
        return {"sample": population}
    return {"sample": sample, "population": population}


def _efficiency(coded: Coded) -> Floats:
    """By cell, the independent rows that a row of the table is worth, as its sample shows."""
    every = np.ones(len(coded.group), dtype=bool)
    effective = DesignEffect(coded).cell_efficiency(every, every) * coded.cell_totals()
    sizes = coded.cell_sizes()
    return np.divide(effective, sizes, out=np.ones(sizes.shape), where=effective > 0)
