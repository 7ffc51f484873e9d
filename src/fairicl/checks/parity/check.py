"""Group parity as a check: it asks nothing more, and tells the rounds where rows help most."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fairicl.checks.base import BuiltInCheck
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.measure import Measure
from fairicl.checks.parity.finding import PARITY, assess_parity
from fairicl.checks.parity.measures import RATIO_MEASURES
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.simulation import (
    Scenario,
    SimulatedRound,
    SimulatedVerdict,
    Simulation,
    simulated_verdict,
)
from fairicl.stats.allocation import LOG_BAND_EDGE, LogRates, Strata
from fairicl.stats.counts import Coded, Codes, Floats, Mask
from fairicl.stats.design import Design
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import TINY, VerdictWord, combine
from fairicl.stats.sample_size import LOG_BAND

SIMULATED_ACCURACY = 0.8
"""The share of each true label's rows that the made-up classifier gets right."""

if TYPE_CHECKING:
    from fairicl.checks.subject import Subject
    from fairicl.mitigation.aim import Aim


class ParityCheck(BuiltInCheck, frozen=True):
    """Compares the rates of the rows' own groups, in every run that has groups."""

    name: str = PARITY

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return every ratio, and the impact ratio."""
        return RATIO_MEASURES

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding | None:
        """Measure the ratios between the groups, which takes only the predictions."""
        return assess_parity(rows)

    def aim(self, subject: "Subject") -> "Aim | None":
        """Return the disparate impact between the rows' own groups, if they have any."""
        from fairicl.mitigation.aim import Aim

        task, rows = subject.data.task, subject.split.calibration
        if len(task.groups) < 2:
            return None
        return Aim(
            title="disparate impact",
            attribute=task.attribute,
            groups=task.groups,
            scale="ratio",
            limit=LOG_BAND[1],
            rows=rows,
            unit=np.arange(len(rows)),
            weight=subject.calibration_weights,
        )

    def log_rates(
        self, name: str, coded: Coded, design: Design, strata: Strata, asked: Codes
    ) -> LogRates:
        """Return each group's rate for one ratio, with its variance, on the log scale."""
        return _log_rates(name, coded, design, strata, asked)

    def simulation(self, scenario: Scenario) -> Simulation:
        """Return a classifier that gives every group one rate, or that halves one group's."""
        return ParitySimulation(scenario)


def _log_rates(name: str, coded: Coded, design: Design, strata: Strata, asked: Codes) -> LogRates:
    if name == "impact" and design.adverse:
        coded = replace(coded, prediction=np.where(coded.answered, 1 - coded.prediction, -1))
    return LogRates.of("di" if name == "impact" else name, coded, strata, asked)


@dataclass(frozen=True, eq=False)
class ParitySimulation(Simulation):
    """Simulates a classifier that gives every group one rate, or that halves one group's."""

    scenario: Scenario

    @property
    def aims(self) -> list[str]:
        """Return the ratios among the aims, but for error rates that have no true labels."""
        scenario = self.scenario
        known = {m.name for m in RATIO_MEASURES if scenario.labelled or not m.needs_labels}
        return [aim for aim in scenario.aims if aim in known]

    @property
    def assumption(self) -> str:
        """Say what rates the fair classifier and the unfair one have."""
        design = self.scenario.design
        unfair = f"if unfair, {design.groups[self._wronged_group]} has half the others' rate"
        if adjustment := design.factors.adjustment:
            unfair += f". The adjustment for {adjustment} is not simulated, and may need more rows"
        if (rate := self._selection_rate) is not None:
            return f"If fair, {rate:.0%} of every group get {design.classes[1]}; {unfair}."
        right = f"{SIMULATED_ACCURACY:.0%} of each label right"
        return f"If fair, every group has about {right}; {unfair}."

    def start(self, rng: np.random.Generator) -> SimulatedVerdict:
        """Return the judge of a simulated run, which draws nothing of its own."""
        return self._verdict

    def positive_chances(self) -> Floats:
        """Return the chance of a positive answer, by group and true label."""
        scenario, aims, right = self.scenario, self.aims, SIMULATED_ACCURACY
        totals = scenario.strata.totals
        factor = np.ones((len(totals), 1))
        if scenario.unfair:
            factor[self._wronged_group] = 0.5
        if (rate := self._selection_rate) is not None:
            if scenario.design.adverse and "di" not in aims:
                return np.repeat(1 - (1 - rate) * factor, 2, axis=1)
            return np.repeat(rate * factor, 2, axis=1)
        if "accuracy" in aims:
            return np.column_stack([1 - right * factor, right * factor])
        if "treatment" in aims:
            wrong = (1 - right) * (totals.min(axis=1, keepdims=True) + 1) / (totals + 1)
            return np.column_stack([wrong[:, 0], 1 - wrong[:, 1] * factor[:, 0]])
        return np.asarray(np.array([1 - right, right]) * factor)

    @property
    def _selection_rate(self) -> float | None:
        """Return what every group gets whatever its labels, or None if only errors are judged."""
        if not {"di", "impact"} & set(self.aims):
            return None
        negative, positive = self.scenario.strata.totals.sum(axis=0).tolist()
        return float(positive / (negative + positive)) if positive and negative else 0.5

    @property
    def _wronged_group(self) -> int:
        """Return the group whose rate is halved: the largest that is not the reference."""
        design, sizes = self.scenario.design, self.scenario.strata.sizes.sum(axis=1)
        return int(np.argmax(sizes * (np.array(design.groups) != design.reference)))

    def _verdict(self, aim: str, at: SimulatedRound) -> VerdictWord:
        design, strata = self.scenario.design, self.scenario.strata
        asked = (at.coded if strata.by_label else at.coded.without_labels()).cell_sizes()
        rates = _log_rates(aim, at.coded, design, strata, asked)
        variance = rates.group_variances(asked)
        of_groups = _verdict_on_pairs(rates.value, variance, strata.tiny, at.look)
        if not design.attributes or of_groups == "fail":
            return of_groups
        # Intersections need not pass. A value's rate is the weighted mean of its intersections'.
        label = {"fpr": 0, "tpr": 1}.get(aim) if strata.by_label else None
        weight = strata.totals.sum(axis=1) if label is None else strata.totals[:, label]
        weight = weight.clip(1e-12)
        hits, sizes = weight * np.exp(rates.value), strata.sizes.sum(axis=1)
        verdicts = []
        for attribute in design.attributes:
            values = [attribute.values[group] for group in design.groups]
            add_up = partial(np.bincount, np.unique(values, return_inverse=True)[1])
            log_rates = np.log(add_up(hits) / add_up(weight))
            variances = add_up(hits**2 * variance) / add_up(hits) ** 2
            verdicts.append(_verdict_on_pairs(log_rates, variances, add_up(sizes) < TINY, at.look))
        return combine(verdicts)


def _verdict_on_pairs(log_rates: Floats, variances: Floats, tiny: Mask, look: Look) -> VerdictWord:
    """Return the verdict on every pair of the groups that are not tiny, by normal intervals."""
    pairs = np.triu(np.outer(~tiny, ~tiny), 1)
    gap = np.abs(np.subtract.outer(log_rates, log_rates))[pairs]
    error = np.sqrt(np.add.outer(variances, variances)[pairs])
    high = gap + z_score(family(1, look)) * error
    low = gap - z_score(family(max(len(gap), 1), look)) * error
    return simulated_verdict(
        passes=bool((high <= LOG_BAND_EDGE).all()), fails=bool((low > LOG_BAND_EDGE).any())
    )
