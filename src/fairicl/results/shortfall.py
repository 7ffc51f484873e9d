"""What an inconclusive result lacks: how many rows, of which groups, and if its table has them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from statistics import variance

from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.swap.effects import Swaps
from fairicl.results.measures import Measures
from fairicl.stats.intervals import parts, z_score
from fairicl.stats.looks import Look, family
from fairicl.stats.names import TINY, WITHIN_LABEL, Basis
from fairicl.stats.sample_size import POWER, Undecided, least_growth, round_up


@dataclass(frozen=True)
class OpenFigure:
    figure: Undecided
    whole: float
    """The growth in precision that testing the whole table would bring."""
    comparisons: int = 1
    doubt: dict[str, float] = field(default_factory=dict)
    """For a ratio: each group's share of the variance that would then be left."""
    is_swap: bool = False

    def at(self, look: Look | None) -> "OpenFigure":
        z = z_score(family(self.comparisons, look))
        step = self.figure.step * (z / self.figure.z) ** 2
        z_to_pass = self.figure.z_to_pass and z_score(family(1, look))
        return replace(self, figure=replace(self.figure, z=z, step=step, z_to_pass=z_to_pass))


@dataclass(frozen=True)
class Shortfall:
    """One failure would settle the verdict. A pass needs every figure."""

    figures: tuple[OpenFigure, ...]
    rows: int
    table: dict[str, float]
    """The rows of each group that could be tested, these included."""

    @property
    def table_rows(self) -> int:
        return round(sum(self.table.values()))

    def chance(self, growth: float, share: float = math.inf, *, as_measured: bool = False) -> float:
        """Of a verdict from `growth` times the rows, out of a `share` of the table."""
        each = [
            one.figure.chances(max(min(growth, one.whole * share), 1), as_measured=as_measured)
            for one in self.figures
        ]
        none_fails = math.prod(1 - fails for _, fails in each)
        return min(1 - none_fails + math.prod(passes for passes, _ in each), 1.0)

    def rows_for(self, chance: float, *, as_measured: bool = True) -> int | None:
        growth = least_growth(lambda g: self.chance(g, as_measured=as_measured) >= chance)
        return round_up(growth * self.rows) if growth else None

    def at(self, look: Look | None) -> "Shortfall":
        """The same, to be settled by the intervals of such a look, or of a fixed size."""
        return replace(self, figures=tuple(one.at(look) for one in self.figures))

    def lacking(self, *, as_measured: bool = True) -> dict[str, int] | None:
        """The fewest rows to add to the table, by group ("" is any).

        They settle it nine times in ten if all is `as_measured`, and else give an even chance.
        None if a figure is so near its limit that no number can be given.
        """
        needs = [(one, _more_rows(one, self.table, as_measured)) for one in self.figures]
        failing = [
            more
            for one, more in needs
            if more is not None
            and not one.figure.inside[0] < one.figure.value < one.figure.inside[1]
        ]
        known = [more for _, more in needs if more is not None]
        if failing:
            known = [min(failing, key=lambda more: sum(more.values()))]
        elif len(known) < len(needs):
            return None
        most: dict[str, float] = {}
        for more in known:
            most |= {group: max(rows, most.get(group, 0)) for group, rows in more.items()}
        ranked = sorted(most.items(), key=lambda item: -item[1])
        return {group: round_up(rows) for group, rows in ranked if rows >= 1}


def _more_rows(
    one: OpenFigure, table: dict[str, float], as_measured: bool
) -> dict[str, float] | None:
    aim = POWER if as_measured else 0.5
    growth = least_growth(lambda g: sum(one.figure.chances(g, as_measured=as_measured)) >= aim)
    if growth is None or growth > 1000:
        return None
    left = one.whole / growth  # The share of the whole table's variance that may remain.
    if not one.doubt:
        return {"": sum(table.values()) * (1 / left - 1)}
    # Neyman's allocation, where a group that has more than its share keeps what it has.
    weight = {group: math.sqrt(share * table[group]) for group, share in one.doubt.items()}
    wanted = {group: own * sum(weight.values()) / left for group, own in weight.items()}
    for group, other in zip(weight, reversed(weight), strict=True):
        if wanted[other] < table[other]:
            return {group: weight[group] ** 2 / (left - one.doubt[other]) - table[group]}
    return {group: rows - table[group] for group, rows in wanted.items()}


