"""`demos=fcg` finds one set of demonstrations for every row, by trying sets on held-out rows.

The method is FCG, from Hu et al. (arXiv:2408.09757). A stratum is the rows of one group that have
one true label.
"""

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
from fairicl.models.columns import stratum_codes
from fairicl.models.trees import few_threads
from fairicl.retrieval import DemosSpec
from fairicl.retrieval.features import encode
from fairicl.retrieval.pool import shuffled, signatures
from fairicl.stats.counts import Floats

MIN_GAIN = 0.05
"""The least gain that a round counts as. It is also the score of a row that has not been tried."""
MAX_CLUSTERED_ROWS = 5000
"""A larger stratum is clustered on a seeded sample of this size."""

Predictions = Sequence[bool | None]
"""Whether each row was labelled positive, with None for a row that got no answer."""


def fcg(
    task: Task, pool: Rows, demos: DemosSpec, shots: int, seed: int
) -> Generator[tuple[Rows, tuple[int, ...]], Predictions, tuple[int, ...]]:
    """Search for the best `shots` demonstrations, and return their row ids with the best last.

    Each round yields the held-out rows and the ids of the demonstrations to try on them. The caller
    sends back the model's predictions. The first round has no demonstrations, and is the baseline.
    A row's score is the mean gain over that baseline of the rounds that showed it.
    """
    if not shots:
        return ()
    held_out, typical = _split_pool(task, pool, demos, shots, seed)
    baseline = _quality(task, held_out, (yield held_out, ()))
    stratum, generator = stratum_codes(typical), random.Random(seed)
    total_gain, times_shown = np.zeros(len(typical)), np.zeros(len(typical))

    def scores() -> Floats:
        return np.where(times_shown > 0, total_gain / np.maximum(times_shown, 1), MIN_GAIN)

    def uniform_draws() -> Floats:
        return np.array([generator.random() for _ in range(len(typical))])

    for _ in range(demos.rounds):
        # Taking the highest of these keys draws rows with odds proportional to their scores.
        shown = _highest_by_stratum(np.log1p(-uniform_draws()) / scores(), stratum, shots)
        predictions = yield held_out, tuple(typical.ids[shown].tolist())
        gains = _quality(task, held_out, predictions) - baseline
        total_gain[shown] += np.maximum(gains, MIN_GAIN).mean()
        times_shown[shown] += 1
    # Rows of one round often tie. Breaking ties at random keeps rows of one label from bunching.
    best = _highest_by_stratum(scores() + 1e-9 * uniform_draws(), stratum, shots)
    return tuple(typical.ids[best].tolist())


def _split_pool(
    task: Task, pool: Rows, demos: DemosSpec, shots: int, seed: int
) -> tuple[Rows, Rows]:
    """Return the rows to hold out, and the typical rows that demonstrations are drawn from.

    The held-out rows are spread evenly over the strata, and take at most half of any. No typical
    row has the same features as a held-out row.
    """
    # A tiny group's rates are 0 or 1 whatever is shown, and its strata would take a turn each.
    judged = judged_groups(task.groups, LabelledRows.of(pool.label, pool.group))
    if len(judged) > 1:
        pool = pool.at(np.flatnonzero(np.isin(pool.group, judged)))
    pool = pool.at(shuffled(pool, seed))
    stratum = stratum_codes(pool)
    rank = _rank_in_stratum(stratum)
    first_half = np.flatnonzero(rank < np.bincount(stratum)[stratum] // 2)
    held_out = np.sort(first_half[np.argsort(rank[first_half], kind="stable")[: demos.held_out]])

    signature = signatures(task, pool)
    eligible = ~np.isin(signature, signature[held_out]) & (rank < MAX_CLUSTERED_ROWS)
    typical_ids = []
    for number in np.unique(stratum[eligible]):
        rows = pool.at(np.flatnonzero(eligible & (stratum == number)))
        typical_ids += _typical_ids(task, rows, demos, seed)
    if len(typical_ids) < shots or not len(held_out):
        raise UsageError(
            f"shots={shots} is too many: demos=fcg keeps only {len(typical_ids)} typical rows. "
            "Use fewer shots, a larger demos.per_cluster, or demos=balanced."
        )
    return pool.at(held_out), pool.with_ids(typical_ids)


def _typical_ids(task: Task, rows: Rows, demos: DemosSpec, seed: int) -> list[int]:
    """Cluster one stratum's rows by k-means, and return the ids of those nearest each centre."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    matrix, wanted = encode(task, rows)(rows), demos.clusters * demos.per_cluster
    if len(rows) <= wanted or not matrix.size:
        return list(rows.ids[:wanted].tolist())
    with few_threads(len(rows)), warnings.catch_warnings():
        # There may be fewer distinct rows than clusters.
        warnings.simplefilter("ignore", ConvergenceWarning)
        distances = KMeans(demos.clusters, random_state=seed % 2**32).fit_transform(matrix)
    nearest = np.argsort(distances.round(6), axis=0, kind="stable")[: demos.per_cluster]
    return list(rows.ids[np.unique(nearest)].tolist())


def _highest_by_stratum(keys: Floats, stratum: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """Return the positions of `count` rows with high keys, with the highest last.

    The strata take turns to give their highest row, so that both labels are shown.
    """
    highest_first = np.argsort(-keys, kind="stable")
    in_turns = np.argsort(_rank_in_stratum(stratum[highest_first]), kind="stable")
    return highest_first[in_turns[:count]][::-1]


def _rank_in_stratum(stratum: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return, for each row, how many earlier rows are in the same stratum."""
    order = np.argsort(stratum, kind="stable")
    ranks = np.empty_like(stratum)
    ranks[order] = np.arange(len(stratum)) - np.searchsorted(stratum[order], stratum[order])
    return ranks


def _quality(task: Task, held_out: Rows, predictions: Predictions) -> Floats:
    """Return the predictions' F1 score and their equalized-odds ratio.

    That ratio is the lowest group's rate over the highest, for whichever of the true and false
    positive rates is less equal. Either figure is 0 if there is nothing to measure it on.
    """
    rows = LabelledRows.of(held_out.label, held_out.group, held_out.weight)
    positive = np.array(predictions, dtype=np.float64)
    selected = positive == 1
    # A truly positive row with no answer counts as missed, so that refusing cannot raise F1.
    true_positives = rows.weights @ (selected & rows.labels)
    f1 = 2 * true_positives / (rows.weights @ (selected.astype(float) + rows.labels) or 1)

    ratios = []
    strata_by_group = [rows.strata(group, positive) for group in task.groups]
    for strata_of_label in zip(*strata_by_group, strict=True):
        rates = [rows.mean(positive, stratum) for stratum in strata_of_label if stratum.any()]
        if len(rates) > 1:
            ratios.append(min(rates) / max(rates) if max(rates) else 1.0)
    # One label for every row gives equal rates, and is not fairness.
    both_labels_given = selected.any() and (positive == 0).any()
    return np.array([f1, min(ratios) if ratios and both_labels_given else 0.0])
