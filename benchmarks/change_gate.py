"""Simulates the error rates of `fairicl compare`, for different people and for adjusted ratios.

Run it with `python -m benchmarks.change_gate [TRIALS]`. All the data is made up.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np

import fairicl
from fairicl.comparison.change_gate import gate_changes
from fairicl.comparison.changes import changes_between
from fairicl.comparison.unpaired import unpaired_changes
from fairicl.results.result import Result


class Scenario(NamedTuple):
    """Describes two runs. The first group's rate is `old_ratio` times the others' in the old run.

    Attributes:
        people: The people of each group, in the old run and in the new.
        groups: The number of groups.
        has_ids: Whether each person has three rows, with one decision and one sampling weight.
        has_strata: Whether the people apply for four jobs of different difficulty.
        is_paired: Whether the people are the same. A tenth of them then have new luck.
    """

    name: str
    old_ratio: float
    people: tuple[int, int]
    groups: int = 2
    has_ids: bool = False
    has_strata: bool = False
    is_paired: bool = False


SCENARIOS = (
    Scenario("From a ratio of 1", 1.0, (1000, 1000)),
    Scenario("From a ratio of 0.7", 0.7, (1000, 1000)),
    Scenario("Six groups, and a small old run", 1.0, (100, 2000), groups=6),
    Scenario("Six groups, and a small new run", 0.7, (2000, 100), groups=6),
    Scenario("Weights, and three rows a person", 0.7, (700, 700), has_ids=True),
    Scenario("Four strata", 0.7, (1000, 1000), has_strata=True),
    Scenario("Four strata, paired", 0.7, (500, 500), has_strata=True, is_paired=True),
)


def audited(scenario: Scenario, ratio: float, luck: np.ndarray, seed: int) -> Result:
    """Audit the decisions of people with this luck, which has a line for each group."""
    group = np.repeat(np.arange(scenario.groups), luck.shape[1])
    job = np.arange(len(group)) % 4
    rate = 0.2 * (job + 1) if scenario.has_strata else 0.5
    selected = luck.ravel() < rate * np.where(group == 0, ratio, 1)
    rows = np.repeat(np.arange(len(group)), 3 if scenario.has_ids else 1)
    weights = np.random.default_rng(seed).lognormal(0, 0.5, len(group))
    return fairicl.audit(
        None,
        selected[rows],
        sensitive_features=group[rows],
        privileged=1,
        by=job[rows] if scenario.has_strata else None,
        ids=rows if scenario.has_ids else None,
        sample_weight=weights[rows] if scenario.has_ids else None,
    )


def simulate(scenario: Scenario, trials: int) -> Counter[str]:
    """Count the gates that open, and the verdicts of "worse", with and without a worsening."""
    counts: Counter[str] = Counter()
    compare = changes_between if scenario.is_paired else unpaired_changes
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        old_luck, new_luck = (rng.random((scenario.groups, size)) for size in scenario.people)
        if scenario.is_paired:
            new_luck = np.where(rng.random(old_luck.shape) < 0.1, new_luck, old_luck)
        old = audited(scenario, scenario.old_ratio, old_luck, 2 * trial)
        for truth, factor in (("same", 1), ("worsened", 1.25)):
            new = audited(scenario, scenario.old_ratio / factor, new_luck, 2 * trial + 1)
            changes = compare(old, new)
            counts[f"{truth} opened"] += gate_changes(
                changes, fairness=True, max_changed=None
            ).passed
            counts[f"{truth} worse"] += changes.verdict == "worse"
    return counts


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    keys = ("worsened opened", "same worse", "same opened", "worsened worse")
    print(f"Of {trials} trials | " + " | ".join(keys))
    for scenario in SCENARIOS:
        counts = simulate(scenario, trials)
        print(" | ".join([scenario.name, *(str(counts[key]) for key in keys)]), flush=True)
