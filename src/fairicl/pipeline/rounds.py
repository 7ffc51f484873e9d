"""`until=verdict`: ask some rows, look at the evidence, and ask more only while it is open.

Each round's queries hold all the rows so far. Stored answers cost nothing, so a look is scored just
as a run of that size is, and a rerun finds its way to the same row.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Extension, Query, Stage, Steps, require
from fairicl.config.schema import Config
from fairicl.data.build import Dataset
from fairicl.data.candidates import ROUNDS_WEIGHT, Candidates
from fairicl.data.rows import Rows
from fairicl.errors import UsageError
from fairicl.metrics import JUDGED_BY, GateSpec, Result
from fairicl.metrics.counts import encode
from fairicl.metrics.gate import verdict_of
from fairicl.metrics.history import Figure, Round, Stopped, Stopping
from fairicl.metrics.history_result import with_stopping
from fairicl.metrics.looks import Look
from fairicl.metrics.stopping import Draw, SequentialDesign, unsettled
from fairicl.pipeline.rounds_budget import worth
from fairicl.words import listed

DEGENERATE_ROWS = 400
"""With fewer, a rare answer may be missing by chance."""
_NEED_NO_LABELS = {"di", "impact", "swap", "flip_rate", "max_flip_rate"}

Watch = Callable[[Stopping], None]


@dataclass(frozen=True, eq=False)
class Rounds:
    candidates: Candidates
    design: SequentialDesign
    context: RunContext

    @cached_property
    def first_rows(self) -> Rows:
        return self._rows(self._with((), self._first))

    @cached_property
    def _first(self) -> Draw:
        draw = self.design.next_round()
        assert draw is not None
        return draw

    def run(
        self,
        ask: Callable[[Rows], list[Query]],
        judge: Callable[[Rows, Look], Result],
        watch: Watch,
    ) -> Steps[Result]:
        """The last result that `judge` gave, with the history."""
        draw, strata = self._first, self._with((), self._first)
        history = Stopping(rounds=(), cap=self.candidates.cap, available=len(self.candidates.rows))
        rows = self.first_rows
        queries = ask(rows)
        yield Stage(queries, [])
        while True:
            # A look at part of a round would depend on which calls happened to fail.
            require(queries)
            taken = len(rows) - draw.before
            result = judge(rows, draw.look(taken))
            ended = taken < len(draw.order) or _unusable(result)
            following = None if ended else self.design.next_round(result)
            if following and not len(following.order):
                draw = following
                continue
            more = self._with(strata, following) if following else strata
            look = self._round(result, queries, following)
            stopped = self._why_stop(result) if more == strata else None
            history = history.model_copy(
                update={"rounds": (*history.rounds, look), "stopped": stopped}
            )
            watch(history)
            if stopped or not following:
                return _finished(result, history)
            extension = Extension(queries, len(more) / len(strata) - 1)
            queries = ask(self._rows(more))
            yield Stage(queries, [], extension)
            if extension.over_budget:
                watch(history := history.model_copy(update={"stopped": "budget"}))
                return _finished(result, history)
            draw, strata, rows = following, more, self._rows(more)

    def _with(self, strata: tuple[int, ...], draw: Draw) -> tuple[int, ...]:
        return (*strata, *draw.order.tolist())[: self.candidates.cap]

    def _rows(self, strata: tuple[int, ...]) -> Rows:
        """Jobs that have made the same draws share their rows' neighbours, twins and texts."""
        return self.context.shared(Candidates.take, self.candidates, strata)

    def _why_stop(self, result: Result) -> Stopped:
        if not unsettled(result, self.design.gate):
            return "verdict"
        short = len(result.predictions) < self.candidates.cap
        swaps = result.swaps
        spoilt = result.unreliable or result.degenerate or result.health.unanswered
        return "unusable" if short and (spoilt or (swaps and swaps.untested)) else "rows"

    def _round(self, result: Result, queries: Sequence[Query], following: Draw | None) -> Round:
        drawn = set((following.order // 2).tolist()) if following else set()
        requests, costs = {key for query in queries for key in query.receipts}, worth(queries)
        return Round(
            rows=len(result.predictions),
            verdict=result.verdict.outcome,
            figures=tuple(_figures(result, self.design.gate)),
            open_groups=tuple(name for at, name in enumerate(result.setup.groups) if at in drawn),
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
    rows = len(result.predictions)
    return result.health.invalid_rate >= 0.5 or (result.degenerate and rows >= DEGENERATE_ROWS)


def _figures(result: Result, gate: GateSpec) -> Iterator[Figure]:
    flips, swaps, metrics = result.flips, result.swaps, result.metrics
    names = [*["swap"] * bool(swaps), *result.verdict.metrics, *gate.names]
    if "max_flip_rate" in names:
        names = [name for name in names if name != "flip_rate"]
    for name in dict.fromkeys(names):
        group, limit, key, verdict = "", None, name, verdict_of(name, result, gate)
        if name == "swap" and swaps:
            key, limit = "swap_difference", swaps.setup.tolerance
        elif name == "min_accuracy":
            key, limit = "accuracy", gate.min_accuracy
        elif name.endswith("flip_rate") and flips:
            limit = result.setup.flip_limit if name == "flip_rate" else gate.max_flip_rate
            name = key = "flip_rate"
        value, low, high = (metrics.get(key + end) for end in ("", "_low", "_high"))
        if limit is None:
            basis = result.setup.basis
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
    weights = {ROUNDS_WEIGHT: encode(result.predictions, result.setup).weight}
    return with_stopping(replace(result, predictions=result.predictions.assign(**weights)), history)
