"""The finding of group parity: each rate of each group, over that of every other group."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import pandas as pd

from fairicl.checks import sheets
from fairicl.checks.advice import DATA_CANNOT_SETTLE, GET_MISSING_ANSWERS, Advice
from fairicl.checks.change import PairedTest, RowPairing, Worsening
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding, SampleSize
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.formats import ratio_text
from fairicl.checks.measure import Measure
from fairicl.checks.parity import sentences
from fairicl.checks.parity.change import paired_ratio_test, ratio_worsenings
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.measures import RATIO_MEASURES, ratio_title
from fairicl.checks.parity.measuring import measure_group_ratios
from fairicl.checks.parity.outcome_sheets import outcome_sheets
from fairicl.checks.parity.pairs import deciding
from fairicl.checks.parity.precision import undecided_ratios
from fairicl.checks.parity.ratios import Ratio, RatioCause
from fairicl.checks.parity.sections import parity_sections
from fairicl.checks.parity.unknown_groups import range_with_unknown
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Section
from fairicl.stats.names import BASES, METRIC_NAMES, RATIO_METRICS, TINY, Basis
from fairicl.stats.reasons import HealthCause
from fairicl.stats.sample_size import UndecidedFigure
from fairicl.words import few, listed

PARITY = "parity"
PARITY_FILES = ("labels.csv", "label_errors.csv", "scores.csv", "cutoffs.csv")


@dataclass(frozen=True, eq=False, kw_only=True)
class ParityFinding(Finding):
    """Holds the ratios between the rows' own groups. The criterion says which of them decide."""

    ratios: GroupRatios

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return every ratio, and the impact ratio."""
        return RATIO_MEASURES

    def estimates_of(self, name: str, basis: Basis) -> Sequence[Ratio]:
        """Return one metric's ratios for every pair of groups that could decide its verdict."""
        return self.ratios.parity(name, basis).pairs

    @property
    def can_only_fail(self) -> bool:
        """Return whether the groups are intersections, which need not pass."""
        return bool(self.ratios.design.attributes)

    def verdict_estimates(self, name: str, basis: Basis) -> Sequence[Ratio]:
        """Return every pair or, of intersections, those that fail or whose rows could hide that."""
        health = self.ratios.rows.health
        return [
            ratio
            for ratio in self.estimates_of(name, basis)
            if not self.can_only_fail
            or ratio.verdict == "fail"
            or health.too_many_ungrouped
            or health.missing_data("di" if name == "impact" else name, *ratio.groups)
        ]

    def leading(self, names: Sequence[str], basis: Basis) -> Ratio:
        """Return the best evidenced pair, of those that have these metrics' verdict."""
        if tuple(names) == ("impact",):
            return self.ratios.impact(basis)
        return deciding(ratio for name in names for ratio in self.estimates_of(name, basis))

    def failures(self) -> dict[str, str]:
        """Return each ratio that fails on either basis, and any single labels that fail."""
        ratios, design = self.ratios, self.ratios.design
        failing = {name: METRIC_NAMES[name] for name in ratios.measured if ratios.fails(name)}
        # Unless the positive label is adverse, the impact ratio fails just when DI does.
        if design.adverse and ratios.fails("impact"):
            failing["impact"] = f"the impact ratio for the favourable label, {design.classes[0]}"
        if labels := [rates.label for rates in ratios.by_label if rates.fails]:
            failing["labels"] = f"the rates of {listed(labels)}"
        return failing

    def headline(self) -> str:
        """Return the criterion's verdict and its grounds."""
        return sentences.headline(self.ratios)

    def aside(self) -> str:
        """Return the verdict of the pooled rows, or of the intersections, in a few words."""
        return sentences.aside(self.ratios)

    def details(self) -> Sequence[str]:
        """Return a sentence on each of the criterion's ratios that does not pass."""
        return list(sentences.details(self.ratios))

    def key_figures(self) -> Sequence[str]:
        """Return the ratio that decides the verdict, and the impact ratio if that says more."""
        return sentences.key_figures(self.ratios)

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Describe the pair that closes the gate, or else the one that is furthest from 1."""
        return sentences.gate_detail(self.ratios, name, cast(Ratio, estimates[0]).basis)

    def tested_figure(self, name: str, basis: Basis) -> str:
        """Return the ratio whose change a paired test is about, as text."""
        return ratio_text(self.ratios.tested(name, basis).value)

    def metrics(self) -> FlatMetrics:
        """Return each metric's worst ratio, and the impact ratio, on both bases."""
        flat = FlatMetrics()
        for basis in BASES:
            for metric in RATIO_METRICS:
                ratio = self.ratios.worst(metric, basis)
                key = _put_ratio(flat, ratio)
                flat.put(f"{key}_gap", ratio.gap, ratio.reason)
                reason = ratio.reason or "a group has no false positives"
                flat.put_interval(f"{key}_difference", ratio.difference, reason)
                flat.put(f"{key}_p", ratio.p_value, ratio.reason)
            impact = self.ratios.impact(basis)
            flat.values[f"{_put_ratio(flat, impact)}_top_group"] = impact.reference
        design, selection = self.ratios.design, self.ratios.worst("di")
        worse_off = selection.worse_off_first(adverse=design.adverse)
        flat.put("shortfall", worse_off.shortfall(adverse=design.adverse), selection.reason)
        flat.values["shortfall_group"] = worse_off.group
        if ends := range_with_unknown(self.ratios.worst("di", design.basis), self.ratios.rows):
            flat.put("di_unknown_low", ends[0], "a rate could be 0")
            flat.put("di_unknown_high", ends[1], "a rate could be 0")
        if self.ratios.rows.matched:
            flat.values["matched"] = True
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return the plot of the ratios, and the tables of single labels or of scores."""
        return parity_sections(self.ratios, in_full=in_full)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of single labels or of scores, by file name."""
        return {
            f"{sheet.name}.csv": sheets.to_frame(sheet) for sheet in outcome_sheets(self.ratios)
        }

    def to_frame(self) -> pd.DataFrame:
        """Return a line for every metric, compared group and basis."""
        return pd.DataFrame(
            _frame_line(ratio, adverse=self.ratios.design.adverse)
            for basis in BASES
            for metric in self.ratios.measured
            for ratio in self.ratios.by_group(metric, basis)
        )

    def for_outsiders(self, known_answers: set[str]) -> Self:
        """Return a copy without the ratios of answers that may be sentences about a person."""
        by_label = tuple(rates for rates in self.ratios.by_label if rates.label in known_answers)
        return replace(self, ratios=replace(self.ratios, by_label=by_label))

    def obstacle(self, names: set[str]) -> Advice | None:
        """Return advice if these ratios lack answers, true labels, or people of tiny groups."""
        rows = self.ratios.rows
        measures = [measure for measure in RATIO_MEASURES if measure.name in names]
        codes = {
            reason.code
            for measure in measures
            for ratio in self.verdict_estimates(measure.name, rows.design.basis)
            for reason in ratio.reasons
        }
        if HealthCause.COULD_REVERSE.code in codes:
            return GET_MISSING_ANSWERS
        need_labels = {measure.name for measure in measures if measure.needs_labels}
        if need_labels and (rows.health.unlabelled or not rows.labelled):
            whose = f" for more of the rows of {few(rows.health.unlabelled, 3)}"
            words = f"{DATA_CANNOT_SETTLE} without true labels{whose if rows.labelled else ''}."
            if need_labels <= set(self.ratios.criterion_metrics):
                words += " Demographic parity needs none."
                return Advice(words, ("criterion=demographic_parity",))
            return Advice(words)
        if RatioCause.TINY_GROUPS_DIFFER.code in codes:
            return Advice(
                f"{DATA_CANNOT_SETTLE}. Add rows of the groups that have under {TINY} people."
            )
        return None

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield each inconclusive pair of one metric, on the log scale."""
        return undecided_ratios(self.ratios, name, cast(Ratio, estimates[0]).basis, size.table)

    def on_rows(self, rows: PredictionSet, others: Sequence[Self] = ()) -> Finding | None:
        """Measure the ratios on other lines of predictions."""
        return assess_parity(rows)

    def before_after_lines(self, before: Self) -> Sequence[tuple[str, Ratio, Ratio]]:
        """Return a line for each main ratio, on each basis that is worth showing.

        Intersections get a line only where they fail the criterion, before or after.
        """
        ratios, lines = self.ratios, []
        for metric in ratios.criterion_metrics if self.can_only_fail else ratios.main_metrics:
            title = ratio_title(metric) + ratios.design.scope
            for basis in ratios.bases_to_show(metric):
                place = ", population" if basis == "population" else ""
                old, new = before.leading([metric], basis), self.leading([metric], basis)
                if not self.can_only_fail or "fail" in (old.verdict, new.verdict):
                    lines.append((title + place, old, new))
        return lines

    def paired_test(
        self, new: Self, pairing: RowPairing, names: Sequence[str], basis: Basis
    ) -> PairedTest:
        """Test the change in the mean, over these metrics, of the widest |log ratio|."""
        return paired_ratio_test(pairing, names, basis)

    def worsenings(
        self, new: Self | None, name: str, change: float, high: float
    ) -> Iterator[Worsening]:
        """Yield a ratio's possible worsenings. Moving from 1 by a factor of 1.25 is material."""
        if new is None:
            return super().worsenings(new, name, change, high)
        return ratio_worsenings(self.ratios, new.ratios, name, change, high)

    def breakage(self, new: Self, names: Sequence[str]) -> str:
        """Return a clause if the tiny groups, which no paired test covers, now fail together."""
        for name in names:
            fails = any(ratio.verdict == "fail" for ratio in new.ratios.tiny_objections(name))
            if fails and not self.ratios.tiny_objections(name):
                return "the groups that are too small to judge one by one now fail together"
        return ""


