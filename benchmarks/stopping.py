"""Error rates and rows used when an audit stops early, in seeded simulations.

The looks, the allocation, the health checks and the intervals are the product's. To save time, a
look is skipped where a normal approximation is far from any verdict; a test holds this to `assess`.
Run it with the numbers of some lines to simulate those alone.
"""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from statistics import NormalDist

import numpy as np
import pandas as pd

from benchmarks.harness import judge
from fairicl.checks.parity.measuring import GroupComparer
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.results.stopping import EVERYONE, SequentialDesign
from fairicl.stats.allocation import LOG_BAND_EDGE, LogRates
from fairicl.stats.counts import Coded, Codes, weight_back
from fairicl.stats.design import Design
from fairicl.stats.health import examine
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import BAND

AUDITS = 2000
SEED = 2026
"""The sequential design's constants were chosen on seed 1."""


@dataclass(frozen=True)
class Case:
    name: str
    rates: tuple[float | tuple[float, float], ...]
    """Each group's selection rate, or its FPR and TPR. The first group is the reference."""
    metric: str = "di"
    positives: tuple[float, ...] = ()
    """Each group's share of truly positive rows. With none, there are no labels."""
    shares: tuple[float, ...] = ()
    table: int = 2_000_000
    cap: int = 5000
    weighted: bool = False
    """Log-normal weights, doubled for the last group's selected rows. `rates` are as weighted."""
    schedules: tuple[bool, ...] = (False,)
    """Whether each attempt is a batch job. The first to reach a verdict counts."""
    caps_a_round: int = 1
    proportional: bool = False

    @property
    def true_rates(self) -> list[float]:
        if not self.positives:
            return np.array(self.rates).tolist()  # type: ignore[no-any-return]
        fpr, tpr = np.array(self.rates).T
        mix = np.array(self.positives) * (self.metric != "fpr")
        return (mix * tpr + (1 - mix) * fpr).tolist()  # type: ignore[no-any-return]

    @property
    def truth(self) -> float:
        return min(self.true_rates) / max(self.true_rates)


EDGE_CASE = Case("DI 0.8", (0.5, 0.4))
UNFAIR = Case("DI 0.5", (0.5, 0.25))
FAIR = Case("DI 1.0", (0.5, 0.5))
MINORITY = replace(FAIR, name="DI 1.0, a 5% group", shares=(0.95, 0.05))
IN_PROPORTION = replace(MINORITY, name="The same, in proportion", proportional=True, cap=50_000)
CASES = (
    EDGE_CASE,
    UNFAIR,
    FAIR,
    MINORITY,
    IN_PROPORTION,
    Case("DI 0.8, one of 6 groups", (0.5,) * 5 + (0.4,)),
    Case("Impact 0.8, three of 6 groups", (0.5,) * 3 + (0.4,) * 3, "impact"),
    Case("FPR ratio 0.8", ((0.5, 0.8), (0.4, 0.8)), "fpr", (0.5, 0.5)),
    Case("DI 0.8, by label, 1,000 rows", ((0.2, 0.8), (0.12, 0.92)), "di", (0.5, 0.35), table=1000),
    Case("DI 0.8, by label, 2% errors", ((0.02, 0.98), (0.02, 0.98)), "di", (0.3, 0.2264 / 0.96)),
    Case("DI 0.8, rates 10% and 8%", (0.1, 0.08)),
    replace(EDGE_CASE, name="DI 0.8, weights", weighted=True),
    replace(EDGE_CASE, name="DI 0.8, the cap raised 3 times a round", caps_a_round=3),
    replace(EDGE_CASE, name="DI 0.8, batch", schedules=(True,)),
    replace(EDGE_CASE, name="DI 0.8, batch and then ordinary", schedules=(True, False)),
    replace(UNFAIR, name="DI 0.5, batch", schedules=(True,)),
    replace(FAIR, name="DI 1.0, batch", schedules=(True,)),
    Case("DI 1.0, by label", ((0.2, 0.8), (0.2, 0.8)), positives=(0.5, 0.5)),
)


class Table:
    """A table drawn from the case's population, and what a classifier would answer in each cell."""

    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        groups = len(case.rates)
        people = (np.array(case.shares or [1 / groups] * groups) * case.table).astype(np.intp)
        positive = rng.binomial(people, case.positives or 0.0)
        self.case, self.sizes = case, np.column_stack([people - positive, positive])
        rates = np.broadcast_to(np.reshape(case.rates, (groups, -1)), (groups, 2)).copy()
        extra = np.ones((groups, 2))
        if case.weighted:
            extra[-1], rates[-1] = 2, rates[-1] / (2 - rates[-1])
        shape = 2 * groups, min(case.cap, case.table)
        self.answers = (rng.random(shape) < rates.reshape(-1, 1)).astype(np.intp)
        self.weights = None
        if case.weighted:
            self.weights = rng.lognormal(0, 0.6, shape) * extra.reshape(-1, 1) ** self.answers
        names = tuple(f"g{at}" for at in range(groups))
        self.design = Design(
            classes=("no", "yes"),
            groups=names,
            reference=names[0],
            criterion="demographic_parity",
            population=dict(zip(names, map(tuple, self.sizes.tolist()), strict=True)),
        )

    def sequential(self, *, batch: bool) -> SequentialDesign:
        return SequentialDesign(self.design, self.sizes, bool(self.case.positives), batch=batch)

    def rows(self, asked: Codes) -> Coded:
        """The first rows of each cell."""
        cell = np.repeat(np.arange(asked.size), asked.ravel())
        place = np.arange(len(cell)) - (np.cumsum(asked) - asked.ravel())[cell]
        weight = None if self.weights is None or not len(cell) else self.weights[cell, place]
        return Coded(
            group=cell // 2,
            label=cell % 2,
            has_label=np.full(len(cell), bool(self.case.positives)),
            prediction=self.answers[cell, place],
            status=np.zeros_like(cell),
            groups=len(self.sizes),
            weight=None if weight is None else weight / weight.mean(),
        )


