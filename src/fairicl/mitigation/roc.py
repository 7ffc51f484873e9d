"""The thresholds open to one group, and the rates that each would give."""

from dataclasses import dataclass, replace

import numpy as np

from fairicl.mitigation.decision import Cut
from fairicl.mitigation.rates import GroupRates, LabelledRows
from fairicl.stats.counts import Floats

STEPS = 400
"""About the most thresholds that are tried for a group."""
BIG_TIE = 0.05
"""Rows that share a score may be split by a draw if they are this share of their group."""
DRAWN = (0.05, 0.1, 0.15, 0.2, 0.275, 0.35, 0.45, 0.6)
"""The shares of rows that a rule may settle by a draw."""


@dataclass(frozen=True)
class RocCurve:
    cuts: list[Cut]
    seen: GroupRates
    """As counted on the calibration rows."""
    expected: GroupRates
    """With the luck of those rows smoothed away."""

    @property
    def accuracy(self) -> Floats:
        """The group's part of the accuracy to expect on new rows."""
        return self.expected.correct

    def with_draws(self) -> "RocCurve":
        """Rules that ignore some scores, which bring a group down to another's error rates."""
        stride = max(len(self.cuts) // 100, 1)
        rate = self.seen.selected[::stride] / sum(self.seen.weights)
        cuts = [
            cut.model_copy(update={"drawn": drawn, "draw_rate": float(own)})
            for drawn in (0.0, *DRAWN)
            for cut, own in zip(self.cuts[::stride], rate, strict=True)
        ]

        def mixed(values: Floats) -> Floats:
            return np.concatenate([(1 - d) * values[::stride] + d * rate for d in (0.0, *DRAWN)])

        seen, expected = (
            replace(r, fpr=mixed(r.fpr), tpr=mixed(r.tpr)) for r in (self.seen, self.expected)
        )
        return RocCurve(cuts, seen, expected)


class GroupScores:
    """One group's calibration rows, as counts at each distinct score."""

    def __init__(
        self, group: str, scores: Floats, rows: LabelledRows, weights: tuple[float, float]
    ) -> None:
        low, high = rows.cells(group, scores)
        own = low | high
        self.scores, self.weights = scores[own], weights
        self.counts = (int(low.sum()), int(high.sum()))
        self.sizes = (rows.effective_size(low), rows.effective_size(high))
        # The mix settles what each label weighs, and the smoother needs the rows' true number.
        mass = rows.weights.copy()
        for cell in (low, high):
            mass[cell] /= mass[cell].mean() if cell.any() else 1
        self.values, index = np.unique(self.scores, return_inverse=True)
        self.positives = np.bincount(index, mass[own] * high[own]).astype(np.float64)
        self.rows = self.positives + np.bincount(index, mass[own] * low[own])
        self._smoothed = _smooth(self.rows, self.positives)

    def curve(self, cuts: list[Cut]) -> RocCurve:
        return RocCurve(cuts, self._rates(cuts, self.positives), self._rates(cuts, self._smoothed))

    def _rates(self, cuts: list[Cut], positives: Floats) -> GroupRates:
        thresholds = np.array([cut.threshold for cut in cuts])
        at_tie = np.array([cut.at_tie for cut in cuts])
        reached, passed = (self.values.searchsorted(thresholds, s) for s in ("left", "right"))

        def share(counts: Floats) -> Floats:
            tail = np.append(np.cumsum(counts[::-1])[::-1], 0.0)
            chosen = (1 - at_tie) * tail[passed] + at_tie * tail[reached]
            return np.asarray(chosen / max(tail[0], 1e-12))

        return GroupRates(share(self.rows - positives), share(positives), self.sizes, self.weights)


def cuts_for(scores: Floats, *, split_ties: bool = False) -> list[Cut]:
    """Thresholds between the scores, evenly spaced in rank, from all positive to all negative."""
    values, rows = np.unique(scores, return_counts=True)
    below = np.cumsum(rows)[:-1]
    places = np.unique(np.ceil(below * STEPS / len(scores)), return_index=True)[1]
    places = np.union1d(
        places, np.flatnonzero(np.maximum(rows[1:], rows[:-1]) * STEPS > len(scores))
    )
    cuts = [Cut(threshold=min(0.0, values[0]), at_tie=1.0)]
    for low, high in zip(values[places], values[places + 1], strict=True):
        middle = (low + high) / 2
        cuts.append(Cut(threshold=middle if middle < high else low))
    cuts.append(Cut(threshold=max(1.0, values[-1])))
    if split_ties:
        for at in np.flatnonzero((rows >= BIG_TIE * len(scores)) & (rows > 2)):
            parts = int(min(rows[at], STEPS * rows[at] / len(scores)))
            cuts += [Cut(threshold=values[at], at_tie=n / parts) for n in range(1, parts)]
    return cuts


def _smooth(rows: Floats, positives: Floats) -> Floats:
    """The positives to expect at each score, from a logistic curve that is cubic in rank.

    Ranks suit any model's scale of scores. A threshold picked on raw counts lands where the
    calibration rows happened to fall well, and does worse on new rows.
    """
    from scipy.special import ndtri
    from sklearn.linear_model import LogisticRegression

    if len(rows) < 5 or not 0 < positives.sum() < rows.sum():
        return positives
    rank = ndtri((np.cumsum(rows) - rows / 2) / rows.sum())
    terms = np.column_stack([10 * rank, rank**2, rank**3])  # only the bends are held back
    model = LogisticRegression(solver="newton-cholesky").fit(
        np.vstack([terms, terms]),
        np.repeat([0, 1], len(rows)),
        sample_weight=np.concatenate([rows - positives, positives]),
    )
    return np.asarray(rows * model.predict_proba(terms)[:, 1])