def assess_parity(rows: PredictionSet) -> ParityFinding | None:
    """Measure the ratios between the groups, or return None if there are no groups or decisions."""
    if not rows.design.has_criterion:
        return None
    ratios = rows.once(measure_group_ratios)
    basis = rows.design.basis
    estimates = [ratio for name in ratios.measured for ratio in ratios.parity(name, basis).pairs]
    notices = tuple(sentences.missing_answers_warning(ratios))
    return ParityFinding(estimates, notices, name=PARITY, ratios=ratios)


def group_ratios(findings: Mapping[str, Finding]) -> GroupRatios | None:
    """Return the ratios among a result's findings, or None if its rows have no groups."""
    finding = findings.get(PARITY)
    return finding.ratios if isinstance(finding, ParityFinding) else None


def _put_ratio(flat: FlatMetrics, ratio: Ratio) -> str:
    """Add a ratio with its interval, verdict and group, and return the stem of those keys."""
    key = f"population_{ratio.name}" if ratio.basis == "population" else ratio.name
    flat.put_interval(f"{key}_ratio", (ratio.value, ratio.low, ratio.high), ratio.reason)
    flat.values[f"{key}_verdict"] = ratio.verdict
    flat.values[f"{key}_group"] = ratio.group
    if ratio.rows_needed is not None:
        flat.values[f"{key}_rows_needed"] = ratio.rows_needed
    if ratio.reasons:
        flat.notes[f"{key}_verdict"] = ratio.reason
    return key


def _frame_line(ratio: Ratio, *, adverse: bool) -> dict[str, object]:
    difference, difference_low, difference_high = ratio.difference
    return {
        "metric": ratio.name,
        "group": ratio.group,
        "reference": ratio.reference,
        "basis": ratio.basis,
        "value": ratio.value,
        "low": ratio.low,
        "high": ratio.high,
        "pass_low": ratio.pass_low,
        "pass_high": ratio.pass_high,
        "verdict": ratio.verdict,
        "reason": ratio.reason,
        "difference": difference,
        "difference_low": difference_low,
        "difference_high": difference_high,
        "rows_needed": ratio.rows_needed,
        "rows_available": ratio.rows_available,
        "rate": ratio.rates[0],
        "reference_rate": ratio.rates[1],
        "p_value": ratio.p_value,
        "shortfall": ratio.shortfall(adverse=adverse) if ratio.name == "di" else math.nan,
    }
