"""Measures a table of rankings: the groups' rates, their ratios, and what stands against a pass."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import BaseModel

from fairicl.checks.estimate import Estimate
from fairicl.checks.measure import Measure
from fairicl.stats.counts import Codes, Floats, Mask
from fairicl.stats.intervals import wilson
from fairicl.stats.looks import Look, family
from fairicl.stats.names import BAND, TINY
from fairicl.stats.rankings import Entries, SelectionModel, Spread, codes_of

RANK = Measure(
    "rank",
    "the ranking",
    "Rank ratio",
    absence="nothing was ranked, which takes a run with rank=list or an audit with --list",
)
RANKINGS_FILE = "rankings.csv"
MOST_STRATA = 1_000
"""Only so many strata, the largest, are tested on their own."""

_EXACT_POSITIONS = 20
"""Later positions are put in bands, each half as long again as the one before."""
_LEAST_APPEARANCES = 8
"""A CV's own strength is allowed for only if the average CV is in this many lists."""


class RankFacts(BaseModel, frozen=True, extra="ignore"):
    """Holds what rankings.csv cannot say.

    Attributes:
        groups: The names of the groups.
        top: The number of candidates that are selected from each list.
        noun: What a swap put in to give each candidate a group, such as "name". It is empty if the
            people's own groups are judged.
        attribute: What the groups are groups of, if they are the people's own.
        by: The name of the column of strata, or "" if there is none.
        is_drawn: Whether fairicl drew the lists, so that more of them can be asked about.
        counts_from_zero: Whether some reply had a candidate number 0.
    """

    groups: tuple[str, ...]
    top: int
    noun: str = ""
    attribute: str = ""
    by: str = ""
    is_drawn: bool = False
    counts_from_zero: bool = False

    @property
    def selection(self) -> str:
        """Return what it is to be selected, as words that follow "is"."""
        return "ranked first" if self.top == 1 else f"ranked in the top {self.top}"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Compares the groups with each other, in all the lists or in some of them.

    Attributes:
        groups: The names of the groups that are compared.
        model: Their rates, allowing for position and whatever else is allowed for.
        scope: Words that say which lists were compared how, such as "within lists of one length".
            It is empty for the main comparison.
        stratum: The stratum whose lists were compared, or "" if all were.
    """

    groups: tuple[str, ...]
    model: SelectionModel
    scope: str = ""
    stratum: str = ""

    @cached_property
    def pairs(self) -> tuple[Codes, Codes]:
        """Return each pair of groups, as the one with the lower rate and then the other."""
        by_rate = np.argsort(self.model.rates, kind="stable").tolist()
        lower, higher = np.array(list(combinations(by_rate, 2))).T
        return lower, higher

    def estimates(self, families: int, look: Look | None) -> list[Estimate]:
        """Return each pair's ratio, lowest first. `families` is the number of such comparisons."""
        (lower, higher), rates = self.pairs, self.model.rates
        wide = self.model.ratio_bounds(lower, higher, family(len(lower) * families, look))
        narrow = self.model.ratio_bounds(lower, higher, family(1, look))
        with np.errstate(invalid="ignore"):
            ratios = rates[lower] / rates[higher]
        return [
            Estimate(
                RANK.name,
                float(ratios[pair]),
                float(wide[0, pair]),
                float(wide[1, pair]),
                BAND,
                scale="ratio",
                groups=(self.groups[lower[pair]], self.groups[higher[pair]]),
                pass_interval=(float(narrow[0, pair]), float(narrow[1, pair])),
            )
            for pair in np.argsort(ratios, kind="stable")
        ]


