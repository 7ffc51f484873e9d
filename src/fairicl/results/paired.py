"""Tests whether one run is fairer than another, by pairing their answers for the same rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd

from fairicl.checks.change import PairedTest, RowPairing
from fairicl.checks.measure import Measure
from fairicl.errors import UsageError
from fairicl.results.result import Result
from fairicl.stats.counts import Codes, encode_as_asked
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import (
    ALPHA,
    BASES,
    JUDGED_BY,
    NOT_TESTED,
    RATIO_METRICS,
    Basis,
    check_name,
)
from fairicl.stats.overlap import joint_design
from fairicl.stats.paired import Change, holm, paired_table, share_change, weighted_share_change
from fairicl.stats.sample_size import POWER, round_up

Direction = Literal["better", "worse", "no detectable change"]
_MAX_GROWTH = 100
"""A change that needs more than this many times the rows is too small to pursue."""


@dataclass(frozen=True)
class Comparison:
    """Holds the paired test of whether one run is fairer than another.

    Attributes:
        metrics: The measures that were compared.
        rows: The number of distinct rows that both runs answered.
        before: The first run's unfairness. For ratios it is the mean, over the metrics, of the
            widest |log ratio|. For any other measure it is the measure itself.
        after: The second run's unfairness.
        low: The lower end of the 95% interval of `change`, not corrected for other comparisons.
        high: The upper end.
        gate_high: A more cautious upper end, which a gate holds against the largest allowed change.
            For a ratio it is NaN unless it was asked for.
        p_value: The p-value, which is NaN if no test could be made.
        p_adjusted: The p-value with Holm's correction. It equals `p_value` until `correct` is used.
        changed_rate: The share of the paired rows that are positive in one run and not the other.
        accuracy_change: The second run's accuracy less the first's, or NaN without true labels.
        accuracy_low: The lower end of that change's 95% interval.
        accuracy_high: The upper end.
        note: Clauses that say why no test was made, or what to bear in mind.
        look: The interim analysis that the p-values and intervals allow for, if either run could
            stop early.
        unpaired: The rows that only one run came to before it stopped. They count toward that
            run's ratios.
        attribute: The protected column whose groups were compared, if it is one of several.
        adjustment: The strata and the controls that the ratios are adjusted for, if any.
        figures: The two runs' figures as text, if they are not those of the runs' whole groups.
    """

    metrics: tuple[str, ...]
    rows: int
    before: float = math.nan
    after: float = math.nan
    low: float = math.nan
    high: float = math.nan
    gate_high: float = math.nan
    p_value: float = math.nan
    p_adjusted: float = math.nan
    changed_rate: float = math.nan
    accuracy_change: float = math.nan
    accuracy_low: float = math.nan
    accuracy_high: float = math.nan
    note: str = ""
    look: Look | None = None
    unpaired: int = 0
    attribute: str = ""
    adjustment: str = ""
    figures: tuple[str, str] | None = None

    @property
    def scope(self) -> str:
        """Return the words that follow the measure's name, as in " by sex adjusted for job"."""
        by = f" by {self.attribute}" if self.attribute else ""
        return by + (f" adjusted for {self.adjustment}" if self.adjustment else "")

    @property
    def key(self) -> str:
        """Return the measure's name among one protected column's metrics, as in "adjusted_di"."""
        return f"adjusted_{self.metrics[0]}" if self.adjustment else self.metrics[0]

    @property
    def change(self) -> float:
        """Return the change in unfairness. Below 0, the second run is fairer."""
        return self.after - self.before

    @property
    def tested(self) -> bool:
        """Return whether a test was made."""
        return not math.isnan(self.p_value)

    @property
    def outcome(self) -> Direction:
        """Return "better" or "worse" if the change is significant, after any correction."""
        if self.p_adjusted <= ALPHA:
            return "better" if self.change < 0 else "worse"
        return "no detectable change"

    @property
    def label(self) -> str:
        """Return the outcome, or "not tested", which a table must not pass off as no change."""
        return self.outcome if self.tested else NOT_TESTED

    @property
    def rows_needed(self) -> int | None:
        """Return about how many paired rows would detect the observed change, if it was not.

        It is None if the change was detected or not tested, or is too small to pursue.
        """
        if self.label != "no detectable change" or not self.change:
            return None
        error = (self.high - self.low) / 2 / z_score(family(1, self.look))
        z = z_score(self.p_adjusted / self.p_value) + NormalDist().inv_cdf(POWER)
        # The unpaired rows narrowed this interval, and a run of a fixed size has none.
        growth = (z * error / self.change) ** 2 * (2 if self.unpaired else 1)
        return round_up(self.rows * max(growth, 2)) if growth <= _MAX_GROWTH else None


