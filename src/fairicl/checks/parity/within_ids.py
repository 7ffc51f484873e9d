"""Compares the groups of a matched design within its ids.

In a matched design, the same scenario or CV is decided once or more for each group. How good the
case is then cancels out, so a few scenarios can show a gap that pooling would leave in doubt.
"""

import math
from collections.abc import Sequence

import numpy as np

from fairicl.stats.counts import Coded
from fairicl.stats.design import Design
from fairicl.stats.intervals import Evidence
from fairicl.stats.names import TINY
from fairicl.stats.strata import RateRows, StandardisedRates, StrataTable


class WithinIds:
    """Gives two groups' evidence on one metric, from the ids that have rows of both."""

    def __init__(self, coded: Coded, metric: str, design: Design, comparisons: int) -> None:
        no_strata = np.zeros_like(coded.group)
        self._table, _ = StrataTable.of_ids(coded, no_strata, RateRows.of(metric, coded))
        self._position = {name: position for position, name in enumerate(design.groups)}
        self._metric, self._comparisons = metric, max(comparisons, 1)

    def evidence(self, pair: dict[str, Evidence]) -> list[Evidence] | None:
        """Return two groups' pooled evidence with their rates and precision within ids.

        It is None if under 10 ids have both groups, or if either is not a group of the design.
        """
        if not pair.keys() <= self._position.keys():
            return None
        (top, top_evidence), (bottom, bottom_evidence) = pair.items()
        rates = self._rates([(top, bottom)]).at(0)
        if rates.people < TINY:
            return None
        return [
            top_evidence.with_rate(self._metric, float(rates.top), float(rates.top_size)),
            bottom_evidence.with_rate(self._metric, float(rates.bottom), float(rates.bottom_size)),
        ]

    def shortlist(self, groups: Sequence[str], size: int) -> list[tuple[str, str]]:
        """Return the pairs of these groups that are least likely to pass, or likeliest to fail."""
        pairs = [(first, second) for n, first in enumerate(groups) for second in groups[n + 1 :]]
        if len(pairs) <= size:
            return pairs
        low, high = self._rates(pairs).bounds(self._comparisons)
        with np.errstate(divide="ignore"):
            ends = np.fmin(low, 1 / high), np.fmin(high, 1 / low)
        lowest = [np.argsort(np.nan_to_num(end, nan=-math.inf))[:size] for end in ends]
        return [pairs[index] for index in np.unique(lowest).tolist()]

    def _rates(self, pairs: Sequence[tuple[str, str]]) -> StandardisedRates:
        top, bottom = np.array([[self._position[name] for name in pair] for pair in pairs]).T
        return self._table.standardise(top, bottom, tests=self._comparisons).at(0)
