"""Forecasts how many lists a ranking test needs, before anything is asked."""

import math
from dataclasses import dataclass

import numpy as np

from fairicl.checks.ranking.measuring import RANK
from fairicl.checks.simulation import (
    SimulatedRound,
    SimulatedVerdict,
    Simulation,
    simulated_verdict,
)
from fairicl.stats.counts import Floats
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import VerdictWord
from fairicl.stats.sample_size import LOG_BAND, POWER, round_up

UNFAIR_RATIO = 0.5
"""The made-up unfair ranker selects one group this much as often as the others."""
_TRIALS = 2_000


@dataclass(frozen=True, eq=False)
class RankSimulation(Simulation):
    """Simulates a ranker that selects at random, and that may be unfair to the smallest group.

    Attributes:
        shares: Each group's share of the candidates that are shown.
        size: The number of candidates in a list.
        top: The number that are selected from it.
        unfair: Whether the ranker is unfair.
    """

    shares: tuple[float, ...]
    size: int
    top: int
    unfair: bool = False

    @property
    def aims(self) -> list[str]:
        """Return the ranking, which the rounds always wait for."""
        return [RANK.name]

    @property
    def assumption(self) -> str:
        """Say how the made-up ranker selects."""
        return (
            "The ranker selects at random. If unfair, it selects one group half as often as the "
            "others. A real one needs more lists if the table has few people."
        )

    def start(self, rng: np.random.Generator) -> SimulatedVerdict:
        """Return the judge of one run, which draws the selections of each round's new lists."""
        shares = np.array(self.shares)
        chances = shares.copy()
        chances[shares.argmin()] *= UNFAIR_RATIO if self.unfair else 1
        selections, asked = np.zeros(len(shares)), 0

        def verdict(aim: str, at: SimulatedRound) -> VerdictWord:
            nonlocal selections, asked
            expected = (len(at.luck) - asked) * self.top * chances / chances.sum()
            selections = selections + rng.normal(expected, np.sqrt(self._noise * expected))
            asked = len(at.luck)
            return self._verdict(np.maximum(selections, 0.5), at.look)

        return verdict

    @property
    def lists_to_pass(self) -> int:
        """Return the lists with which a fair ranker passes nine times in ten, at a fixed size."""
        errors = np.sqrt(self._noise / self.top / np.array(self.shares))
        logs = np.random.default_rng(0).normal(0, errors, (_TRIALS, len(errors)))
        pair_errors = np.hypot(errors[:, None], errors) * (1 - np.eye(len(errors)))
        reach = (logs[:, :, None] - logs[:, None, :] + z_score() * pair_errors).max(axis=(1, 2))
        return round_up((np.quantile(reach, POWER) / LOG_BAND[1]) ** 2)

    @property
    def _noise(self) -> float:
        """Return the variance of a group's selections, over that of a Poisson count."""
        return (self.size - self.top) / (self.size - 1)

    def _verdict(self, selections: Floats, look: Look) -> VerdictWord:
        logs, variances = np.log(selections / self.shares), self._noise / selections
        first, second = np.triu_indices(len(logs), 1)
        gaps = np.abs(logs[first] - logs[second])
        errors = np.sqrt(variances[first] + variances[second])
        to_fail = z_score(family(math.comb(len(logs), 2), look))
        return simulated_verdict(
            passes=bool((gaps + z_score(family(1, look)) * errors <= LOG_BAND[1]).all()),
            fails=bool((gaps - to_fail * errors > LOG_BAND[1]).any()),
        )
