"""Applies `budget_usd` to the rounds of `until=verdict`.

Here an answer counts at what it cost, even if an earlier command paid for it. If stored answers
were free, each rerun would go further than the last, and where a run stopped would depend on what
else the store held.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev

from fairicl.classifiers.query import Extension, Query
from fairicl.data.rows import Rows
from fairicl.engine.cost import most_usd
from fairicl.models.base import HostedModel
from fairicl.retrieval.selector import DemonstrationSelector

_BYTES_PER_EMBEDDED_TOKEN = 2
"""Is used to price embeddings, whose cost is not stored. Few texts have tokens this short."""


def answer_costs(queries: Iterable[Query]) -> dict[str, float]:
    """Return what each of the queries' stored answers cost in US dollars, by its key.

    Answers from a model with no known price are left out. An answer with no recorded cost is priced
    by its token counts or, lacking those too, at the most that it can have cost.
    """
    costs = {}
    for query in queries:
        work = query.work
        if not (work and isinstance(model := work.model, HostedModel) and model.price):
            continue
        for key, token_bound in zip(work.keys, work.token_bounds, strict=True):
            if (receipt := query.receipts.get(key)) is None:
                continue
            if receipt.cost_usd is not None:
                costs[key] = receipt.cost_usd
            elif receipt.usage.input_tokens:
                costs[key] = model.price.of(receipt.usage)
            else:
                costs[key] = most_usd(model, token_bound)
    return costs


class RoundBudget:
    """Adds up what the rounds' answers and embeddings cost, and says how much more would fit."""

    def __init__(self, limit_usd: float) -> None:
        self._limit_usd = limit_usd
        self._costs_by_key: dict[str, float] = {}
        self._counted_pools: set[DemonstrationSelector] = set()

    @property
    def used_usd(self) -> float:
        """Return the cost of everything that has been counted."""
        return math.fsum(self._costs_by_key.values())

    def count(self, queries: Sequence[Query]) -> None:
        """Count the queries' answers and embeddings, and their pools'. Nothing counts twice."""
        for selector in {query.retrieval.selector for query in queries if query.retrieval}:
            if selector not in self._counted_pools:
                self._counted_pools.add(selector)
                self._costs_by_key |= _embedding_costs(selector, selector.candidates)
        self._costs_by_key |= _query_costs(queries)

    def is_free(self, extension: Extension) -> bool:
        """Return whether the job's earlier rows cost nothing, as with a local model."""
        return not any(_query_costs(extension.earlier).values())

    def affordable_share(self, extensions: Sequence[Extension]) -> float:
        """Return the fraction, from 0 to 1, of the extensions' new rows that the budget covers.

        The new rows are priced by what the earlier rows cost, with a margin.
        """
        # Jobs that share an earlier request will share the new ones too, so each key counts once.
        expected: dict[str, float] = {}
        for extension in extensions:
            growth = _safety_factor(extension) * extension.more / extension.rows
            for key, usd in _query_costs(extension.earlier).items():
                expected[key] = max(usd * growth, expected.get(key, 0))
        room = self._room([query for extension in extensions for query in extension.earlier])
        return min(max(room / math.fsum(expected.values()), 0.0), 1.0)

    def count_and_check(self, queries: Sequence[Query]) -> bool:
        """Count the queries' answers, and return whether there is room for another call.

        If there is, the engine cannot have refused any of their requests for lack of money.
        """
        self.count(queries)
        return self._room(queries) >= 0

    def _room(self, queries: Sequence[Query]) -> float:
        """Return the unused budget, less the most that the queries' dearest call can cost."""
        call_costs = [
            most_usd(work.model, max(work.token_bounds, default=0))
            for query in queries
            if (work := query.work) and isinstance(work.model, HostedModel)
        ]
        return self._limit_usd - self.used_usd - max(call_costs, default=0.0)


def _safety_factor(extension: Extension) -> float:
    """Return a factor that allows for new rows being dearer: three standard errors, plus 3%."""
    costs = list(answer_costs(extension.earlier).values())
    relative_deviation = pstdev(costs) / fmean(costs) if any(costs) else 0.0
    return 1.03 + 3 * relative_deviation * math.sqrt(1 / extension.rows + 1 / extension.more)


def _query_costs(queries: Sequence[Query]) -> dict[str, float]:
    """Return the cost of each of the queries' answers, and of each of their rows' embeddings."""
    costs = answer_costs(queries)
    for query in queries:
        if query.retrieval and query.demos is not None:
            costs |= _embedding_costs(query.retrieval.selector, query.anchors)
    return costs


def _embedding_costs(selector: DemonstrationSelector, rows: Rows) -> dict[str, float]:
    """Estimate the cost of each row's embedding, by key. It is empty if embeddings are free."""
    vectors = selector.vectors
    if not vectors or not (usd_per_token := vectors.price(1)):
        return {}
    return {
        key: usd_per_token * len(text.encode(errors="replace")) / _BYTES_PER_EMBEDDED_TOKEN
        for key, text in vectors.keyed_texts(selector.task, rows)
    }
