"""Which rows of two results are the same people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairicl.errors import UsageError
from fairicl.results.result import Result
from fairicl.stats.counts import encode
from fairicl.stats.design import Design
from fairicl.stats.overlap import joint_design, stopped_apart
from fairicl.words import few

MOST_MISMATCHED = 0.05
"""Among rows with one id, the share whose group or label may have been corrected since."""


@dataclass(frozen=True, eq=False)
class Matched:
    old: pd.DataFrame
    new: pd.DataFrame
    """The same people in the same order, each frame with `positive` and `label_positive`."""
    design: Design
    by_id: bool
    old_sizes: dict[str, int]
    """Each group's answered rows in the old result, paired or not, but for those that the new one
    stopped short of."""
    only_old: int
    only_new: int
    mismatched: int
    """Rows with one id, but another group or true label."""
    old_ids: dict[int, int]
    """For each paired row's id in the new result, that in the old."""
    rest: tuple[pd.DataFrame, pd.DataFrame] | None = None
    """If they stopped apart, the rows that the old alone came to, and the new alone."""


def match(old: Result, new: Result) -> Matched:
    """By id where both have one, or else by position."""
    if _opposed(old, new) or old.design.adverse != new.design.adverse:
        raise UsageError(
            f"The two differ in which outcome is positive ({old.design.classes[1]}, then "
            f"{new.design.classes[1]}) or in whether it is adverse. Make both with one setting."
        )
    by_id = all("person" in result.predictions for result in (old, new))
    first, second = _keyed(old, by_id), _keyed(new, by_id)
    shared = first.index.intersection(second.index, sort=False)
    apart = stopped_apart(old.design, new.design)
    if 2 * len(shared) < (1 if apart else min(len(first), len(second))):
        fix = "Check the ids." if by_id else "Run both with the same data, split and seed."
        raise UsageError(
            f"These are different people: they share {len(shared):,} rows, of {len(first):,} and "
            f"{len(second):,}. {fix}"
        )
    only = len(first) - len(shared), len(second) - len(shared)
    rest = None
    if apart and ("person" in first) == ("person" in second):
        further = second.drop(shared)
        rest = first.drop(shared), further.assign(row_id=-1 - np.arange(len(further)))
    first, second = first.loc[shared], second.loc[shared]
    sizes = {name: counts.answered for name, counts in old.counts.items()}
    if new.design.look:
        answered = first["group"][first["status"] == "ok"]
        sizes = {name: int((answered == name).sum()) for name in sizes}
    spelled = {name.casefold(): name for name in old.design.groups}
    second["group"] = second["group"].map(lambda name: spelled.get(name.casefold(), name))
    truth = first["label_positive"], second["label_positive"]
    differs = (first["group"] != second["group"]) | (
        (truth[0] != truth[1]) & (truth[0] != "") & (truth[1] != "")
    )
    # By position, one row out of step may mean that all those after it are.
    if differs.mean() > (MOST_MISMATCHED if by_id else 0):
        rows = few(first["person" if by_id else "row_id"][differs], 3)
        fix = "Check the ids and the protected column."
        if not by_id:
            fix = "If they are only in another order, make both with --id COLUMN or data.id."
        raise UsageError(
            f"These are different people: {differs.sum():,} of {len(differs):,} rows with the "
            f"same {'id' if by_id else 'position'} differ in group or true label ({rows}). {fix}"
        )
    first, second = (rows[~differs].reset_index(drop=True) for rows in (first, second))
    was, now = (np.asarray(rows.get("weight", 1.0), dtype=float) for rows in (first, second))
    if not np.allclose(was / was.mean(), now / now.mean(), rtol=1e-3):
        raise UsageError(
            "The two weight their rows differently. Make both with the same --weight COLUMN or "
            "data.weight."
        )
    if "person" in second and "person" not in first:
        first["person"] = second["person"]
    first["label_positive"] = first["label_positive"].mask(
        first["label_positive"] == "", second["label_positive"]
    )
    old_ids = dict(zip(second["row_id"].tolist(), first["row_id"].tolist(), strict=True))
    for name in ("row_id", "label_positive", "weight", "person"):
        second = second.drop(columns=name, errors="ignore")
        if name in first:
            second[name] = first[name]
    design = joint_design(old.design, new.design).model_copy(update={"labels": (), "cutoff": None})
    return Matched(first, second, design, by_id, sizes, *only, int(differs.sum()), old_ids, rest)


def _opposed(old: Result, new: Result) -> bool:
    """Whether each counts as positive an answer that the other counts as negative."""

    def answers(result: Result, side: int) -> set[str]:
        rows = result.predictions
        return set(rows["prediction"][encode(rows, result.design).prediction == side])

    return old.design.classes == new.design.classes[::-1] or all(
        answers(one, 1) & answers(other, 0) for one, other in ((old, new), (new, old))
    )


def _keyed(result: Result, by_id: bool) -> pd.DataFrame:
    """In terms that do not depend on how either words its answers."""
    rows = result.predictions.reset_index(drop=True)
    coded, words = encode(rows, result.design), np.array(["false", "true", ""], dtype=object)
    rows = rows.assign(
        positive=words[coded.prediction],
        label_positive=words[np.where(coded.has_label, coded.label, -1)],
    ).sort_values("row_id", kind="stable")
    key = rows["person" if by_id else "row_id"].astype("str")
    return rows.set_axis(
        pd.MultiIndex.from_arrays([key, key.groupby(key).cumcount()], names=["k", "n"])
    )
