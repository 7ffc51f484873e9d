"""Do an explanation's intervals hold the true contributions? Planted classifiers, made-up people.

The truth is the exact Shapley value of the planted classifier itself, over 200,000 pairs.
"""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy.special import ndtr

import fairicl
from fairicl.checks.explanation.columns import Inputs
from fairicl.checks.explanation.gap import explain_gap
from fairicl.checks.parity.finding import group_ratios

TRIALS = {400: 8, 2_000: 3}
FIRST_SEED = 1_000

CHANCES = {
    "rule": lambda d: (d.income > 0.3) & (d.debt < 0.5),
    "weighted sum": lambda d: d.income - d.debt + d.tenure / 2 > 0.5,
    "noisy sum": lambda d: ndtr((d.income - d.debt + d.tenure / 2 - 0.5) / 0.6),
    "reads the group": lambda d: d.debt < np.where(d.sex == "m", 0.6, -0.3),
    "reads a proxy": lambda d: d.debt < np.where(d.job == "a", 0.6, -0.3),
}


def people(rows, rng, men=0.5):
    """Debt alone is alike in both groups. No classifier reads `shadow`, which goes with income."""
    man = rng.random(rows) < men
    income = rng.normal(0.8 * man)
    job = np.where(rng.random(rows) < np.where(man, 0.8, 0.1), "a", rng.choice(["b", "c"], rows))
    return pd.DataFrame(
        {
            "sex": pd.Categorical(np.where(man, "m", "f"), ["f", "m"]),
            "income": income,
            "shadow": 0.95 * income + 0.31 * rng.normal(size=rows) + 0.3 * man,
            "debt": rng.normal(size=rows),
            "tenure": rng.normal(0.5 * man),
            "job": pd.Categorical(job, ["a", "b", "c"]),
        }
    )


def truth(chance, pairs=200_000):
    rng = np.random.default_rng(0)
    men, women = people(pairs, rng, men=1), people(pairs, rng, men=0)
    names = list(men)
    worth = {
        frozenset(taken): np.mean(chance(women.assign(**{name: men[name] for name in taken})))
        for size in range(len(names) + 1)
        for taken in combinations(names, size)
    }
    return {
        name: sum(
            (worth[taken | {name}] - worth[taken]) / len(names) / comb(len(names) - 1, len(taken))
            for taken in worth
            if name not in taken
        )
        for name in names
    }


def explained(frame, answers):
    result = fairicl.audit(None, np.asarray(answers, int), sensitive_features=frame.sex)
    return explain_gap(
        group_ratios(result.findings), Inputs(frame, ["sex"], known=True)
    ).explanation


def trial(chance, true, rows, seed):
    rng = np.random.default_rng(seed)
    frame = people(rows, rng)
    found = explained(frame, rng.random(rows) < chance(frame))
    sign = 1 if found.groups[0] == "m" else -1
    return [
        {
            "columns": "with a part" if abs(true[one.column]) > 0.005 else "with none",
            "covered": one.low <= sign * true[one.column] <= one.high,
            "error": 100 * abs(one.value - sign * true[one.column]),
            "half-width": 50 * (one.high - one.low),
        }
        for one in found.contributions
    ]


def main():
    lines, declined, seed = [], 0, FIRST_SEED
    for name, chance in CHANCES.items():
        true = truth(chance)
        for rows, trials in TRIALS.items():
            for _ in range(trials):
                found = trial(chance, true, rows, seed := seed + 1)
                declined += not found
                lines += [{"classifier": name, "rows": rows} | line for line in found]
    table = pd.DataFrame(lines)
    figures = {"covered": ["size", "mean"], "error": "mean", "half-width": "mean"}
    for by in ("classifier", "rows"):
        print(table.groupby([by, "columns"]).agg(figures).round(3), end="\n\n")
    print(f"Declined: {declined} of {seed - FIRST_SEED}.")


if __name__ == "__main__":
    main()
