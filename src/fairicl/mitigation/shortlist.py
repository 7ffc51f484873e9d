"""Sets of columns that are worth asking the model about, by a surrogate's estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairicl.data.rows import Rows
from fairicl.mitigation.frontier import Frontier, OperatingPoint
from fairicl.models.columns import cells
from fairicl.models.surrogate import Encoded, Surrogate, skill
from fairicl.stats.counts import Floats, Mask

MOST_COLUMNS = 12
BEAM = 2
EXAMPLES = 3_000
_ROWS_IN_A_CELL = 6_000
_STEPS = 100
_PRICE_OF_A_COLUMN = 0.001
"""In accuracy. Otherwise noise drops columns that make no difference."""

Dropped = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Imitation:
    """What the classifier would say of some labelled rows, if it lacked some columns."""

    asked: Rows
    answers: Mask | Floats
    rows: Rows
    examples: Rows | None
    """Some of the rows that it learns from, if it does: other columns then fill a gap."""

    @cached_property
    def _tables(self) -> list[Encoded]:
        parts = [self.asked, self.rows, self.examples or self.rows.at([])]
        table = Encoded.of(pd.concat([part.features for part in parts]))
        ends = np.cumsum(list(map(len, parts)))
        return [table.rows(at) for at in np.split(np.arange(ends[-1]), ends[:-1])]

    @cached_property
    def _whole(self) -> Surrogate:
        return Surrogate(self._tables[0], self.answers)

    @cached_property
    def _taught(self) -> Floats:
        return self._whole.predict(self._tables[2])

    @property
    def fidelity(self) -> float:
        table, held_out = self._tables[0], np.arange(len(self.asked)) % 4 == 0
        surrogate = Surrogate(table.rows(~held_out), self.answers[~held_out])
        return skill(self.answers[held_out], surrogate.predict(table.rows(held_out)))

    def without(self, names: Sequence[str]) -> Floats:
        _, table, examples = self._tables
        if self.examples:
            kept = [name for name in table.names if name not in names]
            return Surrogate(examples.columns(kept), self._taught).predict(table)
        matrix = table.matrix.copy()
        for at in map(table.names.index, names):
            # The commonest word has the code 0.
            matrix[:, at] = 0 if table.words[at] else np.median(np.nan_to_num(matrix[:, at]))
        return self._whole.predict(replace(table, matrix=matrix))

    def estimate(self, names: Sequence[str], frontier: Frontier) -> OperatingPoint:
        said = self.without(names)
        if self.answers.dtype == bool:
            return frontier.of_decisions(said.clip(0, 1))
        # A hundred steps serve as well as one for each row, and are far quicker to judge.
        steps = np.quantile(said, np.linspace(0, 1, _STEPS), method="lower")
        return frontier.of_scores(steps[np.searchsorted(steps, said, side="right") - 1])

    def by_association(self, names: Sequence[str]) -> list[str]:
        """Those that differ most between the groups first, by chi-squared above chance."""
        from scipy.stats import chi2_contingency

        def association(name: str) -> float:
            table = self._tables[1].columns([name])
            column = pd.Series(table.matrix[:, 0])
            bins = column if table.words[0] else np.ceil(column.rank(pct=True) * 10)
            test = chi2_contingency(pd.crosstab(pd.Series(bins).fillna(-1), self.rows.group))
            return float(test.statistic - test.dof)

        return sorted(names, key=association, reverse=True)


def evenly(rows: Rows) -> Rows:
    """At most so many of each group and label, since the small cells set the noise."""
    order = np.random.default_rng(0).permutation(len(rows))
    cell = cells(rows)[order]
    return rows.at(order[pd.Series(cell).groupby(cell).cumcount() < _ROWS_IN_A_CELL])


def search_sets(
    columns: Sequence[str], most: int, estimate: Callable[[Dropped], OperatingPoint]
) -> dict[Dropped, OperatingPoint]:
    """Every set that a beam search tries, of up to `most` columns, best first.

    `columns` start with those that differ most between the groups. Dropping one of several that
    stand in for each other shows no gain, so each run of the first few is tried as well.
    """
    columns = columns[:MOST_COLUMNS]
    found: dict[Dropped, OperatingPoint] = {(): estimate(())}

    def rank(dropped: Dropped) -> tuple[bool, bool, float]:
        usable, met, merit = found[dropped].rank
        return usable, met, merit - _PRICE_OF_A_COLUMN * len(dropped)

    beam: list[Dropped] = [()]
    for size in range(1, min(most, len(columns)) + 1):
        # Two steps past the best that meets the criterion, only the runs are still tried.
        best = max(found, key=rank)
        grown = [] if found[best].met and size > len(best) + 2 else beam
        level = dict.fromkeys(
            [
                tuple(columns[:size]),
                *(
                    tuple(name for name in columns if name in (*dropped, extra))
                    for dropped in grown
                    for extra in columns
                    if extra not in dropped
                ),
            ]
        )
        found |= {dropped: estimate(dropped) for dropped in level}
        ranked = sorted(level, key=rank, reverse=True)[:BEAM]
        beam = [dropped for dropped in ranked if not found[dropped].refused]
    return {dropped: found[dropped] for dropped in sorted(found, key=rank, reverse=True)}


def shortlist(ranked: dict[Dropped, OperatingPoint], length: int) -> list[Dropped]:
    """The best sets. One that only adds an idle column to a better set waits its turn."""

    def repeats(dropped: Dropped, other: Dropped) -> bool:
        ours, theirs = (ranked[one].record("surrogate") for one in (dropped, other))
        near = abs((ours.worst or 0) - (theirs.worst or 0)) < 0.02
        near &= abs((ours.accuracy or 0) - (theirs.accuracy or 0)) < 0.003
        return near and set(other) < set(dropped)

    usable = [dropped for dropped, point in ranked.items() if not point.refused]
    picked: list[Dropped] = []
    for dropped in usable:
        if len(picked) < length and not any(repeats(dropped, other) for other in picked):
            picked.append(dropped)
    # Where the surrogate sees nothing of use, the smallest changes are the best guess.
    return [*dict.fromkeys([*picked, *sorted(usable or ranked, key=len)])][:length]
