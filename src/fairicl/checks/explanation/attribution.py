"""One surrogate, fitted to one resample of the people, and the Shapley values of its gap.

The game pairs each row of the lower group with one of the higher. A set of columns is worth the
rise in the lower group's rate when it takes those columns from its partners. A column that the
surrogate ignores is worth nothing, however it differs or whatever it goes with.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from fairicl.checks.explanation.sample import HIGHER, LOWER, OTHER, Sample
from fairicl.models.surrogate import Encoded, Surrogate
from fairicl.stats.counts import Codes, Floats

_MOST_PAIRS = 1_500
_SHUFFLED_ROWS = 500
_MOST_PLAYERS, _LEAST_USE = 20, 0.002
"""What other columns contribute is left unexplained."""


@dataclass(frozen=True, eq=False)
class Attribution:
    contribution: Floats
    use: Floats


class Replicate:
    """`times` is how often each row was drawn. The surrogate may not read `without`."""

    def __init__(self, table: Encoded, sample: Sample, times: Codes, seed: int, without: str = ""):
        self._table, self._sample, self._times, self._seed = table, sample, times, seed
        rng, drawn = np.random.default_rng([seed, 0]), times > 0
        # Trees give a tie to the first column, so the order must favour none.
        names = [table.names[at] for at in rng.permutation(len(table.names))]
        weight = (self._times * sample.stands_for)[drawn]
        self._model = Surrogate(
            table.columns([name for name in names if name != without]).rows(drawn),
            sample.answer[drawn],
            weight / weight.mean(),
        )
        self.held_out = np.where(drawn, np.nan, self._model.predict(table))
        """The chance of a positive answer, for people who were not drawn."""

    def attribute(self) -> Attribution:
        rng, side = np.random.default_rng([self._seed, 1]), self._sample.side
        pairs = min(int((side != OTHER).sum()), _MOST_PAIRS)
        higher, lower = (self._table.matrix[self._draw(s, pairs, rng)] for s in (HIGHER, LOWER))
        use = self._use(rng.permutation(np.vstack([higher, lower]))[:_SHUFFLED_ROWS])
        players = np.argsort(-use, kind="stable")[: min((use > _LEAST_USE).sum(), _MOST_PLAYERS)]

        def rates(coalitions: Floats) -> Floats:
            taken = np.zeros((len(coalitions), len(use)), bool)
            taken[:, players] = coalitions
            chances = self._chances([np.where(one, higher, lower) for one in taken])
            return np.asarray(chances.mean(axis=1))

        contribution = np.zeros(len(use))
        if len(players):
            import shap

            with _seeded(self._seed):
                game = shap.KernelExplainer(rates, np.zeros((1, len(players))))
                contribution[players] = game.shap_values(
                    np.ones(len(players)),
                    nsamples=max(30, 5 * len(players)),
                    l1_reg=False,
                    silent=True,
                )
        return Attribution(contribution, use)

    def _draw(self, side: int, count: int, rng: np.random.Generator) -> Codes:
        """Rows by their weight, at even steps through each answer, which adds the least noise."""
        sample = self._sample
        rows = rng.permutation(np.flatnonzero(sample.side == side))
        rows = rows[np.argsort(sample.answer[rows], kind="stable")]
        reach = np.cumsum((sample.weight * self._times)[rows])
        steps = (np.arange(count) + rng.random()) / count * reach[-1]
        return rng.permutation(rows[np.searchsorted(reach, steps)])

    def _use(self, rows: Floats) -> Floats:
        others = np.roll(rows, 1, axis=0)
        swapped = [np.where(one, others, rows) for one in np.eye(rows.shape[1], dtype=bool)]
        chances = self._chances([rows, *swapped])
        return np.asarray(np.abs(chances[1:] - chances[0]).mean(axis=1))

    def _chances(self, tables: list[Floats]) -> Floats:
        stacked = replace(self._table, matrix=np.vstack(tables))
        return self._model.predict(stacked).reshape(len(tables), -1)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """shap draws from NumPy's global generator, which is the caller's."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
