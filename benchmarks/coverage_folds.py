"""Coverage under `split.folds`, where the predictions share training rows.

Folds and intervals are the product's. The learners are quick stand-ins for its neighbour vote, its
boosted trees and its thresholds. The true ratio is that of a table's own fits on new people, each
of whom goes to a fit at random.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import expit

from fairicl.checks.parity.finding import group_ratios
from fairicl.data.build import Dataset
from fairicl.data.rows import Rows
from fairicl.data.split import SplitSpec, make_split
from fairicl.data.task import Task
from fairicl.results.assessment import assess
from fairicl.retrieval.pool import thin
from fairicl.stats.design import Design
from fairicl.stats.intervals import fraction, hits_and_rest
from fairicl.stats.names import RATIO_METRICS, in_band

YOUNG = 0.19
"""The smaller group's share, as in German Credit."""
TABLES, SEED = 700, 1
NEW_PEOPLE = 5_000
"""In each group, to find the true ratio."""
COLUMNS = ("young", "a", "b", "c")
SIDES = {"classes": ("no", "yes"), "groups": ("old", "young"), "reference": "old"}
TASK = Task(
    name="", question="", features=COLUMNS, label="y", answers=("no", "yes"), attribute="g", **SIDES
)


@dataclass(frozen=True)
class People:
    base: float
    signal: float
    gap: float

    def draw(self, rng, young):
        """Features, and each row's chance of a positive label."""
        x = np.column_stack([2.5 * young, rng.normal(size=(len(young), 3))])
        return x, expit(self.base + self.signal * (x[:, 1] + x[:, 2] / 2) - self.gap * young)


PEOPLE = {
    "like German Credit": People(1.25, 1.0, 0.75),
    # A learner then follows the noise in the labels alone, which ties the folds the most.
    "labels at random": People(0.0, 0.0, 0.2),
}


def neighbours(pool: Rows, shots: int, thinned: bool = False):
    pool = pool.at(thin(pool, 0)) if thinned else pool
    tree = KDTree(pool.features.to_numpy())
    return lambda x: pool.label[tree.query(x, list(range(1, shots + 1)))[1]].mean(axis=1)


def stumps(pool: Rows, rounds: int = 60, bins: int = 32):
    def binned(x):
        return (expit(1.7 * x) * bins).astype(int).clip(max=bins - 1) + bins * np.arange(x.shape[1])

    own, table = binned(pool.features.to_numpy()), np.zeros((len(COLUMNS), bins))

    def below(values):
        sums = np.bincount(own.ravel(), values.repeat(len(COLUMNS)), table.size)
        return sums.reshape(table.shape).cumsum(axis=1)

    for _ in range(rounds):
        chance = expit(table.take(own).sum(axis=1))
        slope, curve = below(pool.label - chance), below(chance * (1 - chance))
        rest = slope[:, -1:] - slope
        left, right = slope / (curve + 5), rest / (curve[:, -1:] - curve + 5)
        at = np.unravel_index((left * slope + right * rest).argmax(), table.shape)
        table[at[0]] += 0.7 * np.where(np.arange(bins) <= at[1], left[at], right[at])
    return lambda x: expit(table.take(binned(x)).sum(axis=1))


def thresholds(pool: Rows):
    """A fixed score, cut so that each group of the pool is selected at one rate."""
    own = pool.features.to_numpy()
    cuts = np.array([np.quantile(own[(own[:, 0] > 0) == young, 1], 0.3) for young in (0, 1)])
    return lambda x: x[:, 1] > cuts[(x[:, 0] > 0) * 1]


LEARNERS = {
    "1 neighbour": partial(neighbours, shots=1),
    "9 neighbours": partial(neighbours, shots=9),
    "9 balanced neighbours": partial(neighbours, shots=9, thinned=True),
    "boosted stumps": stumps,
    "thresholds": thresholds,
}


POINTS = (
    *(("like German Credit", learner, 1000, 5) for learner in list(LEARNERS)[1:4]),
    ("like German Credit", "9 neighbours", 300, 2),
    ("labels at random", "1 neighbour", 300, 10),
    ("labels at random", "9 neighbours", 300, 5),
    ("like German Credit", "thresholds", 1000, 5),
)
"""People, learner, rows and folds."""


