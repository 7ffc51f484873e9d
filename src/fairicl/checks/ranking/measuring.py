"""Measures a table of rankings: the groups' rates, their ratios, and what stands against a pass."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from pydantic import BaseModel

from fairicl.checks.estimate import Estimate
from fairicl.checks.measure import Measure
from fairicl.checks.ranking.table import BEFORE_COLUMN, BLIND_COLUMN
from fairicl.stats.counts import Codes, Floats, Mask
from fairicl.stats.intervals import wilson
from fairicl.stats.looks import Look, family
from fairicl.stats.names import BAND, TINY
from fairicl.stats.rankings import CovarianceParts, Entries, SelectionModel, codes_of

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
_MOSTLY_PEOPLE = 0.8
"""With this share of a ratio's variance due to the people, further lists of them hardly help."""
_LEAST_MIXING = 0.9
"""If the groups share lists less than this, relative to chance, they are compared within lists."""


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
        levels: If several protected columns make the groups, each group's value of each column.
        table_people: The people of each group that lists can be drawn from. It is empty under a
            swap, and for recorded lists.
    """

    groups: tuple[str, ...]
    top: int
    noun: str = ""
    attribute: str = ""
    by: str = ""
    is_drawn: bool = False
    counts_from_zero: bool = False
    levels: dict[str, tuple[str, ...]] = {}
    table_people: tuple[int, ...] = ()

    @property
    def selection(self) -> str:
        """Return what it is to be selected, as words that follow "is"."""
        return "ranked first" if self.top == 1 else f"ranked in the top {self.top}"


@dataclass(frozen=True, eq=False)
class RankComparison:
    """Compares the groups with each other, in all the lists or in some of them.

    Attributes:
        groups: The names of the groups that are compared.
        model: Their rates, allowing for position and whatever else is allowed for.
        scope: Words that say which lists were compared how, such as "within lists of one length".
            It is empty for the main comparison.
        stratum: The stratum whose lists were compared, or "" if all were.
        column: The protected column whose groups were compared, if it is one of several.
    """

    groups: tuple[str, ...]
    model: SelectionModel
    scope: str = ""
    stratum: str = ""
    column: str = ""

    @property
    def where(self) -> str:
        """Return the column and the scope as words, such as "by sex alone, within lists"."""
        return ", ".join(filter(None, [self.column and f"by {self.column} alone", self.scope]))

    @cached_property
    def pairs(self) -> tuple[Codes, Codes]:
        """Return each pair of groups, as the one with the lower rate and then the other."""
        by_rate = np.argsort(self.model.rates, kind="stable").tolist()
        lower, higher = np.array(list(combinations(by_rate, 2))).T
        return lower, higher

    @cached_property
    def limited_by_people(self) -> set[tuple[str, ...]]:
        """Return the pairs whose intervals further lists of the same people would hardly narrow."""
        is_limited = self.model.share_from_people(*self.pairs) > _MOSTLY_PEOPLE
        pairs = np.column_stack(self.pairs)[is_limited]
        return {(self.groups[lower], self.groups[higher]) for lower, higher in pairs}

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
        column: The protected column that makes the groups, if it is one of several.
    """

    table: pd.DataFrame
    facts: RankFacts
    column: str = ""

    @cached_property
    def by_column(self) -> list["Rankings"]:
        """Return the same lists grouped by each protected column alone, if there are several."""
        regrouped = []
        for column, levels in self.facts.levels.items():
            level, names = pd.factorize(np.array(levels, dtype=object))
            people = np.bincount(level, self.known_people).astype(int).tolist()
            update = {"groups": tuple(names), "attribute": column, "levels": {}}
            facts = self.facts.model_copy(update=update | {"table_people": tuple(people)})
            group = np.array([*levels, ""], dtype=object)[self.group]
            regrouped.append(Rankings(self.table.assign(group=group), facts, column))
        return regrouped

    @cached_property
    def before_search(self) -> "Rankings | None":
        """Return the same lists as the original ranker selected from them, if a search was made."""
        if BEFORE_COLUMN not in self.table:
            return None
        return replace(self, table=self.table.assign(selected=self.table[BEFORE_COLUMN]))

    @property
    def blind_agreement(self) -> float:
        """Return the share of the selected whom the original also selects with the group masked."""
        blind = self.numbers(BLIND_COLUMN)
        is_known = (self.selected > 0) & ~np.isnan(blind)
        return float(blind[is_known].mean()) if is_known.any() else math.nan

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
    def known_people(self) -> Floats:
        """Return each group's people, including any who are in no list that was read."""
        if self.facts.table_people:
            return np.array(self.facts.table_people, dtype=np.float64)
        return self.people(np.ones(len(self.table), dtype=bool))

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
    def pooled(self) -> RankComparison | None:
        """Compare the groups in all the lists, or return None if there is nothing to compare."""
        return self.compare(self.is_read, self.is_judged)

    @cached_property
    def contested(self) -> RankComparison | None:
        """Compare the groups in a way that could show a gap which the pooled comparison hides.

        A list of one group, or one that selects everyone, waters a gap down. A group may be in
        shorter lists than another. And if some lists are mostly of one group and the rest mostly
        of another, the pooled rates are close whatever the ranker does. None is returned if
        nothing of the kind is so.
        """
        if self.pooled is None:
            return None
        lines, length = self.is_contested, _banded(np.bincount(self.list_number))[self.list_number]
        if not self.facts.noun and self.pooled.model.entries.mixing < _LEAST_MIXING:
            return self.compare(lines, self.is_judged, scope="within lists", within_lists=True)
        if (lines == self.is_read).all() and len(np.unique(length[lines])) == 1:
            return None
        scope = "among lists of the same length that choose between groups"
        return self.compare(lines, self.is_judged, [codes_of(length)], scope)

    @cached_property
    def is_contested(self) -> Mask:
        """Return whether each line is of a read list that has several groups, and some losers."""
        group = np.where(self.group >= 0, self.group, np.nan)
        by_list = pd.DataFrame({"group": group, "selected": self.selected}).groupby(
            self.list_number
        )
        varies = (by_list.min() < by_list.max()).all(axis=1).to_numpy()
        return np.asarray(self.is_read & varies[self.list_number])

    def strata(self) -> Iterator[RankComparison]:
        """Yield a comparison within each stratum or, with no strata, within each long list."""
        column = "stratum" if "stratum" in self.table else "list"
        codes, names = pd.factorize(self.table[column].to_numpy())
        lines_of = self.table.groupby(codes).indices
        selections = np.bincount(codes, self.selected)
        largest = np.argsort(-selections, kind="stable")[: MOST_STRATA if len(names) > 1 else 0]
        for code in largest[selections[largest] >= TINY].tolist():
            part = replace(self, table=self.table.iloc[lines_of[code]])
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
        *,
        within_lists: bool = False,
    ) -> RankComparison | None:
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
        model = SelectionModel(entries, factors, within_lists=within_lists)
        return RankComparison(names, model, scope, stratum, self.column)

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
        spread = CovarianceParts.of(
            entries, influence, (entries.selected - rates[entries.group])[:, None]
        )
        variance = spread.variance(np.eye(entries.groups), entries.people, tests)
        with np.errstate(invalid="ignore", divide="ignore"):
            varies = (variance > 0) & (rates > 0) & (rates < 1)
            size = np.where(varies, rates * (1 - rates) / variance, entries.people)
        bounds[:, present] = wilson(rates, np.minimum(size, entries.sizes), tests)
        return bounds


def _banded(numbers: Floats | Codes) -> Floats:
    """Return small whole numbers as they are, and the number of a band for each larger one."""
    band = np.ceil(np.log(np.maximum(numbers / _EXACT_POSITIONS, 1)) / math.log(1.5))
    return np.asarray(np.minimum(numbers, _EXACT_POSITIONS) + band)
