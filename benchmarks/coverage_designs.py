"""Coverage of whole audits: the impact ratio, sampling weights and repeated people."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from fairicl.checks.parity.finding import group_ratios
from fairicl.results.assessment import assess
from fairicl.stats.design import Design

PATTERNS = {
    "equal rates": lambda groups: np.ones(groups),
    "one group at 0.7": lambda groups: np.r_[np.ones(groups - 1), 0.7],
    "half at 0.8": lambda groups: np.where(np.arange(groups) % 2, 0.8, 1.0),
}
"""Each group's rate, as a share of the highest."""
SAMPLES = {2: 2000, 3: 1000, 5: 400, 8: 250, 12: 250}
"""By the number of groups. Many groups cost more, and their coverage is further from the limit."""

Rows = Callable[[np.random.Generator, float, int], dict[str, np.ndarray]]
"""One group's columns, given its true rate and its size."""


def plain(rng, rate, size):
    return {"yes": rng.random(size) < rate}


def uneven_weights(rng, rate, size):
    return plain(rng, rate, size) | {"weight": rng.lognormal(0, 1, size)}


def heavy_stratum(rng, rate, size):
    """A tenth of the rows carry half of the weight, and are selected three times as often."""
    heavy = np.arange(size) < size // 10
    return {"yes": rng.random(size) < rate * (0.5 + heavy), "weight": np.where(heavy, 9.0, 1.0)}


def oversampled(rng, rate, size, factor):
    """The selected are `factor` times as likely to be in the file."""
    yes = rng.random(size) < rate * factor / (rate * factor + 1 - rate)
    return {"yes": yes, "weight": np.where(yes, 1 / factor, 1.0)}


def repeated(rng, rate, size, alike, uneven=False, weighted=False):
    """`size` people, each of whose rows repeats the person's own answer with chance `alike`."""
    person = np.repeat(np.arange(size), rng.geometric(0.2, size) if uneven else 5)
    own, fresh = rng.random(size)[person] < rate, rng.random(len(person)) < rate
    rows = {"yes": np.where(rng.random(len(person)) < alike, own, fresh), "person": person}
    return rows | ({"weight": rng.lognormal(0, 0.7, size)[person]} if weighted else {})


DESIGNS: dict[str, dict[str, Rows]] = {
    "weights": {
        "lognormal": uneven_weights,
        "a heavy stratum": heavy_stratum,
        "selected oversampled": partial(oversampled, factor=4),
        "selected undersampled": partial(oversampled, factor=0.25),
    },
    "ids": {
        "identical repeats": partial(repeated, alike=1),
        "similar repeats": partial(repeated, alike=0.7),
        "uneven repeats": partial(repeated, alike=1, uneven=True),
        "uneven repeats with weights": partial(repeated, alike=1, uneven=True, weighted=True),
    },
}


def cover(rows: Rows, rates: np.ndarray, size: int, samples: int) -> tuple[float, float]:
    """How often the interval holds the truth, and how often a count was zero.

    With two groups of unequal rates, that is DI's own interval too.
    """
    rng = np.random.default_rng([size, *np.round(1000 * rates).astype(int), rows is not plain])
    names = tuple(f"g{n}" for n in range(len(rates)))
    design = Design(classes=("no", "yes"), groups=names, reference=names[0])
    truth, outcomes = rates.min() / rates.max(), []
    for _ in range(samples):
        groups = [rows(rng, rate, size) for rate in rates]
        table = {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}
        group = np.repeat(np.arange(len(rates)), [len(one["yes"]) for one in groups])
        if "person" in table:
            table["person"] = table["person"] + group * size
        table |= {"prediction": np.where(table["yes"], "yes", "no"), "group": np.take(names, group)}
        frame = pd.DataFrame(table | {"row_id": range(len(group)), "label": "", "status": "ok"})
        ratio = group_ratios(assess(frame, design).findings).impact()
        outcomes.append((not (truth < ratio.low or truth > ratio.high), not ratio.value > 0))
    covered, zero = np.mean(outcomes, axis=0)
    return float(covered), float(zero)


def simulate(share: float = 1.0) -> Iterator[tuple[str, str, float, float]]:
    """Each point's line of the table, its place, its coverage and its share of zero counts."""
    for (groups, samples), (name, pattern) in product(SAMPLES.items(), PATTERNS.items()):
        for rate, size in ((0.5, 30), (0.1, 100), (0.5, 1000)):
            where = f"{name}, top rate {rate}, {size} rows a group"
            found = cover(plain, rate * pattern(groups), size, round(samples * share))
            yield f"impact, {groups} groups", where, *found
    for line, designs in DESIGNS.items():
        for (name, rows), rate, size in product(designs.items(), (0.15, 0.5), (50, 400)):
            where = f"{name}, top rate {rate}, {size} people a group"
            found = cover(rows, rate * np.array([1, 0.7]), size, round(1000 * share))
            yield f"di and impact, {line}", where, *found
