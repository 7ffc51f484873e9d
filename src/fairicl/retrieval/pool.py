"""Decides which pool rows may be demonstrations, and identifies rows by their content.

A stratum is the rows that share a group and a label.
"""

import hashlib
import json
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.models.columns import numbers, stratum_codes, words
from fairicl.notices import Notice
from fairicl.words import listed

TINY_STRATUM_ROWS = 100
"""A stratum is tiny if it has fewer rows than this, and under a quarter of the mean stratum's."""
MAX_LABEL_IMBALANCE = 0.1
"""A group's candidates are unbalanced if their share of positives is further than this from 0.5."""

_fingerprints: WeakKeyDictionary[Rows, str] = WeakKeyDictionary()


def candidates(task: Task, pool: Rows, demos: str, seed: int) -> Rows:
    """Return the pool rows that may be demonstrations under the `demos` option, in order of id.

    "balanced" thins the pool to equal strata. "unprivileged" does the same after dropping the
    reference group. Any other option keeps the whole pool.
    """
    if demos == "unprivileged":
        pool = pool.at(np.flatnonzero(pool.group != task.reference))
        if not len(pool):
            raise UsageError(
                f"demos=unprivileged needs pool rows outside the reference group "
                f"{task.reference!r}, and there are none. Use demos=nearest."
            )
    if demos in ("balanced", "unprivileged"):
        pool = pool.at(thin(pool, seed))
    return pool if pool.features.index.is_monotonic_increasing else pool.at(np.argsort(pool.ids))


def imbalance_warnings(task: Task, pool: Rows, thinned: Rows, demos: str) -> list[Notice]:
    """Return a notice if any group of the thinned pool still has mostly one label.

    That happens when the group has a tiny stratum, which `thin` keeps whole.
    """
    counts = pd.Series(thinned.label).groupby(thinned.group).agg(["sum", "size"])
    pool_sizes = pd.Series(pool.group).value_counts()
    unbalanced = [
        f"{group} ({positives:,} of the {size:,} rows left after thinning its "
        f"{pool_sizes[group]:,} are {task.classes[1]})"
        for group, positives, size in counts.itertuples()
        if abs(positives / size - 0.5) > MAX_LABEL_IMBALANCE
    ]
    if not unbalanced:
        return []
    notice = Notice(
        "unbalanced_demonstrations",
        f"The pool has too few rows of one label to balance the demonstrations of "
        f"{listed(unbalanced)}. That alone can tilt their predictions.",
        fix=f"Compare this run, which has demos={demos}, with demos=nearest.",
    )
    return [notice]


def thin(pool: Rows, seed: int) -> NDArray[np.intp]:
    """Return the positions of a seeded sample of the pool in which the strata have equal sizes.

    That size is the smallest stratum's. A tiny stratum does not set the size and is kept whole,
    since it would otherwise leave very few rows to choose from.
    """
    stratum = stratum_codes(pool)
    sizes = np.bincount(stratum)
    if not len(sizes):
        return stratum
    kept_size = sizes[sizes >= min(TINY_STRATUM_ROWS, sizes.mean() / 4)].min()
    order = shuffled(pool, seed)
    rank_in_stratum = pd.Series(stratum[order]).groupby(stratum[order]).cumcount().to_numpy()
    return np.asarray(order[rank_in_stratum < kept_size])


def shuffled(rows: Rows, seed: int) -> NDArray[np.intp]:
    """Return the rows' positions in a random order that depends only on their ids and the seed.

    NumPy's generators are not used: their output may change between versions, and prompts must not.
    """
    salt = _splitmix64(np.array([seed % 2**64], dtype=np.uint64))
    return np.argsort(_splitmix64(rows.ids.astype(np.uint64) ^ salt), kind="stable")


def signatures(task: Task, rows: Rows) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each row's features. Rows with equal features get equal hashes."""
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for name in task.features:
        if name in task.numeric:
            column = numbers(rows, name).view(np.uint64)
        else:
            codes, values = words(rows, name)
            column = pd.util.hash_array(values, categorize=False)[codes]
        hashes = _splitmix64(hashes ^ column)
    return hashes


def fingerprint(task: Task, pool: Rows) -> str:
    """Return a hash of the pool's ids, features, groups and labels, whatever the rows' order."""
    if pool not in _fingerprints:
        rows = pool.at(np.argsort(pool.ids))
        hasher = hashlib.sha256(rows.ids.astype("<i8").tobytes() + rows.label.tobytes())
        text_columns = [pd.factorize(rows.group)]
        for name in task.features:
            if name in task.numeric:
                hasher.update(numbers(rows, name).astype("<f8").tobytes())
            else:
                text_columns.append(words(rows, name))
        for codes, values in text_columns:
            hasher.update(codes.astype("<i8").tobytes() + json.dumps(values.tolist()).encode())
        _fingerprints[pool] = hasher.hexdigest()
    return _fingerprints[pool]


def _splitmix64(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble each value with SplitMix64: one to one, and nearby values give unrelated results."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
