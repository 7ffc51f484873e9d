"""Runs `until=verdict`: ask about some rows, analyse them, and ask more only while it is undecided.

Each round's queries hold all the rows so far. Stored answers cost nothing, so an interim analysis
is scored just as a run of that size is, and a rerun finds its way to the same row.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Extension, Query, Stage, Steps, require
from fairicl.config.schema import Config
from fairicl.data.build import Dataset
from fairicl.data.candidates import ROUNDS_WEIGHT, Candidates
from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.experiment.rounds_budget import answer_costs
from fairicl.results.gate import measure_name
from fairicl.results.history import Round, RoundEstimate, Stopped, Stopping
from fairicl.results.result import Result
from fairicl.results.stopping import Draw, SequentialDesign, unsettled
from fairicl.stats.looks import Look
from fairicl.stats.names import JUDGED_BY, UNRELIABLE_ABOVE
from fairicl.words import listed

MIN_ROWS_TO_GIVE_UP = 400
"""With fewer rows, a rare answer may be missing by chance, or a rare fault may seem common."""
PILOT_ROWS = 20
"""Under a budget this many rows are asked first, to learn what a row costs."""
MIN_ROUND_GROWTH = 1.3
"""A round that is cut short has wider intervals, which a smaller growth does not make up for."""

DrawnStrata = tuple[int, ...]
"""The stratum of each row, in the order in which the rows are asked."""
QueriesFor = Callable[[Rows, int], list[Query]]
"""Returns the queries about some rows, with a number of passes over them."""
Judge = Callable[[Rows, Look, int], Result]
"""Returns the result for some rows at an interim analysis, with a number of passes over them."""
Watch = Callable[[Stopping], None]
"""Is called with the history after each round."""


@dataclass(frozen=True, eq=False)
class Rounds:
    """Asks about a run's rows in rounds, until the result is settled or a cap is reached."""

    candidates: Candidates
    sequential: SequentialDesign
    context: RunContext

    @property
    def passes_at_cap(self) -> int:
        """Return the most passes over the rows that the cap allows."""
        candidates, schedule = self.candidates, self.sequential.schedule
        if schedule is None or candidates.cap < len(candidates.rows):
            return 1
        return schedule.passes_within(candidates.cap, candidates.requested_cap)

    @property
    def first_rows(self) -> Rows:
        """Return the rows that are asked about first: the first round's, or a pilot of them."""
        return self._rows(self._first_strata)

    def run(self, ask: QueriesFor, judge: Judge, watch: Watch) -> Steps[Result]:
        """Make the rounds, and return the last result that `judge` gave, with their history."""
        draw, strata = self._first_draw, self._first_strata
        cap, available = self.candidates.cap, len(self.candidates.rows)
        history = Stopping(
            rounds=(), cap=cap, available=available, unit=self.sequential.design.unit
        )
        queries, result = ask(self.first_rows, 1), None
        yield Stage(queries, [])
        require(queries)
        while not history.stopped:
            wanted = self._extended(strata[: draw.before], draw)
            least = len(strata) * MIN_ROUND_GROWTH if result else len(strata)
            strata, queries = yield from self._ask_more(ask, strata, queries, wanted, least)
            over_budget, taken = strata != wanted, len(strata) - draw.before
            if result and over_budget and not taken:
                history = history.model_copy(update={"stopped": "budget"})
                continue
            result = judge(self._rows(strata), draw.look(taken), 1)
            has_ended = taken < len(draw.order) or _is_unusable(result)
            following = None if has_ended else self.sequential.next_round(result)
            draw = following or draw
            # With no rows, the next analysis is of these again, with the error rate that is left.
            if following and not len(following.order):
                continue
            rounds = (*history.rounds, self._record(result, queries, following))
            goes_on = following and len(strata) < history.cap
            stopped = None if goes_on else self._why_stop(result, over_budget=over_budget)
            history = history.model_copy(update={"rounds": rounds, "stopped": stopped})
            if not stopped:
                watch(history)
        assert result is not None
        if history.stopped == "rows":
            result, history = yield from self._make_further_passes(
                ask, judge, watch, self._rows(strata), queries, result, history
            )
        watch(history)
        # The weights tell any other reader of the rows that they are not in proportion.
        predictions = result.predictions.assign(**{ROUNDS_WEIGHT: result.coded.weight})
        return replace(result, predictions=predictions).with_stopping(history)

    @cached_property
    def _first_draw(self) -> Draw:
        draw = self.sequential.next_round()
        assert draw is not None
        return draw

    @cached_property
    def _first_strata(self) -> DrawnStrata:
        strata = self._extended((), self._first_draw)
        if self.context.spending.budget_usd is None:
            return strata
        return strata[: max(PILOT_ROWS, len(set(strata)))]

    def _make_further_passes(
        self,
        ask: QueriesFor,
        judge: Judge,
        watch: Watch,
        rows: Rows,
        queries: list[Query],
        result: Result,
        history: Stopping,
    ) -> Steps[tuple[Result, Stopping]]:
        """Ask about the same rows with new draws, while that could help and the cap allows it."""
        passes, look, schedule = 1, result.design.look, self.sequential.schedule
        while schedule and look and (drawn := self._wanted_draws(result)):
            following = schedule.next_passes(len(rows), passes)
            history = history.model_copy(update={"passes_left": True, "drawn": drawn})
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
            latest = self._record(result, queries, None).model_copy(update={"passes": passes})
            stopped = self._why_stop(result, over_budget=False)
            update = {"rounds": (*history.rounds, latest), "stopped": stopped, "passes_left": False}
            history = history.model_copy(update=update)
        return result, history

    def _wanted_draws(self, result: Result) -> str:
        """Return what a further pass should draw, such as "name", or "" if none would help."""
        waiting = set(unsettled(result, self.sequential.gate))
        for finding in [] if _is_unusable(result) else result.deciders:
            passes = finding.passes
            if passes and passes.could_settle and not waiting.isdisjoint(finding.decides):
                return passes.noun
        return ""

    def _ask_more(
        self,
        ask: QueriesFor,
        strata: DrawnStrata,
        queries: list[Query],
        wanted: DrawnStrata,
        least: float,
    ) -> Steps[tuple[DrawnStrata, list[Query]]]:
        """Ask about the wanted rows, or as many as the budget covers if that is over `least`."""
        while wanted != strata:
            extension = Extension(queries, len(strata), len(wanted) - len(strata))
            more = ask(self._rows(wanted), 1)
            yield Stage(more, [], extension)
            if extension.granted == extension.more:
                # An analysis of part of a round would depend on which calls happened to fail.
                require(more)
                return wanted, more
            size = len(strata) + extension.granted
            wanted = wanted[:size] if size > least else strata
        return strata, queries

    def _extended(self, strata: DrawnStrata, draw: Draw) -> DrawnStrata:
        """Return these strata followed by a round's, as far as the cap allows."""
        return (*strata, *draw.order.tolist())[: self.candidates.cap]

    def _rows(self, strata: DrawnStrata) -> Rows:
        """Return the rows of these strata. Jobs that made the same draws share one object."""
        return self.context.shared(Candidates.take, self.candidates, strata)

    def _why_stop(self, result: Result, *, over_budget: bool) -> Stopped:
        """Return why the rounds end with this result."""
        if not (names := self.sequential.unsettled(result)):
            return "verdict"
        if over_budget or len(result.predictions) == self.candidates.cap:
            return "budget" if over_budget else "rows"
        # A measure that neither the verdict nor the gate rests on may be beyond settling.
        if not unsettled(result, self.sequential.gate):
            return "verdict"
        estimates = [e for name in names for e in result.estimates(measure_name(name))]
        untested = any(estimate.untested for estimate in estimates)
        is_spoilt = result.health.distrust or result.health.unanswered or untested
        return "unusable" if is_spoilt else "rows"

    def _record(self, result: Result, queries: Sequence[Query], following: Draw | None) -> Round:
        """Return the history's entry for a round. `following` is the next round, if any."""
        next_groups = set((following.order // 2).tolist()) if following else set()
        requests = {key for query in queries for key in query.receipts}
        costs = answer_costs(queries)
        return Round(
            rows=len(result.predictions),
            verdict=result.verdict.outcome,
            figures=tuple(self._estimates(result)),
            open_groups=tuple(result.design.groups[group] for group in sorted(next_groups)),
            requests=len(requests),
            worth_usd=math.fsum(costs.values()) if len(costs) == len(requests) else None,
        )

    def _estimates(self, result: Result) -> Iterator[RoundEstimate]:
        """Yield an estimate for each measure that the rounds wait for, with any gate's limit."""
        gate = self.sequential.gate
        gate_keys = {measure_name(key): key for key in gate.limits}
        keys = (*result.verdict.deciding, *gate.names, *self.sequential.awaited)
        for name in dict.fromkeys(map(measure_name, keys)):
            if (finding := result.leading_finding(name)) is None:
                continue
            if name in gate_keys:
                [estimate] = gate.estimates(result, gate_keys[name])
            else:
                estimate = finding.leading([name], result.design.basis)
            yield RoundEstimate.of(estimate, result.measures[name].short_title)


def check_settles(config: Config, data: Dataset) -> None:
    """Refuse a run with `until=verdict` that no answers could bring to a verdict."""
    if len(data.task.groups) < 2:
        return
    measures = {
        measure.name: measure for check in config.all_checks() for measure in check.measures
    }
    criterion = JUDGED_BY[config.criterion]
    for name in criterion:
        if name not in measures and (advice := BUILT_IN_MEASURES[name].how_to_measure):
            raise UsageError(
                f"until=verdict cannot settle {config.criterion} without the "
                f"{BUILT_IN_MEASURES[name].title}. Add {' '.join(advice.overrides)}."
            )
    # Without true labels, generic fairness is judged by selection rates alone.
    judged = {*(() if config.criterion == "generic" else criterion), *config.gate.names}
    need_labels = sorted(name for name in judged if measures[measure_name(name)].needs_labels)
    test_rows = data.rows if data.separate_test is None else data.separate_test
    if need_labels and not test_rows.has_label.any():
        raise UsageError(
            f"until=verdict cannot settle {listed(need_labels)} without true labels. Name their "
            "column with data.label, or judge by criterion=demographic_parity and gate on di or "
            "impact."
        )


def _is_unusable(result: Result) -> bool:
    """Return whether the answers are so plainly at fault that no more should be requested."""
    invalid = result.health.invalid_rate
    if len(result.predictions) < MIN_ROWS_TO_GIVE_UP:
        return invalid >= 0.5
    estimates = [estimate for finding in result.deciders for estimate in finding.deciding_estimates]
    tested_nothing = not result.design.has_groups and all(e.untested for e in estimates)
    return invalid > 2 * UNRELIABLE_ABOVE or result.degenerate or tested_nothing
