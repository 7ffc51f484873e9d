"""Predictions frames built from counts."""

import numpy as np
import pandas as pd

from fairicl.results.assessment import assess
from fairicl.results.result import Result
from fairicl.stats.design import Design

ADULT = {"f": (14_000, 1_736), "m": (22_000, 9_900)}
_KINDS = (("yes", "yes"), ("no", "yes"), ("no", "no"), ("yes", "no"), ("no", ""), ("yes", ""))


def frame(**groups: tuple[int, ...]) -> pd.DataFrame:
    """Each group is (tp, fp, tn, fn), then optionally its refused negatives and positives."""
    rows = [
        (group, label, prediction, "ok" if prediction else "refused")
        for group, counts in groups.items()
        for (label, prediction), count in zip(_KINDS, counts, strict=False)
        for _ in range(count)
    ]
    table = pd.DataFrame(rows, columns=["group", "label", "prediction", "status"])
    # Ordered by cell, so that frames with the same cells hold the same rows.
    table = table.sort_values(["group", "label"], kind="stable", ignore_index=True)
    return table.assign(row_id=np.arange(len(table)))


def judged(table: pd.DataFrame, **design) -> Result:
    groups = tuple(sorted(set(table["group"])))
    usual = {"classes": ("no", "yes"), "groups": groups, "reference": "m"}
    return assess(table, Design(**usual | design))


def result(groups: dict[str, tuple[int, ...]], /, **design) -> Result:
    return judged(frame(**groups), **design)


def with_flips(table: pd.DataFrame, rows) -> pd.DataFrame:
    """The first `rows` rows flip, or those at the given positions."""
    flipped = np.isin(np.arange(len(table)), np.arange(rows) if isinstance(rows, int) else rows)
    return table.assign(
        flipped=np.where(flipped, "true", "false"),
        twin_group=np.where(table["group"] == "m", "f", "m"),
    )


FAIR = {"f": (1600, 400, 1600, 400), "m": (1600, 400, 1600, 400)}
UNFAIR = {"f": (97, 6, 244, 153), "m": (155, 29, 221, 95)}