def shortfall(
    found: Measures,
    asked: Iterable[tuple[str, Basis]],
    table_rows: int | None = None,
    max_flip_rate: float | None = None,
) -> Shortfall:
    """Return what the open figures of these measures lack.

    `table_rows` serves where the design has no population. `max_flip_rate` is a gate's limit, which
    the measure of that name is held to.
    """
    tested = {name: counts.rows for name, counts in found.counts.items()}
    rows, population = sum(tested.values()), found.design.population
    growth = (table_rows or rows) / rows
    table = {
        name: sum(population[name]) if population else n * growth for name, n in tested.items()
    }
    whole = sum(table.values()) / rows

    def figures(metric: str, basis: Basis) -> Iterator[OpenFigure]:
        if metric == "swap":
            if found.swaps and found.swaps.verdict == "inconclusive":
                yield _swap(found.swaps, whole)
        elif metric == "flip_rate":
            if found.flips and found.flips.verdict == "inconclusive":
                yield OpenFigure(_flips(found, found.design.flip_limit), whole)
        elif metric == "max_flip_rate":
            if found.flips and max_flip_rate is not None:
                yield OpenFigure(_flips(found, max_flip_rate), whole)
        else:
            parity = found.parity(metric, basis)
            # With more rows, a group that is tiny only among these is judged too.
            late = [r for r in parity.tiny if table[r.group] >= TINY or found.health.too_many_tiny]
            for ratio in (*parity.pairs, *late):
                # The tiny groups, taken together, are no group of the table.
                if ratio.verdict == "inconclusive" and ratio.group in table:
                    yield _ratio(found, ratio, table, metric == "impact")

    return Shortfall(tuple(one for pair in asked for one in figures(*pair)), rows, table)


def _ratio(found: Measures, ratio: Ratio, table: dict[str, float], impact: bool) -> OpenFigure:
    metric, design = ratio.metric, found.design

    def side(group: str, whole: bool) -> tuple[float, float, float]:
        """The log of a group's rate, the variance of that, and the rows that it rests on."""
        own = found.counts[group]
        no, yes = own.unlabelled if metric == "di" else (0, 0)
        negative, positive = own.fp + own.tn + no + yes, own.tp + own.fn
        scale = [table[group] / max(own.rows, 1) if whole else 1.0] * 2
        if whole and design.population and negative and positive:
            scale = [design.population[group][0] / negative, design.population[group][1] / positive]
        cells = own.tp * scale[1], (own.fp + yes) * scale[0], (own.tn + no) * scale[0]
        hits, rest = parts(metric, *cells, own.fn * scale[1])
        if impact and design.adverse:
            hits, rest = rest, hits
        rows, half = hits + rest, min(scale) / 2 or 0.5  # Half a row stands in for a zero count.
        hits, rest = hits + half, rest + half
        if metric == "treatment":
            return math.log(hits / rest), 1 / hits + 1 / rest, rows
        return math.log(hits / (hits + rest)), 1 / hits - 1 / (hits + rest), rows

    pair = ratio.group, ratio.reference
    logs, now, rows = zip(*(side(group, False) for group in pair), strict=True)
    later = [side(group, True)[1] for group in pair]
    comparisons = math.comb(len(found.health.judged), 2) or 1
    z = z_score(family(comparisons, design.look))
    value, error = logs[0] - logs[1], math.sqrt(sum(now))
    if ratio.low > 0 and ratio.high < math.inf:
        value, error = math.log(ratio.value), math.log(ratio.high / ratio.low) / (2 * z)
    # Weights and repeated people widen the interval of the whole table as they do this one.
    stratified = design.basis == "population" and metric not in WITHIN_LABEL
    whole = (error**2 if stratified else sum(now)) / sum(later)
    whole = 1.0 if all(table[group] <= found.counts[group].rows for group in pair) else whole
    least, z_to_pass = TINY / max(min(rows), 0.5), z_score(family(1, design.look))
    figure = Undecided(value, error, z, least=least, z_to_pass=z_to_pass)
    doubt = {group: part / sum(later) for group, part in zip(pair, later, strict=True)}
    return OpenFigure(
        figure, whole, comparisons, doubt if all(table[group] for group in pair) else {}
    )


def _flips(found: Measures, limit: float) -> Undecided:
    assert found.flips
    rows, z = max(found.flips.rows, 1), z_score(family(1, found.design.look))
    rate = (found.flips.flipped + 0.25) / (rows + 0.5)
    limits = -math.inf, limit
    error = math.sqrt(rate * (1 - rate) / rows)
    if found.flips.excess and (width := found.flips.excess[2] - found.flips.excess[0]) > 0:
        # The lower end may have been cut off at zero, so the longer side gives the error.
        rate, _, high = found.flips.excess
        error = max(high - rate, width / 2) / z
    return Undecided(rate, error, z, limits, limits, z**2 / rows / 2, TINY / rows)


def _swap(swaps: Swaps, whole: float) -> OpenFigure:
    """Return the swap's widest difference, less the part of it that noise alone would give.

    The corrected `z` serves for a pass too, because noise can push any of the pairs over.
    """
    gap, tolerance = swaps.gap.difference, swaps.design.tolerance
    people = max(len(set(swaps.decisions.person.tolist())), 1)
    comparisons = math.comb(len(swaps.design.groups), 2)
    z = z_score(family(comparisons, swaps.design.look))
    step = z**2 / people / 2
    value, reach = (gap.value, gap.high - gap.value) if gap.high >= 0 else (0.0, 0.0)
    error = max(math.sqrt(max((reach - step) ** 2 - step**2, 0)) / z, 0.5 / people)
    if comparisons > 1 and value and (spread := variance(swaps.decisions.rates)) > 0:
        value *= math.sqrt(max(1 - error**2 / 2 / spread, 0))
    limits = -math.inf, tolerance
    figure = Undecided(value, error, z, limits, limits, step, TINY / people)
    return OpenFigure(figure, whole, comparisons, is_swap=True)
