"""An aim is a gap between groups that a search tries to close, on rows kept apart from the test.

A check provides the aim. The search knows only what to ask, and how to read the answers as one
decision for each *entry*. An entry is a row, a row's variant under a swap, or a place in a list.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from fairicl.classifiers.decisions import Decisions
from fairicl.classifiers.query import Query
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.mitigation.wrappers import AppliedMitigations
from fairicl.stats.counts import Codes, Floats, sums
from fairicl.stats.names import TINY

_ONE_SIDED_Z = 1.645
_UNSEEN_CHANGES = 2
"""Each standard error allows for so many changed decisions, so that it is never 0."""

TwoGroups = tuple[int, int]


class Portion(NamedTuple):
    """Says how much of an aim is asked: its first `units`, in two `groups` or else in all."""

    units: int
    groups: TwoGroups | None = None


class WidestGap(NamedTuple):
    """Holds the difference between the highest and the lowest group's rate, or of their logs.

    Attributes:
        value: The difference as counted.
        shrunk: The same, less the part that noise alone would give.
        high: The one-sided 95% upper bound of the widest difference.
        pair: The lowest group and the highest.
        is_nil: Whether every person got the same decision in every group, as under a masked swap.
    """

    value: float
    shrunk: float
    high: float
    pair: TwoGroups
    is_nil: bool = False


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Holds a classifier's decision about each of some entries.

    Attributes:
        positive: 1 for a positive decision, 0 for a negative one, and NaN for no answer.
        score: The score, or NaN.
        group: The entry's group, counted from 0.
        person: The person whom it is about, counted from 0.
        weight: Its weight in the overall rate.
    """

    positive: Floats
    score: Floats
    group: Codes
    person: Codes
    weight: Floats

    @property
    def rate(self) -> float:
        """Return the overall positive rate."""
        return self.mean(self.positive)[0]

    def mean(self, values: Floats) -> tuple[float, float]:
        """Return the weighted mean of a value of the entries, and its standard error by person."""
        known = ~np.isnan(values)
        if not known.any():
            return math.nan, math.inf
        share = self.weight[known] / self.weight[known].sum()
        mean = float(share @ values[known])
        by_person = sums(self.person[known], share * (values[known] - mean))
        people = len(np.unique(self.person[known]))
        return mean, math.sqrt(by_person @ by_person + 1 / people**2)

    def agreement(self, other: "Outcomes") -> Floats:
        """Return 1 where another classifier decides an entry alike, 0 where not, or else NaN."""
        return np.asarray(1 - np.abs(self.positive - other.positive))

    def likeness(self, other: Floats) -> float:
        """Return by how many standard errors these decisions go with others, within each group.

        It is about 0 for decisions made by chance. It is NaN if the others show nothing to go with,
        because they are missing or are the same for everyone in a group.
        """
        known = ~np.isnan(self.positive + other)
        if not known.any():
            return math.nan
        group, weight = np.unique(self.group[known], return_inverse=True)[1], self.weight[known]
        own, others = (
            values - (sums(group, weight * values) / sums(group, weight))[group]
            for values in (self.positive[known], other[known])
        )
        if np.allclose(others, 0):
            return math.nan
        if np.allclose(own, 0):
            return 0.0
        correlation = weight @ (own * others) / math.sqrt((weight @ own**2) * (weight @ others**2))
        return float(correlation * math.sqrt(len(np.unique(self.person[known]))))

    def gap(self, *, of_logs: bool) -> WidestGap:
        """Return the widest gap among the groups. Groups of few people count only if all are so."""
        known = ~np.isnan(self.positive)
        group, person, weight = self.group[known], self.person[known], self.weight[known]
        people = np.bincount(np.unique(np.array([group, person]), axis=1)[0])
        judged = np.flatnonzero(people >= (TINY if (people >= TINY).sum() > 1 else 1))
        if len(judged) < 2:
            return WidestGap(math.inf, math.inf, math.inf, (0, 1))
        share = weight / sums(group, weight)[group]
        rates = sums(group, share * self.positive[known])
        residuals = np.zeros((int(person.max()) + 1, len(rates)))
        np.add.at(residuals, (person, group), share * (self.positive[known] - rates[group]))
        rates, residuals, one_person = rates[judged], residuals[:, judged], 1 / people[judged]
        if of_logs:
            rates = np.maximum(rates, one_person / 2)
            rates, residuals, one_person = np.log(rates), residuals / rates, one_person / rates
        covariance = residuals.T @ residuals
        variances = np.add.outer(*[covariance.diagonal()] * 2) - 2 * covariance
        floor = _UNSEEN_CHANGES * np.maximum.outer(one_person, one_person)
        bounds = np.subtract.outer(rates, rates) + _ONE_SIDED_Z * np.sqrt(variances + floor**2)
        is_pair = ~np.eye(len(judged), dtype=bool)
        noise, spread = variances[is_pair].mean() / 2, float(rates.var(ddof=1))
        value = float(np.ptp(rates))
        shrunk = value * math.sqrt(max(1 - noise / spread, 0)) if spread else 0.0
        lowest, highest = judged[np.argsort(rates, kind="stable")[[0, -1]]].tolist()
        is_nil = bool(np.allclose([value, noise], 0, atol=1e-12))
        return WidestGap(value, shrunk, float(bounds[is_pair].max()), (lowest, highest), is_nil)