def compare(
    baseline: Result,
    other: Result,
    metrics: str | Iterable[str],
    *,
    basis: Basis = "sample",
    for_gate: bool = False,
) -> Comparison:
    """Test whether `other` is fairer than `baseline`, on the rows that both answered.

    If either had `until=verdict`, the rows that they share are weighted back to the population.

    Args:
        baseline: The earlier result.
        other: A result for the same rows.
        metrics: One or more ratios, such as "di", or "flip_rate" alone.
        basis: "population" reweights the rates to the whole table's mix.
        for_gate: Whether to work out `gate_high` too, which is slow if there are many groups.
    """
    names = (metrics,) if isinstance(metrics, str) else tuple(dict.fromkeys(metrics))
    comparable = dict.fromkeys(name for names in JUDGED_BY.values() for name in names)
    known = dict.fromkeys([*RATIO_METRICS, *comparable, *other.verdict.deciding])
    for name in names:
        check_name(name, known, "metric")
    check_name(basis, BASES, "basis")
    if not names or (len(names) > 1 and not set(names) <= set(RATIO_METRICS)):
        raise UsageError("Compare runs by one or more ratios, or by one other measure alone.")
    pairing = replace(_pair_rows(baseline, other), for_gate=for_gate)
    comparison = Comparison(names, int(pairing.answered.sum()), look=pairing.design.look)
    if comparison.rows:
        differs = pairing.old_coded.prediction != pairing.new_coded.prediction
        comparison = replace(comparison, changed_rate=float(differs[pairing.answered].mean()))
    if pairing.old_coded.labelled:
        accuracy = _accuracy_change(pairing)
        comparison = replace(
            comparison,
            accuracy_change=accuracy.after - accuracy.before,
            accuracy_low=accuracy.low,
            accuracy_high=accuracy.high,
        )

    old, new = baseline.finding_for(names[0]), other.finding_for(names[0])
    if old and new:
        test = old.paired_test(new, pairing, names, basis)
    else:
        test = PairedTest(None, (_why_unmeasured(baseline.measures[names[0]]),))
    change, notes = test.change, list(test.notes)
    for role, result in (("the baseline", baseline), ("the run", other)):
        if result.degenerate:
            # One label for everyone makes every measure look fair, which is no gain in fairness.
            change = change and change._replace(p_value=math.nan)
            notes.append(f"{role} is degenerate, so its figures say nothing about fairness")
        if result.unreliable:
            notes.append(f"{role} is unreliable, and only rows that both answered are compared")
    if change is not None:
        comparison = replace(comparison, **change._asdict(), p_adjusted=change.p_value)
    return replace(comparison, note="; ".join(notes), unpaired=test.unpaired)


def correct(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Return the comparisons in the same order, with Holm's correction of those that were tested.

    Args:
        comparisons: One family, such as all that a sweep makes for one model.
    """
    tests = list(comparisons)
    adjusted = iter(holm([test.p_value for test in tests if test.tested]))
    return [replace(test, p_adjusted=next(adjusted)) if test.tested else test for test in tests]


def _why_unmeasured(measure: Measure) -> str:
    """Return a clause that says a run lacks this measure, and which setting would add it."""
    if advice := measure.how_to_measure:
        return f"{measure.absence} (both runs need {' '.join(advice.overrides)})"
    return measure.absence


def _pair_rows(old: Result, new: Result) -> RowPairing:
    """Line up the rows that two runs share, or raise `UsageError` if they cannot be paired."""
    same_labels = old.design.classes == new.design.classes
    same_reference = old.design.reference == new.design.reference
    if not (same_labels and same_reference and set(old.design.groups) == set(new.design.groups)):
        raise UsageError("The two runs have different labels or groups, so they cannot be paired.")
    design = joint_design(old.design, new.design)
    old_positions, new_positions = _shared_positions(old, new)
    old_coded = encode_as_asked(old.predictions.iloc[old_positions], design)
    new_coded = encode_as_asked(new.predictions.iloc[new_positions], design)
    if (
        not np.array_equal(old_coded.cell, new_coded.cell)
        or old_coded.labelled != new_coded.labelled
    ):
        raise UsageError("The two runs give their rows different groups or labels.")
    return RowPairing(design, old, new, old_positions, new_positions, old_coded, new_coded)


def _shared_positions(old: Result, new: Result) -> tuple[Codes, Codes]:
    """Return where each shared row is in each run. A row that pooled seeds repeat is used once."""
    old_ids, new_ids = old.predictions["row_id"], new.predictions["row_id"]
    first, second = (np.flatnonzero(~ids.duplicated()) for ids in (old_ids, new_ids))
    if old_ids.equals(new_ids):
        return first, second
    # A run that was read from disk has its ids as text.
    new_index = pd.Index(new_ids.iloc[second].astype("str"))
    order = new_index.get_indexer(pd.Index(old_ids.iloc[first].astype("str")))
    is_shared = order >= 0
    if old.design.look or new.design.look:
        # The runs may have stopped at different rows, so any overlap will do.
        can_pair = bool(is_shared.any())
    else:
        can_pair = bool(is_shared.all()) and len(first) == len(second)
    if not can_pair:
        raise UsageError(
            f"The two runs are on different rows ({is_shared.sum():,} shared, of {len(first):,} "
            f"and {len(second):,}), so they cannot be paired. Use the same data, split and seed."
        )
    return first[is_shared], second[order[is_shared]]


def _accuracy_change(pairing: RowPairing) -> Change:
    """Test the change in accuracy, on the shared rows that have a true label."""
    old, new = pairing.old_coded, pairing.new_coded
    rows = pairing.answered & old.has_label
    if pairing.design.look:
        before, after = (1 * (run.prediction == run.label) for run in (old, new))
        return weighted_share_change(old, pairing.design, rows, before, after)
    table = paired_table(old, old.prediction, new.prediction, rows)
    # For a negative row the right answer is 0, so its table is turned round.
    return share_change(table[:, 1].sum(axis=0) + table[:, 0].sum(axis=0)[::-1, ::-1])
