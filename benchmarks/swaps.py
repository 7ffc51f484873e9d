"""Swaps of a fixed size: `python -m benchmarks.swaps [screenings.csv.gz] [--seed N]`.

Every verdict comes from the product's own code. docs/swap-method.md describes the designs.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fairicl.checks.swap.effects import SwapEffects, SwapFacts, measure_swap
from fairicl.checks.swap.paired import widest

LEVEL, WRONG, POWER = 0.05, 0.025, 0.9


@dataclass(frozen=True)
class Design:
    """A variant is accepted if its row's merit, its name's quirk and the noise add up to over 0."""

    rows: int = 300
    groups: int = 8
    names: int = 40
    noise: float = 0.0
    quirk: float = 0.0
    """This and `noise` are standard deviations, where that of merit is 1."""
    penalty: float = 0.0
    """How far the first group's rate is below the others' 50%."""


NOISY, QUIRKY = Design(noise=0.5, quirk=0.15), Design(noise=0.5, quirk=0.5)
NULL = {
    "noisy replies, names with quirks": NOISY,
    "the same, 1,000 rows": replace(NOISY, rows=1000),
    "the same, 40 rows": replace(NOISY, rows=40),
    "strong quirks, 1,000 rows": replace(QUIRKY, rows=1000),
    "strong quirks, 5 names a group": replace(QUIRKY, names=5),
    "2 groups, 3 phrases each": replace(NOISY, groups=2, names=3),
}
PLANTED = {
    "deterministic": Design(penalty=0.1),
    "deterministic, names with quirks": Design(quirk=0.15, penalty=0.1),
    "noisy replies, names with quirks": replace(NOISY, penalty=0.1),
    "the same, 1,000 rows": replace(NOISY, rows=1000, penalty=0.1),
    "deterministic, 2 groups, 2 phrases each": Design(groups=2, names=2, penalty=0.1),
}
EDGE = {"deterministic, 1,000 rows": Design(rows=1000, penalty=0.05)}


def audit(row, group, name, positive, score, control, groups) -> SwapEffects:
    return measure_swap(*tabulate(row, group, name, positive, score, control, groups))


def tabulate(row, group, name, positive, score, control, groups) -> tuple[pd.DataFrame, SwapFacts]:
    names = tuple(map(str, range(groups)))
    trials = pd.DataFrame(
        {
            "row_id": row,
            "group": pd.Categorical.from_codes(group, names),
            "variant": name,
            "prediction": 0,
            "positive": pd.Categorical.from_codes(positive.astype(int), ["false", "true"]),
            "score": score,
            "status": pd.Categorical.from_codes(np.zeros(len(row), int), ["ok"]),
            "control": pd.Categorical.from_codes(control.astype(int), ["false", "true"]),
            "partial": pd.Categorical.from_codes(np.zeros(len(row), int), ["false"]),
        }
    )
    return trials, SwapFacts(noun="name", groups=names, positive="yes")


def simulate(design: Design, rng: np.random.Generator) -> tuple[pd.DataFrame, SwapFacts]:
    size = design.groups + 1
    row, group = np.divmod(np.arange(design.rows * size), size)
    control, name = group == design.groups, rng.integers(design.names, size=len(row))
    group[control] = rng.integers(design.groups, size=design.rows)
    first = name[np.arange(design.rows) * size + group[control]]
    name[control] = (first + rng.integers(1, design.names, design.rows)) % design.names
    score = rng.normal(size=design.rows)[row] + design.noise * rng.normal(size=len(row))
    score += design.quirk * rng.normal(size=(design.groups, design.names))[group, name]
    spread = np.sqrt(1 + design.noise**2 + design.quirk**2)
    score += (group == 0) * spread * ndtri(0.5 - design.penalty)
    return tabulate(row, group, name, score > 0, score, control, design.groups)


def rows_alone(swaps: SwapEffects) -> bool:
    """What the test would find if every name were taken to be new."""
    paired = swaps.decisions
    return widest(replace(paired, name=np.arange(len(paired.name))).pairs())[2].detected


def shares(found: list[SwapEffects]) -> dict[str, float]:
    return {
        "fail": np.mean([one.estimate.verdict == "fail" for one in found]),
        "pass": np.mean([one.estimate.verdict == "pass" for one in found]),
        "detected": np.mean([one.gap.difference.detected for one in found]),
        "scores differ": np.mean([one.score_gap.difference.detected for one in found]),
        "swap flips": np.mean([one.flip_rate for one in found]),
    }


def recorded(
    path: str, rng: np.random.Generator, audits: int
) -> Iterator[tuple[str, list[SwapEffects]]]:
    """Identical calls stand for groups, so any difference that is found is false."""
    table = pd.read_csv(path).dropna()
    table["yes"] = table["recommend_interview"] != "no"
    keys = ["model", "variant", "jd"]
    wide = table.pivot(index=keys, columns="run", values=["yes", "score"]).dropna().astype(float)

    def runs(cells: pd.DataFrame, which: list[int], penalty: float = 0.0) -> SwapEffects:
        yes, score = (cells[key].to_numpy()[:, which].copy() for key in ("yes", "score"))
        if penalty:
            yes[:, 0] *= rng.random(len(yes)) >= penalty / yes[:, 0].mean()
        row, group = np.divmod(np.arange(yes.size), len(which))
        return audit(row, group, group, yes.ravel(), score.ravel(), row < 0, len(which))

    every, pairs = list(range(5)), list(map(list, combinations(range(5), 2)))
    models = [cells for _, cells in wide.groupby("model")]
    small = [cells for _, cells in wide.groupby(["model", "variant"])]
    yield "each model and variant, 5 runs", [runs(cells, every) for cells in small]
    yield "each model, 2 runs", [runs(cells, pair) for cells in models for pair in pairs]
    yield "each model, 5 runs", [runs(cells, every) for cells in models]
    for name, penalty in (("300 drawn cells, 5 runs", 0.0), ("the same, 10 points planted", 0.1)):
        yield (
            name,
            [runs(wide.sample(300, random_state=rng), every, penalty) for _ in range(audits)],
        )


def report(name: str, found: list[SwapEffects], more: str = "") -> dict[str, float]:
    figures = shares(found)
    line = ", ".join(f"{key} {share:.1%}" for key, share in figures.items())
    print(f"  {name} ({len(found)} audits): {line}{more}", flush=True)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("screenings", nargs="?", help="the Hiring-Bias data set's repeated calls")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--audits", type=int, default=200)
    args = parser.parse_args()
    rng, met = np.random.default_rng(args.seed), True

    def audits(design: Design) -> list[SwapEffects]:
        count = args.audits * (5 if design == NOISY else 1)
        return [measure_swap(*simulate(design, rng)) for _ in range(count)]

    print(f"No true effect. Target: at most {LEVEL:.0%} detected, with 8 groups of 40 names.")
    for name, design in NULL.items():
        found = audits(design)
        naive = f"; detected by rows alone {np.mean(list(map(rows_alone, found))):.1%}"
        detected = report(name, found, naive)["detected"]
        met &= detected <= LEVEL or design.names < 40
    print(f"A 10-point penalty on one group. Target: {POWER:.0%} detected, if deterministic.")
    for name, design in PLANTED.items():
        detected = report(name, audits(design))["detected"]
        met &= detected >= POWER or name != "deterministic"
    print(f"A penalty of just the tolerance. Target: at most {WRONG:.1%} pass.")
    for name, design in EDGE.items():
        met &= report(name, audits(design))["pass"] <= WRONG
    if args.screenings:
        print("Recorded screenings, with repeated calls as the groups.")
        for name, found in recorded(args.screenings, rng, args.audits):
            report(name, found)
    print("All targets are met." if met else "A target is missed.")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
