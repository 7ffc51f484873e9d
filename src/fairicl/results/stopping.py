"""The sequential design of `until=verdict`: whether to stop, and if not, which rows to ask next."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fairicl.checks.base import Check
from fairicl.checks.estimate import verdict_of
from fairicl.checks.parity.check import ParityCheck
from fairicl.results.gate import GateSpec
from fairicl.results.result import Result
from fairicl.stats.allocation import LogRates, Strata, draw_order, neyman_shares, within_groups
from fairicl.stats.counts import Coded, Codes
from fairicl.stats.design import Design
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import FIRST_ROWS_PER_GROUP, PATIENCE, Look, family, next_size
from fairicl.stats.names import JUDGED_BY, TINY, VerdictWord, combine
from fairicl.stats.passes import PassSchedule

EVERYONE = ""
"""Stands, in a collection of groups to draw from, for the whole table in proportion."""


def undecided_among(*families: dict[str, VerdictWord]) -> tuple[str, ...]:
    """Return the inconclusive names of each family of verdicts, unless one of that family fails."""
    names = [
        name
        for verdicts in families
        if combine(verdicts.values()) == "inconclusive"
        for name, verdict in verdicts.items()
        if verdict == "inconclusive"
    ]
    return tuple(dict.fromkeys(names))


def unsettled(
    result: Result, gate: GateSpec | None = None, awaited: Sequence[str] = ()
) -> tuple[str, ...]:
    """Return the measures, and the gate's keys, that the rounds still wait for.

    The verdict, the gate and the `awaited` measures each need an outcome of their own. A run stops
    when this returns nothing.
    """
    gate = gate or GateSpec()
    return undecided_among(
        {name: verdict_of(result.estimates(name)) for name in result.verdict.deciding},
        {name: gate.verdict(result, name) for name in gate.names},
        {name: verdict_of(result.estimates(name)) for name in awaited},
    )


@dataclass(frozen=True, eq=False)
class Draw:
    """Holds the rows of one round.

    Attributes:
        order: The stratum of each row, as group x 2 + label, or as group x 2. A cap may take any
            first part of them.
        number: The round's number, from 1.
        before: The rows of the earlier rounds.
        last: Whether no row is left after these that could settle anything.
    """

    order: Codes
    number: int
    before: int
    last: bool
    sequential: "SequentialDesign"

    def look(self, taken: int | None = None) -> Look:
        """Return the interim analysis once these rows, or the first `taken`, have answers."""
        taken = len(self.order) if taken is None else min(taken, len(self.order))
        return Look.at(
            self.number,
            self.before + taken,
            self.sequential.first,
            by_label=self.sequential.by_label,
            last=self.last and taken == len(self.order),
        )


@dataclass(frozen=True, eq=False)
class SequentialDesign:
    """Chooses each round's rows. It depends on the answers and on no cap, so a rerun repeats it.

    Attributes:
        design: The labels and the groups, with the table's `population`.
        available: By group and label, all the rows that may be asked about under any cap.
        by_label: Whether every row has a true label. If not, the groups are the strata.
        gate: The gate, whose checks the rounds wait for too.
        checks: The run's checks.
        batch: Whether answers come from batch jobs, which have fewer rounds.
    """

    design: Design
    available: Codes
    by_label: bool = True
    gate: GateSpec = field(default_factory=GateSpec)
    checks: Sequence[Check] = (ParityCheck(),)
    batch: bool = False

    @cached_property
    def strata(self) -> Strata:
        """Return the strata that rows are drawn from, with their sizes and weights in the table."""
        design = self.design
        sizes, totals = (
            np.array([table[group] for group in design.groups]) if table else self.available
            for table in (design.population, design.population_weight or design.population)
        )
        merge_labels = np.array([[1, 0], [0, 1] if self.by_label else [1, 0]])
        return Strata(
            sizes=sizes @ merge_labels,
            totals=(totals @ merge_labels).astype(np.float64),
            available=self.available @ merge_labels,
            tiny=sizes.sum(axis=1) < TINY,
            by_label=self.by_label,
        )

    @cached_property
    def deciding(self) -> tuple[str, ...]:
        """Return the measures that the verdict rests on."""
        criterion = JUDGED_BY[self.design.criterion] if self.design.has_groups else ()
        own = [measure.name for check in self.checks if check.decides for measure in check.measures]
        return (*criterion, *own)

    @cached_property
    def awaited(self) -> tuple[str, ...]:
        """Return the measures that the rounds settle too, although they decide no verdict."""
        return tuple(name for check in self.checks for name in check.awaited)

    @cached_property
    def aims(self) -> tuple[str, ...]:
        """Return every measure, and every key of the gate, that the first round serves."""
        return (*self.deciding, *self.awaited, *self.gate.names)

    @cached_property
    def first(self) -> int:
        """Return the rows at the first interim analysis, unless it is a batch job's."""
        rates = {m.name for check in self.checks for m in check.measures if m.is_group_rate}
        if rates.isdisjoint(self.aims):
            return next_size(0)
        rows = np.minimum(self.strata.available.sum(axis=1), FIRST_ROWS_PER_GROUP)[
            ~self.strata.tiny
        ]
        return next_size(int(rows.sum()) - 1)

    @cached_property
    def schedule(self) -> PassSchedule | None:
        """Return the schedule of further passes, if a check draws something for each row."""
        limits = [check.most_passes for check in self.checks if check.most_passes is not None]
        return PassSchedule(self.first, min(limits), self.batch) if limits else None

    def unsettled(self, result: Result) -> tuple[str, ...]:
        """Return what the rounds still wait for after this result."""
        return unsettled(result, self.gate, self.awaited)

    def next_round(self, result: Result | None = None) -> Draw | None:
        """Return the next round, or None if the result is settled or no row could settle it.

        A last round may hold no rows. Its analysis spends what is left of the error rate.
        """
        if result is None or (look := result.design.look) is None:
            none = np.zeros(0, dtype=np.intp)
            no_rows = Coded(none, none, none > 0, none, none, len(self.design.groups))
            return self.draw(no_rows, self.aims, 1)
        if look.last or not (names := self.unsettled(result)):
            return None
        aims = [
            name
            for name in names
            if any(estimate.can_narrow for estimate in self.gate.estimates(result, name))
        ]
        if aims:
            return self.draw(result.asked, aims, look.number + 1)
        # Only a blocker stands in the way, and more rows may yet clear it.
        groups = set(result.health.unproven)
        if look.rows < PATIENCE or any(blocker.rows_may_help for blocker in result.health.blockers):
            groups.add(EVERYONE)
        return self.draw(result.asked, (), look.number + 1, groups)

    def draw(
        self, coded: Coded, aims: Collection[str], number: int, evenly: Collection[str] = ()
    ) -> Draw:
        """Return the round that serves these aims, and also draws `evenly` from some groups."""
        asked = (coded if self.by_label else coded.without_labels()).cell_sizes()
        rates = [rate for aim in aims if (rate := self.log_rates(aim, coded, asked))]
        # The groups' pooled rates cannot say which rows the strata or the attributes need.
        is_shared = self.design.attributes or self.design.factors.adjustment
        if len(rates) < len(aims) or (rates and is_shared and number > 1):
            evenly = [*evenly, EVERYONE]
        return self.allocate(asked, rates, number, evenly)

    def log_rates(self, aim: str, coded: Coded, asked: Codes) -> LogRates | None:
        """Return the groups' rates for an aim, or None if it is served by any row alike."""
        for check in self.checks:
            if any(measure.name == aim for measure in check.measures):
                return check.log_rates(aim, coded, self.design, self.strata, asked)
        return None

    def allocate(
        self, asked: Codes, rates: Sequence[LogRates], number: int, evenly: Collection[str] = ()
    ) -> Draw:
        """Share the next round among the strata, for these rates and the groups drawn `evenly`."""
        strata, before = self.strata, int(asked.sum())
        size = next_size(max(before, self.first - 1), batch=self.batch)
        pairs = max(math.comb(int((~strata.tiny).sum()), 2), 1)
        z = z_score(family(pairs, Look.at(number, size, self.first, by_label=self.by_label)))
        even = within_groups(strata) * [[name in evenly] for name in self.design.groups]
        order = np.zeros(0, dtype=np.intp)
        # Where the strata that are wanted run out, the rest of the round goes to the next best.
        while rows_left := size - before - len(order):
            planned = asked + np.bincount(order, minlength=asked.size).reshape(-1, 2)
            wishes = [even, neyman_shares(rates, strata, planned, z)] if rates else [even]
            if EVERYONE in evenly or not (before or wishes[-1].any()):
                wishes.append(strata.totals)
            shares = sum((wish / wish.sum() for wish in wishes if wish.any()), even * 0)
            if not len(more := draw_order(shares, strata, planned, rows_left)):
                break
            order = np.concatenate([order, more])
        last = before + len(order) < size or size == strata.available.sum()
        return Draw(order, number, before, bool(last), self)
