"""Which pool rows may be demonstrations, and how rows are told apart by content."""

import hashlib
import json
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.models.columns import cells, numbers, words
from fairicl.words import Remark, listed

TINY_CELL = 100
"""A cell is tiny below this size, if it is also under a quarter of the mean cell."""

_fingerprints: WeakKeyDictionary[Rows, str] = WeakKeyDictionary()


def candidates(task: Task, pool: Rows, demos: str, seed: int) -> Rows:
    """The rows that `demos` lets a retriever return, in order of id."""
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


def imbalance_warnings(task: Task, pool: Rows, thinned: Rows, demos: str) -> list[str]:
    """A warning for groups that a tiny cell has left with mostly one label."""
    shares = pd.Series(thinned.label).groupby(thinned.group).agg(["sum", "size"])
    whole = pd.Series(pool.group).value_counts()
    found = [
        f"{group} ({positive:,} of the {size:,} rows left after thinning its {whole[group]:,} "
        f"are {task.classes[1]})"
        for group, positive, size in shares.itertuples()
        if abs(positive / size - 0.5) > 0.1
    ]
    warning = Remark(
        f"Too few pool rows of one label for demos={demos} to balance the demonstrations of "
        f"{listed(found)}. That alone can tilt their predictions: compare with demos=nearest.",
        formal=f"Too few rows of one label to balance the demonstrations of {listed(found)}. "
        "That alone can tilt their predictions.",
    )
    return [warning] if found else []


def thin(pool: Rows, seed: int) -> NDArray[np.intp]:
    """Positions that leave each group x label cell as large as the smallest that is not tiny."""
    cell = cells(pool)
    sizes = np.bincount(cell)
    if not len(sizes):
        return cell
    size = sizes[sizes >= min(TINY_CELL, sizes.mean() / 4)].min()
    order = shuffled(pool, seed)
    place = pd.Series(cell[order]).groupby(cell[order]).cumcount().to_numpy()
    return np.asarray(order[place < size])


def shuffled(rows: Rows, seed: int) -> NDArray[np.intp]:
    """Positions in a seeded order. NumPy's generators may change, and prompts must not."""
    salt = _mix(np.array([seed % 2**64], dtype=np.uint64))
    return np.argsort(_mix(rows.ids.astype(np.uint64) ^ salt), kind="stable")


def signatures(task: Task, rows: Rows) -> NDArray[np.uint64]:
    """A number for each row, equal for rows whose features are all equal."""
    result = np.zeros(len(rows), dtype=np.uint64)
    for name in task.features:
        if name in task.numeric:
            column = numbers(rows, name).view(np.uint64)
        else:
            codes, values = words(rows, name)
            column = pd.util.hash_array(values, categorize=False)[codes]
        result = _mix(result ^ column)
    return result


def fingerprint(task: Task, pool: Rows) -> str:
    """Names the pool's ids, features, groups and labels, whatever their order."""
    if pool not in _fingerprints:
        rows = pool.at(np.argsort(pool.ids))
        total = hashlib.sha256(rows.ids.astype("<i8").tobytes() + rows.label.tobytes())
        columns = [pd.factorize(rows.group)]
        for name in task.features:
            if name in task.numeric:
                total.update(numbers(rows, name).astype("<f8").tobytes())
            else:
                columns.append(words(rows, name))
        for codes, values in columns:
            total.update(codes.astype("<i8").tobytes() + json.dumps(values.tolist()).encode())
        _fingerprints[pool] = total.hexdigest()
    return _fingerprints[pool]


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64: one to one, and nearby inputs give unrelated outputs."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
