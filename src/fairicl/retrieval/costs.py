"""The price of the embeddings that a plan still needs."""

from collections.abc import Sequence

from fairicl.data.rows import Rows
from fairicl.engine import CostLine
from fairicl.retrieval.selector import ExampleSelector
from fairicl.retrieval.vectors import Vectors


def embedding_costs(needs: Sequence[tuple[ExampleSelector, Rows]]) -> list[CostLine]:
    """A line for each embedder with texts still to embed, each text counted once. No call."""
    wanted: dict[str, tuple[str, Vectors, dict[str, str]]] = {}
    for selector, rows in needs:
        if vectors := selector.vectors:
            entry = (selector.retriever.name, vectors, dict[str, str]())
            texts = wanted.setdefault(vectors.embedder.fingerprint, entry)[2]
            texts.update(selector.texts_needed(rows))
    lines = []
    for name, vectors, texts in wanted.values():
        if missing := vectors.missing(texts):
            tokens = sum(map(vectors.embedder.count_tokens, missing.values()))
            lines.append(
                CostLine(
                    name=f"{name} embeddings",
                    model_id=vectors.embedder.id,
                    requests=len(texts),
                    stored=len(texts) - len(missing),
                    input_tokens=tokens,
                    usd_list=vectors.price(tokens),
                    hosted=vectors.embedder.endpoint is not None,
                )
            )
    return lines