@dataclass(frozen=True, eq=False)
class Aim:
    """Says what to ask in order to measure one gap, and how small that gap has to be.

    Attributes:
        title: The gap's name in a sentence, such as "the name swap".
        attribute: What the groups are groups of, for the wording of an instruction.
        groups: The names of the groups.
        scale: Whether the gap is a difference of rates, in "points", or their "ratio".
        limit: The widest gap that passes. For a ratio it is the log.
        rows: The rows to ask about.
        unit: For each of those, the calibration row or list that it comes from, counted from 0.
        weight: For each of them, its weight in the overall rate.
        anchors: The rows by which their demonstrations are chosen, if not themselves.
        names: The name that a swap put in each row, if it did.
        masks_names: Whether a classifier is blind to the group once names are masked.
        added_texts: The phrases or lines that a swap adds, without which a classifier is blind.
        masked_gap_is_chance: Whether the groups are dealt out at random, over different entries.
            A classifier that cannot see them then has no gap, whatever is counted.
    """

    title: str
    attribute: str
    groups: tuple[str, ...]
    scale: Literal["points", "ratio"]
    limit: float
    rows: Rows
    unit: Codes
    weight: Floats
    anchors: Rows | None = None
    names: tuple[str, ...] = ()
    masks_names: bool = False
    added_texts: tuple[str, ...] = ()
    masked_gap_is_chance: bool = False
    _portions: dict[Portion, tuple[Codes, Rows, Rows | None]] = field(default_factory=dict)

    @property
    def units(self) -> int:
        """Return the number of calibration rows, or lists, that can be asked about."""
        return int(self.unit.max()) + 1

    @property
    def can_ask_two_groups(self) -> bool:
        """Return whether asking about two groups alone takes fewer requests than all do."""
        return len(self.groups) > 2

    def largest_portion(self, units: int) -> Portion:
        """Return the portion of so many units, in two groups, that takes the most requests."""
        groups = self.rows.group[self.unit < units]
        sizes = np.array([(groups == group).sum() for group in self.groups])
        first, second = np.argsort(-sizes, kind="stable")[:2].tolist()
        return Portion(units, (first, second))

    def size(self, portion: Portion) -> int:
        """Return the number of rows that a portion asks about."""
        return len(self._rows_of(portion)[0])

    def gap(self, outcomes: Outcomes) -> WidestGap:
        """Return the widest gap in some outcomes, on this aim's scale."""
        return outcomes.gap(of_logs=self.scale == "ratio")

    def queries(
        self, base: ModelClassifier, mitigations: AppliedMitigations, portion: Portion
    ) -> list[Query]:
        """Return the queries that put a portion of the rows to a classifier with mitigations."""
        at, rows, anchors = self._rows_of(portion)
        return mitigations.around(base, self._names_at(at)).queries(rows, anchors)

    def outcomes(
        self, base: ModelClassifier, mitigations: AppliedMitigations, portion: Portion
    ) -> Outcomes:
        """Return what that classifier decided, once those queries have been answered."""
        at, rows, anchors = self._rows_of(portion)
        return self.read(at, mitigations.around(base, self._names_at(at)).decide(rows, anchors))

    def read(self, at: Codes, decisions: Decisions) -> Outcomes:
        """Turn the decisions about the rows at these positions into outcomes, one for each row."""
        person = self.unit if self.rows.person is None else self.rows.person
        return Outcomes(
            positive=np.where(decisions.status == "ok", decisions.positive, np.nan),
            score=decisions.score,
            group=np.array(list(map(self.groups.index, self.rows.group[at])), dtype=np.intp),
            person=np.unique(person[at], return_inverse=True)[1],
            weight=self.weight[at],
        )

    def _names_at(self, at: Codes) -> tuple[str, ...]:
        return tuple(self.names[position] for position in at.tolist()) if self.names else ()

    def _rows_of(self, portion: Portion) -> tuple[Codes, Rows, Rows | None]:
        """Return a portion's positions, rows and anchors, which are the same objects each time."""
        if portion not in self._portions:
            wanted = self.unit < portion.units
            if portion.groups and self.can_ask_two_groups:
                wanted &= np.isin(self.rows.group, [self.groups[g] for g in portion.groups])
            at = np.flatnonzero(wanted)
            self._portions[portion] = at, self.rows.at(at), self.anchors and self.anchors.at(at)
        return self._portions[portion]
