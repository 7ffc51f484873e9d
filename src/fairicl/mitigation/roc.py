"""Lists the thresholds that a group could be given, and the error rates that each would cause."""

from dataclasses import dataclass, replace

import numpy as np

from fairicl.mitigation.decision import Cut
from fairicl.mitigation.rates import GroupRates, LabelledRows
from fairicl.stats.counts import Floats

MAX_THRESHOLDS = 400
"""About the most thresholds that are tried for one group."""
MIN_TIE_SHARE = 0.05
"""Rows with one score may be split by a draw if they make up at least this share of their group."""
DRAWN_SHARES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.275, 0.35, 0.45, 0.6)
"""The shares of a group's rows whose score a rule may ignore, to label them by a draw."""


@dataclass(frozen=True)
class RocCurve:
    """Holds one group's error rates at each of a list of thresholds.

    Attributes:
        cuts: The thresholds.
        observed: The rates as counted on the calibration rows.
        smoothed: The rates with the sampling noise of those rows smoothed away.
    """

    cuts: list[Cut]
    observed: GroupRates
    smoothed: GroupRates

    @property
    def accuracy(self) -> Floats:
        """Return the group's part of the overall accuracy to expect on new rows, at each cut."""
        return self.smoothed.correct

    def with_draws(self) -> "RocCurve":
        """Return a curve whose rules may also ignore some scores and label those rows at random.

        Such rules can bring a well-predicted group down to another group's error rates. About a
        hundred of the thresholds are each combined with every one of `DRAWN_SHARES`. A draw is
        positive as often as its threshold is, so the group's selection rate does not change.
        """
        stride = max(len(self.cuts) // 100, 1)
        selection_rates = self.observed.selected[::stride] / sum(self.observed.weights)
        cuts = [
            cut.model_copy(update={"drawn": drawn, "draw_rate": float(rate)})
            for drawn in DRAWN_SHARES
            for cut, rate in zip(self.cuts[::stride], selection_rates, strict=True)
        ]

        def blend(rates: Floats) -> Floats:
            return np.concatenate(
                [(1 - drawn) * rates[::stride] + drawn * selection_rates for drawn in DRAWN_SHARES]
            )

        def blend_both(rates: GroupRates) -> GroupRates:
            return replace(rates, fpr=blend(rates.fpr), tpr=blend(rates.tpr))

        return RocCurve(cuts, blend_both(self.observed), blend_both(self.smoothed))


class GroupScores:
    """Counts one group's truly negative and truly positive calibration rows at each score.

    Args:
        group: The group's name.
        scores: The score of every row in `rows`. Rows whose score is NaN are left out.
        rows: The calibration rows of all groups.
        weights: The shares of the whole mix that the group's negative and positive rows stand for.

    Attributes:
        scores: The scores of this group's rows alone.
        counts: How many of those rows are truly negative, and how many truly positive.
    """

    def __init__(
        self, group: str, scores: Floats, rows: LabelledRows, weights: tuple[float, float]
    ) -> None:
        negative, positive = rows.strata(group, scores)
        in_group = negative | positive
        self.scores, self.weights = scores[in_group], weights
        self.counts = (int(negative.sum()), int(positive.sum()))
        self._sizes = (rows.effective_size(negative), rows.effective_size(positive))
        # Each label's weights are scaled to average 1: the mix settles what a label weighs, and
        # the smoother needs the true number of rows.
        row_weights = rows.weights.copy()
        for stratum in (negative, positive):
            if stratum.any():
                row_weights[stratum] /= row_weights[stratum].mean()
        row_weights = row_weights[in_group]
        self._distinct_scores, index = np.unique(self.scores, return_inverse=True)
        self._positives = np.bincount(index, row_weights * positive[in_group]).astype(np.float64)
        self._totals = self._positives + np.bincount(index, row_weights * negative[in_group])
        self._smoothed_positives = _smooth(self._totals, self._positives)

    def curve(self, cuts: list[Cut]) -> RocCurve:
        """Return the group's observed and smoothed error rates at each of the thresholds."""
        return RocCurve(
            cuts,
            observed=self._rates(cuts, self._positives),
            smoothed=self._rates(cuts, self._smoothed_positives),
        )

    def _rates(self, cuts: list[Cut], positives: Floats) -> GroupRates:
        """Return the rates at each cut, given how many rows at each score are truly positive."""
        thresholds = np.array([cut.threshold for cut in cuts])
        at_tie = np.array([cut.at_tie for cut in cuts])
        first_at = self._distinct_scores.searchsorted(thresholds, "left")
        first_above = self._distinct_scores.searchsorted(thresholds, "right")

        def share_selected(counts: Floats) -> Floats:
            at_or_above = np.append(np.cumsum(counts[::-1])[::-1], 0.0)
            selected = (1 - at_tie) * at_or_above[first_above] + at_tie * at_or_above[first_at]
            return np.asarray(selected / max(at_or_above[0], 1e-12))

        return GroupRates(
            fpr=share_selected(self._totals - positives),
            tpr=share_selected(positives),
            sizes=self._sizes,
            weights=self.weights,
        )


def cuts_for(scores: Floats, *, split_ties: bool = False) -> list[Cut]:
    """Return thresholds between the scores, from one that accepts every row to one that takes none.

    The thresholds are evenly spaced in rank, with one on each side of any score that many rows
    share. With `split_ties`, further rules accept only a random part of the rows at such a score.
    """
    values, counts = np.unique(scores, return_counts=True)
    # Gap n lies between values[n] and values[n + 1].
    rows_below = np.cumsum(counts)[:-1]
    _, even_gaps = np.unique(np.ceil(rows_below * MAX_THRESHOLDS / len(scores)), return_index=True)
    beside_tie = np.maximum(counts[1:], counts[:-1]) * MAX_THRESHOLDS > len(scores)
    gaps = np.union1d(even_gaps, np.flatnonzero(beside_tie))

    cuts = [Cut(threshold=min(0.0, values[0]), at_tie=1.0)]
    for low, high in zip(values[gaps], values[gaps + 1], strict=True):
        middle = (low + high) / 2
        cuts.append(Cut(threshold=middle if middle < high else low))
    cuts.append(Cut(threshold=max(1.0, values[-1])))
    if split_ties:
        for tie in np.flatnonzero((counts >= MIN_TIE_SHARE * len(scores)) & (counts > 2)):
            steps = int(min(counts[tie], MAX_THRESHOLDS * counts[tie] / len(scores)))
            cuts += [Cut(threshold=values[tie], at_tie=n / steps) for n in range(1, steps)]
    return cuts


def _smooth(totals: Floats, positives: Floats) -> Floats:
    """Return the positive rows to expect at each score, from a logistic curve cubic in rank.

    `totals` and `positives` count the rows at each distinct score, lowest first. Ranks suit any
    model's scale of scores. A threshold picked on the raw counts lands where the calibration rows
    happened to fall well, and does worse on new rows.
    """
    from scipy.special import ndtri
    from sklearn.linear_model import LogisticRegression

    if len(totals) < 5 or not 0 < positives.sum() < totals.sum():
        return positives
    rank = ndtri((np.cumsum(totals) - totals / 2) / totals.sum())
    # The linear term is scaled up, so that the penalty holds back only the curve's bends.
    terms = np.column_stack([10 * rank, rank**2, rank**3])
    model = LogisticRegression(solver="newton-cholesky").fit(
        np.vstack([terms, terms]),
        np.repeat([0, 1], len(totals)),
        sample_weight=np.concatenate([totals - positives, positives]),
    )
    return np.asarray(totals * model.predict_proba(terms)[:, 1])
