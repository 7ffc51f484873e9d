"""From calibration scores to a decision, with all that the user should know about it."""

from collections.abc import Collection
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fairicl.errors import RunError
from fairicl.metrics import Setup
from fairicl.mitigation.calibrate import shared_cut
from fairicl.mitigation.curves import Scored
from fairicl.mitigation.decision import Cut, Decision, Standing
from fairicl.mitigation.goal import Goal
from fairicl.mitigation.spec import MitigationSpec, by_flips, check
from fairicl.mitigation.thresholds import group_cuts

FEWEST = 5
"""A group gets its own threshold only with this many scored rows of each label."""


def fit(
    method: Literal["calibrate", "thresholds", "counterfactual"],
    spec: MitigationSpec,
    scores: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike,
    *,
    setup: Setup,
    seed: int,
) -> Decision:
    """Fit on calibration rows; those with no score are left out.

    For `counterfactual`, a row's score is its mean over the row set to every group.
    """
    check(spec.model_copy(update={"name": method}), setup.criterion)
    values = np.asarray(scores, dtype=np.float64)
    truth, names = np.asarray(labels, dtype=np.bool_), np.asarray(groups, dtype=object)
    known = ~np.isnan(values)
    if len(np.unique(truth[known])) < 2:
        raise RunError(
            f"mitigation={method} needs scores for calibration rows of both labels, and only "
            f"{known.sum():,} of the {len(values):,} rows have a score. Use a larger "
            "split.calibration_size, or a model that gives scores."
        )
    goal = Goal.of(spec, setup, truth, names)
    scored = {
        name: Scored(values[rows], truth[rows], goal.weights[name])
        for name in setup.groups
        if (rows := known & (names == name)).any()
    }
    shared, warnings = shared_cut(scored, goal), []
    if not known.all():
        warnings.append(f"{(~known).sum():,} calibration rows had no score and were left out.")
    own: dict[str, Cut] = {}
    if method == "thresholds":
        enough = {name: g for name, g in scored.items() if min(g.sizes) >= FEWEST}
        if setup.reference in enough and len(enough) > 1:
            own = group_cuts(enough, goal, spec)
        if short := [name for name in setup.groups if name not in enough]:
            warnings.append(
                f"Too few calibration rows for a threshold of their own ({FEWEST} of each label): "
                f"{', '.join(short)}. {'They get' if own else 'Every group gets'} the one "
                "threshold that is most accurate for everyone."
            )
    cuts = {name: own.get(name, shared) for name in setup.groups} if own else {}
    chances = shared.chances(values)
    for name, cut in cuts.items():
        chances[names == name] = cut.chances(values[names == name])
    standing = goal.standing(np.where(known, chances, np.nan), truth, names)
    return Decision(
        method=method,
        shared=shared,
        cuts=cuts,
        seed=seed,
        criterion=setup.criterion,
        basis=spec.basis,
        tolerance=spec.tolerance,
        met=meets(standing, method, setup.criterion),
        standing=standing,
        warnings=(*warnings, *_doubts(standing, own)),
    )


def meets(standing: Standing, method: str, criterion: str) -> bool:
    fair = method == "counterfactual" if by_flips(criterion) else not standing.missed
    return fair and standing.rows > 0 and not standing.degenerate


def _doubts(standing: Standing, own: Collection[str]) -> list[str]:
    """`own` are the groups that were given a threshold of their own."""
    if standing.degenerate:
        return [
            "The scores barely differ, so every threshold gives nearly all rows one label. "
            "That is not fairness: use more shots or a stronger model."
        ]
    doubts = []
    if set(own) & set(standing.missed):
        doubts.append(
            "No thresholds were found that meet the criterion on the calibration rows; these come "
            "nearest. Try a larger split.calibration_size or mitigation.tolerance."
        )
    if own and not standing.missed and (standing.chance or 0) < 0.5:
        doubts.append(
            "The criterion is met on the calibration rows, but may well be missed on new ones. "
            "A larger split.calibration_size narrows the noise."
        )
    if standing.trivial:
        doubts.append("On the calibration rows, one label for everyone would be as accurate.")
    return doubts
