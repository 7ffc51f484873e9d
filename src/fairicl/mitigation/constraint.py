"""Defines the fairness constraint that a mitigation is fitted to, and checks decisions against it.

The constraint is that, for each metric of the criterion, every pair of groups has rates whose ratio
is within the tolerance. The work is done on log rates, where a ratio is a difference.

With several protected columns it follows the verdict's rule. Every pair of each column's values
must be within the tolerance, and no pair of intersections may be shown to be outside it.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from fairicl.mitigation.decision import FitMetrics
from fairicl.mitigation.rates import GroupRates, LabelledRows
from fairicl.notices import Notice
from fairicl.stats.counts import Floats, Mask
from fairicl.stats.design import AttributeGroups, Design
from fairicl.stats.intervals import z_score
from fairicl.stats.names import BAND, DEGENERATE_FROM, JUDGED_BY, TINY, TINY_SHARE, Basis
from fairicl.words import counted, few

Tolerance = Annotated[float, Field(gt=0, lt=1)]
"""The type of a `tolerance` setting. A ratio and its inverse must be at least 1 - tolerance."""
Caution = Annotated[float, Field(ge=0, le=1)]
"""The type of a `caution` setting, which is an amount of accuracy."""

MAX_LOG_RATIO = 20.0
"""Stands in for the infinite log ratio of a rate to zero."""
_SIMULATED_SAMPLES = 4000


def is_about_flips(criterion: str) -> bool:
    """Return whether a criterion asks that changing only a row's group never change its label."""
    return "flip_rate" in JUDGED_BY[criterion]


def meets_criterion(standing: FitMetrics, criterion: str, *, averaged: bool) -> bool:
    """Return whether a classifier with these figures meets the criterion on the calibration rows.

    A criterion about flips is met only if scores are `averaged` over every group. Giving nearly
    everyone the same label never counts.
    """
    fair = averaged if is_about_flips(criterion) else not standing.missed
    return fair and standing.rows > 0 and not standing.degenerate


def judged_groups(groups: Collection[str], rows: LabelledRows) -> tuple[str, ...]:
    """Return the groups that have enough people in the rows for their rates to be compared.

    If there are only two groups, both are returned, since there is nothing else to compare.
    """
    if len(groups) == 2:
        return tuple(groups)
    weighted = rows.weights > 0
    people = set(zip(rows.groups[weighted].tolist(), rows.people[weighted].tolist(), strict=True))
    sizes = Counter(group for group, _ in people)
    return tuple(group for group in groups if sizes[group] >= TINY)


class _Fairness(NamedTuple):
    """Holds the fields of `FitMetrics` that come from comparing one set of groups."""

    ratios: dict[str, float | None]
    missed: tuple[str, ...]
    shortfall: float
    chance: float | None


