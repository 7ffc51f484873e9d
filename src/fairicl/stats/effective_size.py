"""Measures how much evidence rows carry when they have weights, or when one person has several.

The *efficiency* of such rows is their effective sample size divided by their summed weight. It is
1 for independent rows with equal weights.
"""

import numpy as np
import pandas as pd

from fairicl.stats.counts import Coded, Floats, Mask, sums


class DesignEffect:
    """Computes the efficiency of some rows. One person's rows in one group are one cluster."""

    def __init__(self, coded: Coded) -> None:
        self._coded = coded
        self._cluster_of_row, self._group_of_cluster = np.arange(len(coded.group)), coded.group
        if coded.person is not None:
            self._cluster_of_row, clusters = pd.factorize(coded.person * coded.groups + coded.group)
            self._group_of_cluster = np.asarray(clusters) % coded.groups

    def people(self) -> Floats:
        """Return the number of distinct people in each group."""
        return self._sum_by_group(np.ones(len(self._group_of_cluster)))

    def efficiency(self, hits: Mask, rows: Mask, among: Mask | None = None) -> Floats:
        """Return each group's efficiency for the share of these rows that are hits.

        It is the lesser of two. Kish's supposes the worst of a person's rows, which is that they
        all get one answer. Korn and Graubard's uses the observed variance, so it sees weights that
        go with the answer.

        Args:
            hits: The rows that count toward the share.
            rows: The rows that the share is taken over.
            among: These rows together with any others whose share will be added to this one, as
                if the two were independent.
        """
        if self._coded.independent:
            return np.ones(self._coded.groups)
        hit_weight, weight = self._weight_by_person(hits & rows), self._weight_by_person(rows)
        total = self._sum_by_group(weight)
        with np.errstate(divide="ignore", invalid="ignore"):
            whole_weight = weight if among is None else self._weight_by_person(among)
            kish = total / self._sum_by_group(weight * whole_weight)
            rate = self._sum_by_group(hit_weight) / total
            squares = self._sum_by_group((hit_weight - rate[self._group_of_cluster] * weight) ** 2)
            observed = np.where(squares > 1e-12, rate * (1 - rate) * total / squares, np.inf)
            # A group with one answer cannot show what the other answer would weigh, so it borrows
            # the worst figure of the other groups.
            borrowed = kish * np.min(observed / kish, initial=1.0, where=total > 0)
            observed = np.where(np.isinf(observed), borrowed, observed)
        # The rounding makes the same rows in another order seed the same draws.
        return np.where(total > 0, np.minimum(kish, observed), 1.0).round(12)

    def cell_efficiency(self, hits: Mask, rows: Mask) -> Floats:
        """Return the efficiency by group and true label, for shares that will be added up."""
        by_label = [rows & (self._coded.label == label) for label in (0, 1)]
        return np.column_stack([self.efficiency(hits, cell, among=rows) for cell in by_label])

    def _weight_by_person(self, rows: Mask) -> Floats:
        weight = self._coded.weight
        weights = np.where(rows, 1.0 if weight is None else weight, 0.0)
        return sums(self._cluster_of_row, weights, len(self._group_of_cluster))

    def _sum_by_group(self, by_person: Floats) -> Floats:
        return sums(self._group_of_cluster, by_person, self._coded.groups)
