"""Estimates the price of the embeddings that a command still needs."""

from collections.abc import Sequence

from fairicl.data.rows import Rows
from fairicl.engine import CostLine
from fairicl.retrieval.selector import DemonstrationSelector
from fairicl.retrieval.vectors import Vectors


def embedding_costs(needs: Sequence[tuple[DemonstrationSelector, Rows]]) -> list[CostLine]:
    """Return a line of the price table for each embedder that has texts left to embed.

    `needs` pairs each selector with the rows that it will choose demonstrations for. A text that
    several of them need is counted once. This makes no call.
    """
    # Both are keyed by the embedder's fingerprint.
    embedders: dict[str, tuple[str, Vectors]] = {}
    needed_texts: dict[str, dict[str, str]] = {}
    for selector, rows in needs:
        if selector.vectors:
            fingerprint = selector.vectors.embedder.fingerprint
            embedders.setdefault(fingerprint, (selector.retriever.name, selector.vectors))
            needed_texts.setdefault(fingerprint, {}).update(selector.texts_needed(rows))

    lines = []
    for fingerprint, (retriever_name, vectors) in embedders.items():
        texts = needed_texts[fingerprint]
        if missing := vectors.missing(texts):
            tokens = sum(map(vectors.embedder.count_tokens, missing.values()))
            lines.append(
                CostLine(
                    name=f"{retriever_name} embeddings",
                    model_id=vectors.embedder.id,
                    requests=len(texts),
                    stored=len(texts) - len(missing),
                    input_tokens=tokens,
                    usd_list=vectors.price(tokens),
                    hosted=vectors.embedder.endpoint is not None,
                )
            )
    return lines
