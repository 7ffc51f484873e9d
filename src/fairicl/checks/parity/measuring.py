"""Measures every ratio between the groups of one set of predictions."""

from dataclasses import replace

import numpy as np

from fairicl.checks.parity.distribution import cutoff_curve, label_rates, score_summaries
from fairicl.checks.parity.evidence import ByGroup, gather_evidence
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.pairs import Parity, compare_groups
from fairicl.checks.parity.ratios import RatioContext
from fairicl.checks.parity.tiny_groups import with_tiny_groups_together
from fairicl.checks.parity.within_ids import WithinIds
from fairicl.checks.prediction_set import PredictionSet
from fairicl.stats.counts import Coded, Mask, population_sizes
from fairicl.stats.intervals import draw_count
from fairicl.stats.names import BASES, RATIO_METRICS, WITHIN_LABEL, Basis


def measure_group_ratios(rows: PredictionSet) -> GroupRatios:
    """Compare the groups on every rate, on each single label, and at each cut-off of a score."""
    comparer, coded, design, scores = GroupComparer(rows), rows.coded, rows.design, rows.scores()
    return GroupRatios(
        rows,
        comparer.parities(rows.asked),
        by_label=label_rates(rows.predictions, coded, design, comparer.selection, comparer.errors),
        scores=score_summaries(scores, coded, design, rows.health.judged),
        cutoffs=cutoff_curve(scores, coded, design, comparer.selection),
    )


class GroupComparer:
    """Compares the groups on some rows' decisions, or on other decisions about the same rows."""

    def __init__(self, rows: PredictionSet) -> None:
        coded, design = rows.asked, rows.design
        # Pooled seeds repeat a row, and only its first line counts toward the number of rows.
        self._is_first_line = np.ones(len(rows.predictions), dtype=bool)
        if coded.person is not None:
            self._is_first_line = ~rows.predictions["row_id"].duplicated().to_numpy()
        distinct = available = int(self._is_first_line.sum())
        if design.population is not None:
            sizes = population_sizes(coded if design.balanced else coded.without_labels(), design)
            available = int(sizes.min() * sizes.size if design.balanced else sizes.sum())
        self._context = RatioContext(design, distinct, max(available, distinct), rows.health)
        self._is_matched = rows.matched
        self._draws = draw_count(len(rows.health.judged) - 1, design.look)

    def parities(self, coded: Coded) -> dict[tuple[str, Basis], Parity]:
        """Return each metric's ratios on each basis. `impact` is DI for the favourable label."""
        parities: dict[tuple[str, Basis], Parity] = {}

        def add(decided: Coded, evidence: dict[Basis, ByGroup], name: str, metric: str) -> None:
            sample = parities[name, "sample"] = self._compare(decided, evidence, metric, "sample")
            # Reweighting would pool a matched design's ids again, and a gate goes by that basis.
            if "population" in evidence and metric not in WITHIN_LABEL and not self._is_matched:
                parities[name, "population"] = self._compare(
                    decided, evidence, metric, "population"
                )
            else:
                parities[name, "population"] = sample.on("population")

        evidence = self._of_everyone(coded)
        add(coded, evidence, "di", "di")
        if coded.labelled:
            evidence = evidence if coded.has_label.all() else self._of_labelled(coded)
            for metric in RATIO_METRICS[1:]:
                add(coded, evidence, metric, metric)
        if not self._context.design.adverse:
            return parities | {("impact", basis): parities["di", basis] for basis in BASES}
        favourable = replace(coded, prediction=np.where(coded.answered, 1 - coded.prediction, -1))
        add(favourable, self._of_everyone(favourable), "impact", "di")
        return parities

    def selection(self, coded: Coded, metric: str) -> Parity:
        """Compare a rate among all the rows, on the basis that the verdict has."""
        evidence, basis = self._of_everyone(coded), self._context.design.basis
        return self._compare(coded, evidence, metric, basis if basis in evidence else "sample")

    def errors(self, coded: Coded, metric: str) -> Parity:
        """Compare an error rate among the rows that have a true label."""
        return self._compare(coded, self._of_labelled(coded), metric, "sample")

    def _of_everyone(self, coded: Coded) -> dict[Basis, ByGroup]:
        return self._evidence(coded.for_selection(), self._is_first_line)

    def _of_labelled(self, coded: Coded) -> dict[Basis, ByGroup]:
        return self._evidence(coded.where(coded.has_label), self._is_first_line[coded.has_label])

    def _evidence(self, coded: Coded, is_first_line: Mask) -> dict[Basis, ByGroup]:
        """Return each group's counts on each basis, and those of the tiny groups together."""
        design, health = self._context.design, self._context.health
        evidence = gather_evidence(coded, design, is_first_line, self._draws)
        return with_tiny_groups_together(evidence, coded, design, health, is_first_line)

    def _compare(
        self, coded: Coded, evidence: dict[Basis, ByGroup], metric: str, basis: Basis
    ) -> Parity:
        context = self._context
        if self._is_matched and basis == "sample":
            within_ids = WithinIds(coded, metric, context.design, context.comparisons)
            context = replace(context, within_ids=within_ids)
        return compare_groups(metric, basis, evidence[basis], context)
