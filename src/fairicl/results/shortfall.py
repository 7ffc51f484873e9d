"""Works out how many rows an inconclusive result lacks, and whether its table has them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from fairicl.checks.finding import SampleSize
from fairicl.results.gate import GateSpec, measure_name
from fairicl.results.result import Result
from fairicl.stats.looks import Look
from fairicl.stats.names import Basis
from fairicl.stats.sample_size import POWER, UndecidedFigure, least_growth, round_up

_MOST_GROWTH = 1000
"""No number of rows is promised for a figure that needs more than this many times the rows."""


@dataclass(frozen=True)
class Shortfall:
    """Holds a result's inconclusive figures. One failure would settle it. A pass needs them all.

    Attributes:
        figures: The inconclusive figures.
        rows: The rows that were tested.
        table: The rows of each group that could be tested, those already tested included.
        measures: The names of the measures that the figures belong to.
    """

    figures: tuple[UndecidedFigure, ...]
    rows: int
    table: dict[str, float]
    measures: frozenset[str] = frozenset()

    @property
    def table_rows(self) -> int:
        """Return the number of rows that could be tested."""
        return round(sum(self.table.values()))

    def chance(self, growth: float, share: float = math.inf, *, as_measured: bool = False) -> float:
        """Return the chance of a verdict from `growth` times the rows, in a `share` of the table.

        Unless the truth is taken to be `as_measured`, it is anything that the rows leave plausible.
        """
        chances = [
            undecided.figure.chances(
                max(min(growth, undecided.table_growth * share), 1), as_measured=as_measured
            )
            for undecided in self.figures
        ]
        none_fails = math.prod(1 - fails for _, fails in chances)
        return min(1 - none_fails + math.prod(passes for passes, _ in chances), 1.0)

    def rows_for(self, chance: float, *, as_measured: bool = True) -> int | None:
        """Return the rows that give this chance of a verdict, or None if no number of rows does."""
        growth = least_growth(lambda g: self.chance(g, as_measured=as_measured) >= chance)
        return round_up(growth * self.rows) if growth else None

    def at(self, look: Look | None) -> "Shortfall":
        """Return the shortfall under the intervals of this interim analysis, or of a fixed size."""
        return replace(self, figures=tuple(undecided.at(look) for undecided in self.figures))

    def lacking(self, *, as_measured: bool = True) -> dict[str, int] | None:
        """Return the fewest rows to add to the table, by group. The group "" is any group.

        They settle it nine times in ten if all is `as_measured`, and otherwise give an even chance.
        The result is None if a figure is so near its limit that no number can be given.
        """
        needs, to_fail = [], []
        for undecided in self.figures:
            if (rows := _rows_to_add(undecided, self.table, as_measured)) is not None:
                needs.append(rows)
                least, most = undecided.figure.inside
                if not least < undecided.figure.value < most:
                    to_fail.append(rows)
        if to_fail:
            needs = [min(to_fail, key=lambda rows: sum(rows.values()))]
        elif len(needs) < len(self.figures):
            return None
        largest: dict[str, float] = {}
        for need in needs:
            largest |= {group: max(rows, largest.get(group, 0)) for group, rows in need.items()}
        ranked = sorted(largest.items(), key=lambda item: -item[1])
        return {group: round_up(rows) for group, rows in ranked if rows >= 1}


def shortfall(
    result: Result,
    asked: Iterable[tuple[str, Basis]],
    table_rows: int | None = None,
    gate: GateSpec | None = None,
) -> Shortfall:
    """Return what the inconclusive estimates of some measures lack.

    Args:
        result: The inconclusive result.
        asked: The measures, or the gate's keys, each with the basis that it is judged on.
        table_rows: The rows of the table, which serves where the design has no population.
        gate: The gate whose limits those keys stand for.
    """
    tested = {group: counts.rows for group, counts in result.counts.items()}
    rows, population = sum(tested.values()), result.design.population
    growth = (table_rows or rows) / rows
    table = {
        group: sum(population[group]) if population else count * growth
        for group, count in tested.items()
    }
    size, gate = SampleSize(rows, table, result.design.look), gate or GateSpec()
    figures, measures = [], set()
    for key, basis in asked:
        name = measure_name(key)
        for finding in result.findings_for(name):
            if finding.can_only_fail:
                continue
            for figure in finding.undecided_figures(name, gate.estimates(result, key, basis), size):
                figures.append(figure)
                measures.add(name)
    return Shortfall(tuple(figures), rows, table, frozenset(measures))


def _rows_to_add(
    undecided: UndecidedFigure, table: dict[str, float], as_measured: bool
) -> dict[str, float] | None:
    """Return the rows, by group, that the table lacks to settle one figure."""
    aim, figure = POWER if as_measured else 0.5, undecided.figure
    growth = least_growth(lambda g: sum(figure.chances(g, as_measured=as_measured)) >= aim)
    if growth is None or growth > _MOST_GROWTH:
        return None
    # This is the share of the whole table's variance that may remain.
    allowed, shares = undecided.table_growth / growth, undecided.variance_shares
    if not shares:
        return {"": sum(table.values()) * (1 / allowed - 1)}
    # This is Neyman's allocation, in which a group that has more than its share keeps what it has.
    weight = {group: math.sqrt(share * table[group]) for group, share in shares.items()}
    wanted = {group: weight[group] * sum(weight.values()) / allowed for group in weight}
    for group, other in zip(weight, reversed(weight), strict=True):
        if wanted[other] < table[other]:
            return {group: weight[group] ** 2 / (allowed - shares[other]) - table[group]}
    return {group: rows - table[group] for group, rows in wanted.items()}
