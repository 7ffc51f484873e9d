"""Which fold each row is in, for `split.folds`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.tables.long_text import row_hashes
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted

COPIES_SHARE, COPIES_ROWS = 0.02, 10
"""Identical rows beyond both are a common kind of person, which a classifier must learn from."""
MOST_POOLED = 5_000_000
"""Rows in all the folds' pools, past 20 folds: each is held in memory."""


def assign_folds(
    rows: Rows, count: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], tuple[Notice, ...]]:
    """Each row's fold, from 1, and notes. Each cell of group and label is dealt out evenly."""
    cluster, notes = _clusters(rows)
    _, first, size = np.unique(cluster, return_index=True, return_counts=True)
    if count > len(first):
        apart = " once a person's rows and identical ones count as one" * (len(first) < len(rows))
        fix = f"Use at most {len(first)}" if len(first) > 1 else "Check that data.id names people"
        raise UsageError(
            f"split.folds={count} is too many: the data has {counted(len(first))}{apart}. {fix}."
        )
    if count > (most := max(20, MOST_POOLED // len(rows))):
        raise UsageError(
            f"split.folds={count} is too many: each holds a pool of about {counted(len(rows))} "
            f"in memory. Use at most {most}."
        )
    # Groups are numbered as they first appear, so that their names play no part.
    label = np.where(rows.has_label, rows.label, 2)
    cell = (pd.factorize(rows.group)[0] * 3 + label)[first]
    order = np.lexsort((rng.permutation(len(first)), -size, cell))
    return np.argsort(order)[cluster] % count + 1, notes


def _clusters(rows: Rows) -> tuple[NDArray[np.intp], tuple[Notice, ...]]:
    """Numbers that are equal for rows about one person, or with the same features.

    The label plays no part: else a row's only look-alikes to learn from would have the other one.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(rows)
    person = np.arange(size) if rows.person is None else pd.factorize(rows.person)[0]
    content = pd.factorize(row_hashes(rows.features))[0]
    links = coo_array((np.ones(size), (person, size + content)), shape=(2 * size, 2 * size))
    joined = connected_components(links, directed=False)[1][person]
    common = np.bincount(joined)[joined] > max(COPIES_SHARE * size, COPIES_ROWS)
    cluster = pd.factorize(np.where(common, -1 - person, joined))[0]
    spread = int((pd.Series(cluster).groupby(content).transform("nunique") > 1).sum())
    note = (
        f"{counted(spread)} read just as many others do. They are taken for different people, not "
        "copies, so a fit may learn from a row like the one that it decides."
    )
    return cluster, (Notice("common_rows_across_folds", note),) if spread else ()
