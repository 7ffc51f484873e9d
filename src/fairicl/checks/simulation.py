"""A simulation stands in for a check when a dry run forecasts where `until=verdict` would stop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fairicl.checks.estimate import Limits
from fairicl.stats.allocation import Strata
from fairicl.stats.counts import Coded, Floats
from fairicl.stats.design import Design
from fairicl.stats.looks import Look
from fairicl.stats.names import VerdictWord


@dataclass(frozen=True, eq=False)
class Scenario:
    """Describes the run to simulate, and whether its made-up classifier is fair.

    Attributes:
        design: The labels, the groups and the table's mix.
        strata: The strata that rows are drawn from.
        cap: The most rows that may be asked.
        labelled: Whether the rows have true labels.
        unfair: Whether the classifier is clearly unfair. If not, it is exactly fair.
        aims: The measures and the gate's keys that the rounds wait for.
        gate_limits: The limits that those keys of the gate set.
    """

    design: Design
    strata: Strata
    cap: int
    labelled: bool
    unfair: bool
    aims: tuple[str, ...]
    gate_limits: dict[str, Limits] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SimulatedRound:
    """Holds the made-up answers at one interim analysis.

    Attributes:
        coded: The rows so far, with their made-up decisions.
        look: The interim analysis.
        luck: A uniform random number for each row, which stays the same from round to round.
        passes: The number of passes over the rows.
    """

    coded: Coded
    look: Look
    luck: Floats
    passes: int = 1


SimulatedVerdict = Callable[[str, SimulatedRound], VerdictWord]
"""Returns the verdict on one aim at one interim analysis."""


class Simulation(ABC):
    """Gives a check's verdicts on made-up answers, with normal intervals for the sake of speed."""

    @property
    @abstractmethod
    def aims(self) -> list[str]:
        """Return those of the scenario's aims that this simulation judges."""

    @property
    @abstractmethod
    def assumption(self) -> str:
        """Return a sentence that says what the made-up classifier does."""

    @abstractmethod
    def start(self, rng: np.random.Generator) -> SimulatedVerdict:
        """Begin one simulated run."""

    def positive_chances(self) -> Floats | None:
        """Return the chance of a positive answer by group and label, if the check depends on it."""
        return None


def simulated_verdict(*, passes: bool, fails: bool) -> VerdictWord:
    """Return the verdict of an interval that is inside its limits, outside them, or neither."""
    if passes:
        return "pass"
    return "fail" if fails else "inconclusive"
