"""Fits one surrogate to one resample of the people, and splits its gap into Shapley values.

Each row of the lower group is paired with a row of the higher group. The value of a set of columns
is the rise in the lower group's rate when its rows take those columns from their partners. So a
column that the surrogate ignores contributes nothing, however much it differs between the groups
and whatever it is correlated with.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from fairicl.checks.explanation.sample import HIGHER, LOWER, OTHER, Sample
from fairicl.models.surrogate import Encoded, Surrogate
from fairicl.stats.counts import Codes, Floats

_MAX_PAIRS = 1_500
_SHUFFLED_ROWS = 500
"""The number of rows on which each column's use is measured."""
_MAX_COLUMNS = 20
_MIN_USE = 0.002
"""Only the most used columns get a Shapley value. The other columns' part is left unexplained."""


@dataclass(frozen=True, eq=False)
class Attribution:
    """Holds two figures for each column, in the table's order.

    Attributes:
        contribution: The column's Shapley value, which is its part of the gap.
        use: The share of the surrogate's answers that change when the column is shuffled.
    """

    contribution: Floats
    use: Floats


class Replicate:
    """Holds a surrogate that was fitted to one bootstrap resample.

    Args:
        table: The columns of the sample's rows.
        sample: Those rows' groups, answers and weights.
        draw_counts: How often each row was drawn into the resample.
        seed: The seed of all this replicate's random choices.
        without: The name of a column that the surrogate may not read.

    Attributes:
        held_out: The surrogate's chance of a positive answer for each row that was not drawn. It
            is NaN for the rows that the surrogate was fitted to.
    """

    def __init__(
        self, table: Encoded, sample: Sample, draw_counts: Codes, *, seed: int, without: str = ""
    ) -> None:
        self._table, self._sample, self._draw_counts, self._seed = table, sample, draw_counts, seed
        rng, is_drawn = np.random.default_rng([seed, 0]), draw_counts > 0
        # Trees give a tie to the first column, so the order must favour none.
        names = [table.names[index] for index in rng.permutation(len(table.names))]
        weight = (draw_counts * sample.stands_for)[is_drawn]
        self._surrogate = Surrogate(
            table.columns([name for name in names if name != without]).rows(is_drawn),
            sample.answer[is_drawn],
            weight / weight.mean(),
        )
        self.held_out = np.where(is_drawn, np.nan, self._surrogate.predict(table))

    def attribute(self) -> Attribution:
        """Measure each column's use, and its Shapley value in the surrogate's gap."""
        rng = np.random.default_rng([self._seed, 1])
        pairs = min(int((self._sample.side != OTHER).sum()), _MAX_PAIRS)
        higher = self._table.matrix[self._draw_rows(HIGHER, pairs, rng)]
        lower = self._table.matrix[self._draw_rows(LOWER, pairs, rng)]
        use = self._use_by_column(rng.permutation(np.vstack([higher, lower]))[:_SHUFFLED_ROWS])
        used = np.argsort(-use, kind="stable")[: min((use > _MIN_USE).sum(), _MAX_COLUMNS)]

        def lower_rates(coalitions: Floats) -> Floats:
            """Return the lower group's rate when it takes each set of columns from the higher."""
            masks = np.zeros((len(coalitions), len(use)), bool)
            masks[:, used] = coalitions
            chances = self._predict_each([np.where(mask, higher, lower) for mask in masks])
            return np.asarray(chances.mean(axis=1))

        contribution = np.zeros(len(use))
        if len(used):
            import shap

            with _global_seed(self._seed):
                explainer = shap.KernelExplainer(lower_rates, np.zeros((1, len(used))))
                contribution[used] = explainer.shap_values(
                    np.ones(len(used)), nsamples=max(30, 5 * len(used)), l1_reg=False, silent=True
                )
        return Attribution(contribution, use)

    def _draw_rows(self, side: int, count: int, rng: np.random.Generator) -> Codes:
        """Draw rows of one group from the resample, in proportion to their weights.

        The rows are sorted by answer and drawn at even steps, which adds the least noise.
        """
        sample = self._sample
        rows = rng.permutation(np.flatnonzero(sample.side == side))
        rows = rows[np.argsort(sample.answer[rows], kind="stable")]
        cumulative_weight = np.cumsum((sample.weight * self._draw_counts)[rows])
        steps = (np.arange(count) + rng.random()) / count * cumulative_weight[-1]
        return rng.permutation(rows[np.searchsorted(cumulative_weight, steps)])

    def _use_by_column(self, rows: Floats) -> Floats:
        """Return how far the surrogate's chance moves when a column is taken from another row."""
        donors = np.roll(rows, 1, axis=0)
        shuffled = [np.where(mask, donors, rows) for mask in np.eye(rows.shape[1], dtype=bool)]
        chances = self._predict_each([rows, *shuffled])
        return np.asarray(np.abs(chances[1:] - chances[0]).mean(axis=1))

    def _predict_each(self, matrices: list[Floats]) -> Floats:
        """Return a line of the surrogate's chances for each matrix, from one call to it."""
        stacked = replace(self._table, matrix=np.vstack(matrices))
        return self._surrogate.predict(stacked).reshape(len(matrices), -1)


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, which shap draws from, and then restore the caller's state."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
