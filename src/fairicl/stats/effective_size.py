"""What rows are worth as evidence when they have weights, or when one person has several."""

import numpy as np
import pandas as pd

from fairicl.stats.counts import Coded, Floats, Mask, sums


class DesignEffect:
    """Rows, clustered by person within each group."""

    def __init__(self, coded: Coded) -> None:
        self._coded = coded
        self._cluster, self._group = np.arange(len(coded.group)), coded.group
        if coded.person is not None:
            self._cluster, found = pd.factorize(coded.person * coded.groups + coded.group)
            self._group = np.asarray(found) % coded.groups

    def people(self) -> Floats:
        """How many people each group has."""
        return self._by_group(np.ones(len(self._group)))

    def efficiency(self, hits: Mask, rows: Mask, among: Mask | None = None) -> Floats:
        """By group: the independent rows that a unit of weight is worth, for hits over rows.

        It is the lesser of two effective sizes. Kish's supposes the worst of a person's rows, that
        they all get one answer. Korn and Graubard's sees weights that go with the answer.
        `among` holds further rows whose rate will be added to this one as if independent of it.
        """
        if self._coded.independent:
            return np.ones(self._coded.groups)
        hit, size = self._by_person(hits & rows), self._by_person(rows)
        total = self._by_group(size)
        with np.errstate(divide="ignore", invalid="ignore"):
            whole = size if among is None else self._by_person(among)
            kish = total / self._by_group(size * whole)
            rate = self._by_group(hit) / total
            spread = self._by_group((hit - rate[self._group] * size) ** 2)
            seen = np.where(spread > 1e-12, rate * (1 - rate) * total / spread, np.inf)
            # A group with one answer cannot show what the other would weigh; the rest can.
            unseen = kish * np.min(seen / kish, initial=1.0, where=total > 0)
            seen = np.where(np.isinf(seen), unseen, seen)
        # Rounded, so that the same rows in another order seed the same draws.
        return np.where(total > 0, np.minimum(kish, seen), 1.0).round(12)

    def cell_efficiency(self, hits: Mask, rows: Mask) -> Floats:
        """The same by group and label, for cells that will be added up."""
        cells = [rows & (self._coded.label == label) for label in (0, 1)]
        return np.column_stack([self.efficiency(hits, cell, rows) for cell in cells])

    def _by_person(self, rows: Mask) -> Floats:
        weight = self._coded.weight
        values = np.where(rows, 1.0 if weight is None else weight, 0.0)
        return sums(self._cluster, values, len(self._group))

    def _by_group(self, values: Floats) -> Floats:
        return sums(self._group, values, self._coded.groups)
