"""Forecasts where `until=verdict` would stop, for a made-up classifier that is fair or unfair.

The rounds are the sequential design's own. Each check's simulation gives the verdicts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairicl.checks.simulation import Scenario, SimulatedRound, SimulatedVerdict, Simulation
from fairicl.results.stopping import SequentialDesign, undecided_among
from fairicl.stats.counts import Coded, Codes, Floats
from fairicl.stats.names import VerdictWord

TRIALS = 100


@dataclass(frozen=True)
class Forecast:
    """Holds what the simulated runs of one made-up classifier came to.

    Attributes:
        unfair: Whether the classifier is clearly unfair. If not, it is exactly fair.
        assumptions: Sentences that say what the classifier does.
        cap: The most rows that a run could ask about.
        most_passes: The passes over the rows that the cap allows.
        strata: The stratum of each row in a run of the mean length.
        most: The rows by which nine runs in ten have stopped.
        settled: The share of the runs that reach a verdict.
        passes: The mean number of passes over the rows, rounded.
        unit: What is asked about: a "row", or a "list" of candidates.
    """

    unfair: bool
    assumptions: tuple[str, ...]
    cap: int
    most_passes: int
    strata: tuple[int, ...]
    most: int
    settled: float
    passes: int
    unit: str = "row"


class _Trial(NamedTuple):
    strata: Codes
    settled: bool
    passes: int = 1


def forecast(
    sequential: SequentialDesign, *, cap: int, labelled: bool, unfair: bool, most_passes: int = 1
) -> Forecast:
    """Simulate the rounds many times. A gate on accuracy is taken to be clear from the start."""
    aims = tuple(dict.fromkeys(sequential.aims))
    design, gate_limits = sequential.design, sequential.gate.limits
    scenario = Scenario(design, sequential.strata, cap, labelled, unfair, aims, gate_limits)
    simulations, assumptions, pass_aims = [], [], []
    for check in sequential.checks:
        if simulation := check.simulation(scenario):
            simulations.append(simulation)
            assumptions += [simulation.assumption] if simulation.aims else []
            pass_aims += simulation.aims if check.most_passes else []
        elif check.decides:
            assumptions.append(f"The check {check.name} is not simulated, and may need more rows.")
    simulator = _Simulator(sequential, scenario, simulations, pass_aims, most_passes)
    rng = np.random.default_rng(0)
    trials = sorted((simulator.trial(rng) for _ in range(TRIALS)), key=lambda t: len(t.strata))
    mean_rows = round(sum(len(trial.strata) for trial in trials) / TRIALS)
    typical = next(trial.strata for trial in trials if len(trial.strata) >= mean_rows)
    return Forecast(
        unfair=unfair,
        assumptions=tuple(assumptions),
        cap=cap,
        most_passes=most_passes,
        strata=tuple(typical[:mean_rows].tolist()),
        most=max(len(trials[TRIALS * 9 // 10].strata), mean_rows),
        settled=sum(trial.settled for trial in trials) / TRIALS,
        passes=round(sum(trial.passes for trial in trials) / TRIALS),
        unit=design.unit,
    )


@dataclass(frozen=True, eq=False)
class _Simulator:
    """Plays the rounds of one scenario. `pass_aims` are the aims that further passes can serve."""

    sequential: SequentialDesign
    scenario: Scenario
    simulations: Sequence[Simulation]
    pass_aims: Sequence[str]
    most_passes: int

    def trial(self, rng: np.random.Generator) -> _Trial:
        """Simulate one run, until it is settled or its rows run out."""
        sequential, scenario, chances = self.sequential, self.scenario, self._positive_chances()
        label_luck, answer_luck, luck = rng.random((3, scenario.cap))
        judges: dict[str, SimulatedVerdict] = {}
        for simulation in self.simulations:
            judges |= dict.fromkeys(simulation.aims, simulation.start(rng))
        strata = np.zeros(0, dtype=np.intp)
        draw = sequential.next_round()
        while draw:
            strata = np.concatenate([strata, draw.order])[: scenario.cap]
            rows, group, label = len(strata), strata // 2, strata % 2
            if not sequential.by_label:
                label = ((label_luck[:rows] < 0.5) & scenario.labelled).astype(np.intp)
            coded = Coded(
                group=group,
                label=label,
                has_label=np.full(rows, scenario.labelled),
                prediction=(answer_luck[:rows] < chances[group, label]).astype(np.intp),
                status=np.zeros_like(group),
                groups=len(chances),
            )
            analysis = SimulatedRound(coded, draw.look(rows - draw.before), luck[:rows])
            verdicts = {aim: judge(aim, analysis) for aim, judge in judges.items()}
            undecided = self._undecided(verdicts)
            if analysis.look.last and not set(undecided).isdisjoint(self.pass_aims):
                passes = self._make_further_passes(judges, analysis, verdicts)
                return _Trial(strata, not self._undecided(verdicts), passes)
            if not undecided or rows == scenario.cap:
                return _Trial(strata, not undecided)
            if analysis.look.last:
                break
            draw = sequential.draw(coded, undecided, analysis.look.number + 1)
        return _Trial(strata, False)

    def _positive_chances(self) -> Floats:
        """Return the chance of a positive answer by group and label: even, unless a check says."""
        for simulation in self.simulations:
            if (chances := simulation.positive_chances()) is not None:
                return chances
        return np.full(self.scenario.strata.totals.shape, 0.5)

    def _make_further_passes(
        self,
        judges: dict[str, SimulatedVerdict],
        analysis: SimulatedRound,
        verdicts: dict[str, VerdictWord],
    ) -> int:
        """Update `verdicts` pass by pass once the rows have run out, and return the passes made."""
        schedule, passes = self.sequential.schedule, 1
        while schedule and passes < self.most_passes:
            waiting = [aim for aim in self.pass_aims if verdicts[aim] == "inconclusive"]
            if not waiting:
                break
            passes = schedule.next_passes(analysis.look.rows, passes)
            look = schedule.look(analysis.look, passes, last=False)
            for aim in waiting:
                verdicts[aim] = judges[aim](aim, replace(analysis, look=look, passes=passes))
        return passes

    def _undecided(self, verdicts: dict[str, VerdictWord]) -> tuple[str, ...]:
        """Return the aims that the rounds would still wait for."""
        sequential = self.sequential
        families = sequential.deciding, sequential.gate.names, sequential.awaited
        return undecided_among(
            *({aim: verdicts[aim] for aim in aims if aim in verdicts} for aims in families)
        )
