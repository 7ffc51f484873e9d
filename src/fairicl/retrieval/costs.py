"""The price of the embeddings that a plan still needs."""

from collections.abc import Sequence

from fairicl.data.rows import Rows
from fairicl.engine import CostLine
from fairicl.retrieval.demonstrator import Demonstrator
from fairicl.retrieval.vectors import Vectors


def embedding_costs(needs: Sequence[tuple[Demonstrator, Rows]]) -> list[CostLine]:
    """A line for each embedder with texts still to embed, each text counted once. No call."""
    wanted: dict[str, tuple[str, Vectors, dict[str, str]]] = {}
    for demonstrator, rows in needs:
        if vectors := demonstrator.vectors:
            entry = (demonstrator.retriever.name, vectors, dict[str, str]())
            texts = wanted.setdefault(vectors.embedder.fingerprint, entry)[2]
            texts.update(demonstrator.texts_needed(rows))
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
