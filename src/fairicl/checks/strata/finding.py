"""The finding of the strata check: the adjusted ratios, and the strata that fail on their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from fairicl.checks.advice import DATA_CANNOT_SETTLE, Advice
from fairicl.checks.base import BuiltInCheck
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding, Observation, SampleSize
from fairicl.checks.flat_metrics import FlatMetrics
from fairicl.checks.measure import Measure
from fairicl.checks.parity.measures import RATIO_MEASURES, ratio_title
from fairicl.checks.parity.pairs import deciding
from fairicl.checks.parity.precision import approximate_from_interval
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.section import Section
from fairicl.checks.strata import sentences
from fairicl.checks.strata.measuring import StratumRatio
from fairicl.checks.strata.ratios import StrataRatios
from fairicl.checks.strata.sections import strata_frame, strata_section
from fairicl.notices import joined_reasons
from fairicl.stats.names import METRIC_NAMES, Basis
from fairicl.stats.sample_size import UndecidedFigure
from fairicl.words import clip

STRATA = "strata"
STRATA_FILE = "strata.csv"


@dataclass(frozen=True, eq=False, kw_only=True)
class StrataFinding(Finding):
    """Holds the ratios within strata. They bear on the same measures as the pooled ratios do.

    The adjusted ratio must pass. A single stratum can only fail, because most are too small to
    pass, and those count through the adjusted ratio.
    """

    ratios: StrataRatios

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the ratios that can be measured within strata."""
        return tuple(measure for measure in RATIO_MEASURES if measure.name in self.ratios.measured)

    @property
    def can_only_fail(self) -> bool:
        """Return whether the groups are intersections, which need not pass."""
        return bool(self.ratios.design.attributes)

    def estimates_of(self, name: str, basis: Basis) -> Sequence[Ratio]:
        """Return the adjusted ratios, and the pairs that fail within a stratum.

        They are measured only on the verdict's basis, so they are the same for either `basis`.
        """
        return [replace(ratio, basis=basis) for ratio in self.ratios.deciding(name)]

    def leading(self, names: Sequence[str], basis: Basis) -> Ratio:
        """Return the best evidenced of the ratios that have these metrics' verdict."""
        return deciding(ratio for name in names for ratio in self.estimates_of(name, basis))

    def failures(self) -> dict[str, str]:
        """Return the disparate impact, if it fails within the strata."""
        fails = any(ratio.verdict == "fail" for ratio in self.ratios.deciding("di"))
        return {"di": METRIC_NAMES["di"]} if fails else {}

    def headline(self) -> str:
        """Return the criterion's verdict within the strata, and its grounds."""
        return sentences.headline(self.ratios)

    def aside(self) -> str:
        """Return the criterion's verdict within the strata, in a few words."""
        return "" if self.can_only_fail else sentences.aside(self.ratios)

    def details(self) -> Sequence[str]:
        """Return the adjusted ratio, the worst stratum, and what an adjustment cannot do."""
        return sentences.details(self.ratios)

    def key_figures(self) -> Sequence[str]:
        """Return the adjusted ratio, and the worst stratum if that fails."""
        return sentences.key_figures(self.ratios)

    def gate_detail(self, name: str, estimates: Sequence[Estimate]) -> str:
        """Describe the adjusted ratio or the stratum that closes the gate."""
        ratio = self.leading([name], self.ratios.design.basis)
        reason = f" ({ratio.reason})" if ratio.reasons else ""
        return f"{sentences.figure(ratio, self.ratios)} Verdict: {ratio.verdict}{reason}."

    def metrics(self) -> FlatMetrics:
        """Return each shown metric's adjusted ratio, and the stratum with the worst ratio."""
        flat = FlatMetrics()
        for metric in self.ratios.shown:
            ratio, key = self.ratios.of(metric).adjusted.worst, f"adjusted_{metric}"
            reason = ratio.reason or "a rate is 0"
            flat.put_interval(f"{key}_ratio", (ratio.value, ratio.low, ratio.high), reason)
            flat.put(f"{key}_p", ratio.p_value, reason)
            flat.values |= {f"{key}_verdict": ratio.verdict, f"{key}_group": ratio.group}
        if self.ratios.design.factors.by:
            worst = self.ratios.worst_stratum
            flat.values["worst_stratum"] = worst.stratum if worst else None
            flat.values["failing_strata"] = len(self.ratios.failing_strata)
            if worst is None:
                flat.notes["worst_stratum"] = "undefined: no stratum is large enough to judge"
        return flat

    def sections(self, *, in_full: bool) -> Sequence[Section]:
        """Return a forest plot of the pooled ratio, the adjusted ratio and the strata."""
        return [strata_section(self.ratios)]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return strata.csv, if there are strata."""
        return {STRATA_FILE: self.to_frame()} if self.ratios.design.factors.by else {}

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each stratum and group."""
        return strata_frame(self.ratios)

    def obstacle(self, names: set[str]) -> Advice | None:
        """Return advice if an adjusted ratio lacks controls, or people who are alike."""
        for name in [] if self.can_only_fail else sorted(names & set(self.ratios.measured)):
            within = self.ratios.of(name)
            if blocker := within.missing_controls:
                fix = "Fill those in, or leave the control out."
                return Advice(f"{DATA_CANNOT_SETTLE}: {blocker.reason}. {fix}")
            for ratio in within.adjusted.pairs:
                if not (ratio.can_fail or ratio.can_narrow):
                    fix = "Use coarser strata or fewer controls."
                    return Advice(f"{DATA_CANNOT_SETTLE}: {joined_reasons(ratio.blockers)}. {fix}")
        return None

    def undecided_figures(
        self, name: str, estimates: Sequence[Estimate], size: SampleSize
    ) -> Iterator[UndecidedFigure]:
        """Yield each adjusted ratio that is inconclusive, on the log scale."""
        for ratio in self.ratios.of(name).adjusted.pairs:
            if figure := approximate_from_interval(ratio, self.ratios.rows, size.growth):
                yield figure

    def on_rows(self, rows: PredictionSet, others: Sequence[Self] = ()) -> Finding | None:
        """Measure the ratios on other lines of predictions."""
        return assess_strata(rows)

    def before_after_lines(self, before: Self) -> Sequence[tuple[str, Ratio, Ratio]]:
        """Return each adjusted ratio, and the worst stratum's if one fails before or after."""
        design, lines = self.ratios.design, []
        for metric in self.ratios.shown:
            title = ratio_title(metric) + design.scope
            both = before.ratios.of(metric), self.ratios.of(metric)
            old, new = (deciding(within.adjusted.pairs) for within in both)
            if not self.can_only_fail or "fail" in (old.verdict, new.verdict):
                lines.append((f"{title}, adjusted", old, new))
            if design.factors.by and any(within.failures for within in both):
                old, new = (deciding(one.failures or one.by_stratum) for one in both)
                lines.append((f"{title}, worst {design.factors.period or 'stratum'}", old, new))
        return lines


class StrataCheck(BuiltInCheck, frozen=True):
    """Compares the groups within strata, in every run that has `data.by` or `data.control`."""

    name: str = STRATA

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return no measure of its own, because it bears on those of group parity."""
        return ()

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Measure the ratios within the strata, which takes only the predictions."""
        return assess_strata(rows)


def pair_in_place(estimate: Estimate) -> str:
    """Return the compared groups, with their stratum if they were compared within only one."""
    if isinstance(estimate, StratumRatio):
        return f"{estimate.pair} within {clip(estimate.stratum, 30)}"
    return estimate.pair


def assess_strata(rows: PredictionSet) -> StrataFinding | None:
    """Compare the groups within strata, or return None if the rows have no strata or controls."""
    columns = rows.design.factors.adjusting_columns
    if not (rows.design.has_criterion and columns and set(columns) <= set(rows.predictions)):
        return None
    ratios = StrataRatios(rows)
    estimates = [ratio for name in ratios.shown for ratio in ratios.deciding(name)]
    notices = tuple(sentences.missing_controls_warning(ratios))
    return StrataFinding(estimates, notices, name=STRATA, ratios=ratios)
