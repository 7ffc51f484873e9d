"""Assigns rows to the folds of `split.folds`, for cross-validation."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.tables.long_text import row_hashes
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted

MAX_COPIES_SHARE = 0.02
MAX_COPIES = 10
"""A set of identical rows beyond both limits is taken for a common kind of person, and not for
copies. Such a set is spread over the folds, because a classifier must be able to learn from it."""
MAX_POOLED_ROWS = 5_000_000
"""With over 20 folds, all their pools together may hold this many rows. Each pool is in memory."""


def assign_folds(
    rows: Rows, count: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], list[Notice]]:
    """Return each row's fold, from 1 to `count`, and any notes on the assignment.

    Each combination of group and label is dealt out evenly. Rows about one person, and copies of a
    row, stay in one fold.
    """
    cluster, notes = _clusters(rows)
    _, first_row, cluster_size = np.unique(cluster, return_index=True, return_counts=True)
    _refuse_too_many(count, rows=len(rows), clusters=len(first_row))
    # Groups are numbered as they first appear, so that their names play no part. A row with no
    # true label is in a third class.
    label = np.where(rows.has_label, rows.label, 2)
    stratum = (pd.factorize(rows.group)[0] * 3 + label)[first_row]
    # Clusters are dealt by stratum, the largest first, and otherwise in random order.
    dealing_order = np.lexsort((rng.permutation(len(first_row)), -cluster_size, stratum))
    return np.argsort(dealing_order)[cluster] % count + 1, notes


def _refuse_too_many(count: int, *, rows: int, clusters: int) -> None:
    """Raise an error if there are more folds than clusters of rows, or than memory allows."""
    if count > clusters:
        size = counted(clusters)
        if clusters < rows:
            size += " once a person's rows and identical ones count as one"
        fix = f"Use at most {clusters}" if clusters > 1 else "Check that data.id names people"
        raise UsageError(f"split.folds={count} is too many: the data has {size}. {fix}.")
    max_folds = max(20, MAX_POOLED_ROWS // rows)
    if count > max_folds:
        raise UsageError(
            f"split.folds={count} is too many: each holds a pool of about {counted(rows)} "
            f"in memory. Use at most {max_folds}."
        )


def _clusters(rows: Rows) -> tuple[NDArray[np.intp], list[Notice]]:
    """Number the sets of rows that must share a fold, because they share a person or features.

    The label plays no part. If it did, the only identical rows that a fit could learn from would
    be those with the opposite label.

    Returns:
        Each row's cluster, and a note if some identical rows are too common to be kept together.
    """
    # SciPy is slow to import, and most runs have no folds.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(rows)
    person = np.arange(size) if rows.person is None else pd.factorize(rows.person)[0]
    content = pd.factorize(row_hashes(rows.features))[0]
    # Each row is an edge between its person and its content.
    edges = coo_array((np.ones(size), (person, size + content)), shape=(2 * size, 2 * size))
    component = connected_components(edges, directed=False)[1][person]
    is_common = np.bincount(component)[component] > max(MAX_COPIES_SHARE * size, MAX_COPIES)
    cluster = pd.factorize(np.where(is_common, -1 - person, component))[0]

    separated = int((pd.Series(cluster).groupby(content).transform("nunique") > 1).sum())
    if not separated:
        return cluster, []
    fact = (
        f"{counted(separated)} have the same features as many other rows. They are taken for "
        "different people, not copies, so a fit may learn from a row like the one that it decides."
    )
    return cluster, [Notice("common_rows_across_folds", fact)]
