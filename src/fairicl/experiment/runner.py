"""Runs jobs in step, and buys what they need as one plan: priced first, paid once."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Query, Stage, Steps
from fairicl.engine import Execution, Plan, Work, estimate, execute
from fairicl.engine.cost import least_to_start
from fairicl.errors import FairiclError, RunError, UsageError
from fairicl.experiment.quote import Quote
from fairicl.experiment.rounds_budget import RoundBudget
from fairicl.models.base import LanguageModel, ModelGone
from fairicl.models.presets import refit_advice
from fairicl.retrieval.costs import embedding_costs
from fairicl.store import StoreError
from fairicl.words import dollars

T = TypeVar("T")
_GO_ON = "The rest are stored: run the same command again to go on."
Launch = Callable[[Plan, RunContext], Execution]


def in_this_process(plan: Plan, context: RunContext) -> Execution:
    spending = context.spending
    return execute(
        plan,
        context.store,
        context.budget,
        context.progress,
        batch=spending.batch,
        batch_poll=spending.batch_poll,
    )


class PlanRunner:
    def __init__(
        self,
        context: RunContext,
        launch: Launch = in_this_process,
        after_round: Callable[[], None] | None = None,
    ) -> None:
        """`after_round` is for jobs that ask in rounds: it is called once they have all looked."""
        self.context = context
        self.launch = launch
        self.after_round = after_round
        self.quote: Quote | None = None
        self.queries: list[list[Query]] = []
        """For each job, all that was asked on its behalf, whether or not it finished."""
        self.gone: dict[FairiclError, LanguageModel] = {}
        """The failures that are a provider's word that a model is gone."""
        self._called = False
        self._failures: dict[str, FairiclError] = {}
        self._rejected: dict[str, str] = {}
        """Why, by key. A later round does not ask these again."""
        limit = context.spending.budget_usd
        self._cap = None if limit is None else RoundBudget(limit)

    def run(self, jobs: Sequence[Steps[T]]) -> list[T | FairiclError]:
        """Each job's result, or why it has none. A dry run has no results: read `quote`.

        Each call is priced afresh, against what is left of the budget.
        """
        self._called = False
        results: dict[int, T | FairiclError] = {}
        waiting = dict(enumerate(jobs))
        self.queries = [[] for _ in jobs]
        stages: dict[int, Stage] = {}
        while waiting:
            for number in sorted(waiting.keys() - stages.keys()):
                try:
                    stages[number] = next(waiting[number])
                    continue
                except StopIteration as end:
                    results[number] = end.value
                except FairiclError as error:
                    results[number] = self._survivable(error)
                del waiting[number]
            # Further rounds wait for what other jobs cannot do without, and so start together.
            needed = [number for number, stage in stages.items() if not stage.extension]
            try:
                if not needed:
                    self._extend(stages)
                    stages = {}
                    continue
                first = {number: stages.pop(number) for number in sorted(needed)}
                for number, stage in first.items():
                    self.queries[number] += stage.now
                later = _distinct(q for stage in first.values() for q in stage.later)
                if not self._buy(_asked(first.values()), later):
                    return []
            except FairiclError as error:
                results |= dict.fromkeys(waiting, self._survivable(error))
                break
        return [results[number] for number in range(len(jobs))]

    def _extend(self, stages: dict[int, Stage]) -> None:
        """One more round. The jobs that cost money are granted the same share of theirs."""
        if self.after_round:
            self.after_round()
        cap = self._cap
        extensions = {n: stage.extension for n, stage in stages.items() if stage.extension}
        paying = [n for n, one in extensions.items() if cap and not cap.is_free(one)]
        dear, share = _asked(stages[n] for n in paying), 1.0
        if cap and paying:
            cap.add([query for asked in self.queries for query in asked])
            share = cap.share([extensions[n] for n in paying])
        if cap and paying and share == 1:
            # An earlier command may have run out of money part of the way through.
            for query in filter(self._index, dear):
                query.collect(self.context.store)
            share = float(cap.holds(dear))
            self.context.budget.reused = max(cap.used - self.context.budget.spent, 0.0)
        going = [stage for n, stage in stages.items() if share == 1 or n not in paying]
        try:
            self._buy(_asked(going), [], extending=True)
            if cap and paying and share == 1:
                share = float(cap.holds(dear))
        finally:
            for n, one in extensions.items():
                one.granted = int(one.more * (share if n in paying else 1))
                # A whole round holds the one before it.
                whole = one.granted == one.more and all(q.is_whole for q in stages[n].now)
                kept = [q for q in self.queries[n] if not (whole and q in one.earlier)]
                self.queries[n] = kept + stages[n].now

    def _survivable(self, error: FairiclError) -> RunError:
        """Bad input stops the whole command; once money is spent, it is a failed run instead."""
        spent = self.context.budget.spent
        asked = self._called or bool(self.context.unbilled)
        free = isinstance(error, UsageError) and not asked and not spent
        if free or isinstance(error, StoreError) or self.context.spending.dry_run:
            raise error
        kept = f" The embeddings ({dollars(spent)}) are kept." if spent and not asked else ""
        return RunError(f"{error}{kept}")

    def finish(self, job: Steps[T]) -> T:
        [result] = self.run([job])
        if isinstance(result, FairiclError):
            for model in self.gone.values():
                raise ModelGone(refit_advice(model))
            raise result
        return result

    def _buy(self, now: list[Query], later: list[Query], *, extending: bool = False) -> bool:
        context, spending = self.context, self.context.spending
        unindexed = [q for q in now + later if q.needs_embeddings]
        if unindexed and (spending.dry_run or not spending.offline) and not self._called:
            plan = self._price(now, later, unindexed)
            if spending.dry_run:
                return False
            for query in unindexed:
                _check_shortest(query.sketch())
                if query.retrieval:
                    query.retrieval.selector.check_ready(query.anchors)
            plan.check_ready()
            self._approve(plan, extending)
        now = [query for query in now if self._index(query)]
        skip = self._rejected if extending else {}
        plan = Plan([q.work for q in now if q.work is not None], context.store, skip)
        execution = Execution()
        if spending.dry_run:
            self._price(now, later, plan=plan)
            # While everything is stored, going on replaces stand-ins with the real queries.
            if plan.pending or not later:
                return False
        elif plan.pending or skip:
            if plan.pending and not spending.offline:
                execution = self._execute(plan, now, later, extending)
            execution.errors |= skip
            execution.rejected |= skip.keys()
            self._mark(now, execution)
        for query in now:
            query.collect(context.store)
        return True

    def _execute(
        self, plan: Plan, now: list[Query], later: list[Query], extending: bool
    ) -> Execution:
        plan.check_ready()
        plan.check_windows()
        if not self._called:
            self._price(now, later, plan=plan)
            self._approve(plan, extending)
            self._called = True
        execution = self.launch(plan, self.context)
        self.context.unbilled |= execution.bought
        for part in plan.models:
            if isinstance(failure := execution.failures.get(part.model.fingerprint), ModelGone):
                self.gone[failure] = part.model
        self._rejected |= {key: execution.errors[key] for key in execution.rejected}
        return execution

    def _index(self, query: Query) -> bool:
        """Choose the demonstrations. A retriever that fails takes only its own jobs with it."""
        name = query.retrieval.selector.retriever.model_dump_json() if query.retrieval else ""
        try:
            if query.needs_embeddings and name in self._failures:
                raise self._failures[name]
            query.prepare()
        except RunError as error:
            query.failure = self._failures[name] = error
        return query.failure is None

    def _price(
        self,
        now: list[Query],
        later: list[Query],
        unindexed: Sequence[Query] = (),
        plan: Plan | None = None,
    ) -> Plan:
        if plan is None or later:
            works = [query.sketch() for query in now + later]
            plan = Plan([work for work in works if work is not None], self.context.store)
        needs = {(q.retrieval.selector, q.anchors): None for q in unindexed if q.retrieval}
        self.quote = Quote(
            estimate(plan, batch=self.context.spending.batch),
            embeddings=embedding_costs(list(needs)),
            stand_in_neighbours=bool(unindexed),
            stand_in_choices=bool(later),
            budget_usd=self.context.spending.budget_usd,
        )
        return plan

    def _approve(self, plan: Plan, extending: bool) -> None:
        assert self.quote is not None
        quote, limit, spent = (
            self.quote,
            self.context.spending.budget_usd,
            self.context.budget.spent,
        )
        if quote.to_pay:
            self.context.progress.price(quote)
        if limit is None or quote.is_ordered:
            return
        if quote.usd is None:
            raise UsageError(quote.unpriced())
        if extending:
            return
        if quote.usd + spent > limit:
            what = " for the first rows" * bool(self.after_round)
            fix = "lower shots" if self.after_round else "lower split.test_size or shots"
            folded = any(q.rows.fold is not None for asked in self.queries for q in asked)
            if folded and not self.after_round:
                fix = "lower shots, or add until=verdict, which stops at the budget"
            raise UsageError(
                f"The estimate{what}, {dollars(quote.usd + spent)}, is over budget_usd={limit:g}. "
                f"Raise the budget, or {fix}." + " Nothing was spent." * (not spent)
            )
        if (least := least_to_start(plan, batch=self.context.spending.batch)) > limit - spent:
            raise UsageError(
                f"budget_usd={limit:g} is too small to start: one call could cost {dollars(least)} "
                "if its reply were as long as allowed. Raise the budget, or lower model.max_tokens."
            )

    def _mark(self, queries: list[Query], execution: Execution) -> None:
        """Tell each query why any of its answers are missing."""
        for query in queries:
            if (work := query.work) is None:
                continue
            missing = set(work.keys) - execution.bought
            missing -= self.context.store.stored(list(missing), work.reader_id)
            if not missing:
                continue
            count = f"{len(missing):,} of {len(set(work.keys)):,} answers from {work.model.id}"
            if self.context.spending.offline and work.model.is_control:
                query.failure = RunError(
                    f"offline=true, but the store lacks {count} for the noise control, which asks "
                    "each row afresh. Twins have one by default when a hosted model is not sent "
                    "temperature 0. Run once without offline=true and make a new export with "
                    "export=FILE, which pays only for the missing answers. Or add "
                    "twin_control=false, which counts the model's noise as flips."
                )
                continue
            if self.context.spending.offline:
                query.failure = RunError(
                    f"offline=true, but the store lacks {count}. Run once without it, or bring "
                    "the answers in with `fairicl store import FILE`. A run's export serves only "
                    "the reply settings that it was made with."
                )
                continue
            query.final = missing <= execution.rejected
            if query.final and work.model.errors_are_results:
                query.row_errors = {key: execution.errors[key] for key in missing}
                continue
            reasons = (execution.errors[key] for key in work.keys if key in execution.errors)
            query.failure = execution.failures.get(work.model.fingerprint) or RunError(
                f"{count} could not be had: {next(reasons, 'they were never asked').rstrip('.')}. "
                + ("The rest are stored." if query.final else _GO_ON)
            )


def _distinct(queries: Iterable[Query]) -> list[Query]:
    return list(dict.fromkeys(queries))


def _asked(stages: Iterable[Stage]) -> list[Query]:
    return _distinct(query for stage in stages for query in stage.now)


def _check_shortest(sketch: Work | None) -> None:
    """Before paying for embeddings: if no stand-in prompt fits the window, no real one will."""
    if sketch is None:
        return
    *others, last = sketch.requests[:20]
    for request in others:
        with suppress(UsageError):
            sketch.model.check_window(request)
            return
    sketch.model.check_window(last)
