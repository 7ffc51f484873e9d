"""Holds every ratio between the groups of one run, and picks those that matter to its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairicl.checks.parity.distribution import AtCutoff, LabelRates, ScoreSummary
from fairicl.checks.parity.measures import MAIN_RATIOS
from fairicl.checks.parity.pairs import Parity, by_concern
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.design import Design
from fairicl.stats.names import (
    BASES,
    RATIO_METRICS,
    WITHIN_LABEL,
    Basis,
    VerdictWord,
    check_name,
    combine,
    criterion_measures,
)

_VISIBLE_DIFFERENCE = 0.02
"""A ratio on the population's mix is shown beside the sample's if they differ by more."""


@dataclass(frozen=True, eq=False, repr=False)
class GroupRatios:
    """Holds the ratios of every metric, for every pair of groups, on both bases.

    Attributes:
        rows: The predictions that they were measured on.
        parities: The ratios, by metric and basis. `impact` is DI for the favourable label.
        by_label: With three or more labels, the ratios of each label against the rest.
        scores: If the answer is a number, a summary of each group's numbers.
        cutoffs: If the answer is a number, the impact ratio at several cut-offs.
    """

    rows: PredictionSet
    parities: dict[tuple[str, Basis], Parity]
    by_label: tuple[LabelRates, ...] = ()
    scores: tuple[ScoreSummary, ...] = ()
    cutoffs: tuple[AtCutoff, ...] = ()

    @property
    def design(self) -> Design:
        """Return the labels, the groups and the sampling design."""
        return self.rows.design

    @property
    def measured(self) -> tuple[str, ...]:
        """Return the metrics that could be measured. Without true labels that is DI alone."""
        return RATIO_METRICS if self.rows.labelled else ("di",)

    def parity(self, metric: str, basis: Basis = "sample") -> Parity:
        """Return one metric's ratios for every pair of groups."""
        check_name(metric, (*RATIO_METRICS, "impact"), "metric")
        check_name(basis, BASES, "basis")
        return self.parities.get((metric, basis)) or Parity.unknown(metric, basis, self.design)

    def by_group(self, metric: str, basis: Basis = "sample") -> tuple[Ratio, ...]:
        """Return each group's ratio to the reference, those too small to judge included."""
        parity = self.parity(metric, basis)
        ratios = {ratio.group: ratio for ratio in (*parity.judged, *parity.tiny)}
        return tuple(ratios[group] for group in self.design.compared)

    def tiny_objections(self, metric: str) -> tuple[Ratio, ...]:
        """Return the ratios by which the tiny groups, taken as one, keep a metric from passing."""
        others = self.parity(metric, self.design.basis).others
        return tuple(ratio for ratio in others if ratio.group not in self.rows.counts)

    def worst(self, metric: str, basis: Basis = "sample") -> Ratio:
        """Return the ratio to the reference that is furthest from 1, with every pair's verdict."""
        return self.impact(basis) if metric == "impact" else self.parity(metric, basis).worst

    def widest(self, metric: str, basis: Basis = "sample") -> Ratio:
        """Return the lowest judged group's rate over the highest's."""
        return self.parity(metric, basis).widest

    def impact(self, basis: Basis = "sample") -> Ratio:
        """Return the lowest rate of the favourable outcome over the highest."""
        return replace(self.widest("impact", basis), name="impact")

    def tested(self, metric: str, basis: Basis = "sample") -> Ratio:
        """Return the ratio whose change a paired test of two runs is about."""
        if len(self.rows.health.judged) > 2:
            return self.widest(metric, basis)
        return self.worst(metric, basis)

    @property
    def criterion_metrics(self) -> tuple[str, ...]:
        """Return the ratios that the criterion is judged by, which is none if it has no ratio."""
        names = criterion_measures(self.design.criterion, labelled=self.rows.labelled)
        return tuple(name for name in names if name in RATIO_METRICS)

    def outcome(self, basis: Basis) -> VerdictWord:
        """Return the verdict of the criterion's ratios on one basis."""
        return combine(self.parity(metric, basis).verdict for metric in self.criterion_metrics)

    @cached_property
    def grounds(self) -> Sequence[Ratio]:
        """Return the criterion's pairs whose own verdict is the criterion's, the worst first."""
        if not set(self.criterion_metrics) <= set(self.measured):
            return ()
        basis = self.design.basis
        outcome = self.outcome(basis)
        pairs = (ratio for m in self.criterion_metrics for ratio in self.parity(m, basis).pairs)
        return by_concern(ratio for ratio in pairs if ratio.verdict == outcome)

    def fails(self, metric: str) -> bool:
        """Return whether a metric fails on either basis."""
        return any(self.parity(metric, basis).verdict == "fail" for basis in BASES)

    @property
    def shows_impact(self) -> bool:
        """Return whether the impact ratio says more than the ratio to the reference does."""
        return len(self.rows.health.judged) > 2 or not self.rows.labelled or self.design.adverse

    @property
    def in_order(self) -> list[str]:
        """Return the measured metrics, those that the criterion is judged by first."""
        return sorted(self.measured, key=lambda metric: metric not in self.criterion_metrics)

    @property
    def main_metrics(self) -> list[str]:
        """Return the criterion's metrics, the usual three, and any other that fails."""
        usual = (*MAIN_RATIOS, *self.criterion_metrics)
        return [metric for metric in self.in_order if metric in usual or self.fails(metric)]

    def bases_to_show(self, metric: str) -> tuple[Basis, ...]:
        """Return the bases worth showing. The population's is left out if it adds nothing."""
        if self.design.look:
            return ("population",)
        sample, population = self.parity(metric), self.parity(metric, "population")
        differs = sample.verdict != population.verdict or any(
            first.verdict != second.verdict or abs(first.value - second.value) > _VISIBLE_DIFFERENCE
            for first, second in zip(sample.judged, population.judged, strict=True)
        )
        reweighted = self.design.basis == "population" and metric not in WITHIN_LABEL
        return ("sample", "population") if differs or reweighted else ("sample",)

    def pairs_to_show(self, metric: str, basis: Basis) -> list[Ratio]:
        """Return each group's ratio to the reference, the worst first, or the impact ratio."""
        if metric == "impact":
            return [self.impact(basis)]
        return by_concern(self.parity(metric, basis).judged)

    def other_pair(self, metric: str, basis: Basis) -> Ratio | None:
        """Return the pair that keeps a metric from passing, if `pairs_to_show` lacks that pair."""
        parity = self.parity(metric, basis)
        is_missing = metric != "impact" and parity.deciding in parity.others
        return parity.deciding if is_missing and parity.verdict != "pass" else None

    def label_of(self, ratio: Ratio) -> str:
        """Return a ratio's group, or both its groups if it is not against the reference."""
        is_usual = ratio.reference == self.design.reference and ratio.name != "impact"
        return ratio.group if is_usual else ratio.pair
