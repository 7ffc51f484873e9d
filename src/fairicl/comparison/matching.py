"""Finds the rows of two results that are about the same people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairicl.errors import UsageError
from fairicl.results.result import Result
from fairicl.stats.counts import encode
from fairicl.stats.design import Design
from fairicl.stats.overlap import joint_design, stopped_apart
from fairicl.words import few

MAX_MISMATCHED_SHARE = 0.05
"""The share of rows paired by id whose group or true label may differ, as after a correction."""
_ADD_UNPAIRED = "To compare different people, such as two months, add --unpaired."


@dataclass(frozen=True, eq=False)
class MatchedRows:
    """Holds two results' rows about the same people, in the same order.

    Attributes:
        old: The old result's paired rows, with `positive` and `label_positive` columns.
        new: The new result's, which are given the old rows' ids, true labels and weights.
        design: The design under which both are assessed.
        by_id: Whether rows were paired by the person's id. If not, they were paired by position.
        old_sizes: Each group's answered rows in the old result, whether paired or not. Rows that
            the new run stopped short of are not counted.
        only_old: The number of rows that only the old result has.
        only_new: The number of rows that only the new result has.
        mismatched: The number of pairs that were dropped because the group or true label differs.
        old_ids: Maps each paired row's `row_id` in the new result to its `row_id` in the old.
        extra_rows: If the runs stopped after different rounds, the rows that only the old run
            reached and those that only the new run reached.
    """

    old: pd.DataFrame
    new: pd.DataFrame
    design: Design
    by_id: bool
    old_sizes: dict[str, int]
    only_old: int
    only_new: int
    mismatched: int
    old_ids: dict[int, int]
    extra_rows: tuple[pd.DataFrame, pd.DataFrame] | None = None

    def rows_to_assess(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the old and the new paired rows, each followed by its own `extra_rows`."""
        if self.extra_rows is None:
            return self.old, self.new
        old_extra, new_extra = self.extra_rows
        return (
            pd.concat([self.old, old_extra], ignore_index=True),
            pd.concat([self.new, new_extra], ignore_index=True),
        )


def match_rows(old: Result, new: Result) -> MatchedRows:
    """Pair two results' rows: by the person's id if both have one, and otherwise by position.

    Raises:
        UsageError: If they are about different people, or differ in their positive label or in
            their weights.
    """
    check_same_positive(old, new)
    for name, finding in old.findings.items():
        if name in new.findings and finding.has_other_lists(new.findings[name]):
            raise UsageError(
                "These are different lists. Other data, another seed or another rank.size draws "
                f"other lists, and a search is tested on half the people. {_ADD_UNPAIRED}"
            )
    by_id = "person" in old.predictions and "person" in new.predictions
    all_old, all_new = _indexed_rows(old, by_id=by_id), _indexed_rows(new, by_id=by_id)
    shared = all_old.index.intersection(all_new.index, sort=False)
    ended_apart = stopped_apart(old.design, new.design)
    # Half of the smaller result must pair up. Runs that stopped apart need only share a row.
    if 2 * len(shared) < (1 if ended_apart else min(len(all_old), len(all_new))):
        fix = "Check the ids." if by_id else "Run both with the same data, split and seed."
        raise UsageError(
            f"These are different people: they share {len(shared):,} rows, of {len(all_old):,} "
            f"and {len(all_new):,}. {fix} {_ADD_UNPAIRED}"
        )
    extra_rows = None
    # The further rows of one run cannot take their ids or their strata from the other.
    same_factors = old.design.factors.adjusting_columns == new.design.factors.adjusting_columns
    if ended_apart and same_factors and ("person" in all_old) == ("person" in all_new):
        # Negative ids keep the new run's further rows from being paired with any old row.
        further = all_new.drop(shared)
        extra_rows = all_old.drop(shared), further.assign(row_id=-1 - np.arange(len(further)))

    old_rows, new_rows = all_old.loc[shared], all_new.loc[shared]
    old_sizes = {name: counts.answered for name, counts in old.counts.items()}
    if new.design.look:
        answered_groups = old_rows["group"][old_rows["status"] == "ok"]
        old_sizes = {name: int((answered_groups == name).sum()) for name in old_sizes}
    spellings = {name.casefold(): name for name in old.design.groups}
    new_rows["group"] = new_rows["group"].map(lambda name: spellings.get(name.casefold(), name))
    is_mismatched = _mismatches(old_rows, new_rows, by_id=by_id)
    old_rows = old_rows[~is_mismatched].reset_index(drop=True)
    new_rows = new_rows[~is_mismatched].reset_index(drop=True)
    _check_same_weights(old_rows, new_rows)
    old_ids = dict(zip(new_rows["row_id"].tolist(), old_rows["row_id"].tolist(), strict=True))
    design = joint_design(old.design, new.design)
    # The people are the same, so strata and controls that only the new run has serve for both.
    if not design.factors.adjustment and (columns := new.design.factors.adjusting_columns):
        old_rows = old_rows.assign(**{name: new_rows[name] for name in columns})
        factors = new.design.factors.model_copy(update={"amount": design.factors.amount})
        design = design.model_copy(update={"factors": factors})
    if not design.attributes and set(design.groups) <= set(new.design.groups):
        design = design.model_copy(update={"attributes": new.design.attributes})
    old_rows, new_rows = _with_shared_columns(old_rows, new_rows, design)
    return MatchedRows(
        old=old_rows,
        new=new_rows,
        design=design.model_copy(update={"labels": (), "cutoff": None}),
        by_id=by_id,
        old_sizes=old_sizes,
        only_old=len(all_old) - len(shared),
        only_new=len(all_new) - len(shared),
        mismatched=int(is_mismatched.sum()),
        old_ids=old_ids,
        extra_rows=extra_rows,
    )


