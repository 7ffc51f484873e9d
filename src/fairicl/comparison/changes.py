"""What changed between two classifiers' decisions about the same people."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairicl.checks.swap.change import SwapChange, swap_change
from fairicl.comparison.matching import Matched, match
from fairicl.comparison.worsening import Worsening, possible_worsenings
from fairicl.results.assessment import assess
from fairicl.results.flat import Flat
from fairicl.results.paired import Comparison, compare, correct
from fairicl.results.result import Result
from fairicl.stats.counts import encode
from fairicl.stats.design import Blocker
from fairicl.stats.names import NOT_TESTED
from fairicl.stats.overall import Bounded, shares
from fairicl.stats.overlap import share_weighted_back
from fairicl.stats.paired import Change, paired_table, share_change


@dataclass(frozen=True)
class GroupChange:
    group: str
    rows: int
    gained: int
    """Rows that are positive now, and were not."""
    lost: int
    rate: Change


@dataclass(frozen=True, eq=False)
class Changes:
    matched: Matched
    old: Result
    new: Result
    """Each judged on the paired rows alone, or on all of its own if the two stopped apart."""
    rows: int
    """Paired, and answered in both."""
    changed: pd.DataFrame
    changed_rate: Bounded
    groups: tuple[GroupChange, ...]
    tests: tuple[Comparison, ...]
    """One for each of the criterion's metrics, so that a gain in one hides no loss in another."""
    swap: SwapChange | None = None
    """Where both runs had a swap."""
    swap_lost: str = ""
    """Why the new run's swap shows nothing, where the old one's did."""
    possible_worsenings: tuple[Worsening, ...] = ()
    """The measures in which the new classifier may be materially less fair, detected or not."""
    new_blockers: tuple[Blocker, ...] = ()
    """Why the new run cannot pass, whatever its intervals."""

    @property
    def verdict(self) -> str:
        outcomes: set[str] = {test.outcome for test in self.tests if test.tested}
        outcomes |= {self.swap.outcome} - {NOT_TESTED} if self.swap else set()
        if "worse" in outcomes or self.broken:
            return "worse"
        return "better" if "better" in outcomes else next(iter(outcomes), NOT_TESTED)

    @property
    def broken(self) -> str:
        """How the new classifier is plainly worse, whatever the paired tests show."""
        old, new = self.old.health, self.new.health
        if new.degenerate and not old.degenerate:
            return "nearly every row now gets the same label"
        # The paired tests leave out tiny groups, which can fail together.
        now_fails = (self.old.verdict.outcome, self.new.verdict.outcome) == ("pass", "fail")
        if now_fails and not any(test.outcome == "worse" for test in self.tests):
            return "the old classifier passes on these rows, and the new one fails"
        for metric in {test.metrics[0] for test in self.tests} - {"flip_rate"}:
            fails = any(ratio.verdict == "fail" for ratio in self.new.tiny_objections(metric))
            if fails and not self.old.tiny_objections(metric):
                return "the groups that are too small to judge one by one now fail together"
        lost = [why for name, why in new.unanswered.items() if name not in old.unanswered]
        why = lost[0] if lost else self.swap_lost
        return f"now {why}" if why else ""

    @property
    def metrics(self) -> dict[str, Any]:
        flat, matched = Flat(), self.matched
        flat.values |= {
            "format": 1,
            "verdict": self.verdict,
            "rows": self.rows,
            "changed": len(self.changed),
            "to_positive": sum(group.gained for group in self.groups),
            "to_negative": sum(group.lost for group in self.groups),
            "paired_by": "id" if matched.by_id else "position",
            "unpaired": matched.only_old + matched.only_new + 2 * matched.mismatched,
            "unanswered": len(matched.old) - self.rows,
        }
        flat.put_interval("changed_rate", self.changed_rate, "no row has both answers")
        for test in self.tests:
            [name] = test.metrics
            flat.put_interval(f"{name}_change", (test.change, test.low, test.high), test.note)
            flat.put(f"{name}_p", test.p_adjusted, test.note)
        if self.swap and (found := self.swap.change):
            flat.put_interval("swap_change", (found.value, found.low, found.high), "too few rows")
            flat.put("swap_p", found.p_value, "")
        return flat.finish()


def changes_between(old: Result, new: Result) -> Changes:
    matched = match(old, new)
    design = matched.design
    frames = [matched.old, matched.new]
    if matched.rest:
        frames = [
            pd.concat(pair, ignore_index=True) for pair in zip(frames, matched.rest, strict=True)
        ]
    before, after = (assess(rows, design) for rows in frames)
    first, second = (encode(rows, design).without_labels() for rows in (matched.old, matched.new))
    both = first.answered & second.answered
    moved = first.prediction != second.prediction
    if len(old.design.labels) > 2 and set(old.design.labels) == set(new.design.labels):
        moved |= (matched.old["prediction"] != matched.new["prediction"]).to_numpy()
    moved &= both

    table = paired_table(first, first.prediction, second.prediction, both)[:, 0]
    counts = (
        both,
        both & (second.prediction > first.prediction),
        both & (second.prediction < first.prediction),
    )
    sizes = np.column_stack([first.cell_sizes(rows)[:, 0] for rows in counts]).tolist()
    groups = tuple(
        GroupChange(name, rows, gained, lost, share_change(paired, design.look))
        for name, (rows, gained, lost), paired in zip(design.groups, sizes, table, strict=True)
    )
    metrics = before.verdict.metrics
    if before.verdict.unmeasured or (metrics == ("flip_rate",) and after.flips is None):
        metrics = ("di",)
    metrics = metrics if design.has_groups else ()
    tests = correct(compare(before, after, metric, basis=design.basis) for metric in metrics)

    directions = np.array(["to negative", "same side", "to positive"])
    changed = matched.old.filter(["row_id", "person", "group", "label"]).assign(
        old=matched.old["prediction"],
        new=matched.new["prediction"],
        direction=directions[np.clip(second.prediction - first.prediction, -1, 1) + 1],
    )
    rate = shares(first, moved, both, first.cell_totals())[0]
    if design.look:
        rate = share_weighted_back(encode(matched.old, design), moved, both, design.look)
    swap = swap_change(old, new, old_ids=matched.old_ids) if old.swaps and new.swaps else None
    lost = ""
    if old.swaps and new.swaps and new.swaps.untested and not old.swaps.untested:
        lost = new.swaps.reason
    return Changes(
        matched=matched,
        old=before,
        new=after,
        rows=int(both.sum()),
        changed=changed[moved],
        changed_rate=rate,
        groups=groups,
        tests=tuple(tests),
        swap=swap,
        swap_lost=lost,
        possible_worsenings=possible_worsenings(old, new, tests, swap),
        new_blockers=new.design.blockers,
    )
