"""Embeddings, indexes, and the choice of demonstrations."""

from fairicl.retrieval.base import DemosSpec, Retriever
from fairicl.retrieval.costs import embedding_costs
from fairicl.retrieval.demonstrator import Demonstrator, without_copies

__all__ = ["Demonstrator", "DemosSpec", "Retriever", "embedding_costs", "without_copies"]
