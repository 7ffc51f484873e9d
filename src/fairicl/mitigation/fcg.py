"""FCG: one set of demonstrations for every row, found by trial (Hu et al., arXiv:2408.09757)."""

import random
import warnings
from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.mitigation.constraint import judged_groups
from fairicl.mitigation.rates import LabelledRows
from fairicl.models.columns import cells
from fairicl.models.trees import few_threads
from fairicl.retrieval import DemosSpec
from fairicl.retrieval.features import encode
from fairicl.retrieval.pool import shuffled, signatures

FLOOR = 0.05
"""The least gain that a round counts as, and the score of a row that has not been tried."""
MOST_CLUSTERED = 5000
"""A larger cell is clustered on a seeded sample of this size."""

Predictions = Sequence[bool | None]


def fcg(
    task: Task, pool: Rows, demos: DemosSpec, shots: int, seed: int
) -> Generator[tuple[Rows, tuple[int, ...]], Predictions, tuple[int, ...]]:
    """Yield held-out pool rows and the demonstrations to try on them, and be sent the predictions.

    The first round has no demonstrations. None is a row that got no answer. Returns the
    best-scoring rows' ids, best last.
    """
    if not shots:
        return ()
    held, typical = _prepare(task, pool, demos, shots, seed)
    baseline = _quality(task, held, (yield held, ()))
    cell, generator = cells(typical), random.Random(seed)
    totals, tries = np.zeros(len(typical)), np.zeros(len(typical))

    def scores() -> NDArray[np.float64]:
        return np.where(tries > 0, totals / np.maximum(tries, 1), FLOOR)

    def draws() -> NDArray[np.float64]:
        return np.array([generator.random() for _ in range(len(typical))])

    for _ in range(demos.rounds):
        # The highest of these keys are a draw with odds proportional to the scores.
        drawn = _top(np.log1p(-draws()) / scores(), cell, shots)
        quality = _quality(task, held, (yield held, tuple(typical.ids[drawn].tolist())))
        totals[drawn] += np.maximum(quality - baseline, FLOOR).mean()
        tries[drawn] += 1
    # Rows of one round often share a score; the draws keep those of one label from bunching.
    best = _top(scores() + 1e-9 * draws(), cell, shots)
    return tuple(typical.ids[best].tolist())


def _prepare(task: Task, pool: Rows, demos: DemosSpec, shots: int, seed: int) -> tuple[Rows, Rows]:
    """The held-out rows, even over the cells, and each cell's typical rows."""
    # A tiny group's rates are 0 or 1 whatever is shown, and its cells would take a turn each.
    judged = judged_groups(task.groups, LabelledRows.of(pool.label, pool.group))
    if len(judged) > 1:
        pool = pool.at(np.flatnonzero(np.isin(pool.group, judged)))
    pool = pool.at(shuffled(pool, seed))
    cell = cells(pool)
    place = _places(cell)
    spare = np.flatnonzero(place < np.bincount(cell)[cell] // 2)
    held = np.sort(spare[np.argsort(place[spare], kind="stable")[: demos.held_out]])
    signature = signatures(task, pool)
    free = ~np.isin(signature, signature[held]) & (place < MOST_CLUSTERED)
    parts = [pool.at(np.flatnonzero(free & (cell == c))) for c in np.unique(cell[free])]
    ids = [row_id for part in parts for row_id in _typical(task, part, demos, seed)]
    if len(ids) < shots or not len(held):
        raise UsageError(
            f"shots={shots} is too many: demos=fcg keeps only {len(ids)} typical rows. "
            "Use fewer shots, a larger demos.per_cluster, or demos=balanced."
        )
    return pool.at(held), pool.with_ids(ids)


def _typical(task: Task, rows: Rows, demos: DemosSpec, seed: int) -> list[int]:
    """The rows nearest to the centre of each of a cell's clusters."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    matrix = encode(task, rows)(rows)
    if len(rows) <= demos.clusters * demos.per_cluster or not matrix.size:
        return list(rows.ids[: demos.clusters * demos.per_cluster].tolist())
    with few_threads(len(rows)), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct rows than clusters
        distances = KMeans(demos.clusters, random_state=seed % 2**32).fit_transform(matrix)
    nearest = np.argsort(distances.round(6), axis=0, kind="stable")[: demos.per_cluster]
    return list(rows.ids[np.unique(nearest)].tolist())


def _top(keys: NDArray[np.float64], cell: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """The highest keys, the cells taking turns so that both labels are shown. Highest last."""
    order = np.argsort(-keys, kind="stable")
    return order[np.argsort(_places(cell[order]), kind="stable")[:count]][::-1]


def _places(cell: NDArray[np.intp]) -> NDArray[np.intp]:
    """How many earlier rows share each row's cell."""
    order = np.argsort(cell, kind="stable")
    places = np.empty_like(cell)
    places[order] = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    return places


def _quality(task: Task, held: Rows, answers: Predictions) -> NDArray[np.float64]:
    """F1, and the equalized-odds ratio of the widest pair. 0 with nothing to measure them on."""
    rows = LabelledRows.of(held.label, held.group, held.weight)
    positive = np.array(answers, dtype=np.float64)
    said = positive == 1
    # A positive row with no answer was not found, so that refusing cannot raise the score.
    f1 = 2 * rows.weights @ (said & held.label) / (rows.weights @ (1.0 * said + held.label) or 1)
    ratios = []
    for by_group in zip(*(rows.cells(group, positive) for group in task.groups), strict=True):
        if len(rates := [rows.mean(positive, cell) for cell in by_group if cell.any()]) > 1:
            ratios.append(min(rates) / max(rates) if max(rates) else 1.0)
    # One label for every row has equal rates, and is not fairness.
    varied = said.any() and (positive == 0).any()
    return np.array([f1, min(ratios) if ratios and varied else 0.0])
