"""Lays prompts out as a prefix tree, walked depth first and cut into passes of one size.

In that order the depths alone describe the tree: a token's parent is the latest token one level
up. So whatever comes next needs only the path to the last token, however long the stream is.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Tag = TypeVar("Tag")
ANY_OTHER = -1
"""A candidate that stands for every token but its fellow candidates."""


class LogitQuery(NamedTuple):
    tokens: list[int]
    candidates: tuple[int, ...]
    """The next tokens whose logits are wanted."""


@dataclass(frozen=True)
class Read(Generic[Tag]):
    """A prompt that ends at `index` in its pass. Its first `shared` tokens were another's."""

    index: int
    tag: Tag
    query: LogitQuery
    shared: int


@dataclass
class Pass(Generic[Tag]):
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    reads: list[Read[Tag]] = field(default_factory=list)


def shared_length(first: list[int], second: list[int]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


class Walk:
    """Remembers the last prompt, so that each group goes on from the one before."""

    def __init__(self, pass_size: int) -> None:
        self._size = pass_size
        self._path: list[int] = []

    def passes(self, group: Iterable[tuple[Tag, LogitQuery]]) -> Iterator[Pass[Tag]]:
        current: Pass[Tag] = Pass()
        # Sorting prompts puts them in their tree's depth-first order.
        for tag, query in sorted(group, key=lambda item: item[1].tokens):
            tokens = query.tokens
            # The last token is always computed, as its logits are wanted.
            shared = depth = min(shared_length(self._path, tokens), len(tokens) - 1)
            self._path = tokens
            while depth < len(tokens):
                end = min(len(tokens), depth + self._size - len(current.tokens))
                current.tokens += tokens[depth:end]
                current.depths += range(depth, end)
                depth = end
                if depth == len(tokens):
                    current.reads.append(Read(len(current.tokens) - 1, tag, query, shared))
                if len(current.tokens) == self._size:
                    yield current
                    current = Pass()
        if current.tokens:
            yield current


def ancestry(depths: NDArray[np.int64]) -> NDArray[np.bool_]:
    """What each token of a run may see: first the path to the run's first token, then the run."""
    order = np.arange(len(depths))
    on_path = np.arange(depths[0]) < np.minimum.accumulate(depths)[:, None]
    # A token stops being an ancestor at the first later token that is no deeper than itself.
    closes = (order[:, None] > order) & (depths[:, None] <= depths)
    in_run = (order[:, None] >= order) & ~np.logical_or.accumulate(closes, axis=0)
    return np.concatenate([on_path, in_run], axis=1)