@dataclass(frozen=True)
class Constraint:
    """Requires every pair of judged groups to have rates within the tolerance of each other.

    Attributes:
        metrics: The rates that must be alike, such as ("tpr", "fpr"). A criterion about flips has
            none.
        tolerance: Each ratio and its inverse must be at least 1 - tolerance.
        reference: The group that the others are compared with in reports.
        weights: For each group, the shares of the mix that its truly negative and truly positive
            rows make up. All the shares sum to 1.
        judged: The groups that are not tiny. The reference comes first, unless it is tiny.
        attributes: If the groups are intersections, the constraint on each protected column. The
            intersections' own pairs then only must not be shown to be outside the tolerance.
        column: In such a constraint on one column, the column's name. Its values are the groups.
        members: For each of those values, its intersections with their shares of the table.
    """

    metrics: tuple[str, ...]
    tolerance: float
    reference: str
    weights: dict[str, tuple[float, float]]
    judged: tuple[str, ...]
    attributes: tuple["Constraint", ...] = ()
    column: str = ""
    members: Mapping[str, Mapping[str, tuple[float, float]]] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, rows: LabelledRows, *, tolerance: float, basis: Basis) -> Self:
        """Build the constraint for the design's criterion, on the mix that `basis` names."""
        judged = judged_groups((design.reference, *design.compared), rows)
        metrics = tuple(metric for metric in JUDGED_BY[design.criterion] if metric != "flip_rate")
        weights = _mix(basis, design, rows, judged)
        whole = cls(metrics, tolerance, design.reference, weights, judged)
        if not design.attributes:
            return whole
        # On either basis, the verdict gives each value the table's mix of the other columns.
        in_table = _mix("population", design, rows, judged)
        parts = (whole._on_column(attribute, rows, in_table) for attribute in design.attributes)
        return replace(whole, attributes=tuple(part for part in parts if len(part.weights) > 1))

    def _on_column(
        self,
        attribute: AttributeGroups,
        rows: LabelledRows,
        in_table: Mapping[str, tuple[float, float]],
    ) -> Self:
        """Return the constraint on the values of one of several protected columns."""
        members: dict[str, dict[str, tuple[float, float]]] = {}
        for group in self.weights:
            members.setdefault(attribute.values[group], {})[group] = in_table[group]
        weights = {}
        for value, groups in members.items():
            negative, positive = np.sum([self.weights[group] for group in groups], axis=0).tolist()
            weights[value] = negative, positive
        values = np.array([attribute.values[group] for group in rows.groups], dtype=object)
        reference_first = sorted(members, key=lambda value: value != attribute.reference)
        return replace(
            self,
            reference=reference_first[0],
            weights=weights,
            judged=judged_groups(reference_first, replace(rows, groups=values)),
            column=attribute.name,
            members=members,
        )

    def regrouped(self, rates: Mapping[str, GroupRates]) -> Mapping[str, GroupRates]:
        """Return the rates of this constraint's groups, given those of the design's groups."""
        if not self.members:
            return rates
        return {
            value: GroupRates.pooled(parts, self.weights[value])
            for value, shares in self.members.items()
            if (parts := [(rates[group], shares[group]) for group in shares if group in rates])
        }

    @property
    def tiny(self) -> tuple[str, ...]:
        """Return the groups that have too few calibration rows to be judged."""
        return tuple(group for group in self.weights if group not in self.judged)

    @property
    def base_rate(self) -> float:
        """Return the share of the mix that is truly positive."""
        return sum(positive for _, positive in self.weights.values())

    @property
    def majority_accuracy(self) -> float:
        """Return the accuracy of giving everyone the commoner label."""
        return max(self.base_rate, 1 - self.base_rate)

    @property
    def width(self) -> float:
        """Return the largest log ratio that is within the tolerance."""
        return float(-np.log1p(-self.tolerance))

    def tiny_group_notices(self) -> list[Notice]:
        """Warn if any group was too small for its rates to be fitted."""
        if self.attributes:  # A tiny intersection still counts toward each of its values.
            return [notice for part in self.attributes for notice in part.tiny_group_notices()]
        if not (self.tiny and self.metrics):
            return []
        share = sum(sum(self.weights[group]) for group in self.tiny)
        fact = (
            f"The criterion was not fitted or checked for {counted(len(self.tiny), 'group')} "
            f"with under {TINY} calibration rows ({share:.1%} of the mix): "
            f"{few(self._named(self.tiny))}."
        )
        return [Notice("tiny_groups_not_fitted", fact)]

    def log_rates(self, rates: GroupRates) -> Floats:
        """Return a group's log rates, with a row for each metric and a column for each rule."""
        by_metric = [rates.log_rate(metric) for metric in self.metrics]
        return np.reshape(by_metric, (-1, len(rates.tpr)))

    def estimates(self, rates: GroupRates) -> tuple[Floats, Floats]:
        """Return the log rates to expect on new rows, and their variances.

        Each array has a row for each metric and a column for each rule.
        """
        by_metric = [rates.estimate(metric) for metric in self.metrics]
        both = np.reshape(by_metric, (-1, 2, len(rates.tpr)))
        return both[:, 0], both[:, 1]

    def excess(self, log_ratios: Floats) -> Floats:
        """Return how far the worst of a pair's log ratios lies past the tolerance, or else 0.

        The first axis of `log_ratios` is the metric.
        """
        worst = np.abs(log_ratios).max(axis=0, initial=0.0)
        return np.asarray(np.clip(worst - self.width - 1e-9, 0, MAX_LOG_RATIO))

    def shown_excesses(
        self, rates: Mapping[str, GroupRates]
    ) -> Iterator[tuple[tuple[str, str], Floats]]:
        """Yield each pair of judged groups, and how far past the tolerance it is shown to be.

        That is the excess of the near end of a 95% interval, corrected for the number of pairs.
        """
        estimates = {group: self.estimates(rates[group]) for group in self.judged if group in rates}
        z = z_score(max(math.comb(len(estimates), 2), 1))
        for a, b in combinations(estimates, 2):
            (mean_a, variance_a), (mean_b, variance_b) = estimates[a], estimates[b]
            least_gap = np.abs(mean_a - mean_b) - z * np.sqrt(variance_a + variance_b)
            yield (a, b), self.excess(least_gap.clip(0))

    def degenerate(self, selection_rates: Floats) -> Mask:
        """Return whether each overall selection rate gives nearly every row the same label.

        "Nearly every" is the audit's limit, `DEGENERATE_FROM`. If the true labels are themselves
        that uneven, only one label for every single row counts. The audit goes on to look at which
        rows got the rarer label. This test has to screen thousands of combinations of thresholds,
        so it reads the selection rate alone.
        """
        limit = DEGENERATE_FROM
        too_high = selection_rates >= (limit if self.base_rate < limit else 1 - 1e-9)
        too_low = selection_rates <= (1 - limit if self.base_rate > 1 - limit else 1e-9)
        return np.asarray(too_high | too_low)

    def assess(self, positive: Floats, rows: LabelledRows) -> FitMetrics:
        """Measure a classifier's accuracy and fairness on the rows, reweighted to the mix.

        `positive` is each row's probability of the positive label, or NaN if it has no answer.
        """
        rates = {group: rows.rates(group, positive, mix) for group, mix in self.weights.items()}
        fairness = self._fairness_by_column(rates) if self.attributes else self._fairness(rates)
        accuracy, degenerate = None, False
        if answered_share := sum(sum(group.weights) for group in rates.values()):
            accuracy = float(sum(group.correct[0] for group in rates.values()) / answered_share)
            selection_rate = sum(group.selected[0] for group in rates.values()) / answered_share
            degenerate = bool(self.degenerate(np.array([selection_rate]))[0])
        return FitMetrics(
            rows=int((~np.isnan(positive)).sum()),
            accuracy=accuracy,
            **fairness._asdict(),
            degenerate=degenerate,
            trivial=accuracy is not None and accuracy <= self.majority_accuracy,
        )

    def _fairness(self, rates: Mapping[str, GroupRates]) -> _Fairness:
        """Compare every pair of the judged groups, given their rates under one decision rule."""
        measured = self._measured(rates)
        log_rates = {group: self.log_rates(measured[group]) for group in measured}
        # A pair whose rates cannot be measured counts as missing by as much as any pair can.
        excess = dict.fromkeys(combinations(self.judged, 2), 1.0)
        for a, b in combinations(log_rates, 2):
            excess[a, b] = min(self.excess(log_rates[b] - log_rates[a]).item(), 1.0)
        missed = self._groups_to_blame(pair for pair in excess if excess[pair])
        if not self._tiny_groups_are_negligible():
            missed.update(self.tiny)
        return _Fairness(
            ratios={metric: self._ratio(metric, rates) for metric in self.metrics},
            missed=self._named(missed),
            shortfall=self._mean_over_pairs(excess) if excess else 1.0,
            chance=self._chance_of_holding(list(measured.values())),
        )

    def _fairness_by_column(self, rates: Mapping[str, GroupRates]) -> _Fairness:
        """Compare each protected column's values, and look for intersections that fail."""
        parts = [part._fairness(part.regrouped(rates)) for part in self.attributes]
        shown = self.shown_excesses(self._measured(rates))
        excess = {pair: min(by_rule.item(), 1.0) for pair, by_rule in shown}
        failing = self._named(self._groups_to_blame(pair for pair in excess if excess[pair]))
        shortfalls = [part.shortfall for part in parts]
        if failing:
            shortfalls.append(self._mean_over_pairs(excess))
        chances = [part.chance for part in parts if part.chance is not None]
        return _Fairness(
            ratios={m: _furthest_from_1([part.ratios[m] for part in parts]) for m in self.metrics},
            missed=(*(value for part in parts for value in part.missed), *failing),
            shortfall=max(shortfalls),
            chance=math.prod(chances) if len(chances) == len(parts) else None,
        )

    def _measured(self, rates: Mapping[str, GroupRates]) -> dict[str, GroupRates]:
        """Return the rates of the judged groups that have the rows that every metric needs."""
        return {
            group: rates[group]
            for group in self.judged
            if all(self._is_measured(metric, group, rates[group]) for metric in self.metrics)
        }

    def _mean_over_pairs(self, by_pair: Mapping[tuple[str, str], float]) -> float:
        """Return the mean of a figure over pairs of groups, weighted by the pairs' sizes."""
        sizes = [sum(self.weights[a]) * sum(self.weights[b]) + 1e-12 for a, b in by_pair]
        return float(np.average(list(by_pair.values()), weights=sizes))

    def _named(self, groups: Collection[str]) -> tuple[str, ...]:
        """Return some groups in order, as "sex=female" if they are values of one column of many."""
        prefix = f"{self.column}=" if self.column else ""
        return tuple(prefix + group for group in self.weights if group in groups)

    def _tiny_groups_are_negligible(self) -> bool:
        """Return whether the criterion can count as met although the tiny groups are unchecked."""
        shares = [sum(self.weights[group]) for group in self.tiny]
        # A share of 0 means that nothing is known of the group's size.
        return len(self.judged) > 1 and all(shares) and sum(shares) <= TINY_SHARE

    def _groups_to_blame(self, missed_pairs: Iterable[tuple[str, str]]) -> set[str]:
        """Return a few groups without which no pair would miss the tolerance.

        The groups in the most such pairs are taken first. The reference is spared in a tie.
        """
        pairs = list(missed_pairs)
        blamed: set[str] = set()
        while pairs:
            counts = Counter(group for pair in pairs for group in pair)
            worst = {group for group in counts if counts[group] == max(counts.values())}
            blamed |= (worst - {self.reference}) or worst
            pairs = [pair for pair in pairs if blamed.isdisjoint(pair)]
        return blamed

    def _is_measured(self, metric: str, group: str, rates: GroupRates) -> bool:
        """Return whether the group has answered rows of every true label that the metric needs."""
        labels = {"fpr": [0], "tpr": [1], "treatment": [0, 1]}.get(metric)
        if labels is None:
            labels = [label for label in (0, 1) if self.weights[group][label]]
        return bool(labels) and all(rates.weights[label] for label in labels)

    def _ratio(self, metric: str, rates: Mapping[str, GroupRates]) -> float | None:
        """Return the ratio to report for a metric, or None if it has no value.

        With two groups it is the other group's rate over the reference's. With more, it is the
        lowest judged group's rate over the highest.
        """
        measured = all(self._is_measured(metric, group, rates[group]) for group in self.judged)
        if len(self.judged) < 2 or not measured:
            return None
        logs = [rates[group].log_rate(metric)[0] for group in self.judged]
        top, bottom = (logs[1], logs[0]) if len(rates) == 2 else (min(logs), max(logs))
        if top - bottom > MAX_LOG_RATIO or abs(bottom) > MAX_LOG_RATIO:
            return None
        return round(float(np.exp(top - bottom)), 9)

    def _chance_of_holding(self, groups: list[GroupRates]) -> float | None:
        """Return the chance that as many new rows would put every ratio inside the audit's band."""
        if len(groups) < 2 or not self.metrics:
            return None
        means, variances = np.stack([self.estimates(rates) for rates in groups], axis=1)
        if len(groups) == 2:
            return float(pair_chance(means[1] - means[0], variances[1] + variances[0]).item())
        # Pairs share groups, so their chances cannot be multiplied, and new rows are simulated.
        noise = np.random.default_rng(0).normal(size=(*means.shape[:2], _SIMULATED_SAMPLES))
        inside = np.ptp(means + np.sqrt(2 * variances) * noise, axis=0) <= np.log(BAND[1])
        return float(inside.mean(axis=1).prod())


