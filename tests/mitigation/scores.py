"""Made-up scores, whose lean and quality differ by group."""

from typing import NamedTuple

import numpy as np

from fairicl.mitigation.builder import build_mitigation
from fairicl.mitigation.rates import LabelledRows
from fairicl.stats.design import Design


class Sample(NamedTuple):
    scores: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    def labelled(self, weights=None, people=None):
        return LabelledRows.of(self.labels, self.groups, weights, people)


def sample(n=1000, seed=0, leans=(-0.8, 0.4), skills=None) -> Sample:
    """`n` rows in each cell. Groups are a, b, ...; a skill is the gap between a group's labels."""
    rng = np.random.default_rng(seed)
    cell = rng.permutation(np.arange(2 * len(leans) * n) // n)
    group, labels = cell // 2, cell % 2 == 1
    skill = np.array(skills or [2.0] * len(leans))[group]
    odds = np.array(leans)[group] + skill * (labels - 0.5) + rng.normal(size=len(cell))
    return Sample(1 / (1 + np.exp(-odds)), labels, np.array(list("abcdef"), dtype=object)[group])


def setup_for(rows: Sample, criterion="generic", **more) -> Design:
    groups = tuple(sorted(set(rows.groups)))
    settings = {"groups": groups, "reference": groups[-1], "balanced": True} | more
    return Design(classes=("N", "Y"), criterion=criterion, **settings)


def fitted(rows: Sample, criterion="generic", method="thresholds", design=None, seed=0, **spec):
    design = design or setup_for(rows, criterion)
    mitigation = build_mitigation({"name": method, **spec})
    return mitigation.fit_scores(rows.scores, rows.labelled(), design, seed=seed)


def decided(decision, rows: Sample) -> np.ndarray:
    return decision.decide(rows.scores, rows.groups, [f"row {n}" for n in range(len(rows.scores))])
