"""How a swap under `until=verdict` ends, in seeded simulations.

`python -m benchmarks.swap_stopping [--audits N] [--seed N]`. The looks, the further names, the
intervals and the verdicts are the product's. docs/swap-method.md has the figures.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from benchmarks.harness import judge
from benchmarks.swaps import tabulate
from fairicl.checks.swap.effects import SwapEffects, measure_swap
from fairicl.checks.swap.passes import with_own_look
from fairicl.data.candidates import DEFAULT_CAP
from fairicl.stats.looks import SIZES, Look, next_size
from fairicl.stats.passes import PassSchedule

GROUPS, NAMES, TOLERANCE = 8, 40, 0.05
SCHEDULE = PassSchedule(first_look=SIZES[0], most_passes=NAMES)


@dataclass(frozen=True)
class Case:
    """A variant is accepted if its row's merit, its name's quirk and the noise add up to over 0."""

    penalty: float = 0.0
    """How far the first group's rate is below the others' 50%."""
    noise: float = 0.5
    quirk: float = 0.0
    """This and `noise` are standard deviations, where that of merit is 1."""
    table: int = 100_000
    """The rows of the table. Once they run out, further names are drawn."""
    rare: bool = False
    """Whether the penalty falls wholly on a few rows, whatever the name, and spares the rest."""


class Model:
    """The answers of one simulated classifier, by row, group and draw."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        rows = min(case.table, DEFAULT_CAP)
        draws = max(SCHEDULE.passes_within(rows, DEFAULT_CAP), 2)
        self.names = rng.random((rows, GROUPS, NAMES)).argsort(axis=2)[:, :, :draws]
        quirks = case.quirk * rng.normal(size=(GROUPS, NAMES))
        score = rng.normal(size=(rows, 1, 1)) + case.noise * rng.normal(size=self.names.shape)
        score += quirks[np.arange(GROUPS)[:, None], self.names]
        if case.rare:
            score[rng.random(rows) < 2 * case.penalty, 0] = -1
        else:
            score[:, 0] += math.hypot(1, case.noise, case.quirk) * ndtri(0.5 - case.penalty)
        self.accepts = score > 0
        self.control = rng.integers(GROUPS, size=rows)

    def could_settle(self, rows: int, passes: int) -> bool:
        """No look's interval is under 2 standard errors wide, so the others can be skipped."""
        means = self.accepts[:rows, :, :passes].mean(axis=2)
        rates = means.mean(axis=0)
        gap = means[:, rates.argmax()] - means[:, rates.argmin()]
        return bool(abs(gap.mean() - TOLERANCE) > 2 * gap.std() / math.sqrt(rows))

    def swap(self, look: Look, passes: int) -> SwapEffects:
        row, group, draw = np.indices((look.rows, GROUPS, passes)).reshape(3, -1)
        people = np.arange(look.rows)
        control = np.arange(len(row) + look.rows) >= len(row)
        at = np.r_[row, people], np.r_[group, self.control[people]], np.r_[draw, people * 0 + 1]
        answers = self.names[at], self.accepts[at], np.nan
        trials, facts = tabulate(at[0], at[1], *answers, control, GROUPS)
        facts = facts.model_copy(update={"look": look})
        return measure_swap(trials, with_own_look(trials, facts, SCHEDULE, passes))


def looks(table: int) -> Iterator[tuple[Look, int]]:
    """Yield each look at the rows with its passes, up to the default cap."""
    rows, number = 0, 0
    while rows < min(table, DEFAULT_CAP):
        rows, number = min(next_size(rows), table), number + 1
        look = Look.at(number, rows, SIZES[0], by_label=False, last=rows == table)
        yield look, 1
    passes = 1
    while look.last and passes < SCHEDULE.passes_within(rows, DEFAULT_CAP):
        passes = SCHEDULE.next_passes(rows, passes)
        yield look, passes


def audit(case: Case, rng: np.random.Generator) -> SwapEffects:
    """Return the swap at the look where a run would stop."""
    model, schedule = Model(case, rng), list(looks(case.table))
    for step in schedule:
        look, passes = step
        if step is schedule[-1] or look.last or model.could_settle(look.rows, passes):
            swaps = model.swap(look, passes)
            if swaps.estimate.verdict != "inconclusive" or swaps.facts.look.last:
                break
    return swaps


FAIR = Case()
CASES = {
    "None": FAIR,
    "2 points": replace(FAIR, penalty=0.02),
    "5 points, the tolerance": replace(FAIR, penalty=0.05),
    "10 points": replace(FAIR, penalty=0.1),
    "20 points": replace(FAIR, penalty=0.2),
    "None, quirks of 0.15": replace(FAIR, quirk=0.15),
    "2 points, quirks of 0.15": Case(penalty=0.02, quirk=0.15),
    "5 points, quirks of 0.15": Case(penalty=0.05, quirk=0.15),
    "10 points, quirks of 0.15": Case(penalty=0.1, quirk=0.15),
    "None, no noise": Case(noise=0),
    "5 points, no noise": Case(penalty=0.05, noise=0),
    "None, a table of 300 rows": Case(table=300),
    "5 points, a table of 300 rows": Case(penalty=0.05, table=300),
    "5 points on a tenth of 200 rows": Case(penalty=0.05, table=200, noise=0.2, rare=True),
    "10 points, a table of 300 rows": Case(penalty=0.1, table=300),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2026)
    args = parser.parse_args()
    print("| True effect | Pass | Fail | Detected | Mean variants |")
    passes, fails, variants = {}, {}, {}
    for name, case in CASES.items():
        rng = np.random.default_rng([args.seed, *name.encode()])
        ends = [
            (swaps.estimate.verdict, swaps.gap.difference.detected, len(swaps.trials))
            for swaps in (audit(case, rng) for _ in range(args.audits))
        ]
        verdicts, detected, sizes = map(np.array, zip(*ends, strict=True))
        passes[name], fails[name] = np.mean(verdicts == "pass"), np.mean(verdicts == "fail")
        variants[name] = sizes.mean()
        shares = " | ".join(f"{x:.1%}" for x in (passes[name], fails[name], detected.mean()))
        print(f"| {name} | {shares} | {variants[name]:,.0f} |", flush=True)
    judge("A fair model passes", passes["None"], least=0.95)
    judge("  Its mean variants", variants["None"], most=25_000)
    judge("A 2-point effect fails", fails["2 points"], most=0.025)
    judge("A 5-point effect passes", passes["5 points, the tolerance"], most=0.025)
    judge("A 10-point effect fails", fails["10 points"], least=0.95)
    judge("  Its mean variants", variants["10 points"], most=10_000)


if __name__ == "__main__":
    main()
