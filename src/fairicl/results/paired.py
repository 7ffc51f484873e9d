"""Did a change help? Two runs on the same rows, compared in pairs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd

from fairicl.checks.twins.flips import flip_codes
from fairicl.errors import UsageError
from fairicl.results.result import Result
from fairicl.stats.counts import (
    Coded,
    Codes,
    Floats,
    Mask,
    encode_as_asked,
    population_totals,
    weight_back,
)
from fairicl.stats.design import Design
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import (
    ALPHA,
    BASES,
    METRIC_NAMES,
    NOT_TESTED,
    RATIO_METRICS,
    TINY,
    Basis,
    check_name,
)
from fairicl.stats.overlap import as_one_cell, joint_design, stopped_apart, unpaired_counts
from fairicl.stats.paired import (
    Change,
    Disparity,
    disparity_change,
    holm,
    paired_table,
    share_change,
)
from fairicl.stats.reasons import Cause
from fairicl.stats.sample_size import POWER, round_up
from fairicl.words import few

Direction = Literal["better", "worse", "no detectable change"]
MOST_GROWTH = 100
"""A change that needs more than this many times the rows is too small to pursue."""


@dataclass(frozen=True)
class Comparison:
    """`before` and `after` are flip rates, or the mean over the metrics of |log ratio|."""

    metrics: tuple[str, ...]
    rows: int
    """Distinct rows that both runs answered."""
    before: float = math.nan
    after: float = math.nan
    low: float = math.nan
    high: float = math.nan
    """The 95% interval of `change`, not corrected for other comparisons."""
    p_value: float = math.nan
    """NaN where no test could be made."""
    p_adjusted: float = math.nan
    """Holm's, after `correct`; until then the same as `p_value`."""
    accuracy_change: float = math.nan
    accuracy_low: float = math.nan
    accuracy_high: float = math.nan
    note: str = ""
    """Why no test was made, or what to bear in mind."""
    look: Look | None = None
    """Set if either run could stop early. The p-values and intervals then allow for that."""
    unpaired: int = 0
    """Rows that only one run came to before it stopped. They count toward its ratios."""

    @property
    def change(self) -> float:
        """Below 0 is fairer."""
        return self.after - self.before

    @property
    def tested(self) -> bool:
        return not math.isnan(self.p_value)

    @property
    def outcome(self) -> Direction:
        if self.p_adjusted <= ALPHA:
            return "better" if self.change < 0 else "worse"
        return "no detectable change"

    @property
    def label(self) -> str:
        """The outcome for a table, which must not pass off "not tested" as "no change"."""
        return self.outcome if self.tested else NOT_TESTED

    @property
    def rows_needed(self) -> int | None:
        """About how many paired rows would detect an undetected change, if it is as it seems."""
        if self.label != "no detectable change" or not self.change:
            return None
        error = (self.high - self.low) / 2 / z_score(family(1, self.look))
        z = z_score(self.p_adjusted / self.p_value) + NormalDist().inv_cdf(POWER)
        # The unpaired rows narrowed this interval, and a run of a fixed size has none.
        growth = (z * error / self.change) ** 2 * (2 if self.unpaired else 1)
        return round_up(self.rows * max(growth, 2)) if growth <= MOST_GROWTH else None


def compare(
    baseline: Result, other: Result, metrics: str | Iterable[str], *, basis: Basis = "sample"
) -> Comparison:
    """Whether `other` is fairer than `baseline`, on the rows that both answered.

    If either had `until=verdict`, the rows that they share are weighted back to the population.

    Args:
        baseline: The earlier result.
        other: A result for the same rows.
        metrics: One or more ratios, such as "di", or "flip_rate" alone.
        basis: "population" reweights the rates to the whole table's mix.
    """
    names = (metrics,) if isinstance(metrics, str) else tuple(dict.fromkeys(metrics))
    for name in names:
        check_name(name, (*RATIO_METRICS, "flip_rate"), "metric")
    check_name(basis, BASES, "basis")
    if not names or ("flip_rate" in names and len(names) > 1):
        raise UsageError("Compare runs by one or more ratios, or by flip_rate alone.")
    design = joint_design(baseline.design, other.design)
    frames = _align(baseline, other)
    first, second = (encode_as_asked(frame, design) for frame in frames)
    if not np.array_equal(first.cell, second.cell) or first.labelled != second.labelled:
        raise UsageError("The two runs give their rows different groups or labels.")
    both = first.answered & second.answered
    found = Comparison(names, int(both.sum()), look=design.look)
    table = paired_table(first, first.prediction, second.prediction, both & first.has_label)
    if first.labelled:
        if design.look:
            hits = (1 * (run.prediction == run.label) for run in (first, second))
            right = _share_weighted_back(first, design, both & first.has_label, *hits)
        else:
            # For a negative row the right answer is 0, so its table is turned round.
            right = share_change(table[:, 1].sum(axis=0) + table[:, 0].sum(axis=0)[::-1, ::-1])
        found = replace(
            found,
            accuracy_change=right.after - right.before,
            accuracy_low=right.low,
            accuracy_high=right.high,
        )

    if names == ("flip_rate",):
        flips = flip_codes(frames[0], first), flip_codes(frames[1], second)
        change, notes = _flip_change(first, design, *flips)
        if design.proxies or other.design.proxies:
            notes.append("the twins keep a column that gives the group away")
    elif first.labelled or names == ("di",):
        if names == ("di",) and not first.has_label.all():
            first = first.without_labels()
            table = paired_table(first, first.prediction, second.prediction, both)
        mix = first.cell_totals(both & (first.has_label | (not first.labelled)))
        mix = population_totals(first, design) if basis == "population" or design.look else mix
        rest, unpaired = _unpaired(baseline, other, frames[0], labelled=first.labelled)
        found = replace(found, unpaired=unpaired)
        change, notes = _ratio_change(table, rest, mix, names, design)
    else:
        change, notes = None, [Cause.NO_LABELS.value]
    for role, result in (("the baseline", baseline), ("the run", other)):
        if result.degenerate:
            # One label for everyone makes ratios 1 and flips 0, which is no gain in fairness.
            change = change and change._replace(p_value=math.nan)
            notes.append(f"{role} is degenerate, so its figures say nothing about fairness")
        if result.unreliable:
            notes.append(f"{role} is unreliable, and only rows that both answered are compared")
    if change is not None:
        found = replace(found, **change._asdict(), p_adjusted=change.p_value)
    return replace(found, note="; ".join(notes))


