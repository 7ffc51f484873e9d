"""Searches for each group's threshold, to meet a criterion at the best accuracy.

The problem is that of Hardt, Price and Srebro (2016). Two groups are searched exhaustively. With
more, every pair is within the tolerance exactly when all the groups' log rates fit in one window of
that width, and given the window each group can choose alone. So windows are slid along the groups'
curves, and the best choices are then improved one group at a time.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fairicl.mitigation.constraint import MAX_LOG_RATIO, Constraint, pair_chance
from fairicl.mitigation.decision import Cut
from fairicl.mitigation.roc import GroupScores, RocCurve, cuts_for
from fairicl.stats.counts import Floats

MIN_GAIN_FROM_DRAWS = 0.01
"""Labels are left to chance only if that meets the constraint, or gains this much accuracy."""
_MISS_PENALTY = 10.0
"""The merit that a pair of groups loses for a miss. Accuracy and caution cannot make it up."""
_MAX_WINDOWS = 400
_CANDIDATES_TO_IMPROVE = 16
_MAX_IMPROVEMENT_ROUNDS = 8

Picks = NDArray[np.intp]
"""Positions in the groups' lists of cuts, with a row for each group and a column for each
candidate. A candidate is one choice of cut for every group."""


def best_group_cuts(
    groups: dict[str, GroupScores], constraint: Constraint, *, caution: float, randomise: bool
) -> dict[str, Cut]:
    """Return the best cut for each group. If none meets the constraint, return the nearest.

    Args:
        groups: The calibration scores of each group that gets its own cut.
        constraint: The ratios that the cuts should keep within the tolerance.
        caution: The accuracy that may be given up for ratios that will hold on new rows.
        randomise: Whether cuts that settle some labels by a draw may be tried too.
    """

    def curves(*, split_ties: bool) -> dict[str, RocCurve]:
        return {
            name: group.curve(cuts_for(group.scores, split_ties=split_ties))
            for name, group in groups.items()
        }

    best_merit, best_cuts = _CutSearch(curves(split_ties=False), constraint, caution).best()
    if not randomise:
        return best_cuts
    with_split_ties = curves(split_ties=True)
    random_options = [with_split_ties]
    # A threshold can set one rate freely. Setting two can need a share of drawn labels as well.
    if len(constraint.metrics) > 1:
        random_options.append({name: curve.with_draws() for name, curve in with_split_ties.items()})
    for option in random_options:
        merit, cuts = _CutSearch(option, constraint, caution).best()
        if merit > best_merit + MIN_GAIN_FROM_DRAWS:
            best_merit, best_cuts = merit, cuts
    return best_cuts


class _CutSearch:
    """Picks one cut from each group's curve, so as to maximise the merit.

    The merit is the accuracy to expect, plus `caution` times the mean chance that a pair of groups
    stays inside the band on new rows, less a large penalty for each pair that misses the tolerance.
    Groups are referred to by their position in `curves`.
    """

    def __init__(self, curves: dict[str, RocCurve], constraint: Constraint, caution: float) -> None:
        self.names, self.curves, self.constraint = list(curves), list(curves.values()), constraint
        self.pairs = list(combinations(range(len(curves)), 2))
        self.caution_per_pair = caution / len(self.pairs)
        self.log_rates = [constraint.log_rates(curve.observed) for curve in self.curves]
        self.estimates = [constraint.estimates(curve.smoothed) for curve in self.curves]

    def best(self) -> tuple[float, dict[str, Cut]]:
        """Return the best merit that was found, and each group's cut in that candidate."""
        if len(self.curves) == 2:
            picks = np.tile(np.arange(len(self.curves[0].cuts)), (2, 1))
            picks[1] = self._best_response(1, picks)
        else:
            picks = self._improve(self._keep_best(self._candidates_from_windows()))
        merit = self._merit(picks)
        chosen = zip(self.names, self.curves, picks[:, merit.argmax()], strict=True)
        return float(merit.max()), {name: curve.cuts[pick] for name, curve, pick in chosen}

    def _add_pair(self, merit: Floats, a: int, picks_a: Picks, b: int, picks_b: Picks) -> Floats:
        """Return `merit` plus the penalty and the reward for the pair of groups `a` and `b`."""
        log_ratios = self.log_rates[b][:, picks_b] - self.log_rates[a][:, picks_a]
        excess = self.constraint.excess(log_ratios)
        merit = merit - _MISS_PENALTY * (excess > 0) - excess
        if self.caution_per_pair:
            (mean_a, variance_a), (mean_b, variance_b) = self.estimates[a], self.estimates[b]
            merit += self.caution_per_pair * pair_chance(
                mean_b[:, picks_b] - mean_a[:, picks_a],
                variance_b[:, picks_b] + variance_a[:, picks_a],
            )
        return np.asarray(merit)

    def _merit(self, picks: Picks) -> Floats:
        """Return the merit of each candidate."""
        picked = list(zip(self.curves, picks, strict=True))
        by_group = [curve.accuracy[pick] for curve, pick in picked]
        for a, b in self.pairs:
            by_group[b] = self._add_pair(by_group[b], a, picks[a], b, picks[b])
        selected = sum(curve.observed.selected[pick] for curve, pick in picked)
        total_share = sum(sum(curve.observed.weights) for curve in self.curves)
        # One label for everyone meets nearly every criterion, so it ranks below any miss.
        degenerate = self.constraint.degenerate(np.asarray(selected) / total_share)
        penalty = (_MISS_PENALTY + MAX_LOG_RATIO) * (len(self.pairs) + 1)
        return np.asarray(sum(by_group) - degenerate * penalty)

    def _best_response(self, group: int, picks: Picks) -> Picks:
        """Return the group's best cut for each candidate, while the other groups keep theirs."""
        merit = self.curves[group].accuracy
        every_cut = np.arange(len(merit))[None]
        for other in range(len(picks)):
            if other != group:
                merit = self._add_pair(merit, other, picks[other][:, None], group, every_cut)
        return np.asarray(merit.argmax(axis=1))

    def _candidates_from_windows(self) -> Picks:
        """Return a candidate for each window with some group's rates at its centre or an edge."""
        centres = np.unique(np.hstack(self.log_rates), axis=1)
        centres = centres[:, :: max(centres.shape[1] // _MAX_WINDOWS, 1)]
        half_width = self.constraint.width / 2
        candidates = [
            self._best_in_windows(centres + shift, half_width)
            for shift in (-half_width, 0.0, half_width)
        ]
        # Curves that lie far apart fit only in a window between them, so each centre is moved to
        # the middle of the groups' nearest points.
        for _ in range(3):
            nearest = self._best_in_windows(centres, 0.0)
            candidates.append(nearest)
            points = np.array(
                [rates[:, pick] for rates, pick in zip(self.log_rates, nearest, strict=True)]
            )
            centres = (points.min(axis=0) + points.max(axis=0)) / 2
        candidates.append(self._best_in_windows(centres, half_width))
        return np.hstack(candidates)

    def _best_in_windows(self, centres: Floats, half_width: float) -> Picks:
        """Return each group's most accurate cut inside each window, or else its nearest cut."""
        picks = []
        for curve, log_rates in zip(self.curves, self.log_rates, strict=True):
            distance = np.abs(log_rates[:, None] - centres[:, :, None]).max(axis=0) - half_width
            eligible = distance <= distance.min(axis=1, keepdims=True).clip(0) + 1e-10
            picks.append(np.where(eligible, curve.accuracy, -np.inf).argmax(axis=1))
        return np.array(picks)

    def _keep_best(self, picks: Picks) -> Picks:
        """Return the few distinct candidates with the most merit."""
        picks = np.unique(picks, axis=1)
        return picks[:, np.argsort(-self._merit(picks), kind="stable")[:_CANDIDATES_TO_IMPROVE]]

    def _improve(self, picks: Picks) -> Picks:
        """Move each group in turn to its best cut, until no candidate changes.

        The candidates of every round are returned, because a move can make a candidate degenerate.
        """
        rounds = [picks]
        for _ in range(_MAX_IMPROVEMENT_ROUNDS):
            picks = rounds[-1].copy()
            for group in range(len(picks)):
                picks[group] = self._best_response(group, picks)
            changed = (picks != rounds[-1]).any(axis=0)
            if not changed.any():
                break
            rounds.append(np.unique(picks[:, changed], axis=1))
        return np.hstack(rounds)
