"""A sequential design: whether to stop, and if not, which rows to ask about next."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fairicl.results.gate import GateSpec, verdict_of
from fairicl.results.result import Result
from fairicl.stats.allocation import LogRates, Strata, draw_order, neyman_shares, within_groups
from fairicl.stats.counts import Coded, Codes, encode_as_asked
from fairicl.stats.design import Design
from fairicl.stats.intervals import z_score
from fairicl.stats.looks import FIRST_ROWS, Look, family, next_size
from fairicl.stats.names import JUDGED_BY, RATIO_METRICS, TINY, combine

PATIENCE = 1000
"""Rows after which an undefined ratio, or a doubt about the answers, is taken to be lasting."""

_RATIOS = (*RATIO_METRICS, "impact")


def unsettled(
    result: Result, gate: GateSpec | None = None, *, twins: bool = False
) -> tuple[str, ...]:
    """What keeps the verdict or the gate open. With nothing, a run stops.

    Each is a ratio's metric, `flip_rate`, `swap`, or a gate's `min_accuracy` or `max_flip_rate`.
    With `twins`, the flip rate is wanted whatever the criterion.
    """
    gate = gate or GateSpec()
    own = (*result.verdict.metrics, *["swap"] * (result.swaps is not None))
    found: list[str] = []
    for names in (own, gate.names, ("flip_rate",) * twins):
        verdicts = {name: verdict_of(name, result, gate) for name in names}
        if combine(verdicts.values()) == "inconclusive":
            found += [name for name, verdict in verdicts.items() if verdict == "inconclusive"]
    return tuple(dict.fromkeys(found))


@dataclass(frozen=True, eq=False)
class Draw:
    """The rows of one round."""

    order: Codes
    """The stratum of each (group x 2 + label, or group x 2). A cap may take any first part."""
    number: int
    before: int
    """The rows of earlier rounds."""
    last: bool
    sequential: "SequentialDesign"

    def look(self, taken: int | None = None) -> Look:
        """For the design, once these rows have answers, or the first `taken` of them."""
        taken = len(self.order) if taken is None else min(taken, len(self.order))
        last, by_label = self.last and taken == len(self.order), self.sequential.by_label
        return Look.at(
            self.number, self.before + taken, self.sequential.first, by_label=by_label, last=last
        )


@dataclass(frozen=True, eq=False)
class SequentialDesign:
    """Nothing here depends on a cap, and all of it on the answers alone, so a rerun repeats it."""

    design: Design
    """With its `population`."""
    available: Codes
    """By group and label: all the rows that may be asked about, however high the cap."""
    by_label: bool = True
    """False unless every row has a true label. The groups are then the strata."""
    gate: GateSpec = field(default_factory=GateSpec)
    swap: bool = False
    twins: bool = False
    batch: bool = False

    @cached_property
    def strata(self) -> Strata:
        design = self.design
        sizes, totals = (
            np.array([table[group] for group in design.groups]) if table else self.available
            for table in (design.population, design.population_weight or design.population)
        )
        merge = np.array([[1, 0], [0, 1] if self.by_label else [1, 0]])
        parts = sizes @ merge, (totals @ merge).astype(np.float64), self.available @ merge
        return Strata(*parts, sizes.sum(axis=1) < TINY, self.by_label)

    @cached_property
    def aims(self) -> tuple[str, ...]:
        """Everything that the first round serves."""
        own = JUDGED_BY[self.design.criterion] if self.design.has_groups else ()
        return (*own, *["swap"] * self.swap, *["flip_rate"] * self.twins, *self.gate.names)

    @cached_property
    def first(self) -> int:
        """The rows at the first look, unless it is a batch's."""
        rows = np.minimum(self.strata.available.sum(axis=1), FIRST_ROWS)[~self.strata.tiny]
        return next_size(int(rows.sum()) - 1 if set(self.aims) & set(_RATIOS) else 0)

    def next_round(self, result: Result | None = None) -> Draw | None:
        """None if the last look's result is settled, or no row is left that could settle it.

        A last round may hold no rows: its look spends what is left of the error rate.
        """
        if result is None or (look := result.design.look) is None:
            nothing = np.zeros(0, dtype=np.intp)
            empty = Coded(nothing, nothing, nothing > 0, nothing, nothing, len(self.design.groups))
            return self.draw(empty, self.aims, 1)
        if look.last or not (names := unsettled(result, self.gate, twins=self.twins)):
            return None
        coded = encode_as_asked(result.predictions, result.design)
        if aims := [name for name in names if _can_narrow(name, result)]:
            return self.draw(coded, aims, look.number + 1)
        # Only a health check stands in the way, and more rows may yet clear it.
        rows_may_help = any(blocker.rows_may_help for blocker in result.health.blockers)
        doubted = {*result.health.unproven, *[""] * (look.rows < PATIENCE or rows_may_help)}
        return self.draw(coded, (), look.number + 1, doubted)

    def draw(
        self, coded: Coded, aims: Collection[str], number: int, doubted: Collection[str] = ()
    ) -> Draw:
        """The next round for these aims, and for the groups in doubt, or "" for everyone."""
        asked = (coded if self.by_label else coded.without_labels()).cell_sizes()
        rates = [self.rates(aim, coded, asked) for aim in aims if aim in _RATIOS]
        return self.allocate(asked, rates, number, [*doubted, *[""] * (len(rates) < len(aims))])

    def allocate(
        self, asked: Codes, rates: Sequence[LogRates], number: int, evenly: Collection[str] = ()
    ) -> Draw:
        """For these rates, and for groups to draw from `evenly`, or "" for the whole table."""
        strata, before = self.strata, int(asked.sum())
        size = next_size(max(before, self.first - 1), batch=self.batch)
        pairs = max(math.comb(int((~strata.tiny).sum()), 2), 1)
        z = z_score(family(pairs, Look.at(number, size, self.first, by_label=self.by_label)))
        even = within_groups(strata) * [[name in evenly] for name in self.design.groups]
        order = np.zeros(0, dtype=np.intp)
        # Where the strata that are wanted run out, the rest of the round goes to the next best.
        while left := size - before - len(order):
            planned = asked + np.bincount(order, minlength=asked.size).reshape(-1, 2)
            parts = [even, *([neyman_shares(rates, strata, planned, z)] if rates else [])]
            if "" in evenly or not (before or parts[-1].any()):
                parts.append(strata.totals)
            shares = sum((part / part.sum() for part in parts if part.any()), even * 0)
            if not len(more := draw_order(shares, strata, planned, left)):
                break
            order = np.concatenate([order, more])
        last = before + len(order) < size or size == strata.available.sum()
        return Draw(order, number, before, bool(last), self)

    def rates(self, metric: str, coded: Coded, asked: Codes) -> LogRates:
        if metric == "impact" and self.design.adverse:
            coded = replace(coded, prediction=np.where(coded.answered, 1 - coded.prediction, -1))
        return LogRates.of("di" if metric == "impact" else metric, coded, self.strata, asked)


def _can_narrow(name: str, result: Result) -> bool:
    """Whether an interval is open, and not just something that more rows would leave as it is."""
    if name in _RATIOS:
        # A ratio of 0/0 may yet be defined, but not one that lacks true labels.
        hopeful = len(result.predictions) < PATIENCE and (name, "sample") in result.parities
        return any(
            hopeful if math.isnan(ratio.value) else not ratio.inside_band
            for ratio in result.parity(name, result.design.basis).pairs
        )
    if name == "swap":
        return result.swaps is not None and not result.swaps.untested
    if name == "min_accuracy":
        return result.metrics["accuracy"] is not None
    flips = result.flips
    return flips is not None and flips.judged[2] > (
        result.design.flip_limit * (name == "flip_rate")
    )
