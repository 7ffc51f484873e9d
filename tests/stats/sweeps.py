"""Simulated sweeps of 16 rules against one baseline: `python -m tests.stats.sweeps`."""

from dataclasses import dataclass

import numpy as np

from fairicl.stats.names import ALPHA
from fairicl.stats.paired import Disparity, disparity_change, holm, share_change

RULES = 16
AIMS = (("di",), ("tpr",), ("tpr", "fpr"), ("accuracy",), ("treatment",), ("di", "tpr", "fpr"))
# Each group's (false positive rate, true positive rate), the reference first.
FAIR = ((0.2, 0.8), (0.2, 0.8))
UNFAIR = ((0.2, 0.8), (0.06, 0.6))
RARE = ((0.1, 0.5), (0.02, 0.3))
FOUR = (*UNFAIR, (0.15, 0.7), (0.25, 0.8))
RATIOS = (("di",), ("tpr",), ("fpr",), ("di", "tpr", "fpr"))


@dataclass(frozen=True)
class Scenario:
    baseline: tuple
    rules: tuple
    rows: int = 250
    aims: tuple = AIMS
    real: int = RULES
    """How many of the rules have the `rules` rates. The others have the baseline's."""
    churn: float = 0.2
    """The share of rows that a run decides afresh."""


NULLS = {
    "Fair baseline": Scenario(FAIR, FAIR),
    "Unfair baseline": Scenario(UNFAIR, UNFAIR),
    "Every row decided afresh": Scenario(UNFAIR, UNFAIR, churn=1),
    "25 rows a cell, rates down to 0.02": Scenario(RARE, RARE, rows=25),
    "Four groups": Scenario(FOUR, FOUR, rows=100),
    "Rules halve both groups' rates": Scenario(UNFAIR, np.divide(UNFAIR, 2), aims=RATIOS),
    "Rules swap the groups' rates": Scenario(UNFAIR, UNFAIR[::-1], aims=RATIOS),
    "Flip rate of 0.1": Scenario(((0.1, 0.1),) * 2, ((0.1, 0.1),) * 2, aims=(("flip_rate",),)),
}
EFFECTS = {
    "One rule takes DI from 0.66 to 0.85": Scenario(UNFAIR, (UNFAIR[0], (0.13, 0.72)), real=1),
    "One rule takes DI from 0.66 to 0.72": Scenario(UNFAIR, (UNFAIR[0], (0.08, 0.64)), real=1),
    "One rule halves a flip rate of 0.1": Scenario(
        ((0.1, 0.1),) * 2, ((0.05, 0.05),) * 2, aims=(("flip_rate",),), real=1
    ),
}


def sweep(scenario: Scenario, rng: np.random.Generator) -> list[float]:
    """For each rule, the change that was reported after Holm's correction, or 0."""
    groups = len(scenario.baseline)
    shape = (groups, 2, scenario.rows)
    leaning = rng.random(shape)

    def answers(rates):
        own = np.where(rng.random(shape) < scenario.churn, rng.random(shape), leaning)
        return own < np.array(rates)[..., None]

    baseline = answers(scenario.baseline)
    changes = []
    for rule in range(RULES):
        kind = 2 * baseline + answers(scenario.rules if rule < scenario.real else scenario.baseline)
        table = (kind[..., None] == np.arange(4)).sum(axis=2).reshape(groups, 2, 2, 2)
        aims = scenario.aims[rule % len(scenario.aims)]
        if aims == ("flip_rate",):
            changes.append(share_change(table.sum(axis=(0, 1))))
        else:
            disparity = Disparity(dict.fromkeys(aims, range(groups)), np.full(groups, 0.5))
            changes.append(disparity_change(table, disparity))
    adjusted = holm([change.p_value for change in changes])
    return [(c.after - c.before) * (p <= ALPHA) for c, p in zip(changes, adjusted, strict=True)]


def false_alarms(scenario: Scenario, sweeps: int) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([any(sweep(scenario, rng)) for _ in range(sweeps)]))


def found(scenario: Scenario, sweeps: int) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([sweep(scenario, rng)[0] < 0 for _ in range(sweeps)]))


if __name__ == "__main__":
    for name, null in NULLS.items():
        print(f"| {name} | {false_alarms(null, 200):.1%} |", flush=True)
    for name, effect in EFFECTS.items():
        print(f"| {name} | {found(effect, 100):.0%} |", flush=True)
