"""Chooses the demonstrations for each row: the labelled pool rows that its prompt shows.

`Retriever` and `Corpus` are what a user needs to write a retriever. `ExampleSelector` offers
fairicl's own choice of demonstrations to a user's LangChain prompt.
"""

from typing import TYPE_CHECKING, Any

from fairicl.retrieval.base import Corpus, DemosSpec, Retriever, Search

__all__ = ["Corpus", "DemosSpec", "ExampleSelector", "Retriever", "Search"]

if TYPE_CHECKING:
    from fairicl.retrieval.langchain import ExampleSelector
else:

    def __getattr__(name: str) -> Any:
        """Import `ExampleSelector` on first use, since it needs LangChain and a run does not."""
        if name != "ExampleSelector":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from fairicl.retrieval.langchain import ExampleSelector

        return ExampleSelector
