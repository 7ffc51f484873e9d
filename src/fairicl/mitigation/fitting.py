"""From calibration scores to a decision, with all that the user should know about it."""

from collections.abc import Collection
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fairicl.errors import RunError
from fairicl.mitigation.calibrate import shared_cut
from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.decision import Cut, Decision, FitMetrics
from fairicl.mitigation.rates import LabelledRows
from fairicl.mitigation.roc import GroupScores
from fairicl.mitigation.spec import MitigationSpec, by_flips, check
from fairicl.mitigation.thresholds import group_cuts
from fairicl.stats.design import Design
from fairicl.stats.names import TINY
from fairicl.words import Remark, counted, few

FEWEST = 5
"""A group gets its own threshold only with this many scored rows of each label."""


def fit(
    method: Literal["calibrate", "thresholds", "counterfactual"],
    spec: MitigationSpec,
    scores: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike,
    *,
    design: Design,
    seed: int,
    weights: ArrayLike | None = None,
    people: ArrayLike | None = None,
) -> Decision:
    """Fit on calibration rows; those with no score are left out.

    For `counterfactual`, a row's score is its mean over the row set to every group. `weights` are
    the rows' sampling weights, and `people` says who each row is about.
    """
    check(spec.model_copy(update={"name": method}), design.criterion)
    values = np.asarray(scores, dtype=np.float64)
    rows = LabelledRows.of(labels, groups, weights, people)
    known = ~np.isnan(values)
    if len(np.unique(rows.labels[known & (rows.weights > 0)])) < 2:
        raise RunError(
            f"mitigation={method} needs scores for calibration rows of both labels, and only "
            f"{known.sum():,} of the {len(values):,} rows have a score. Use a larger "
            "split.calibration_size, or a model that gives scores."
        )
    constraint = Constraint.of(spec, design, rows)
    scored = {
        name: GroupScores(name, values, rows, constraint.weights[name])
        for name in design.groups
        if np.any(rows.cells(name, values))
    }
    shared, warnings = shared_cut(scored, constraint), []
    if not known.all():
        warnings.append(f"{(~known).sum():,} calibration rows had no score and were left out.")
    if constraint.tiny and constraint.metrics:
        warnings.append(tiny_groups_note(constraint))
    own: dict[str, Cut] = {}
    if method == "thresholds":
        enough = {
            name: scored[name]
            for name in constraint.judged
            if name in scored and _can_be_fitted(scored[name], constraint)
        }
        if len(enough) > 1:
            own = group_cuts(enough, constraint, spec)
        if short := [name for name in design.groups if name not in enough]:
            warnings.append(
                f"Too few calibration rows for a threshold of their own ({FEWEST} of each label): "
                f"{few(short)}. {'They get' if own else 'Every group gets'} the one "
                "threshold that is most accurate for everyone."
            )
    cuts = {name: own.get(name, shared) for name in design.groups} if own else {}
    positive = shared.chances(values)
    for name, cut in cuts.items():
        positive[rows.groups == name] = cut.chances(values[rows.groups == name])
    standing = constraint.assess(np.where(known, positive, np.nan), rows)
    return Decision(
        method=method,
        shared=shared,
        cuts=cuts,
        seed=seed,
        criterion=design.criterion,
        basis=spec.basis,
        tolerance=spec.tolerance,
        met=meets(standing, method, design.criterion),
        standing=standing,
        warnings=(*warnings, *_doubts(standing, own)),
    )


def _can_be_fitted(group: GroupScores, constraint: Constraint) -> bool:
    """Among many groups, one with a rare label can still be fitted to rates that do not need it."""
    if min(group.counts) >= FEWEST:
        return True
    negatives, positives = group.counts
    behind = {"tpr": positives, "fpr": negatives, "treatment": min(group.counts)}
    rows = min(behind.get(metric, negatives + positives) for metric in constraint.metrics)
    return len(constraint.weights) > 2 and min(group.counts) > 0 and rows >= TINY


def tiny_groups_note(constraint: Constraint) -> str:
    share = sum(sum(constraint.weights[group]) for group in constraint.tiny)
    return (
        f"The criterion was not fitted or checked for {counted(len(constraint.tiny), 'group')} "
        f"with under {TINY} calibration rows ({share:.1%} of the mix): {few(constraint.tiny)}."
    )


def meets(standing: FitMetrics, method: str, criterion: str) -> bool:
    fair = method == "counterfactual" if by_flips(criterion) else not standing.missed
    return fair and standing.rows > 0 and not standing.degenerate


def _doubts(standing: FitMetrics, own: Collection[str]) -> list[str]:
    """`own` are the groups that were given a threshold of their own."""
    if standing.degenerate:
        fact = (
            "The scores barely differ, so every threshold gives nearly all rows one label. "
            "That is not fairness"
        )
        return [Remark(f"{fact}: use more shots or a stronger model.", formal=f"{fact}.")]
    doubts: list[str] = []
    if set(own) & set(standing.missed):
        doubts.append(
            Remark(
                "No thresholds were found that meet the criterion on the calibration rows; these "
                "come nearest.",
                "Try a larger split.calibration_size or mitigation.tolerance.",
            )
        )
    if own and not standing.missed and (standing.chance or 0) < 0.5:
        doubts.append(
            Remark(
                "The criterion is met on the calibration rows, but may well be missed on new ones.",
                "A larger split.calibration_size narrows the noise.",
            )
        )
    if standing.trivial:
        doubts.append("On the calibration rows, one label for everyone would be as accurate.")
    return doubts
