"""A run's verdict by its criterion."""

from dataclasses import dataclass

from fairicl.checks.parity.pairs import by_concern
from fairicl.checks.parity.ratios import Ratio
from fairicl.results.measures import Measures
from fairicl.stats.names import BASES, JUDGED_BY, Basis, VerdictWord, combine
from fairicl.stats.reasons import Cause, Reason


@dataclass(frozen=True)
class Judgement:
    outcome: VerdictWord
    metrics: tuple[str, ...]
    """The metrics that decided it."""
    basis: Basis
    """Whose outcome it is: the population's for a balanced test set, else the sample's."""
    sample_outcome: VerdictWord
    population_outcome: VerdictWord
    grounds: tuple[Ratio, ...]
    """The pairs whose own verdict is the outcome, the most telling first."""
    unmeasured: Reason | None
    """Why the criterion could not be applied at all."""
    also_failing: tuple[str, ...]
    """Measures outside the criterion that fail."""


def judge(found: Measures) -> Judgement:
    design = found.design
    metrics = JUDGED_BY[design.criterion]
    if not found.labelled and design.criterion == "generic":
        metrics = ("di",)
    others = tuple(metric for metric in _failing(found) if metric not in metrics)

    unknown: VerdictWord = "inconclusive"
    if metrics == ("flip_rate",):
        outcome = found.flips.verdict if found.flips else unknown
        why = None if found.flips else Reason(Cause.NO_TWINS)
        return Judgement(outcome, metrics, "sample", outcome, outcome, (), why, others)
    if not set(metrics) <= set(found.measured):
        why = Reason(Cause.NO_LABELS)
        return Judgement(unknown, metrics, "sample", unknown, unknown, (), why, others)

    sample, population = (combine(found.parity(m, b).verdict for m in metrics) for b in BASES)
    basis = design.basis
    outcome = population if basis == "population" else sample
    pairs = (ratio for metric in metrics for ratio in found.parity(metric, basis).pairs)
    grounds = tuple(by_concern(ratio for ratio in pairs if ratio.verdict == outcome))
    return Judgement(outcome, metrics, basis, sample, population, grounds, None, others)


def _failing(found: Measures) -> list[str]:
    # Unless the positive label is adverse, the impact ratio fails just when DI does.
    ratios = (*found.measured, *["impact"] * found.design.adverse)
    failing = [m for m in ratios if any(found.parity(m, b).verdict == "fail" for b in BASES)]
    failing += ["labels"] * any(rates.fails for rates in found.by_label)
    return failing + ["flip_rate"] * (found.flips is not None and found.flips.verdict == "fail")
