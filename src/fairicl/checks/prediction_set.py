"""A prediction set is a classifier's decisions about the test rows, as every check is given it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairicl.checks.estimate import Estimate, Limits
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.counts import (
    Coded,
    Counts,
    Floats,
    Mask,
    count,
    encode_as_asked,
    is_matched,
    population_totals,
    weight_back,
)
from fairicl.stats.design import Design
from fairicl.stats.health import Health, examine
from fairicl.stats.names import TINY, UNRELIABLE_ABOVE
from fairicl.stats.overall import Interval, shares
from fairicl.stats.overlap import share_weighted_back
from fairicl.stats.reasons import HealthCause
from fairicl.words import plural

Measured = TypeVar("Measured")

_WORDS_FOR_A_PERSON = frozenset(
    (
        *("person", "individual", "applicant", "candidate", "employee", "worker", "student"),
        *("patient", "customer", "client", "borrower", "tenant", "claimant", "defendant"),
    )
)
"""The values of `data.subject` under which a report calls the rows people."""


@dataclass(frozen=True, eq=False, repr=False)
class PredictionSet:
    """Holds the predictions, how their rows were drawn, and whether they can carry a verdict.

    Attributes:
        predictions: A line for each row, as in predictions.csv.
        design: The labels, the groups and the sampling design.
        counts: Each group's confusion counts, and its rows with no answer.
        health: The faults in the rows and answers, and the groups that are too small to judge.
        asked: The predictions as integer codes, with the weights that the rows came with.
        coded: The same codes, weighted back to the table if the rows were drawn in rounds.
    """

    predictions: pd.DataFrame
    design: Design
    counts: dict[str, Counts]
    health: Health
    asked: Coded
    coded: Coded

    @staticmethod
    def of(predictions: pd.DataFrame, design: Design) -> "PredictionSet":
        """Count and examine a table of predictions.

        Args:
            predictions: A line for each row, with `row_id`, `group`, `label`, `prediction` and
                `status`, and optionally `score`, `weight` and `person`. Rows with no answer are
                counted and left out, and those with no true label count toward selection rates
                alone. Given `positive` and `label_positive` too, `prediction` and `label` may hold
                any words. A repeated `row_id` or `person` is no new evidence.
            design: The labels, the groups and the sampling design.
        """
        asked = encode_as_asked(predictions, design)
        coded = weight_back(asked, design)
        health = examine(asked, design)
        return PredictionSet(predictions, design, count(design, coded), health, asked, coded)

    @property
    def labelled(self) -> bool:
        """Return whether any row has a true label."""
        return self.coded.labelled

    @cached_property
    def noun(self) -> str:
        """Return "person" if each row is one person, and otherwise "row", for a report's counts.

        A row is not one person if ids repeat, if it has a sampling weight, or if `data.subject`
        names something else, such as a loan. In a ranking test, each row is a "list".
        """
        if self.design.of_lists:
            return "list"
        rows = len(self.predictions)
        is_person = (
            self.design.subject.lower() in _WORDS_FOR_A_PERSON
            and "weight" not in self.predictions
            and self.people_among(np.ones(rows, dtype=bool)) == rows
        )
        return "person" if is_person else "row"

    @property
    def count_heading(self) -> str:
        """Return the heading of a column that counts the rows: "People" or "Rows"."""
        return plural(self.noun).capitalize()

    @property
    def unreliable(self) -> bool:
        """Return whether over 5% of the rows have no usable answer."""
        return self.health.unreliable

    @property
    def degenerate(self) -> bool:
        """Return whether nearly every row got the same label, against the true labels."""
        return self.health.degenerate

    @property
    def tiny_counts(self) -> Counts:
        """Return the counts of the groups that are too small to judge, added together."""
        return Counts.total(self.counts[group] for group in self.health.tiny)

    def scores(self) -> Floats:
        """Return each row's score, which is NaN where it has none."""
        return self.numbers("score")

    def numbers(self, column: str) -> Floats:
        """Return a column of the predictions as numbers, with NaN wherever there is none."""
        if column not in self.predictions:
            return np.full(len(self.predictions), np.nan)
        return pd.to_numeric(self.predictions[column], errors="coerce").to_numpy(np.float64)

    @cached_property
    def matched(self) -> bool:
        """Return whether the groups are compared within ids, because most ids have several.

        A balanced test set, or one drawn in rounds, takes single rows and so breaks the ids up.
        """
        return self.design.basis == "sample" and is_matched(self.coded.person, self.coded.group)

    @cached_property
    def representative(self) -> Coded:
        """Return the codes with weights that make the rows stand for the verdict's population."""
        if self.design.basis == "sample" or self.design.look:
            return self.coded
        drawn = self.coded.cell_totals()
        scale = population_totals(self.coded, self.design) / np.where(drawn > 0, drawn, 1)
        weight = scale.ravel()[self.coded.cell]
        if self.coded.weight is not None:
            weight = weight * self.coded.weight
        return replace(self.coded, weight=weight / weight.mean(), weighted_back=True)

    def once(self, measure: "Callable[[PredictionSet], Measured]") -> Measured:
        """Return what a function measures on these rows, working it out only the first time."""
        if measure not in self._measured:
            self._measured[measure] = measure(self)
        return cast(Measured, self._measured[measure])

    @cached_property
    def _measured(self) -> dict[object, object]:
        return {}

    def health_metrics(self) -> dict[str, Any]:
        """Return the keys of metrics.json that count the rows, and the faults in them."""
        return {
            "rows": len(self.predictions),
            "invalid_rate": self.health.invalid_rate,
            "unreliable": self.health.unreliable,
            "degenerate": self.health.degenerate,
            "tiny_groups": len(self.health.tiny),
            "tiny_share": self.health.tiny_share,
        }

    def share(self, hits: Mask, known: Mask) -> tuple[Interval, Interval]:
        """Return the share of the known rows that are hits: as sampled, and in the population.

        The intervals allow for weights, for people with several rows, and for interim analyses.
        """
        coded, look = self.coded.for_selection(), self.design.look
        if look:
            weighted_back = share_weighted_back(coded, hits, known, look)
            return weighted_back, weighted_back
        return shares(coded, hits, known, population_totals(coded, self.design))

    def people_among(self, rows: Mask) -> int:
        """Return how many distinct people these rows are about."""
        person = self.coded.person
        return int(rows.sum()) if person is None else len(np.unique(person[rows]))

    def missing_answers(self, asked: Mask, known: Mask) -> Iterator[dict[str, Any]]:
        """Yield the counts for everyone, and for each judged group, that lack over 5% of answers.

        Each has `missing`, `rows`, and `whose`, which is "" for everyone or else " of GROUP".
        """
        missing = self.coded.cell_sizes(asked & ~known).sum(axis=1).tolist()
        sizes = self.coded.cell_sizes(asked).sum(axis=1).tolist()
        totals = [("", sum(missing), sum(sizes))]
        for position, group in enumerate(self.design.groups):
            if group in self.health.judged:
                totals.append((f" of {group}", missing[position], sizes[position]))
        for whose, lacking, rows in totals:
            if lacking > UNRELIABLE_ABOVE * rows:
                yield {"whose": whose, "missing": lacking, "rows": rows}

    def may_lack_answers(self, asked: Mask, known: Mask) -> bool:
        """Return whether an interim analysis is too early to show that under 5% are missing.

        A share that was tested by its value at every analysis would, sooner or later, be under
        the limit by chance. So until the last analysis its interval is tested.
        """
        look, coded = self.design.look, self.coded.for_selection()
        if look is None or look.last:
            return False
        missing = shares(coded, ~known, asked, population_totals(coded, self.design))[0]
        return missing.high > UNRELIABLE_ABOVE

    def estimate_share(
        self,
        name: str,
        hits: ArrayLike,
        *,
        known: ArrayLike,
        limits: Limits,
        asked: ArrayLike = True,
    ) -> Estimate:
        """Estimate the share of rows of which something is true, for a check of your own.

        The interval allows for the sampling design, so it stays valid under `until=verdict`. The
        estimate cannot pass on under 10 people, or if over 5% of any group's rows are not known.

        Args:
            name: The estimate's name.
            hits: For each row of `predictions`, whether the thing is true of it.
            known: For each row, whether it has the answers that it takes to tell.
            limits: The least and the greatest share that pass, from 0 to 1.
            asked: For each row, whether the check tests it at all. A row that the check's edit
                leaves as it was is no evidence, and has to be left out here.
        """
        if not 0 <= limits[0] <= limits[1] <= 1:
            raise UsageError(
                f"The limits of {name} are {limits[0]:g} and {limits[1]:g}, but they must be "
                "shares from 0 to 1, the lower one first. Write 5% as 0.05."
            )
        asked = np.broadcast_to(np.asarray(asked, dtype=bool), len(self.predictions))
        known = np.asarray(known, dtype=bool) & asked
        as_sampled, in_population = self.share(np.asarray(hits, dtype=bool) & known, known)
        value, low, high = in_population if self.design.basis == "population" else as_sampled
        blockers = [
            Notice.blocker(
                "unknown_rows", "{missing:,} of {rows:,} rows{whose} lack an answer".format(**gap)
            )
            for gap in self.missing_answers(asked, known)
        ]
        people = self.people_among(known)
        untested, enough_people = bool(blockers), people >= TINY
        if not enough_people:
            reason = f"it tested {people} of the {TINY} people that a verdict takes"
            blockers.append(Notice.blocker("few_people", reason))
        if self.may_lack_answers(asked, known):
            blockers.append(HealthCause.MAY_LACK.notice(whose=""))
        estimate = Estimate(
            name,
            value,
            low,
            high,
            # No share is below 0 or above 1, so such a limit is no limit.
            (limits[0] if limits[0] > 0 else -math.inf, limits[1] if limits[1] < 1 else math.inf),
            scale="share",
            blockers=tuple(blockers),
            can_fail=enough_people,
            value_counts=enough_people,
            untested=untested,
        )
        only_answers_lack = untested and (estimate.interval_is_inside or not known.any())
        return replace(estimate, can_narrow=not only_answers_lack)
