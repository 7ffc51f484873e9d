"""Runs jobs in step, and buys what they need as one plan: priced first, paid once."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from fairicl.engine import Execution, Plan, Work, estimate, execute
from fairicl.engine.cost import least_to_start
from fairicl.errors import FairiclError, RunError, UsageError
from fairicl.models.base import LanguageModel
from fairicl.models.presets import ModelGone, refit_advice
from fairicl.pipeline.questions import Question, Stage, Steps
from fairicl.pipeline.workbench import Workbench
from fairicl.reporting.quote import Quote
from fairicl.retrieval import embedding_costs
from fairicl.store import StoreError
from fairicl.words import dollars

T = TypeVar("T")
_GO_ON = "The rest are stored: run the same command again to go on."
Launch = Callable[[Plan, Workbench], Execution]


def in_this_process(plan: Plan, bench: Workbench) -> Execution:
    spending = bench.spending
    return execute(
        plan,
        bench.store,
        bench.budget,
        bench.progress,
        batch=spending.batch,
        batch_poll=spending.batch_poll,
    )


class Buyer:
    def __init__(self, bench: Workbench, launch: Launch = in_this_process) -> None:
        self.bench = bench
        self.launch = launch
        self.quote: Quote | None = None
        self.asked: list[list[Question]] = []
        """For each job, all that was asked on its behalf, whether or not it finished."""
        self.gone: dict[FairiclError, LanguageModel] = {}
        """The failures that are a provider's word that a model is gone."""
        self._called = False
        self._failures: dict[str, FairiclError] = {}

    def run(self, jobs: Sequence[Steps[T]]) -> list[T | FairiclError]:
        """Each job's result, or why it has none. A dry run has no results: read `quote`.

        Each call is priced afresh, against what is left of the budget.
        """
        self._called = False
        results: dict[int, T | FairiclError] = {}
        waiting = dict(enumerate(jobs))
        self.asked = [[] for _ in jobs]
        while waiting:
            stages: list[Stage] = []
            for number, job in list(waiting.items()):
                try:
                    stages.append(next(job))
                    self.asked[number] += stages[-1].now
                    continue
                except StopIteration as end:
                    results[number] = end.value
                except FairiclError as error:
                    results[number] = self._survivable(error)
                del waiting[number]
            now = _distinct(q for stage in stages for q in stage.now)
            later = _distinct(q for stage in stages for q in stage.later)
            try:
                if stages and not self._buy(now, later):
                    return []
            except FairiclError as error:
                results |= dict.fromkeys(waiting, self._survivable(error))
                break
        return [results[number] for number in range(len(jobs))]

    def _survivable(self, error: FairiclError) -> RunError:
        """Bad input stops the whole command; once money is spent, it is a failed run instead."""
        spent = self.bench.budget.spent
        asked = self._called or bool(self.bench.unclaimed)
        free = isinstance(error, UsageError) and not asked and not spent
        if free or isinstance(error, StoreError) or self.bench.spending.dry_run:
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

    def _buy(self, now: list[Question], later: list[Question]) -> bool:
        bench, spending = self.bench, self.bench.spending
        unindexed = [q for q in now + later if q.needs_embeddings]
        if unindexed and (spending.dry_run or not spending.offline) and not self._called:
            plan = self._price(now, later, unindexed)
            if spending.dry_run:
                return False
            for question in unindexed:
                _check_shortest(question.sketch())
                if source := question.scorer.demonstrator:
                    source.check_ready(question.anchors)
            plan.check_ready()
            self._approve(plan)
        now = [question for question in now if self._index(question)]
        plan = Plan([q.work for q in now if q.work is not None], bench.store)
        if spending.dry_run:
            self._price(now, later, plan=plan)
            # While everything is stored, going on replaces stand-ins with the real questions.
            return bool(later) and not plan.pending
        if plan.pending and spending.offline:
            self._mark(now, Execution())
        elif plan.pending:
            self._execute(plan, now, later)
        return True

    def _execute(self, plan: Plan, now: list[Question], later: list[Question]) -> None:
        plan.check_ready()
        plan.check_windows()
        if not self._called:
            self._price(now, later, plan=plan)
            self._approve(plan)
            self._called = True
        execution = self.launch(plan, self.bench)
        self.bench.unclaimed |= execution.bought
        for part in plan.models:
            if isinstance(failure := execution.failures.get(part.model.fingerprint), ModelGone):
                self.gone[failure] = part.model
        self._mark(now, execution)

    def _index(self, question: Question) -> bool:
        """Choose the demonstrations. A retriever that fails takes only its own jobs with it."""
        name = question.scorer.recipe.retriever.model_dump_json()
        try:
            if question.needs_embeddings and name in self._failures:
                raise self._failures[name]
            _ = question.demos
        except RunError as error:
            question.failure = self._failures[name] = error
        return question.failure is None

    def _price(
        self,
        now: list[Question],
        later: list[Question],
        unindexed: Sequence[Question] = (),
        plan: Plan | None = None,
    ) -> Plan:
        if plan is None or later:
            works = [question.sketch() for question in now + later]
            plan = Plan([work for work in works if work is not None], self.bench.store)
        needs = {(s, q.anchors): None for q in unindexed if (s := q.scorer.demonstrator)}
        self.quote = Quote(
            estimate(plan, batch=self.bench.spending.batch),
            embeddings=embedding_costs(list(needs)),
            stand_in_neighbours=bool(unindexed),
            stand_in_choices=bool(later),
            budget_usd=self.bench.spending.budget_usd,
        )
        return plan

    def _approve(self, plan: Plan) -> None:
        assert self.quote is not None
        quote, limit, spent = self.quote, self.bench.spending.budget_usd, self.bench.budget.spent
        if quote.to_pay:
            self.bench.progress.show(quote.brief())
        if limit is None or quote.is_ordered:
            return
        if quote.usd is None:
            raise UsageError(quote.unpriced())
        if quote.usd + spent > limit:
            raise UsageError(
                f"The estimate, {dollars(quote.usd + spent)}, is over budget_usd={limit:g}. "
                "Raise the budget, or lower split.test_size or shots."
                + " Nothing was spent."
                * (not spent)
            )
        if (least := least_to_start(plan, batch=self.bench.spending.batch)) > limit - spent:
            raise UsageError(
                f"budget_usd={limit:g} is too small to start: one call could cost {dollars(least)} "
                "if its reply were as long as allowed. Raise the budget, or lower model.max_tokens."
            )

    def _mark(self, questions: list[Question], execution: Execution) -> None:
        """Tell each question why any of its answers are missing."""
        for question in questions:
            if (work := question.work) is None:
                continue
            missing = set(work.keys) - execution.bought
            missing -= self.bench.store.stored(list(missing))
            if not missing:
                continue
            count = f"{len(missing):,} of {len(set(work.keys)):,} answers from {work.model.id}"
            if self.bench.spending.offline:
                question.failure = RunError(
                    f"offline=true, but the store lacks {count}. Run once without it, or bring "
                    "the answers in with `fairicl store import FILE`."
                )
                continue
            question.final = missing <= execution.rejected
            reasons = (execution.errors[key] for key in work.keys if key in execution.errors)
            question.failure = execution.failures.get(work.model.fingerprint) or RunError(
                f"{count} could not be had: {next(reasons, 'they were never asked').rstrip('.')}. "
                + ("The rest are stored." if question.final else _GO_ON)
            )


def _distinct(questions: Iterable[Question]) -> list[Question]:
    return list(dict.fromkeys(questions))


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
