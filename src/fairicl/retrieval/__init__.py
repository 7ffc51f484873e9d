"""Embeddings, indexes, and the choice of demonstrations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairicl.retrieval.base import DemosSpec, Retriever

__all__ = ["DemosSpec", "ExampleSelector", "Retriever", "embedding_costs", "without_copies"]

if TYPE_CHECKING:
    from fairicl.retrieval.costs import embedding_costs
    from fairicl.retrieval.selector import ExampleSelector, without_copies

else:
    # These need LangChain, which reading a config does not.
    _HOMES = {
        "ExampleSelector": "selector",
        "without_copies": "selector",
        "embedding_costs": "costs",
    }

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
