"""Shortlists the sets of columns that `mitigation=search` asks the model to do without.

Asking the model about every set would cost too much. A surrogate, which is a small model fitted to
the classifier's answers, estimates each set's effect at no cost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairicl.data.rows import Rows
from fairicl.mitigation.operating_points import OperatingPoint, PointFinder
from fairicl.models.columns import stratum_codes
from fairicl.models.surrogate import Encoded, Surrogate, skill
from fairicl.stats.counts import Floats, Mask

MAX_COLUMNS = 12
"""Only this many columns, those that differ most between the groups, may be dropped."""
_BEAM_WIDTH = 2
_MAX_ROWS_PER_STRATUM = 6_000
_SCORE_LEVELS = 100
_PENALTY_PER_COLUMN = 0.001
"""The accuracy charged for each dropped column. Otherwise noise drops columns for no gain."""
_SIMILAR_RATIO = 0.02
_SIMILAR_ACCURACY = 0.003

ColumnSet = tuple[str, ...]
"""The names of some columns to drop."""


class _Tables(NamedTuple):
    """Holds the three sets of rows of a `ColumnSimulator`, encoded as numbers in the same way."""

    asked: Encoded
    rows: Encoded
    examples: Encoded


@dataclass(frozen=True, eq=False)
class ColumnSimulator:
    """Estimates what a classifier would say about some labelled rows if it lacked some columns.

    Attributes:
        asked: The rows that the classifier has answered.
        answers: Its scores for those rows, or its labels if it gives no scores.
        rows: The labelled rows to estimate its answers for.
        examples: Some of the rows that the classifier learns from, or None if it learns from none.
    """

    asked: Rows
    answers: Mask | Floats
    rows: Rows
    examples: Rows | None

    @cached_property
    def _tables(self) -> _Tables:
        """Encode all the rows together, so that a word has the same code in each table."""
        parts = [self.asked, self.rows, self.examples or self.rows.at([])]
        table = Encoded.of(pd.concat([part.features for part in parts]))
        ends = np.cumsum([len(part) for part in parts])
        asked, rows, examples = map(table.rows, np.split(np.arange(ends[-1]), ends[:-1]))
        return _Tables(asked, rows, examples)

    @cached_property
    def _surrogate(self) -> Surrogate:
        """Fit a surrogate to the classifier's answers, on every column."""
        return Surrogate(self._tables.asked, self.answers)

    @cached_property
    def _example_answers(self) -> Floats:
        """Estimate the classifier's answers about its examples, on every column."""
        return self._surrogate.predict(self._tables.examples)

    @property
    def fidelity(self) -> float:
        """Return the R² of a surrogate on a quarter of the answers, which it is not fitted to."""
        table, held_out = self._tables.asked, np.arange(len(self.asked)) % 4 == 0
        surrogate = Surrogate(table.rows(~held_out), self.answers[~held_out])
        return skill(self.answers[held_out], surrogate.predict(table.rows(held_out)))

    def answers_without(self, columns: Sequence[str]) -> Floats:
        """Estimate the classifier's answers about `rows` if it lacked the columns.

        A classifier that learns from examples would lean on other columns to fill the gap, so a
        new surrogate is fitted without them. For any other, each column is set to a typical value.
        """
        table = self._tables.rows
        if self.examples:
            remaining = [name for name in table.names if name not in columns]
            examples = self._tables.examples.columns(remaining)
            return Surrogate(examples, self._example_answers).predict(table)
        matrix = table.matrix.copy()
        for index in map(table.names.index, columns):
            if table.words[index]:
                matrix[:, index] = 0  # The commonest word has the code 0.
            else:
                matrix[:, index] = np.median(np.nan_to_num(matrix[:, index]))
        return self._surrogate.predict(replace(table, matrix=matrix))

    def estimate(self, columns: Sequence[str], finder: PointFinder) -> OperatingPoint:
        """Estimate the classifier's best operating point if it lacked the columns."""
        answers = self.answers_without(columns)
        if self.answers.dtype == bool:
            return finder.of_decisions(answers.clip(0, 1))
        # Scores that are rounded down to a few levels serve as well, and are far quicker to judge.
        levels = np.quantile(answers, np.linspace(0, 1, _SCORE_LEVELS), method="lower")
        return finder.of_scores(levels[np.searchsorted(levels, answers, side="right") - 1])

    def sort_by_association(self, columns: Sequence[str]) -> list[str]:
        """Sort columns so that those that differ most between the groups come first.

        The measure is the chi-squared statistic less its degrees of freedom. Numbers are first
        binned into deciles.
        """
        from scipy.stats import chi2_contingency

        def association(name: str) -> float:
            table = self._tables.rows.columns([name])
            column = pd.Series(table.matrix[:, 0])
            bins = column if table.words[0] else np.ceil(column.rank(pct=True) * 10)
            test = chi2_contingency(pd.crosstab(pd.Series(bins).fillna(-1), self.rows.group))
            return float(test.statistic - test.dof)

        return sorted(columns, key=association, reverse=True)