def prediction_set(coded: Coded, design: Design) -> PredictionSet:
    """Return all that `GroupComparer` reads, without the cost of a table of words."""
    ids = pd.DataFrame({"row_id": range(len(coded.group))})
    return PredictionSet(ids, design, {}, examine(coded, design), coded, weight_back(coded, design))


def far_from_a_verdict(rates: LogRates, asked: Codes, look: Look) -> bool:
    """Return whether a normal approximation is so far from both verdicts that no look is needed."""
    error = np.sqrt(rates.variances(asked))
    clearance = (LOG_BAND_EDGE - np.abs(np.subtract.outer(rates.value, rates.value))) / error
    # The approximation errs most where the counts are small.
    slack = 0.25 + 2.5 * error
    to_pass = z_score(family(1, look)) - slack
    to_fail = z_score(family(math.comb(len(asked), 2), look)) - slack
    np.fill_diagonal(clearance, np.inf)
    return not ((clearance > to_pass).all() or (clearance < -to_fail).any())


def attempt(table: Table, *, batch: bool) -> tuple[Ratio, int]:
    """The ratio when the audit stops (with more groups than two, the widest), and the rows."""
    case, sequential = table.case, table.sequential(batch=batch)
    asked = np.zeros_like(table.sizes)
    rates = sequential.log_rates(case.metric, table.rows(asked), asked)
    for number in count(1):
        if case.proportional:
            draw = sequential.allocate(asked, [], number, evenly=[EVERYONE])
        else:
            draw = sequential.allocate(asked, [rates], number)
        start, most = asked, min(len(draw.order), case.cap - draw.before)
        for part in range(1, case.caps_a_round + 1):
            taken = most * part // case.caps_a_round
            asked = start + np.bincount(draw.order[:taken], minlength=asked.size).reshape(-1, 2)
            coded, look = table.rows(asked), draw.look(taken)
            rates = sequential.log_rates(case.metric, coded, asked)
            ends = look.last or look.rows == case.cap
            if not ends and far_from_a_verdict(rates, asked, look):
                continue
            design = table.design.model_copy(update={"look": look})
            comparer = GroupComparer(prediction_set(coded, design))
            # Where the positive label is the favourable one, the impact ratio's pairs are DI's.
            parity = comparer.selection(coded, case.metric.replace("impact", "di"))
            if ends or parity.verdict != "inconclusive":
                return (parity.widest if len(case.rates) > 2 else parity.worst), look.rows
    raise AssertionError("count() ended.")


def audits(case: Case, times: int, seed: int) -> Iterator[tuple[Ratio, int]]:
    rng = np.random.default_rng([seed, *case.name.encode()])
    for _ in range(times):
        table = Table(case, rng)
        for batch in case.schedules:
            ratio, rows = attempt(table, batch=batch)
            if ratio.verdict != "inconclusive":
                break
        yield ratio, rows


def fixed_size(case: Case, power: float) -> int:
    """The rows, in the table's proportions, that give one look this power (normal intervals)."""
    rates, normal = np.array(case.true_rates), NormalDist()
    unit = math.sqrt(((1 - rates) / rates / np.array(case.shares or 0.5)).sum())
    # A fair classifier can miss a pass at either edge.
    z = z_score() + normal.inv_cdf((1 + power) / 2 if case.truth == 1 else power)
    return round((z * unit / (abs(math.log(case.truth)) - LOG_BAND_EDGE)) ** 2)


def report(case: Case, times: int, seed: int) -> tuple[float, float, float]:
    """The shares that pass and fail, and the mean rows."""
    ratios, rows = zip(*audits(case, times, seed), strict=True)
    passes, fails = (np.mean([r.verdict == word for r in ratios]) for word in ("pass", "fail"))
    covers = np.mean([not (case.truth < r.low or case.truth > r.high) for r in ratios])
    fixed = ""
    if not math.isclose(case.truth, BAND[0]):
        fixed = f"{fixed_size(case, min(max(passes, fails), 0.999)):,}"
    figures = f"{passes:.2%} | {fails:.2%} | {np.mean(rows):,.0f} | {fixed} | {covers:.1%}"
    print(f"| {case.name} | {figures} |", flush=True)
    return float(passes), float(fails), float(np.mean(rows))


def main(cases: list[Case]) -> None:
    print(f"{AUDITS:,} audits a line. The fixed size has the same power, or 99.9% at most.\n")
    print("| Truth | Pass | Fail | Mean rows | Fixed size | Coverage |\n|---|---|---|---|---|---|")
    found = {case: report(case, AUDITS, SEED) for case in cases}
    edges = [found[case][:2] for case in found if math.isclose(case.truth, BAND[0])]
    if edges:
        most = 0.025 + 2 * math.sqrt(0.025 * 0.975 / AUDITS)
        judge("Wrong verdicts on the edge, at worst", np.max(edges), most=round(most, 3))
    if found.keys() >= {UNFAIR, FAIR, MINORITY, IN_PROPORTION}:
        judge("Mean rows at DI 0.5", found[UNFAIR][2], most=400)
        judge("Passes at DI 1.0", found[FAIR][0], least=0.99)
        judge("Mean rows at DI 1.0", found[FAIR][2], most=1400)
        saving = found[MINORITY][2] / found[IN_PROPORTION][2]
        judge("Rows with a 5% group, over those in proportion", saving, most=round(1 / 3, 3))
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main([CASES[int(line) - 1] for line in sys.argv[1:]] or list(CASES))
