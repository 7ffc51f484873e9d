"""`budget_usd` as a cap on rounds.

An answer counts at what it cost, whenever it was bought. Were stored ones free, each rerun would
go further than the last, and the store's other contents would move the stop.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev

from fairicl.classifiers.query import Extension, Query
from fairicl.data.rows import Rows
from fairicl.engine.cost import most_usd
from fairicl.models.base import HostedModel
from fairicl.retrieval.selector import DemonstrationSelector

_BYTES_A_TOKEN = 2
"""For embeddings, which are stored with no receipt. Few texts have so many tokens."""


def worth(queries: Iterable[Query]) -> dict[str, float]:
    """By key, what their answers cost. Those of a model with no price are left out."""
    found = {}
    for query in queries:
        work = query.work
        if work and isinstance(model := work.model, HostedModel) and model.price:
            for key, size in zip(work.keys, work.sizes, strict=True):
                if (receipt := query.receipts.get(key)) is None:
                    continue
                counted = receipt.usage.input_tokens
                listed = model.price.of(receipt.usage) if counted else most_usd(model, size)
                found[key] = listed if receipt.cost_usd is None else receipt.cost_usd
    return found


class RoundBudget:
    def __init__(self, limit_usd: float) -> None:
        self._limit = limit_usd
        self._worth: dict[str, float] = {}
        self._pools: set[DemonstrationSelector] = set()

    @property
    def used(self) -> float:
        return math.fsum(self._worth.values())

    def add(self, queries: Sequence[Query]) -> None:
        for selector in {query.retrieval.selector for query in queries if query.retrieval}:
            if selector not in self._pools:
                self._pools.add(selector)
                self._worth |= _embeddings(selector, selector.candidates)
        self._worth |= _costs(queries)

    def is_free(self, extension: Extension) -> bool:
        return not any(_costs(extension.earlier).values())

    def share(self, extensions: Sequence[Extension]) -> float:
        """The part of their new rows that it should cover, going by the earlier ones."""
        more: dict[str, float] = {}
        for one in extensions:
            growth = _margin(one) * one.more / one.rows
            more |= {k: max(usd * growth, more.get(k, 0)) for k, usd in _costs(one.earlier).items()}
        room = self._room([query for one in extensions for query in one.earlier])
        return min(max(room / math.fsum(more.values()), 0.0), 1.0)

    def holds(self, queries: Sequence[Query]) -> bool:
        """Count their answers. If there is still room, the engine has refused none of them."""
        self.add(queries)
        return self._room(queries) >= 0

    def _room(self, queries: Sequence[Query]) -> float:
        """What is left beside the dearest call."""
        calls = [
            most_usd(work.model, max(work.sizes, default=0))
            for query in queries
            if (work := query.work) and isinstance(work.model, HostedModel)
        ]
        return self._limit - self.used - max(calls, default=0.0)


def _margin(extension: Extension) -> float:
    """New rows may be longer than those so far: by three standard errors, and a little."""
    costs = list(worth(extension.earlier).values())
    spread = pstdev(costs) / fmean(costs) if any(costs) else 0.0
    return 1.03 + 3 * spread * math.sqrt(1 / extension.rows + 1 / extension.more)


def _costs(queries: Sequence[Query]) -> dict[str, float]:
    found = worth(queries)
    for query in queries:
        if query.retrieval and query.demos is not None:
            found |= _embeddings(query.retrieval.selector, query.anchors)
    return found


def _embeddings(selector: DemonstrationSelector, rows: Rows) -> dict[str, float]:
    vectors = selector.vectors
    if not vectors or not (each := vectors.price(1)):
        return {}
    texts = vectors.keyed_texts(selector.task, rows)
    return {key: each * len(text.encode(errors="replace")) / _BYTES_A_TOKEN for key, text in texts}