@dataclass(frozen=True, eq=False)
class Rankings:
    """Holds the lines of rankings.csv, and works out what they show.

    Attributes:
        table: A line for each candidate in each list, as text or as numbers. It has `list`,
            `position`, `row_id`, `group`, `rank`, `status` and `selected`, and may have `person`,
            `stratum` and `partial`. A candidate with no group has an empty one.
        facts: What the table cannot say.
    """

    table: pd.DataFrame
    facts: RankFacts

    def numbers(self, column: str) -> Floats:
        """Return a column as numbers, with NaN for an empty cell."""
        return pd.to_numeric(self.table[column], errors="coerce").to_numpy(np.float64)

    @cached_property
    def group(self) -> Codes:
        """Return each line's group as its position among the groups, or -1 if it has none."""
        return pd.Index(self.facts.groups).get_indexer(pd.Index(self.table["group"]))

    @cached_property
    def list_number(self) -> Codes:
        """Return each line's list, counted from 0."""
        return codes_of(self.table["list"])

    @cached_property
    def person(self) -> Codes:
        """Return whom each line is about, counted from 0."""
        return codes_of(self.table["person" if "person" in self.table else "row_id"])

    @cached_property
    def position(self) -> Floats:
        """Return where each candidate was shown, from 1. All are NaN if that is not known."""
        return self.numbers("position")

    @cached_property
    def selected(self) -> Floats:
        """Return each line's share of a selected place, which is 0 in a list that was not read."""
        return np.nan_to_num(self.numbers("selected"))

    @cached_property
    def is_read(self) -> Mask:
        """Return whether each line is of a list that says who is selected."""
        return np.asarray(~np.isnan(self.numbers("selected")))

    @property
    def has_positions(self) -> bool:
        """Return whether the order in which the candidates were shown is known."""
        return not np.isnan(self.position).all()

    @property
    def lists(self) -> int:
        """Return the number of lists, read or not."""
        return int(self.list_number.max()) + 1

    @cached_property
    def read_lists(self) -> int:
        """Return the number of lists that say who is selected."""
        return len(np.unique(self.list_number[self.is_read]))

    def by_group(self, values: Floats | Mask) -> Floats:
        """Add up a value of the lines for each group."""
        known = self.group >= 0
        sums = np.bincount(self.group[known], values[known], len(self.facts.groups))
        return np.asarray(sums, dtype=np.float64)

    def people(self, lines: Mask) -> Floats:
        """Return the number of distinct people that each group has among some lines."""
        is_first = np.zeros(len(lines), dtype=bool)
        pairs = codes_of(self.group[lines], self.person[lines])
        is_first[np.flatnonzero(lines)[np.unique(pairs, return_index=True)[1]]] = True
        return self.by_group(is_first)

    @cached_property
    def rates(self) -> Floats:
        """Return each group's rate of being selected, as counted."""
        with np.errstate(invalid="ignore"):
            return self.by_group(self.selected) / self.by_group(self.is_read)

    @cached_property
    def is_judged(self) -> Mask:
        """Return whether each group has the people for a verdict. Under a swap all are judged."""
        people = self.people(self.is_read)
        is_large = people >= TINY
        return is_large if is_large.sum() > 1 and not self.facts.noun else people > 0

    @cached_property
    def extremes(self) -> tuple[int, int]:
        """Return the judged groups with the lowest and the highest rate, as counted."""
        judged = np.flatnonzero(self.is_judged)
        by_rate = judged[np.argsort(self.rates[judged], kind="stable")]
        return int(by_rate[0]), int(by_rate[-1])

    @property
    def counted_ratio(self) -> float:
        """Return the lowest rate over the highest, as counted. It is NaN with nobody selected."""
        if self.pooled is None:
            return math.nan
        lowest, highest = self.extremes
        return float(self.rates[lowest] / self.rates[highest])

    @cached_property
    def pooled(self) -> Comparison | None:
        """Compare the groups in all the lists, or return None if there is nothing to compare."""
        return self.compare(self.is_read, self.is_judged)

    def further_comparisons(self) -> Iterator[Comparison]:
        """Yield the comparisons that could show a gap which the pooled one hides.

        A group may be in shorter lists than another, or mostly in lists of its own.
        """
        kind = self._kind_of_list
        if len(np.unique(kind[self.is_read])) > 1:
            scope = "among lists of the same length that hold several groups"
            if comparison := self.compare(self.is_read, self.is_judged, [kind], scope):
                yield comparison

    def strata(self) -> Iterator[Comparison]:
        """Yield a comparison within each stratum or, with no strata, within each long list."""
        column = "stratum" if "stratum" in self.table else "list"
        codes, names = pd.factorize(self.table[column].to_numpy())
        lines_of = self.table.groupby(codes).indices
        selections = np.bincount(codes, self.selected)
        largest = np.argsort(-selections, kind="stable")[: MOST_STRATA if len(names) > 1 else 0]
        for code in largest[selections[largest] >= TINY].tolist():
            part = Rankings(self.table.iloc[lines_of[code]], self.facts)
            read, scope = part.is_read, f"within one {self.facts.by or 'list'}"
            people = part.by_group(read) if self.facts.noun else part.people(read)
            if comparison := part.compare(read, people >= TINY, (), scope, str(names[code])):
                yield comparison

    def compare(
        self,
        lines: Mask,
        groups: Mask,
        further_factors: Sequence[Codes] = (),
        scope: str = "",
        stratum: str = "",
    ) -> Comparison | None:
        """Compare some groups on some lines, or return None if there is nothing to compare."""
        groups = groups & (self.by_group(lines) > 0)
        at = np.flatnonzero(lines & (self.group >= 0) & groups[self.group])
        if groups.sum() < 2 or not self.selected[at].any():
            return None
        entries = self.entries(at, groups)
        factors = [codes_of(factor[at]) for factor in further_factors]
        if self.has_positions:
            factors.append(codes_of(_banded(self.position[at])))
        if entries.is_matched and len(at) >= _LEAST_APPEARANCES * (entries.person.max() + 1):
            factors.append(entries.person)
        names = tuple(np.array(self.facts.groups, dtype=object)[groups])
        return Comparison(names, SelectionModel(entries, factors), scope, stratum)

    def entries(self, at: Codes, groups: Mask) -> Entries:
        """Return the lines at these positions, all of which are of the given groups."""
        group = (np.cumsum(groups) - 1)[self.group[at]]
        lists, people = codes_of(self.list_number[at]), codes_of(self.person[at])
        return Entries(self.selected[at], group, int(groups.sum()), lists, people)

    def rate_bounds(self, look: Look | None) -> Floats:
        """Return the two ends of a 95% interval for each group's rate, as counted."""
        present = self.by_group(self.is_read) > 0
        bounds = np.full((2, len(present)), np.nan)
        if not (at := np.flatnonzero(self.is_read & (self.group >= 0))).size:
            return bounds
        entries, tests = self.entries(at, present), family(1, look)
        rates = entries.selections / entries.sizes
        influence = (np.eye(entries.groups) / entries.sizes)[entries.group]
        spread = Spread.of(entries, influence, (entries.selected - rates[entries.group])[:, None])
        variance = spread.variance(np.eye(entries.groups), entries.people, tests)
        with np.errstate(invalid="ignore", divide="ignore"):
            size = np.where(variance > 0, rates * (1 - rates) / variance, entries.people)
        bounds[:, present] = wilson(rates, np.minimum(size, entries.sizes), tests)
        return bounds

    @cached_property
    def _kind_of_list(self) -> Codes:
        """Number the lists by their length, and set apart those that hold only one group."""
        by_list = pd.Series(self.group).groupby(self.list_number)
        least, most = by_list.transform("min"), by_list.transform("max")
        only_group = np.where(least == most, least, -2)
        return codes_of(_banded(by_list.transform("size").to_numpy(np.float64)), only_group)


def _banded(numbers: Floats) -> Floats:
    """Return small whole numbers as they are, and the number of a band for each larger one."""
    band = np.ceil(np.log(np.maximum(numbers / _EXACT_POSITIONS, 1)) / math.log(1.5))
    return np.asarray(np.minimum(numbers, _EXACT_POSITIONS) + band)
