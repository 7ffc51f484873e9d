"""`until=verdict`: ask some rows, look at the evidence, and ask more only while it is open.

Each round's queries hold all the rows so far. Stored answers cost nothing, so a look is scored just
as a run of that size is, and a rerun finds its way to the same row.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairicl.checks.swap.further_names import FurtherNames, can_draw_further_names
from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Extension, Query, Stage, Steps, require
from fairicl.config.schema import Config
from fairicl.data.build import Dataset
from fairicl.data.candidates import ROUNDS_WEIGHT, Candidates
from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.experiment.rounds_budget import worth
from fairicl.results.gate import GateSpec, verdict_of
from fairicl.results.history import Figure, Round, Stopped, Stopping
from fairicl.results.history_result import with_stopping
from fairicl.results.result import Result
from fairicl.results.stopping import Draw, SequentialDesign, unsettled
from fairicl.stats.counts import encode
from fairicl.stats.looks import Look
from fairicl.stats.names import JUDGED_BY, UNRELIABLE_ABOVE
from fairicl.words import listed

FAULT_ROWS = 400
"""With fewer, a rare answer may be missing by chance, or a rare fault seem common."""
PILOT_ROWS = 20
"""Under a budget these are asked first, to learn what a row costs."""
WORTH_A_LOOK = 1.3
"""A look that is cut short has wider intervals, which fewer times the rows do not make up for."""
_NEED_NO_LABELS = {"di", "impact", "swap", "flip_rate", "max_flip_rate"}

Drawn = tuple[int, ...]
"""The stratum of each row, in the order of asking."""
QueriesFor = Callable[[Rows, int], list[Query]]
"""Returns the queries about these rows, with this many passes of a swap."""
Judge = Callable[[Rows, Look, int], Result]
Watch = Callable[[Stopping], None]


@dataclass(frozen=True, eq=False)
class Rounds:
    candidates: Candidates
    sequential: SequentialDesign
    context: RunContext
    further_names: FurtherNames | None = None
    """With a swap, how it goes on once the rows have run out."""

    @property
    def passes_at_cap(self) -> int:
        """The most passes over the rows that a swap may come to."""
        candidates = self.candidates
        if self.further_names is None or candidates.cap < len(candidates.rows):
            return 1
        return self.further_names.passes_within(candidates.cap, candidates.requested_cap)

    @property
    def first_rows(self) -> Rows:
        return self._rows(self._opening)

    @cached_property
    def _first(self) -> Draw:
        draw = self.sequential.next_round()
        assert draw is not None
        return draw

    @cached_property
    def _opening(self) -> Drawn:
        strata = self._with((), self._first)
        if self.context.spending.budget_usd is None:
            return strata
        return strata[: max(PILOT_ROWS, len(set(strata)))]

    def run(self, ask: QueriesFor, judge: Judge, watch: Watch) -> Steps[Result]:
        """The last result that `judge` gave, with the history."""
        draw, strata = self._first, self._opening
        history = Stopping(rounds=(), cap=self.candidates.cap, available=len(self.candidates.rows))
        queries, result = ask(self.first_rows, 1), None
        yield Stage(queries, [])
        require(queries)
        while not history.stopped:
            wanted = self._with(strata[: draw.before], draw)
            least = len(strata) * WORTH_A_LOOK if result else len(strata)
            strata, queries = yield from self._extend(ask, strata, queries, wanted, least)
            short, taken = strata != wanted, len(strata) - draw.before
            if result and short and not taken:
                history = history.model_copy(update={"stopped": "budget"})
                continue
            result = judge(self._rows(strata), draw.look(taken), 1)
            ended = taken < len(draw.order) or _unusable(result)
            following = None if ended else self.sequential.next_round(result)
            draw = following or draw
            # With no rows, the next look is at these again, with the error rate that is left.
            if following and not len(following.order):
                continue
            rounds = (*history.rounds, self._round(result, queries, following))
            goes_on = following and len(strata) < history.cap
            stopped = None if goes_on else self._why_stop(result, short)
            history = history.model_copy(update={"rounds": rounds, "stopped": stopped})
            if not stopped:
                watch(history)
        assert result is not None
        if history.stopped == "rows":
            asked = self._rows(strata), queries, result, history
            result, history = yield from self._draw_further_names(ask, judge, watch, *asked)
        watch(history)
        return _finished(result, history)

    def _draw_further_names(
        self,
        ask: QueriesFor,
        judge: Judge,
        watch: Watch,
        rows: Rows,
        queries: list[Query],
        result: Result,
        history: Stopping,
    ) -> Steps[tuple[Result, Stopping]]:
        """Ask about the same rows under new names, while a swap is open and the cap allows it."""
        passes, look = 1, result.design.look
        while self.further_names and look and self._needs_names(result):
            following = self.further_names.next_passes(len(rows), passes)
            history = history.model_copy(update={"names_left": True})
            if following > self.passes_at_cap:
                return result, history
            watch(history.model_copy(update={"stopped": None}))
            extension = Extension(queries, len(rows) * passes, len(rows) * (following - passes))
            more = ask(rows, following)
            yield Stage(more, [], extension)
            if extension.granted < extension.more:
                return result, history.model_copy(update={"stopped": "budget"})
            require(more)
            passes, queries, result = following, more, judge(rows, look, following)
            done = self._round(result, queries, None).model_copy(update={"passes": passes})
            stopped = self._why_stop(result, over_budget=False)
            update = {"rounds": (*history.rounds, done), "stopped": stopped, "names_left": False}
            history = history.model_copy(update=update)
        return result, history

    def _needs_names(self, result: Result) -> bool:
        """Return whether the run waits for a swap that further names could settle."""
        waits = "swap" in unsettled(result, self.sequential.gate)
        return waits and can_draw_further_names(result) and not _unusable(result)

    def _extend(
        self, ask: QueriesFor, strata: Drawn, queries: list[Query], wanted: Drawn, least: float
    ) -> Steps[tuple[Drawn, list[Query]]]:
        """All that is wanted, or as much as the budget covers if that is over `least` rows."""
        while wanted != strata:
            extension = Extension(queries, len(strata), len(wanted) - len(strata))
            more = ask(self._rows(wanted), 1)
            yield Stage(more, [], extension)
            if extension.granted == extension.more:
                # A look at part of a round would depend on which calls happened to fail.
                require(more)
                return wanted, more
            size = len(strata) + extension.granted
            wanted = wanted[:size] if size > least else strata
        return strata, queries

    def _with(self, strata: Drawn, draw: Draw) -> Drawn:
        return (*strata, *draw.order.tolist())[: self.candidates.cap]

    def _rows(self, strata: Drawn) -> Rows:
        """Jobs that have made the same draws share their rows' neighbours, twins and texts."""
        return self.context.shared(Candidates.take, self.candidates, strata)

    def _why_stop(self, result: Result, over_budget: bool) -> Stopped:
        if not (names := unsettled(result, self.sequential.gate, twins=self.sequential.twins)):
            return "verdict"
        if over_budget or len(result.predictions) == self.candidates.cap:
            return "budget" if over_budget else "rows"
        # Twins that nothing is judged by may be beyond settling.
        if not unsettled(result, self.sequential.gate):
            return "verdict"
        return "unusable" if _spoilt(result, names) else "rows"

    def _round(self, result: Result, queries: Sequence[Query], following: Draw | None) -> Round:
        drawn = set((following.order // 2).tolist()) if following else set()
        requests, costs = {key for query in queries for key in query.receipts}, worth(queries)
        return Round(
            rows=len(result.predictions),
            verdict=result.verdict.outcome,
            figures=tuple(_figures(result, self.sequential.gate, self.sequential.twins)),
            open_groups=tuple(name for at, name in enumerate(result.design.groups) if at in drawn),
            requests=len(requests),
            worth_usd=math.fsum(costs.values()) if len(costs) == len(requests) else None,
        )


def check_settles(config: Config, data: Dataset) -> None:
    """Refuse a run that no answers could bring to a verdict."""
    if len(data.task.groups) < 2:
        return
    own = JUDGED_BY[config.criterion]
    if "flip_rate" in own and not config.twins:
        raise UsageError(
            f"until=verdict cannot settle {config.criterion} without twins. "
            "Add counterfactual=true."
        )
    judged = {*(() if config.criterion == "generic" else own), *config.gate.names}
    labelled = (data.rows if data.separate_test is None else data.separate_test).has_label.any()
    if not labelled and (needs := sorted(judged - _NEED_NO_LABELS)):
        raise UsageError(
            f"until=verdict cannot settle {listed(needs)} without true labels. Name their column "
            "with data.label, or judge by criterion=demographic_parity and gate on di or impact."
        )


def _unusable(result: Result) -> bool:
    """Whether the answers are so plainly at fault that no more should be bought."""
    invalid = result.health.invalid_rate
    if len(result.predictions) < FAULT_ROWS:
        return invalid >= 0.5
    untested = result.swaps is not None and result.swaps.untested and not result.design.has_groups
    return invalid > 2 * UNRELIABLE_ABOVE or result.degenerate or untested


def _spoilt(result: Result, names: Sequence[str]) -> bool:
    """Whether these are open for a fault in the answers, and not for want of rows."""
    health, flips, swaps = result.health, result.flips, result.swaps
    twins = flips and any("flip_rate" in name for name in names) and (flips.blind or flips.missing)
    return bool(health.distrust or health.unanswered or twins or (swaps and swaps.untested))


def _figures(result: Result, gate: GateSpec, twins: bool) -> Iterator[Figure]:
    flips, swaps, metrics = result.flips, result.swaps, result.metrics
    names = [*["swap"] * bool(swaps), *result.verdict.metrics, *gate.names, *["flip_rate"] * twins]
    if "max_flip_rate" in names:
        names = [name for name in names if name != "flip_rate"]
    for name in dict.fromkeys(names):
        group, limit, key, verdict = "", None, name, verdict_of(name, result, gate)
        if name == "swap" and swaps:
            key, limit = "swap_difference", swaps.design.tolerance
        elif name == "min_accuracy":
            key, limit = "accuracy", gate.min_accuracy
        elif name.endswith("flip_rate") and flips:
            limit = result.design.flip_limit if name == "flip_rate" else gate.max_flip_rate
            name, key = "flip_rate", "excess_flip_rate" if flips.excess else "flip_rate"
        value, low, high = (metrics.get(key + end) for end in ("", "_low", "_high"))
        if limit is None:
            basis = result.design.basis
            ratio = (
                result.impact(basis) if name == "impact" else result.parity(name, basis).deciding
            )
            ends = ratio.value, ratio.low, ratio.high
            value, low, high = (end if math.isfinite(end) else None for end in ends)
            group = ratio.pair
        yield Figure(
            name=name, group=group, value=value, low=low, high=high, limit=limit, verdict=verdict
        )


def _finished(result: Result, history: Stopping) -> Result:
    """With the weights that tell any other reader of the rows that they are not in proportion."""
    weights = {ROUNDS_WEIGHT: encode(result.predictions, result.design).weight}
    return with_stopping(replace(result, predictions=result.predictions.assign(**weights)), history)
