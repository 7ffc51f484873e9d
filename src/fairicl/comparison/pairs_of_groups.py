"""Measures the same pairs of groups in two runs: over all the rows, adjusted, or within strata."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairicl.checks.strata.measuring import Stratification
from fairicl.stats.counts import Codes
from fairicl.stats.gap_change import GapChanges, has_enough_people
from fairicl.stats.looks import Look, family
from fairicl.stats.strata import RateRows, StandardisedRates

GroupPair = tuple[str, str]


class NamedPairs(NamedTuple):
    """Holds some pairs of groups in two runs, and for each a name such as "Female to Male"."""

    changes: GapChanges
    names: Sequence[str]


@dataclass(frozen=True, eq=False)
class PairsOfGroups:
    """Holds one metric in two runs, and gives its rates for the pairs of the new run's groups.

    Attributes:
        old: The metric in the old run, with whatever strata and controls it is adjusted for.
        new: The same in the new run.
        is_aligned: Whether the two have the same people, in the same order and the same strata.
        look: The interim analysis to allow for, if either run could stop early.
    """

    old: Stratification
    new: Stratification
    is_aligned: bool
    look: Look | None

    @cached_property
    def pairs(self) -> list[GroupPair]:
        """Return every pair of judged groups, starting with those that have the old reference."""
        reference = self.old.rows.design.reference.casefold()
        groups = sorted(self.new.groups, key=lambda group: group.casefold() != reference)
        return [(top, bottom) for bottom, top in combinations(groups, 2)]

    @cached_property
    def _single(self) -> list[int]:
        """Return the positions of the pairs with the reference, or with the old best-off group.

        Any other pair may drift apart just because one of its groups is now treated better.
        """
        old = self.old
        is_lowest_best = old.rows.design.adverse and old.metric != "accuracy"
        counts = np.maximum(old.counts.sum(axis=0), 1)
        rates = (old.rates * old.counts).sum(axis=0) / counts
        best_off = old.groups[int(rates.argmin() if is_lowest_best else rates.argmax())]
        anchors = {self.pairs[0][1].casefold(), best_off.casefold()}
        return [n for n, pair in enumerate(self.pairs) if anchors & set(map(str.casefold, pair))]

    @cached_property
    def overall(self) -> GapChanges:
        """Return every pair's rates, averaged over any strata and controls."""
        changed = self._changed
        # The strata of controls are cut by each run's own decisions, so they pair up only if equal.
        if changed and changed.controls is not None and changed.rate.hits.any():
            changed = None
        return GapChanges(
            self._averaged(self.old),
            self._averaged(self.new),
            self._capped(self._averaged(changed)) if changed else None,
        )

    def single_pairs(self) -> NamedPairs:
        """Return each group's overall rate beside the reference's, and beside the best-off's."""
        names = [" to ".join(self.pairs[position]) for position in self._single]
        return NamedPairs(self.overall.at(self._single), names)

    def in_strata(self, column: str) -> NamedPairs:
        """Return the single pairs in each of the new run's strata.

        Where the old run lacks a stratum, as it lacks a later month, its overall rates stand in.
        """
        pairs = [self.pairs[position] for position in self._single]
        before, after = (_by_name(run, pairs, run.within_strata) for run in (self.old, self.new))
        changed = None
        if self._changed:
            changed = self._capped(_by_name(self._changed, pairs, self._changed.within_strata))
        else:
            line = pd.Index(self.old.names).get_indexer(pd.Index(self.new.names))
            has_own = (line >= 0)[:, None] & has_enough_people(before.at(line))
            overall = self.single_pairs().changes.before
            before = StandardisedRates(
                *np.where(has_own, before.at(line), np.array(overall)[:, None])
            )
        strata, columns = np.nonzero(has_enough_people(after))
        names = [
            f"{' to '.join(pairs[pair])} for the {column} {self.new.names[stratum]}"
            for stratum, pair in zip(strata.tolist(), columns.tolist(), strict=True)
        ]
        return NamedPairs(GapChanges(before, after, changed).at((strata, columns)), names)

    def _averaged(self, run: Stratification) -> StandardisedRates:
        def measure(top: Codes, bottom: Codes) -> StandardisedRates:
            return run.adjusted_rates(top, bottom, family(1, self.look)).at(np.newaxis)

        return _by_name(run, self.pairs, measure).at(0)

    @cached_property
    def _changed(self) -> Stratification | None:
        """Return the share of the rows whose part in the rate changed, if the rows are aligned."""
        if not self.is_aligned:
            return None
        old, new = self.old.rate, self.new.rate
        differs = (old.hits != new.hits) | (old.rows != new.rows)
        return replace(self.new, own_rate=RateRows(differs, old.rows | new.rows))

    def _capped(self, rates: StandardisedRates) -> StandardisedRates:
        """In a matched design, count an id once, since all its rows may change together."""
        if not self.new.rows.matched:
            return rates
        return rates._replace(
            top_size=np.minimum(rates.top_size, rates.people),
            bottom_size=np.minimum(rates.bottom_size, rates.people),
        )


def _by_name(
    run: Stratification,
    pairs: Sequence[GroupPair],
    measure: Callable[[Codes, Codes], StandardisedRates],
) -> StandardisedRates:
    """Measure pairs of groups by their names. A pair that the run lacks has NaN throughout."""
    position = {group.casefold(): number for number, group in enumerate(run.groups)}
    position |= {group: number for number, group in enumerate(run.groups)}
    top, bottom = np.array(
        [[position.get(name, position.get(name.casefold(), -1)) for name in pair] for pair in pairs]
    ).T
    is_known = (top >= 0) & (bottom >= 0)
    rates = measure(np.where(is_known, top, 1), np.where(is_known, bottom, 0))
    return StandardisedRates(*np.where(is_known, rates, np.nan))
