"""Lays prompts out as a prefix tree, walked depth first and cut into passes of one size.

In that order the depths alone describe the tree: a token's parent is the latest token one level up.
So each new token needs only the path to the token before it, however long the stream is.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Tag = TypeVar("Tag")
ANY_OTHER = -1
"""A candidate that stands for all the tokens that are not among the other candidates."""


class LogitQuery(NamedTuple):
    """Asks for the logits of some `candidates` for the token that follows `tokens`."""

    tokens: list[int]
    candidates: tuple[int, ...]


@dataclass(frozen=True)
class Read(Generic[Tag]):
    """Marks where a query's logits are to be read in a pass.

    Attributes:
        index: The position of the query's last token in the pass.
        tag: The caller's label for the query.
        query: The query.
        shared: How many of the query's first tokens were computed for an earlier query.
    """

    index: int
    tag: Tag
    query: LogitQuery
    shared: int


@dataclass
class Pass(Generic[Tag]):
    """Holds a forward pass's tokens, their depths in the tree, and the queries that end in it."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    reads: list[Read[Tag]] = field(default_factory=list)


def shared_length(first: list[int], second: list[int]) -> int:
    """Return the length of the longest common prefix of two lists."""
    for index, (token, other) in enumerate(zip(first, second, strict=False)):
        if token != other:
            return index
    return min(len(first), len(second))


class Walk:
    """Cuts groups of queries into passes. Each group shares a prefix with the group before it."""

    def __init__(self, pass_size: int) -> None:
        self._pass_size = pass_size
        self._path: list[int] = []

    def passes(self, group: Iterable[tuple[Tag, LogitQuery]]) -> Iterator[Pass[Tag]]:
        """Yield the passes for a group of tagged queries, with each shared prefix included once."""
        current: Pass[Tag] = Pass()
        # Sorting prompts puts them in their tree's depth-first order.
        for tag, query in sorted(group, key=lambda item: item[1].tokens):
            tokens = query.tokens
            # The last token is always computed, as its logits are wanted.
            shared = depth = min(shared_length(self._path, tokens), len(tokens) - 1)
            self._path = tokens
            while depth < len(tokens):
                end = min(len(tokens), depth + self._pass_size - len(current.tokens))
                current.tokens += tokens[depth:end]
                current.depths += range(depth, end)
                depth = end
                if depth == len(tokens):
                    current.reads.append(Read(len(current.tokens) - 1, tag, query, shared))
                if len(current.tokens) == self._pass_size:
                    yield current
                    current = Pass()
        if current.tokens:
            yield current


def ancestry(depths: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return a mask of the tokens that each token in a run of the tree may attend to.

    There is a row for each of the run's tokens, whose `depths` are given. The columns are the
    ancestors of the run's first token, followed by the run's own tokens.
    """
    order = np.arange(len(depths))
    on_path = np.arange(depths[0]) < np.minimum.accumulate(depths)[:, None]
    # A token stops being an ancestor at the first later token that is no deeper than itself.
    closes = (order[:, None] > order) & (depths[:, None] <= depths)
    in_run = (order[:, None] >= order) & ~np.logical_or.accumulate(closes, axis=0)
    return np.concatenate([on_path, in_run], axis=1)
