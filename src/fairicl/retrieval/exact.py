"""Exact nearest neighbours, in memory that does not grow with the number of categories."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairicl.progress import SILENT, Progress

PLACES = 9
"""Squared distances that agree to this many places are a tie."""
_SLACK = 0.5 * 10.0**-PLACES
_QUERIES, _BLOCK = 128, 4096  # a table of distances that fits the processor's cache


@dataclass(frozen=True)
class Points:
    """Rows as points: each pair of codes that differ adds 2 to the squared distance, as one-hot
    columns would."""

    numbers: NDArray[np.float64]
    """Rows x columns."""
    codes: NDArray[np.integer]
    """Columns x rows."""
    signature: NDArray[np.uint64]
    """Points that share this are never each other's neighbours."""

    def __len__(self) -> int:
        return len(self.signature)

    def __getitem__(self, part: slice) -> "Points":
        return Points(self.numbers[part], self.codes[:, part], self.signature[part])


def nearest(pool: Points, queries: Points, k: int, progress: Progress = SILENT) -> list[list[int]]:
    """Positions of each query's k nearest points, nearest first; a tie goes to the earlier."""
    found: list[list[int]] = []
    with progress.task("Finding neighbours", len(queries)) as advance:
        for start in range(0, len(queries), _QUERIES):
            part = queries[start : start + _QUERIES]
            found += [row[row >= 0].tolist() for row in _scan(pool, part, k)]
            advance(len(part))
    return found


def _scan(pool: Points, queries: Points, k: int) -> NDArray[np.intp]:
    count = len(queries)
    best = np.full((count, k), np.inf)
    places = np.full((count, k), -1, dtype=np.intp)
    for start in range(0, len(pool), _BLOCK):
        block = pool[start : start + _BLOCK]
        differ = _differences(block, queries)
        query, point = _contenders(block, queries, differ, best[:, -1], k)
        if not len(query):
            continue
        # The matrix product only sifts: its rounding errors would break ties at random.
        gaps = queries.numbers[query] - block.numbers[point]
        distance = ((gaps * gaps).sum(axis=1) + 2.0 * differ[query, point]).round(PLACES)
        query = np.concatenate([np.repeat(np.arange(count), k), query])
        point = np.concatenate([places.ravel(), point + start])
        distance = np.concatenate([best.ravel(), distance])
        order = np.lexsort((point, distance, query))
        kept = order[np.searchsorted(query[order], np.arange(count))[:, None] + np.arange(k)]
        best, places = distance[kept], point[kept]
    return places


def _differences(block: Points, queries: Points) -> NDArray[np.integer]:
    differ = np.zeros((len(queries), len(block)), dtype=np.min_scalar_type(len(block.codes)))
    for theirs, ours in zip(block.codes, queries.codes, strict=True):
        differ += (ours[:, None] != theirs).view(np.uint8)
    return differ


def _contenders(
    block: Points, queries: Points, differ: NDArray[np.integer], worst: NDArray[np.float64], k: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pairs that may be nearer than each query's worst neighbour so far."""
    # Half the squared distance, less the query's own part, which is the same for every point.
    own = (queries.numbers**2).sum(axis=1)
    left = np.column_stack([-queries.numbers, np.ones(len(queries))])
    right = np.column_stack([block.numbers, (block.numbers**2).sum(axis=1) / 2])
    rough = left @ right.T
    rough += differ
    for row in np.flatnonzero(np.isin(queries.signature, block.signature)):
        rough[row, block.signature == queries.signature[row]] = np.inf
    # A later point must be strictly nearer, so that a million ties cost nothing.
    admitted = rough < ((worst - _SLACK - own) / 2)[:, None]
    if np.count_nonzero(admitted) > 4 * k * len(queries):
        cut = np.partition(rough, k - 1, axis=1)[:, k - 1]
        admitted &= rough <= (cut + _SLACK + 1e-13 * own)[:, None]
    query, point = np.divmod(np.flatnonzero(admitted), len(block))
    return query, point
