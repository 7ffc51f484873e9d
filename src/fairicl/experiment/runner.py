"""Runs the jobs of a command together, so that their requests are priced and sent as one plan.

A job is a generator. Whenever it needs answers it yields a `Stage` of queries, and it is resumed
once those queries have been answered. A request that several jobs share is sent only once.
"""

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

Launch = Callable[[Plan, RunContext], Execution]
"""Executes a plan, either in this process or on a launcher's workers."""

_STAND_INS_CHECKED = 20
_OFFLINE_ADVICE = (
    "Run once without it, or bring the answers in with `fairicl store import FILE`. A run's export "
    "serves only the reply settings that it was made with."
)


def in_this_process(plan: Plan, context: RunContext) -> Execution:
    """Execute the plan here, with the command's store, budget and batch settings."""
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
    """Drives jobs to their end, and gets the answers that they ask for within the budget.

    Args:
        context: The command's store, budget and spending settings.
        launch: Executes each plan.
        after_round: For jobs that ask in rounds, under `until=verdict`. It is called when all of
            them have assessed a round, before the next round is requested.

    Attributes:
        quote: The latest estimate of the cost, or None if nothing has been priced.
        queries: For each job of the last `run`, every query that was asked on its behalf, whether
            or not the job finished.
        gone: The models that their provider says are retired, by the failure that says so.
    """

    def __init__(
        self,
        context: RunContext,
        launch: Launch = in_this_process,
        after_round: Callable[[], None] | None = None,
    ) -> None:
        self.context = context
        self.launch = launch
        self.after_round = after_round
        self.quote: Quote | None = None
        self.queries: list[list[Query]] = []
        self.gone: dict[FairiclError, LanguageModel] = {}
        self._has_sent_requests = False
        self._savings = ""
        self._retriever_failures: dict[object, FairiclError] = {}
        self._rejections: dict[str, str] = {}
        """Why a provider rejected a request, by key. A later round does not send these again."""
        limit = context.spending.budget_usd
        self._round_budget = None if limit is None else RoundBudget(limit)

    def run(self, jobs: Sequence[Steps[T]]) -> list[T | FairiclError]:
        """Run the jobs, and return each one's result or the error that ended it.

        A dry run returns an empty list, and leaves its estimate in `quote`. Each call of this
        method is priced anew, against what is left of the budget.
        """
        self._has_sent_requests = False
        self.queries = [[] for _ in jobs]
        # These three are keyed by the job's position in `jobs`.
        unfinished = dict(enumerate(jobs))
        stages: dict[int, Stage] = {}
        results: dict[int, T | FairiclError] = {}
        while unfinished:
            for number in sorted(unfinished.keys() - stages.keys()):
                try:
                    stages[number] = next(unfinished[number])
                    continue
                except StopIteration as end:
                    results[number] = end.value
                except FairiclError as error:
                    results[number] = self._as_job_failure(error)
                del unfinished[number]
            # A further round waits until no job has a required stage, so all rounds start together.
            required = sorted(number for number, stage in stages.items() if not stage.extension)
            try:
                if not required:
                    self._answer_further_round(stages)
                    stages = {}
                elif not self._answer_required({number: stages.pop(number) for number in required}):
                    return []
            except FairiclError as error:
                results |= dict.fromkeys(unfinished, self._as_job_failure(error))
                break
        return [results[number] for number in range(len(jobs))]

    def finish(self, job: Steps[T]) -> T:
        """Run one job and return its result, or raise the error that ended it."""
        [result] = self.run([job])
        if isinstance(result, FairiclError):
            for model in self.gone.values():
                raise ModelGone(refit_advice(model))
            raise result
        return result

    def _answer_required(self, stages: dict[int, Stage]) -> bool:
        """Answer the stages that their jobs cannot do without. Return False if a dry run ends."""
        for number, stage in stages.items():
            self.queries[number] += stage.now
            self._savings = self._savings or stage.savings
        later = _distinct(query for stage in stages.values() for query in stage.later)
        return self._answer(_queries_of(stages.values()), later)

    def _answer_further_round(self, stages: dict[int, Stage]) -> None:
        """Answer one more round of each job, and set how many of its new rows the job is granted.

        The jobs that cost money are all granted the same share of their new rows. Unless that share
        is the whole, none of their requests is sent, and each may ask again for fewer rows.
        """
        if self.after_round:
            self.after_round()
        budget = self._round_budget
        extensions = {
            number: stage.extension for number, stage in stages.items() if stage.extension
        }
        paying: dict[int, Stage] = {}
        if budget:
            paying = {n: stages[n] for n in extensions if not budget.is_free(extensions[n])}
        share = self._affordable_share(budget, paying) if budget and paying else 1.0
        granted = [stage for number, stage in stages.items() if share == 1 or number not in paying]
        try:
            self._answer(_queries_of(granted), [], is_further_round=True)
            if budget and paying and share == 1:
                share = 1.0 if budget.count_and_check(_queries_of(paying.values())) else 0.0
        finally:
            for number, extension in extensions.items():
                extension.granted = int(extension.more * (share if number in paying else 1))
                new_queries = stages[number].now
                queries = self.queries[number]
                # A complete round covers the rows of the round before it, and so replaces it.
                if extension.granted == extension.more and all(q.is_whole for q in new_queries):
                    queries = [query for query in queries if query not in extension.earlier]
                self.queries[number] = queries + new_queries

    def _affordable_share(self, budget: RoundBudget, paying: dict[int, Stage]) -> float:
        """Return the fraction, from 0 to 1, of these stages' new rows that the budget covers."""
        budget.count([query for job_queries in self.queries for query in job_queries])
        share = budget.affordable_share(
            [stage.extension for stage in paying.values() if stage.extension]
        )
        if share < 1:
            return share
        # An earlier command may have stored part of this round, and then run out of money.
        queries = _queries_of(paying.values())
        for query in queries:
            if self._prepare(query):
                query.collect(self.context.store)
        has_room = budget.count_and_check(queries)
        self.context.budget.reused = max(budget.used_usd - self.context.budget.spent, 0.0)
        return 1.0 if has_room else 0.0

    def _as_job_failure(self, error: FairiclError) -> RunError:
        """Return the error as a job's result, or raise it if it must stop the whole command.

        Bad input stops the command only while nothing has been requested or spent. An error of the
        store, and any error in a dry run, always stops it.
        """
        spent = self.context.budget.spent
        has_asked = self._has_sent_requests or bool(self.context.unbilled)
        is_early_bad_input = isinstance(error, UsageError) and not has_asked and not spent
        if is_early_bad_input or isinstance(error, StoreError) or self.context.spending.dry_run:
            raise error
        if spent and not has_asked:
            return RunError(f"{error} The embeddings ({dollars(spent)}) are kept.")
        return RunError(str(error))

    def _answer(
        self, now: list[Query], later: list[Query], *, is_further_round: bool = False
    ) -> bool:
        """Get the answers to the queries `now`. Return False if a dry run cannot go any further.

        The queries `later` are only priced. A query whose answers cannot all be had gets a
        `failure`.
        """
        context, spending = self.context, self.context.spending
        unembedded = [query for query in now + later if query.needs_embeddings]
        may_embed = spending.dry_run or not spending.offline
        if unembedded and may_embed and not self._has_sent_requests:
            # Embeddings cost money too, so the whole command is checked before they are requested.
            plan = self._price(now, later, unembedded)
            if spending.dry_run:
                return False
            for query in unembedded:
                _check_any_prompt_fits(query.sketch())
                if query.retrieval:
                    query.retrieval.selector.check_ready(query.anchors)
            plan.check_ready()
            self._approve_quote(plan, is_further_round)

        now = [query for query in now if self._prepare(query)]
        skipped = self._rejections if is_further_round else {}
        works = [query.work for query in now if query.work is not None]
        plan = Plan(works, context.store, skipped)
        if spending.dry_run:
            self._price(now, later, plan=plan)
            # While everything is stored, going on replaces the stand-ins with the real queries.
            if plan.pending or not later:
                return False
        elif plan.pending or skipped:
            execution = Execution()
            if plan.pending and not spending.offline:
                execution = self._execute(plan, now, later, is_further_round)
            execution.errors |= skipped
            execution.rejected |= skipped.keys()
            for query in now:
                self._explain_missing_answers(query, execution)
        for query in now:
            query.collect(context.store)
        return True

    def _execute(
        self, plan: Plan, now: list[Query], later: list[Query], is_further_round: bool
    ) -> Execution:
        """Check the plan, approve its price if it is the command's first, and launch it."""
        plan.check_ready()
        plan.check_windows()
        if not self._has_sent_requests:
            self._price(now, later, plan=plan)
            self._approve_quote(plan, is_further_round)
            self._has_sent_requests = True
        execution = self.launch(plan, self.context)
        self.context.unbilled |= execution.answered
        for model_plan in plan.models:
            failure = execution.failures.get(model_plan.model.fingerprint)
            if isinstance(failure, ModelGone):
                self.gone[failure] = model_plan.model
        self._rejections |= {key: execution.errors[key] for key in execution.rejected}
        return execution

    def _prepare(self, query: Query) -> bool:
        """Choose a query's demonstrations and make its requests. Return whether it has not failed.

        A retriever that fails ends only the jobs that use it, and is not asked to embed again.
        """
        retriever_key = None
        if query.retrieval:
            retriever = query.retrieval.selector.retriever
            retriever_key = type(retriever), retriever.model_dump_json()
        try:
            if query.needs_embeddings and retriever_key in self._retriever_failures:
                raise self._retriever_failures[retriever_key]
            query.prepare()
        except RunError as error:
            query.failure = self._retriever_failures[retriever_key] = error
        return query.failure is None

    def _price(
        self,
        now: list[Query],
        later: list[Query],
        unembedded: Sequence[Query] = (),
        plan: Plan | None = None,
    ) -> Plan:
        """Set `quote` to the price of all these queries, and return the plan that was priced.

        Args:
            now: The queries that are about to be answered.
            later: Stand-ins for the queries that depend on those answers.
            unembedded: The queries among those whose demonstrations still need embeddings.
            plan: The plan for `now`, if it has been made already.
        """
        if plan is None or later:
            works = [query.sketch() for query in now + later]
            plan = Plan([work for work in works if work is not None], self.context.store)
        embedding_needs = dict.fromkeys(
            (query.retrieval.selector, query.anchors) for query in unembedded if query.retrieval
        )
        self.quote = Quote(
            answers=estimate(plan, batch=self.context.spending.batch),
            embeddings=embedding_costs(list(embedding_needs)),
            stand_in_neighbours=bool(unembedded),
            stand_in_choices=bool(later),
            budget_usd=self.context.spending.budget_usd,
        )
        return plan

    def _approve_quote(self, plan: Plan, is_further_round: bool) -> None:
        """Show the quote, and raise `UsageError` if the budget cannot cover it.

        A further round needs only a known price, since its size was already fitted to the budget.
        """
        assert self.quote is not None
        quote, spending = self.quote, self.context.spending
        limit, spent = spending.budget_usd, self.context.budget.spent
        if quote.to_pay:
            self.context.progress.price(quote)
        if limit is None or quote.is_ordered:
            return
        if quote.usd is None:
            raise UsageError(quote.unknown_price_message())
        if is_further_round:
            return
        if quote.usd + spent > limit:
            raise UsageError(self._over_budget_message(quote.usd + spent, limit))
        least = least_to_start(plan, batch=spending.batch)
        if least > limit - spent:
            raise UsageError(
                f"budget_usd={limit:g} is too small to start: one call could cost {dollars(least)} "
                "if its reply were as long as allowed. Raise the budget, or lower model.max_tokens."
            )

    def _over_budget_message(self, total_usd: float, limit_usd: float) -> str:
        """Say that the estimate is over the budget, and name the settings that would lower it."""
        queries = [query for job_queries in self.queries for query in job_queries]
        if self.after_round:
            subject, fix = "The estimate for the first rows", "lower shots"
        elif any(query.rows.candidate_names is not None for query in queries):
            subject = "The estimate"
            fix = "lower rank.lists, or add until=verdict, which stops at the budget"
        elif any(query.rows.fold is not None for query in queries):
            subject = "The estimate"
            fix = "lower shots, or add until=verdict, which stops at the budget"
        else:
            subject, fix = "The estimate", "lower split.test_size or shots"
        message = (
            f"{subject}, {dollars(total_usd)}, is over budget_usd={limit_usd:g}. "
            f"Raise the budget, or {fix}. {self._savings}"
        ).rstrip()
        return message if self.context.budget.spent else f"{message} Nothing was spent."

    def _explain_missing_answers(self, query: Query, execution: Execution) -> None:
        """If the store lacks any of the query's answers, record the reason on the query."""
        if (work := query.work) is None:
            return
        missing = set(work.keys) - execution.answered
        missing -= self.context.store.stored(list(missing), work.reader_id)
        if not missing:
            return
        answers = f"{len(missing):,} of {len(set(work.keys)):,} answers from {work.model.id}"
        if self.context.spending.offline:
            advice = work.model.offline_advice or _OFFLINE_ADVICE
            query.failure = RunError(f"offline=true, but the store lacks {answers}. {advice}")
            return
        query.final = missing <= execution.rejected
        if query.final and work.model.errors_are_results:
            query.row_errors = {key: execution.errors[key] for key in missing}
            return
        if model_failure := execution.failures.get(work.model.fingerprint):
            query.failure = model_failure
            return
        reasons = (execution.errors[key] for key in work.keys if key in execution.errors)
        reason = next(reasons, "they were never asked").rstrip(".")
        if query.final:
            next_step = "The rest are stored."
        else:
            next_step = "The rest are stored: run the same command again to go on."
        query.failure = RunError(f"{answers} could not be had: {reason}. {next_step}")


def _distinct(queries: Iterable[Query]) -> list[Query]:
    """Return the queries in order, without repeats."""
    return list(dict.fromkeys(queries))


def _queries_of(stages: Iterable[Stage]) -> list[Query]:
    """Return the distinct queries that these stages need answered now."""
    return _distinct(query for stage in stages for query in stage.now)


def _check_any_prompt_fits(stand_ins: Work | None) -> None:
    """Raise `UsageError` if none of the first few stand-in prompts fits the model's window.

    The real prompts would not fit either, so no embeddings should be paid for.
    """
    if stand_ins is None:
        return
    *others, last = stand_ins.requests[:_STAND_INS_CHECKED]
    for request in others:
        with suppress(UsageError):
            stand_ins.model.check_window(request)
            return
    stand_ins.model.check_window(last)
