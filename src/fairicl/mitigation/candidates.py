"""Prepares the candidate classifiers that a mitigation is fitted to.

A candidate is the run's model with one fairness rule and one way of choosing demonstrations.
"""

from collections.abc import Callable, Sequence

import numpy as np

from fairicl.classifiers.query import Query, Stage, Steps, require
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.messages import Usage
from fairicl.mitigation.fcg import fcg
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.models.base import HostedModel
from fairicl.notices import Notice
from fairicl.stats.design import Design
from fairicl.words import dollars

_SAMPLE_PROMPTS = 20
"""How many prompts are measured to estimate the cost of a candidate's request."""

LaterQueries = Callable[[Sequence[ModelClassifier]], list[Query]]
"""Returns the queries that will be put to the candidates once they have their demonstrations."""


def ask(now: list[Query], later: list[Query], savings: str = "") -> Steps[None]:
    """Have the queries in `now` answered, and raise `RunError` if any answer is missing.

    The queries in `later` are only priced. `savings` says what would make them all cheaper.
    """
    yield Stage(now, later, savings=savings)
    require(now)


def choose_demos(
    candidates: Sequence[ModelClassifier], forecast: LaterQueries
) -> Steps[list[ModelClassifier]]:
    """Run the search of each candidate that has `demos=fcg`, and return all the candidates.

    Other candidates are returned unchanged. Every round of a search is priced together with the
    searches still to come and the queries that `forecast` gives.
    """
    candidates = list(candidates)
    for position, candidate in enumerate(candidates):
        if candidate.needs_search:
            later = [query for pending in candidates for query in _forecast_search(pending)]
            later += forecast([_with_placeholder_demos(pending) for pending in candidates])
            candidates[position] = yield from _search_demos(candidate, later)
    return candidates


def _search_demos(candidate: ModelClassifier, later: list[Query]) -> Steps[ModelClassifier]:
    """Try sets of demonstrations on held-out pool rows, and return the candidate with the best."""
    recipe = candidate.recipe
    search = fcg(candidate.task, candidate.pool, recipe.demos, recipe.shots, recipe.seed)
    rows, demo_ids = next(search)
    while True:
        query = candidate.showing(demo_ids).query(rows)
        yield from ask([query], later)
        decisions = query.answers.decisions
        predictions = [
            positive if status == "ok" else None
            for positive, status in zip(decisions.positive.tolist(), decisions.status, strict=True)
        ]
        try:
            rows, demo_ids = search.send(predictions)
        except StopIteration as end:
            return candidate.showing(end.value)


def _with_placeholder_demos(candidate: ModelClassifier, offset: int = 0) -> ModelClassifier:
    """Give a candidate that awaits its search some arbitrary demonstrations, so it can be priced.

    Each `offset` gives other demonstrations, and so requests that are priced separately.
    """
    if not candidate.needs_search:
        return candidate
    return candidate.showing(np.roll(candidate.pool.ids, -offset)[: candidate.shots].tolist())


def _forecast_search(candidate: ModelClassifier) -> list[Query]:
    """Return a placeholder query for each round of the candidate's search, if it awaits one."""
    if not candidate.needs_search:
        return []
    demos = candidate.recipe.demos
    rows = candidate.pool.at(np.arange(min(demos.held_out, len(candidate.pool))))
    return [_with_placeholder_demos(candidate, n + 1).query(rows) for n in range(demos.rounds)]


def affordable(
    candidates: Sequence[ModelClassifier],
    upcoming: Upcoming,
    design: Design,
    *,
    calibration_size: int,
    requests_per_row: int = 1,
) -> tuple[list[ModelClassifier], tuple[Notice, ...]]:
    """Return the leading candidates that `budget_usd` covers, and a notice if any was left out.

    The first candidate is always kept. The forecast covers each kept candidate's calibration rows,
    and the `upcoming` queries at the price of the dearest candidate.

    This forecast is not the engine's quote, on purpose. The quote leaves out stored answers and
    counts cache and batch discounts, so it falls as a run goes on. A rerun would then afford more
    candidates, request new answers and perhaps choose another classifier. This forecast depends
    only on the config and the table, so every rerun tries the same candidates. The engine still
    enforces the budget.
    """
    first = candidates[0]
    model, budget = first.recipe.model, first.context.spending.budget_usd
    if len(candidates) == 1 or budget is None:
        return list(candidates), ()
    if not isinstance(model, HostedModel) or not model.price:
        return list(candidates), ()

    request_costs, fitting_costs = [], []
    for candidate in candidates:
        usage = Usage(_longest_prompt(candidate, model), output_tokens=model.max_tokens)
        request_costs.append(model.price.of(usage))
        requests = calibration_size * requests_per_row
        if candidate.needs_search:
            demos = candidate.recipe.demos
            requests += (demos.rounds + 1) * demos.held_out
        fitting_costs.append(request_costs[-1] * requests)
    test_requests = sum(len(query.rows) for query in upcoming(Fitted(first))) * requests_per_row
    totals = (test_requests * max(request_costs) + np.cumsum(fitting_costs)) * (design.folds or 1)

    count = max(1, int((totals <= budget).sum()))
    if count == len(candidates):
        return list(candidates), ()
    notice = Notice(
        "budget_limits_candidates",
        f"The budget covered {count} of the {len(candidates)} prompts to try.",
        fix=f"Trying them all costs up to {dollars(float(totals[-1]))}, so raise "
        f"budget_usd={budget:g} to try more.",
    )
    return list(candidates[:count]), (notice,)


def _longest_prompt(candidate: ModelClassifier, model: HostedModel) -> int:
    """Count the tokens in the longest of a few sample prompts, which are made from pool rows."""
    pool = candidate.pool
    sample = pool.at(np.arange(min(_SAMPLE_PROMPTS, len(pool))))
    demo_ids = [tuple(np.roll(pool.ids, -n)[: candidate.shots]) for n in range(len(sample))]
    work = candidate.work(sample, demo_ids)
    return max(map(model.count_tokens, work.requests)) if work else 0