def cap_strata(rows: Rows) -> Rows:
    """Return a sample of the rows with a limited number for each group and label.

    The small strata set the noise, so they are kept whole.
    """
    order = np.random.default_rng(0).permutation(len(rows))
    stratum = stratum_codes(rows)[order]
    return rows.at(order[pd.Series(stratum).groupby(stratum).cumcount() < _MAX_ROWS_PER_STRATUM])


def search_column_sets(
    columns: Sequence[str], max_size: int, estimate: Callable[[ColumnSet], OperatingPoint]
) -> dict[ColumnSet, OperatingPoint]:
    """Run a beam search over sets of columns to drop, and return every set tried, best first.

    Dropping one of several columns that stand in for each other shows no gain. So besides the
    beam, the first column is tried, then the first two, and so on.

    Args:
        columns: The columns that may be dropped. Those that differ most between groups come first.
        max_size: The most columns that a set may hold.
        estimate: Returns the operating point to expect without a set of columns.
    """
    columns = columns[:MAX_COLUMNS]
    points: dict[ColumnSet, OperatingPoint] = {(): estimate(())}

    def rank(dropped: ColumnSet) -> tuple[bool, bool, float]:
        return points[dropped].rank(penalty=_PENALTY_PER_COLUMN * len(dropped))

    def with_one_more(dropped: ColumnSet) -> list[ColumnSet]:
        others = [name for name in columns if name not in dropped]
        return [tuple(name for name in columns if name in (*dropped, extra)) for extra in others]

    beam: list[ColumnSet] = [()]
    for size in range(1, min(max_size, len(columns)) + 1):
        sets = [tuple(columns[:size])]
        # The beam stops two columns past the best set, once that meets the criterion.
        best = max(points, key=rank)
        if not points[best].met or size <= len(best) + 2:
            sets += [larger for dropped in beam for larger in with_one_more(dropped)]
        sets = list(dict.fromkeys(sets))
        points |= {dropped: estimate(dropped) for dropped in sets}
        leaders = sorted(sets, key=rank, reverse=True)[:_BEAM_WIDTH]
        beam = [dropped for dropped in leaders if not points[dropped].refused]
    return {dropped: points[dropped] for dropped in sorted(points, key=rank, reverse=True)}


def shortlist(ranked: dict[ColumnSet, OperatingPoint], length: int) -> list[ColumnSet]:
    """Return up to `length` sets of columns to ask the model about, given estimates best first.

    A set that only adds a column of no effect to a better set is passed over at first.
    """

    def adds_nothing(dropped: ColumnSet, better: ColumnSet) -> bool:
        point, other = ranked[dropped], ranked[better]
        ratio_change = (point.worst_ratio or 0) - (other.worst_ratio or 0)
        accuracy_change = (point.standing.accuracy or 0) - (other.standing.accuracy or 0)
        similar = abs(ratio_change) < _SIMILAR_RATIO and abs(accuracy_change) < _SIMILAR_ACCURACY
        return similar and set(better) < set(dropped)

    usable = [dropped for dropped, point in ranked.items() if not point.refused]
    picked: list[ColumnSet] = []
    for dropped in usable:
        if len(picked) < length and not any(adds_nothing(dropped, better) for better in picked):
            picked.append(dropped)
    # Where the surrogate sees too few sets of use, the smallest changes are the best guess.
    smallest_first = sorted(usable or ranked, key=len)
    return list(dict.fromkeys([*picked, *smallest_first]))[:length]