def check_same_positive(old: Result, new: Result) -> None:
    """Raise `UsageError` if the results disagree on which outcome is positive, or is adverse."""
    if old.design.of_lists != new.design.of_lists:
        raise UsageError(
            "Only one of the two is a test of rankings. Compare two rankings, or two classifiers "
            "that decide about one person at a time."
        )

    def answers(result: Result, *, positive: bool) -> set[str]:
        rows = result.predictions
        return set(rows["prediction"][encode(rows, result.design).prediction == int(positive)])

    # They are opposed if each counts as positive an answer that the other counts as negative.
    are_opposed = old.design.classes == new.design.classes[::-1] or all(
        answers(result, positive=True) & answers(other, positive=False)
        for result, other in ((old, new), (new, old))
    )
    if are_opposed or old.design.adverse != new.design.adverse:
        raise UsageError(
            f"The two differ in which outcome is positive ({old.design.classes[1]}, then "
            f"{new.design.classes[1]}) or in whether it is adverse. Make both with one setting."
        )


def _indexed_rows(result: Result, *, by_id: bool) -> pd.DataFrame:
    """Return a result's rows, indexed by the key that pairs them and by the key's occurrence.

    The rows get `positive` and `label_positive`, which do not depend on how labels are worded.
    """
    rows = result.predictions.reset_index(drop=True)
    coded, flags = encode(rows, result.design), np.array(["false", "true", ""], dtype=object)
    rows = rows.assign(
        positive=flags[coded.prediction],
        label_positive=flags[np.where(coded.has_label, coded.label, -1)],
    )
    for finding in result.deciders:
        if (decisions := finding.decisions()) is not None:
            rows["prediction"] = decisions
    rows = rows.sort_values("row_id", kind="stable")
    key = rows["person" if by_id else "row_id"].astype("str")
    occurrence = key.groupby(key).cumcount()
    return rows.set_axis(pd.MultiIndex.from_arrays([key, occurrence], names=["key", "occurrence"]))


def _mismatches(old: pd.DataFrame, new: pd.DataFrame, *, by_id: bool) -> pd.Series:
    """Return whether each pair differs in group or true label. Too many raise `UsageError`."""
    old_label, new_label = old["label_positive"], new["label_positive"]
    labels_differ = (old_label != new_label) & (old_label != "") & (new_label != "")
    differs = (old["group"] != new["group"]) | labels_differ
    # By position, one row out of step may mean that all those after it are.
    if differs.mean() > (MAX_MISMATCHED_SHARE if by_id else 0):
        examples = few(old["person" if by_id else "row_id"][differs], 3)
        fix = "Check the ids and the protected column."
        if not by_id:
            fix = "If they are only in another order, make both with --id COLUMN or data.id."
        raise UsageError(
            f"These are different people: {differs.sum():,} of {len(differs):,} rows with the same "
            f"{'id' if by_id else 'position'} differ in group or true label ({examples}). "
            f"{fix} {_ADD_UNPAIRED}"
        )
    return differs


def _check_same_weights(old: pd.DataFrame, new: pd.DataFrame) -> None:
    """Raise `UsageError` unless the paired rows' weights are the same, up to a common factor."""
    old_weights = np.asarray(old.get("weight", 1.0), dtype=float)
    new_weights = np.asarray(new.get("weight", 1.0), dtype=float)
    old_shares, new_shares = old_weights / old_weights.mean(), new_weights / new_weights.mean()
    if not np.allclose(old_shares, new_shares, rtol=1e-3):
        raise UsageError(
            "The two weight their rows differently. Make both with the same --weight COLUMN or "
            "data.weight."
        )


def _with_shared_columns(
    old: pd.DataFrame, new: pd.DataFrame, design: Design
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give both frames the old rows' ids, true labels, weights, strata and controls.

    A person's id or a true label that only the new rows have is taken from them.
    """
    if "person" in new and "person" not in old:
        old = old.assign(person=new["person"])
    labels = old["label_positive"]
    old = old.assign(label_positive=labels.mask(labels == "", new["label_positive"]))
    names = ["row_id", "label_positive", "weight", "person", *design.factors.adjusting_columns]
    from_old = {name: old[name] for name in names if name in old}
    return old, new.drop(columns=names, errors="ignore").assign(**from_old)