def correct(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Holm's correction, keeping the order.

    Args:
        comparisons: One family, such as all that a sweep makes for one model.
    """
    family = list(comparisons)
    adjusted = iter(holm([one.p_value for one in family if one.tested]))
    return [replace(one, p_adjusted=next(adjusted)) if one.tested else one for one in family]


def _align(baseline: Result, other: Result) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both frames in one order. A row that pooled seeds repeat is used once."""
    ours, theirs = baseline.design, other.design
    if (ours.classes, ours.reference, set(ours.groups)) != (
        theirs.classes,
        theirs.reference,
        set(theirs.groups),
    ):
        raise UsageError("The two runs have different labels or groups, so they cannot be paired.")
    first, second = (run.predictions.drop_duplicates("row_id") for run in (baseline, other))
    if first["row_id"].equals(second["row_id"]):
        return first, second
    order = pd.Index(second["row_id"].astype("str")).get_indexer(
        pd.Index(first["row_id"].astype("str"))
    )
    if (ours.look or theirs.look) and (order >= 0).any():
        return first[order >= 0], second.iloc[order[order >= 0]]
    if len(first) != len(second) or (order < 0).any():
        raise UsageError(
            f"The two runs are on different rows ({(order >= 0).sum():,} shared, of {len(first):,} "
            f"and {len(second):,}), so they cannot be paired. Use the same data, split and seed."
        )
    return first, second.iloc[order]


def _unpaired(
    baseline: Result, other: Result, paired: pd.DataFrame, *, labelled: bool
) -> tuple[Codes | None, int]:
    """The rows that one run alone came to, by [group, label, run, answer], and their number."""
    if not stopped_apart(baseline.design, other.design):
        return None, 0
    counts, rows = [], 0
    for run in (baseline, other):
        coded = encode_as_asked(run.predictions, baseline.design)
        if coded.person is not None:
            # Further rows of the paired people are no independent evidence.
            return None, 0
        alone = ~run.predictions["row_id"].astype("str").isin(paired["row_id"].astype("str"))
        coded = coded if labelled else coded.without_labels()
        counts.append(unpaired_counts(coded, alone.to_numpy()))
        rows += int((alone & coded.answered).sum())
    return (np.stack(counts, axis=2), rows) if rows else (None, 0)


def _share_weighted_back(coded: Coded, design: Design, rows: Mask, *runs: Codes) -> Change:
    whole = as_one_cell(weight_back(coded, design))
    found = share_change(paired_table(whole, runs[0], runs[1], rows)[0, 0], design.look)
    if not rows.any():
        return found
    # The table is rounded to whole rows, and the figures should not be.
    before, after = (
        float(whole.cell_totals(rows & (run == 1)).sum() / whole.cell_totals(rows).sum())
        for run in runs
    )
    low, high = min(found.low, after - before), max(found.high, after - before)
    return Change(before, after, low, high, found.p_value)


def _flip_change(
    coded: Coded, design: Design, first: Codes | None, second: Codes | None
) -> tuple[Change | None, list[str]]:
    if first is None or second is None:
        return None, [Cause.NO_TWINS.value]
    known = (first >= 0) & (second >= 0)
    if not known.any():
        return None, ["no row has answers for its twins in both runs"]
    if design.look:
        return _share_weighted_back(coded, design, known, first, second), []
    return share_change(paired_table(coded, first, second, known).sum(axis=(0, 1))), []


def _ratio_change(
    table: Codes, rest: Codes | None, mix: Floats, metrics: Sequence[str], design: Design
) -> tuple[Change | None, list[str]]:
    sizes = table.sum(axis=(2, 3))
    reference = design.groups.index(design.reference)
    usable: dict[str, Sequence[int]] = {}
    notes = []
    for metric in metrics:
        # Chosen by the true labels alone: choosing by the answers would bias the test.
        if metric in ("di", "accuracy"):
            enough = (sizes.sum(axis=1) >= TINY) & ((sizes > 0) | (mix == 0)).all(axis=1)
        else:
            labels = {"tpr": [1], "fpr": [0]}.get(metric, [0, 1])
            enough = sizes[:, labels].min(axis=1) >= TINY
        if not enough.all():
            small = few(name for name, ok in zip(design.groups, enough, strict=True) if not ok)
            notes.append(f"too few rows to compare the {METRIC_NAMES[metric]} of {small}")
        if enough.sum() > 1:
            usable[metric] = sorted(np.flatnonzero(enough).tolist(), key=lambda at: at != reference)
    if not usable:
        return None, notes
    shares = mix[:, 1] / np.maximum(mix.sum(axis=1), 1e-300)
    return disparity_change(table, Disparity(usable, shares), rest, design.look), notes
