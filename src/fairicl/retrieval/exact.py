"""Finds exact nearest neighbours, in memory that does not grow with the number of categories."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairicl.progress import SILENT, Progress

TIE_DECIMALS = 9
"""Squared distances that agree to this many decimal places are a tie."""
_TIE_TOLERANCE = 0.5 * 10.0**-TIE_DECIMALS
# With these sizes, one table of distances fits in the processor's cache.
_QUERIES_PER_BLOCK = 128
_POINTS_PER_BLOCK = 4096


@dataclass(frozen=True)
class Points:
    """Rows as points in space, with numeric coordinates and with integer codes for categories.

    Each code on which two points differ adds 2 to their squared distance, as one-hot columns would.

    Attributes:
        numbers: The coordinates, with shape (rows, numeric columns).
        codes: The categories, with shape (category columns, rows).
        signature: A hash of each row. Points with equal hashes are never each other's neighbours.
    """

    numbers: NDArray[np.float64]
    codes: NDArray[np.integer]
    signature: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.signature)

    def __getitem__(self, rows: slice) -> "Points":
        return Points(self.numbers[rows], self.codes[:, rows], self.signature[rows])


def nearest(pool: Points, queries: Points, k: int, progress: Progress = SILENT) -> list[list[int]]:
    """Return the positions in `pool` of each query's `k` nearest points, nearest first.

    A tie goes to the earlier point. A list is shorter than `k` if too few points differ from the
    query.
    """
    rankings: list[list[int]] = []
    with progress.task("Finding neighbours", len(queries)) as advance:
        for start in range(0, len(queries), _QUERIES_PER_BLOCK):
            block = queries[start : start + _QUERIES_PER_BLOCK]
            rankings += [row[row >= 0].tolist() for row in _scan_pool(pool, block, k)]
            advance(len(block))
    return rankings


def _scan_pool(pool: Points, queries: Points, k: int) -> NDArray[np.intp]:
    """Go through the pool in blocks, and return each query's `k` nearest positions.

    The result has shape (queries, k). A place that no point could fill holds -1.
    """
    query_count = len(queries)
    best_distances = np.full((query_count, k), np.inf)
    best_positions = np.full((query_count, k), -1, dtype=np.intp)
    for start in range(0, len(pool), _POINTS_PER_BLOCK):
        block = pool[start : start + _POINTS_PER_BLOCK]
        mismatches = _count_mismatches(block, queries)
        query, point = _shortlist(block, queries, mismatches, best_distances[:, -1], k)
        if not len(query):
            continue
        # The shortlist's distances have rounding errors that would break ties at random, so the
        # distance of each shortlisted pair is computed again directly.
        offsets = queries.numbers[query] - block.numbers[point]
        distance = (offsets * offsets).sum(axis=1) + 2.0 * mismatches[query, point]

        # Merge those pairs with the best so far, and keep the first k of each query.
        query = np.concatenate([np.repeat(np.arange(query_count), k), query])
        point = np.concatenate([best_positions.ravel(), point + start])
        distance = np.concatenate([best_distances.ravel(), distance.round(TIE_DECIMALS)])
        order = np.lexsort((point, distance, query))
        first_of_query = np.searchsorted(query[order], np.arange(query_count))
        best = order[first_of_query[:, None] + np.arange(k)]
        best_distances, best_positions = distance[best], point[best]
    return best_positions


def _count_mismatches(block: Points, queries: Points) -> NDArray[np.integer]:
    """Return, for each query and each point, the number of categories on which they differ."""
    mismatches = np.zeros((len(queries), len(block)), dtype=np.min_scalar_type(len(block.codes)))
    for point_codes, query_codes in zip(block.codes, queries.codes, strict=True):
        mismatches += (query_codes[:, None] != point_codes).view(np.uint8)
    return mismatches


def _shortlist(
    block: Points,
    queries: Points,
    mismatches: NDArray[np.integer],
    worst_distance: NDArray[np.float64],
    k: int,
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the (query, point) pairs that may be nearer than that query's `worst_distance`.

    The pairs come as two arrays of positions. One matrix product estimates all the distances.
    """
    # The estimate is half the squared distance, less the part that only depends on the query.
    query_norms = (queries.numbers**2).sum(axis=1)
    left = np.column_stack([-queries.numbers, np.ones(len(queries))])
    right = np.column_stack([block.numbers, (block.numbers**2).sum(axis=1) / 2])
    estimate = left @ right.T
    estimate += mismatches
    for row in np.flatnonzero(np.isin(queries.signature, block.signature)):
        estimate[row, block.signature == queries.signature[row]] = np.inf
    # A later point must be strictly nearer, so that a million ties cost nothing.
    admitted = estimate < ((worst_distance - _TIE_TOLERANCE - query_norms) / 2)[:, None]
    if np.count_nonzero(admitted) > 4 * k * len(queries):
        kth_smallest = np.partition(estimate, k - 1, axis=1)[:, k - 1]
        admitted &= estimate <= (kth_smallest + _TIE_TOLERANCE + 1e-13 * query_norms)[:, None]
    query, point = np.divmod(np.flatnonzero(admitted), len(block))
    return query, point
