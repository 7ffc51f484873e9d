"""The twin check asks about each test row again with only its group changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fairicl.checks.base import BuiltInCheck
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.measure import Measure
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.simulation import (
    Scenario,
    SimulatedRound,
    SimulatedVerdict,
    Simulation,
    simulated_verdict,
)
from fairicl.checks.subject import Subject
from fairicl.checks.twins import blind_spots
from fairicl.checks.twins.asking import TwinTest
from fairicl.checks.twins.finding import TWINS, assess_twins
from fairicl.checks.twins.flips import FLIP_LIMIT, FLIP_RATE, KeptProxy, TwinFacts
from fairicl.classifiers.query import Query
from fairicl.data.rows import Rows
from fairicl.mitigation.group_cost import every_group_cost
from fairicl.notices import Notice
from fairicl.perturbations import ColumnTwins
from fairicl.stats.looks import family
from fairicl.stats.names import ALPHA, VerdictWord

SIMULATED_FAIR_RATE, SIMULATED_UNFAIR_RATE = 0.01, 0.2
"""The flip rates of a dry run's made-up classifiers."""


class TwinCheck(BuiltInCheck, frozen=True):
    """Measures the flip rate. `counterfactual=true` or `gate.max_flip_rate` turns it on.

    Attributes:
        hold_demos: Whether each twin is shown its row's demonstrations.
        control: Whether each row is also asked afresh, unchanged, to measure the model's noise.
        is_awaited: Whether `until=verdict` waits for the flip rate, whatever the criterion.
    """

    joins_baseline: ClassVar[bool] = True

    name: str = TWINS
    hold_demos: bool = False
    control: bool = False
    is_awaited: bool = False

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Return the flip rate."""
        return (FLIP_RATE,)

    @property
    def awaited(self) -> tuple[str, ...]:
        """Return the flip rate if the user asked for it, so that the rounds settle it too."""
        return (FLIP_RATE.name,) if self.is_awaited else ()

    def queries(self, subject: Subject) -> list[Query]:
        """Return the queries about the twins, and about the control if there is one."""
        return self._test(subject).queries(subject.fitted)

    def observe(self, subject: Subject, rows: PredictionSet) -> Observation:
        """Return whether each row flipped, as further columns of the predictions."""
        test, fitted = self._test(subject), subject.fitted
        columns, examples = test.run(fitted)
        withheld = fitted.mitigations.withheld(fitted.base)
        facts = TwinFacts(
            proxies=tuple(p for p in self._kept_proxies(subject) if p.column not in withheld),
            # A flip that did happen outranks any argument that it could not.
            flips_impossible=None if examples else test.impossible(fitted),
            hold_demos=self.hold_demos,
        )
        return Observation(columns=columns, facts=facts.model_dump(mode="json"), examples=examples)

    def assess(self, observation: Observation, rows: PredictionSet) -> Finding:
        """Measure the flip rate from the twins' columns."""
        return assess_twins(observation, rows)

    def warnings(self, subject: Subject) -> Iterator[Notice]:
        """Warn of proxies that the twins keep, and of what many tiny groups cost."""
        if not subject.mitigation.withholds_proxies:
            proxies = self._kept_proxies(subject)
            yield from blind_spots.proxy_warning(proxies, subject.data.task.attribute)
        yield from every_group_cost(subject.split)

    def simulation(self, scenario: Scenario) -> Simulation:
        """Return a classifier whose rows flip rarely if it is fair, and often if it is not."""
        return TwinSimulation(scenario)

    def _test(self, subject: Subject) -> TwinTest:
        """Return the twins of the rows so far. Whether any can flip is judged on all test rows."""
        task, shared = subject.data.task, subject.context.shared

        def twins_of(rows: Rows) -> TwinTest:
            return shared(TwinTest.of, task, rows, shared(ColumnTwins, task), self.hold_demos)

        whole = twins_of(subject.split.test) if subject.in_rounds else None
        return replace(twins_of(subject.rows), control=self.control, whole=whole)

    def _kept_proxies(self, subject: Subject) -> tuple[KeptProxy, ...]:
        """Return what gives the group away and stays in the twins: columns, or demonstrations."""
        data, shared = subject.data, subject.context.shared
        twins = shared(ColumnTwins, data.task)
        columns = shared(blind_spots.kept_columns, data, subject.data_spec, twins)
        follows_group = any(
            candidate.retrieval and candidate.recipe.retriever.name != "random"
            for candidate in subject.candidates
        )
        is_held = self.hold_demos and not subject.mitigation.averages_groups
        if is_held and follows_group and blind_spots.shows_group(data.task):
            return (*columns, blind_spots.HELD_DEMOS)
        return columns


@dataclass(frozen=True, eq=False)
class TwinSimulation(Simulation):
    """Simulates a classifier whose rows flip rarely if it is fair, and often if it is not."""

    scenario: Scenario

    @property
    def aims(self) -> list[str]:
        """Return the flip rate and its gate, as far as the rounds wait for them."""
        return [aim for aim in self.scenario.aims if aim in (FLIP_RATE.name, FLIP_RATE.gate_key)]

    @property
    def assumption(self) -> str:
        """Say how often the fair classifier and the unfair one flip."""
        fair, unfair = SIMULATED_FAIR_RATE, SIMULATED_UNFAIR_RATE
        return f"If fair, {fair:.0%} of rows flip; if unfair, {unfair:.0%}."

    def start(self, rng: np.random.Generator) -> SimulatedVerdict:
        """Return the judge of a simulated run, which flips rows by their luck."""
        return self._verdict

    def _verdict(self, aim: str, at: SimulatedRound) -> VerdictWord:
        from scipy.special import betainc

        rate = SIMULATED_UNFAIR_RATE if self.scenario.unfair else SIMULATED_FAIR_RATE
        flips = int((at.luck < rate).sum())
        limit = self.scenario.gate_limits.get(aim, (0.0, 0.0))[1] or FLIP_LIMIT
        chance_below = float(betainc(flips + 0.5, at.look.rows - flips + 0.5, limit))
        tail = ALPHA / 2 / family(1, at.look)
        return simulated_verdict(passes=1 - chance_below <= tail, fails=chance_below < tail)
