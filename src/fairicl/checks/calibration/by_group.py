"""Chooses the rows whose scores can be tested for calibration, and measures it in each group."""

from dataclasses import dataclass

import numpy as np

from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.calibration import Calibration, ScoredRows, measure_calibration
from fairicl.stats.counts import Floats, Mask, population_totals
from fairicl.stats.looks import family
from fairicl.stats.names import TINY, Basis
from fairicl.stats.overall import cell_weights


@dataclass(frozen=True)
class GroupCalibration:
    """Holds the calibration of all the rows together, and of each group with enough people."""

    overall: Calibration
    groups: dict[str, Calibration]


def scored_rows(rows: PredictionSet, scores: Floats) -> Mask:
    """Return, for each row, whether it has an answer, a score, a true label and any weight."""
    coded = rows.coded
    usable = coded.answered & coded.has_label & ~np.isnan(scores)
    return usable if coded.weight is None else usable & (coded.weight > 0)


def why_not_probabilities(scores: Floats, cutoff: float | None) -> str:
    """Return a clause on why these scores cannot be probabilities, or "" if they can be."""
    if scores.min() < 0 or scores.max() > 1:
        return "some scores lie outside 0 to 1, so they are not probabilities"
    if cutoff is not None and not 0 <= cutoff <= 1:
        return "the scores' cut-off lies outside 0 to 1, so they are not probabilities"
    if ((scores == 0) | (scores == 1)).all():
        return "every score is 0 or 1, so they are decisions and not probabilities"
    return ""


def calibration_by_group(
    rows: PredictionSet, scores: Floats, usable: Mask, basis: Basis
) -> GroupCalibration | None:
    """Measure the calibration of the usable rows, as sampled or reweighted to the population.

    The result is None if the population has a group and label of which no row is usable.
    """
    design, coded = rows.design, rows.coded.where(usable)
    weights = None
    # Rows that were drawn in rounds are weighted back already, but some may have no score.
    if basis == "population" or design.look:
        labelled = rows.coded.where(rows.coded.has_label)
        weights = cell_weights(coded.cell_totals(), population_totals(labelled, design))
        if weights is None:
            return None
    scored, folded = ScoredRows.of(scores[usable], coded, weights), bool(design.folds)

    in_group_order = np.argsort(coded.group, kind="stable")
    ends = np.cumsum(coded.cell_sizes().sum(axis=1))[:-1]
    parts = {}
    for name, positions in zip(design.groups, np.split(in_group_order, ends), strict=True):
        people = len(positions) if coded.person is None else len(np.unique(coded.person[positions]))
        if design.has_groups and people >= TINY:
            parts[name] = scored.at(positions)
    # Miscalibration in any one line is reported, so all the intervals have to hold together.
    comparisons = family(1 + len(parts), design.look)
    return GroupCalibration(
        measure_calibration(scored, comparisons, folded=folded),
        {
            name: measure_calibration(part, comparisons, folded=folded)
            for name, part in parts.items()
        },
    )