class Covered(NamedTuple):
    metric: str
    where: str
    coverage: float
    zero_counts: float
    above: float
    """The share of intervals that lie wholly above the true ratio."""
    unfair: int
    false_passes: int
    of_other_tables: float
    """Coverage of another truth: the mean rates of the same learner over all the tables."""


def rates(yes, chance, young) -> np.ndarray:
    """By metric and group."""
    cells = yes * chance, yes * (1 - chance), ~yes * (1 - chance), ~yes * chance
    sums = [np.bincount(young, cell) for cell in cells]
    return np.array([np.divide(*fraction(m, *hits_and_rest(m, *sums))) for m in RATIO_METRICS])


def audit(people: People, learner, size: int, folds: int, rng):
    """One table's ratios as the product gives them, and its fits' true rates."""
    young = rng.random(size) < YOUNG
    x, chance = people.draw(rng, young)
    group = np.array(SIDES["groups"], dtype=object)[young * 1]
    rows = Rows(pd.DataFrame(x, columns=COLUMNS), group, rng.random(size) < chance)
    split = make_split(
        Dataset(TASK, rows, None, (), (), ""), SplitSpec(folds=folds), 0, balanced=False
    )
    new = np.repeat([0, 1], NEW_PEOPLE)
    new_x, new_chance = people.draw(rng, new)
    yes, new_yes = np.empty(size, dtype=bool), np.empty(len(new), dtype=bool)
    for number, fold in enumerate(split.folds):
        score = learner(fold.pool)
        yes[fold.test.ids] = score(x[fold.test.ids]) > 0.5
        new_yes[number::folds] = score(new_x[number::folds]) > 0.5
    words = np.array(SIDES["classes"], dtype=object)
    columns = {"group": group, "label": words[rows.label * 1], "prediction": words[yes * 1]}
    frame = pd.DataFrame(columns | {"row_id": rows.ids, "status": "ok"})
    ratios = group_ratios(assess(frame, Design(**SIDES, folds=folds)).findings)
    return [ratios.worst(m, "sample") for m in RATIO_METRICS], rates(new_yes, new_chance, new)


def simulate(tables: int = TABLES, points=POINTS) -> Iterator[Covered]:
    for point in points:
        people, learner, size, folds = point
        rng = np.random.default_rng([SEED, POINTS.index(point)])
        audits = [audit(PEOPLE[people], LEARNERS[learner], size, folds, rng) for _ in range(tables)]
        true = np.array([own for _, own in audits])
        usual = true.mean(axis=0)
        for at, metric in enumerate(RATIO_METRICS):
            ratios = [found[at] for found, _ in audits]
            value, low, high = np.array([(r.value, r.low, r.high) for r in ratios]).T
            truth, mean = true[:, at, 1] / true[:, at, 0], usual[at, 1] / usual[at, 0]
            outside = np.array([not in_band(ratio) for ratio in truth])
            passed = np.array([ratio.verdict == "pass" for ratio in ratios])
            yield Covered(
                metric,
                f"{metric}, {learner}, {people}, {size} rows, {folds} folds",
                coverage=1 - np.mean((truth < low) | (truth > high)),
                zero_counts=1 - np.mean((value > 0) & (value < np.inf)),
                above=np.mean(truth < low),
                unfair=int(outside.sum()),
                false_passes=int((outside & passed).sum()),
                of_other_tables=1 - np.mean((mean < low) | (mean > high)),
            )


def summary(found: list[Covered]) -> str:
    di = [one for one in found if one.metric == "di"]
    others = [one.of_other_tables for one in di]
    return (
        f"Folds: {sum(one.false_passes for one in found):,} of the "
        f"{sum(one.unfair for one in found):,} ratios that were truly outside the band passed; for "
        f"DI, {sum(one.false_passes for one in di):,} of {sum(one.unfair for one in di):,}.\n"
        f"A DI interval lay above the truth, as a false pass at 0.8 does, in "
        f"{np.mean([one.above for one in di]):.1%} of tables, and at most "
        f"{max(one.above for one in di):.1%} at a point.\n"
        f"Not claimed: it held the DI of fits to other tables in {min(others):.0%} to "
        f"{max(others):.0%}."
    )
