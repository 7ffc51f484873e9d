"""A threshold for each group, to meet a criterion at the best accuracy (Hardt et al., 2016).

Two groups are searched exhaustively. For more, every pair is within the tolerance just when all
the log rates fit in one window of that width, and given the window each group can choose alone.
So windows are slid along the groups' curves, and the best are improved one group at a time.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fairicl.mitigation.constraint import FAR, Constraint, pair_chance
from fairicl.mitigation.decision import Cut
from fairicl.mitigation.roc import GroupScores, RocCurve, cuts_for
from fairicl.stats.counts import Floats

WORTH_A_DRAW = 0.01
"""Labels are left to chance only if that meets the constraint, or gains this much accuracy."""
_MISSED = 10.0  # more than accuracy and caution can add up to
_WINDOWS = 400
_IMPROVED = 16
_ROUNDS = 8

Picks = NDArray[np.intp]
"""By group and candidate, a position in that group's cuts."""


def best_group_cuts(
    groups: dict[str, GroupScores], constraint: Constraint, *, caution: float, randomise: bool
) -> dict[str, Cut]:
    def curves(split_ties: bool) -> dict[str, RocCurve]:
        return {
            name: g.curve(cuts_for(g.scores, split_ties=split_ties)) for name, g in groups.items()
        }

    options = [curves(split_ties=False)]
    if randomise:
        options.append(curves(split_ties=True))
        # A threshold moves one rate freely. Two rates can need a second dial.
        if len(constraint.metrics) > 1:
            options.append({name: curve.with_draws() for name, curve in options[-1].items()})
    best, cuts = _Search(options[0], constraint, caution).best()
    for option in options[1:]:
        merit, other = _Search(option, constraint, caution).best()
        if merit > best + WORTH_A_DRAW:
            best, cuts = merit, other
    return cuts


class _Search:
    """The best rules: within the tolerance if any are, else the nearest to it."""

    def __init__(self, curves: dict[str, RocCurve], constraint: Constraint, caution: float) -> None:
        self.names, self.curves, self.constraint = list(curves), list(curves.values()), constraint
        self.pairs = list(combinations(range(len(curves)), 2))
        self.caution = caution / len(self.pairs)
        self.logs = [constraint.log_rates(curve.seen) for curve in self.curves]
        self.expected = [constraint.estimates(curve.expected) for curve in self.curves]

    def best(self) -> tuple[float, dict[str, Cut]]:
        if len(self.curves) == 2:
            picks = np.tile(np.arange(len(self.curves[0].cuts)), (2, 1))
            picks[1] = self._best_reply(1, picks)
        else:
            picks = self._improved(self._leading(self._from_windows()))
        merit = self._merit(picks)
        chosen = zip(self.names, self.curves, picks[:, merit.argmax()], strict=True)
        return float(merit.max()), {name: curve.cuts[at] for name, curve, at in chosen}

    def _with_pair(self, merit: Floats, a: int, at_a: Picks, b: int, at_b: Picks) -> Floats:
        excess = self.constraint.excess(self.logs[b][:, at_b] - self.logs[a][:, at_a])
        merit = merit - _MISSED * (excess > 0) - excess
        if self.caution:
            (mean_a, noise_a), (mean_b, noise_b) = self.expected[a], self.expected[b]
            gaps, noise = mean_b[:, at_b] - mean_a[:, at_a], noise_b[:, at_b] + noise_a[:, at_a]
            merit += self.caution * pair_chance(gaps, noise)
        return np.asarray(merit)

    def _merit(self, picks: Picks) -> Floats:
        parts = [curve.accuracy[at] for curve, at in zip(self.curves, picks, strict=True)]
        for a, b in self.pairs:
            parts[b] = self._with_pair(parts[b], a, picks[a], b, picks[b])
        selected = sum(c.seen.selected[at] for c, at in zip(self.curves, picks, strict=True))
        covered = sum(sum(curve.seen.weights) for curve in self.curves)
        # One label for everyone meets nearly every criterion, so it is the last resort.
        degenerate = self.constraint.degenerate(np.asarray(selected) / covered)
        return np.asarray(sum(parts) - degenerate * (_MISSED + FAR) * (len(self.pairs) + 1))

    def _best_reply(self, group: int, picks: Picks) -> Picks:
        """For each candidate, the group's best cut while the others keep theirs."""
        merit = self.curves[group].accuracy
        every = np.arange(len(merit))[None]
        for other in range(len(picks)):
            if other != group:
                merit = self._with_pair(merit, other, picks[other][:, None], group, every)
        return np.asarray(merit.argmax(axis=1))

    def _from_windows(self) -> Picks:
        """Candidates from windows with some group's rates at the centre, or at an edge."""
        points = np.unique(np.hstack(self.logs), axis=1)
        points = points[:, :: max(points.shape[1] // _WINDOWS, 1)]
        half = self.constraint.width / 2
        found = [self._inside(points + shift, half) for shift in (-half, 0.0, half)]
        # Curves that lie far apart fit only in a window between them.
        for _ in range(3):
            found.append(self._inside(points, 0.0))
            rates = np.array([logs[:, at] for logs, at in zip(self.logs, found[-1], strict=True)])
            points = (rates.min(axis=0) + rates.max(axis=0)) / 2
        return np.hstack([*found, self._inside(points, half)])

    def _inside(self, centres: Floats, half: float) -> Picks:
        """Each group's most accurate cut inside each window, or else its nearest."""
        picks = []
        for curve, logs in zip(self.curves, self.logs, strict=True):
            outside = np.abs(logs[:, None] - centres[:, :, None]).max(axis=0) - half
            nearest = outside <= outside.min(axis=1, keepdims=True).clip(0) + 1e-10
            picks.append(np.where(nearest, curve.accuracy, -np.inf).argmax(axis=1))
        return np.array(picks)

    def _leading(self, picks: Picks) -> Picks:
        picks = np.unique(picks, axis=1)
        return picks[:, np.argsort(-self._merit(picks), kind="stable")[:_IMPROVED]]

    def _improved(self, picks: Picks) -> Picks:
        """Every stage is kept, since a step may make a candidate degenerate."""
        stages = [picks]
        for _ in range(_ROUNDS):
            picks = stages[-1].copy()
            for group in range(len(picks)):
                picks[group] = self._best_reply(group, picks)
            picks = np.unique(picks[:, (picks != stages[-1]).any(axis=0)], axis=1)
            if not picks.size:
                break
            stages.append(picks)
        return np.hstack(stages)
