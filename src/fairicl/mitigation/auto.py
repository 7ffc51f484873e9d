"""Choosing among classifiers by how they do on the calibration rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.decision import Decision
from fairicl.mitigation.fitting import meets, tiny_groups_note
from fairicl.mitigation.rates import LabelledRows
from fairicl.mitigation.spec import MitigationSpec
from fairicl.stats.counts import Floats
from fairicl.stats.design import Design
from fairicl.stats.names import UNRELIABLE_ABOVE
from fairicl.words import Remark

_LIKELY = 0.8


@dataclass(frozen=True, eq=False)
class Trial:
    """One rule, set of demonstrations and method, on the calibration rows."""

    name: str
    decision: Decision | None
    labels: ArrayLike
    groups: ArrayLike
    scores: ArrayLike
    predictions: ArrayLike
    """True where positive. With a decision its expected labels count, so no draw is lucky."""
    answered: ArrayLike | None = None
    """Which rows have a prediction, unless all do."""
    weights: ArrayLike | None = None
    people: ArrayLike | None = None

    def chances(self) -> Floats:
        if self.decision is None:
            chances = np.asarray(self.predictions, dtype=np.float64)
        else:
            chances = self.decision.chances(self.scores, self.groups)
        return chances if self.answered is None else np.where(self.answered, chances, np.nan)


@dataclass(frozen=True)
class Choice:
    index: int
    met: bool
    table: tuple[dict[str, Any], ...]
    """One JSON-able line for each trial, in the order given."""
    sentences: tuple[str, ...]

    def describe(self) -> list[str]:
        return list(self.sentences)


def choose(trials: Sequence[Trial], spec: MitigationSpec, design: Design) -> Choice:
    """The most accurate trial that meets the criterion, or else the one that comes nearest.

    A tie goes to the earlier trial.
    """
    table, ranks = [], []
    for trial in trials:
        rows = LabelledRows.of(trial.labels, trial.groups, trial.weights, trial.people)
        constraint = Constraint.of(spec, design, rows)
        standing = constraint.assess(trial.chances(), rows)
        method = trial.decision.method if trial.decision else "none"
        # With more rows unanswered, a trial's figures describe only the easy ones.
        reliable = standing.rows >= (1 - UNRELIABLE_ABOVE) * len(rows.labels)
        met = reliable and meets(standing, method, design.criterion)
        usable = reliable and not standing.degenerate
        # Tiny groups can keep every trial from counting as met, and the rest must still be served.
        served = usable and not standing.shortfall
        ranks.append((met, served, usable, (standing.accuracy or 0.0) - standing.shortfall))
        table.append(
            {
                "name": trial.name,
                "accuracy": standing.accuracy,
                **{f"{metric}_ratio": ratio for metric, ratio in standing.ratios.items()},
                "chance": standing.chance,
                "met": met,
                "chosen": False,
                "note": "" if usable else "degenerate" if reliable else "unreliable",
            }
        )
    index = max(range(len(trials)), key=ranks.__getitem__)
    table[index]["chosen"] = True
    sentences = _explain(table, index, design.criterion)
    if constraint.tiny and constraint.metrics and trials[index].decision is None:
        sentences += (tiny_groups_note(constraint),)
    return Choice(index, ranks[index][0], tuple(table), sentences)


def _explain(table: list[dict[str, Any]], index: int, criterion: str) -> tuple[str, ...]:
    chosen, passed = table[index], [line for line in table if line["met"]]
    tried = f"of {len(table)} trials met {criterion.replace('_', ' ')} on the calibration rows."
    how = "Chosen, and evaluated alone" if passed else "The nearest was evaluated"
    said = f"{len(passed) or 'None'} {tried} {how}: {chosen['name']}."
    sentences = [Remark(said, formal=said.replace("=", ": "))]
    if passed and chosen["chance"] is not None and chosen["chance"] < _LIKELY:
        sentences.append(
            Remark(
                "It may have scraped in by luck: its chance of holding on new rows is about "
                f"{chosen['chance']:.0%}.",
                "A lower mitigation.tolerance asks for more margin.",
            )
        )
    return tuple(sentences)
