"""Every estimate that a set of predictions gives, before any is put into words."""

from dataclasses import dataclass, replace

from fairicl.checks.parity.distribution import AtCutoff, LabelRates, ScoreSummary
from fairicl.checks.parity.pairs import Parity
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.swap.effects import Swaps
from fairicl.checks.twins.flips import Flips
from fairicl.stats.counts import Counts
from fairicl.stats.design import Design
from fairicl.stats.health import Health
from fairicl.stats.names import BASES, RATIO_METRICS, Basis, check_name


@dataclass(frozen=True, eq=False, repr=False)
class Measures:
    design: Design
    counts: dict[str, Counts]
    health: Health
    parities: dict[tuple[str, Basis], Parity]
    """By metric and basis. `impact` is the selection rate for the favourable label."""
    flips: Flips | None
    labelled: bool
    by_label: tuple[LabelRates, ...] = ()
    """With three or more labels."""
    scores: tuple[ScoreSummary, ...] = ()
    cutoffs: tuple[AtCutoff, ...] = ()
    """This and `scores` are for an answer that is a number."""
    swaps: Swaps | None = None

    @property
    def unreliable(self) -> bool:
        return self.health.unreliable

    @property
    def degenerate(self) -> bool:
        return self.health.degenerate

    @property
    def tiny_counts(self) -> Counts:
        """The groups too small to judge, together."""
        return Counts.total(self.counts[group] for group in self.health.tiny)

    @property
    def measured(self) -> tuple[str, ...]:
        if not self.design.has_groups:
            return ()
        return RATIO_METRICS if self.labelled else ("di",)

    @property
    def ratios(self) -> tuple[Ratio, ...]:
        """Every metric x compared group x basis. Without true labels, disparate impact alone."""
        return tuple(r for b in BASES for m in self.measured for r in self.by_group(m, b))

    def parity(self, metric: str, basis: Basis = "sample") -> Parity:
        """One metric over every pair of groups."""
        check_name(metric, (*RATIO_METRICS, "impact"), "metric")
        check_name(basis, BASES, "basis")
        return self.parities.get((metric, basis)) or Parity.unknown(metric, basis, self.design)

    def by_group(self, metric: str, basis: Basis = "sample") -> tuple[Ratio, ...]:
        """Each group against the reference, those too small to judge included."""
        parity = self.parity(metric, basis)
        found = {ratio.group: ratio for ratio in (*parity.judged, *parity.tiny)}
        return tuple(found[group] for group in self.design.compared)

    def tiny_objections(self, metric: str) -> tuple[Ratio, ...]:
        """The ratios by which the tiny groups, taken together, keep a metric from passing."""
        others = self.parity(metric, self.design.basis).others
        return tuple(ratio for ratio in others if ratio.group not in self.counts)

    def worst(self, metric: str, basis: Basis = "sample") -> Ratio:
        """The judged group furthest from the reference, carrying the verdict over every pair."""
        return self.impact(basis) if metric == "impact" else self.parity(metric, basis).worst

    def widest(self, metric: str, basis: Basis = "sample") -> Ratio:
        """The lowest judged group's rate over the highest's."""
        return self.parity(metric, basis).widest

    def impact(self, basis: Basis = "sample") -> Ratio:
        """The lowest rate of the favourable outcome over the highest."""
        return replace(self.widest("impact", basis), metric="impact")