def _furthest_from_1(ratios: Sequence[float | None]) -> float | None:
    """Return the ratio that is furthest from 1 on the log scale, or None if any has no value."""
    known = [ratio for ratio in ratios if ratio is not None]
    if len(known) < len(ratios):
        return None
    return min(known, key=lambda ratio: min(ratio, 1 / ratio) if ratio else 0.0)


def pair_chance(log_ratios: Floats, variances: Floats) -> Floats:
    """Return the chance that as many new rows would put a pair's ratios inside the audit's band.

    The first axis of each array is the metric. The metrics are treated as independent. Each
    variance counts twice, because there is noise both in the calibration rows and in the new rows.
    """
    from scipy.special import ndtr

    spread = np.sqrt(2 * variances)
    below_top = ndtr((np.log(BAND[1]) - log_ratios) / spread)
    below_bottom = ndtr((np.log(BAND[0]) - log_ratios) / spread)
    return np.asarray((below_top - below_bottom).prod(axis=0))


def _mix(
    basis: Basis, design: Design, rows: LabelledRows, judged: tuple[str, ...]
) -> dict[str, tuple[float, float]]:
    """Return, for each group, the shares of people whose true labels are negative and positive.

    The decision rule is fitted for this mix of people. The mix is the population's, unless the test
    set is balanced and `basis` is "sample". Every stratum then has an equal number of rows.
    """
    # Each array has a row for each group, and a column for each true label.
    strata = [rows.strata(group) for group in design.groups]
    sizes = np.array([[mask.sum() for mask in pair] for pair in strata], dtype=np.float64)
    total_weights = np.array([[rows.weights[mask].sum() for mask in pair] for pair in strata])
    default_weight = np.full(sizes.shape, rows.weights.mean() if len(rows.weights) else 1.0)
    mean_weights = np.divide(total_weights, sizes, out=default_weight, where=sizes > 0)

    # Calibration rows are balanced under either design, so their own mix is a last resort.
    counts = sizes
    if population := design.population:
        counts = np.array([population.get(group, (0, 0)) for group in design.groups], np.float64)
        if population_weight := design.population_weight:
            totals = np.array([population_weight.get(group, (0, 0)) for group in design.groups])
            mean_weights = totals / counts.clip(1)
    if design.balanced and basis == "sample":
        # A tiny group cannot fill its share of a balanced test set.
        is_judged = np.isin(design.groups, judged)
        full_size = sizes[is_judged].sum(axis=1).mean() if is_judged.any() else 1
        filled = sizes.sum(axis=1).clip(1) / full_size
        counts = np.sign(counts) * np.where(is_judged, 1.0, filled)[:, None]

    shares = counts * mean_weights / ((counts * mean_weights).sum() or 1)
    return {
        group: (negative, positive)
        for group, (negative, positive) in zip(design.groups, shares.tolist(), strict=True)
    }
