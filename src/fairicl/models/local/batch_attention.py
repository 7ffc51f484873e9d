"""Computes attention for a batch of replies that are written together, one token at a time.

transformers' own cache copies all of a batch's keys and values at every step, and its attention
copies them again for each query head that shares them. With long prompts, those copies take longer
than the arithmetic. Here the keys and values stay where they were first written.
"""

import torch
from torch import Tensor

from fairicl.models.local.attention import TreeAttention


class BatchAttention:
    """Keeps the keys and values of each row of a batch, and attends to them.

    The prompts are read first, through a prefix tree, in passes that each start with `begin_pass`.
    `finish_prompts` follows, and then each step of writing starts with `begin_step`.

    Args:
        tree: The attention that reads the prompts. It may hold the start of the first one already.
        row_count: The number of prompts.
        width: The most tokens that a prompt and its reply can have together.
    """

    def __init__(self, tree: TreeAttention, row_count: int, width: int) -> None:
        self._tree = tree
        self._row_count, self._width = row_count, width
        # Each layer's keys and values have the shape (row, head, position, feature).
        self._layers: list[tuple[Tensor, Tensor]] = []
        self._next_layer = 0
        self._rows = self._positions = torch.empty(0)
        self._visible: Tensor | None = None

    def begin_pass(self, rows: Tensor, positions: Tensor) -> None:
        """Start a pass over the prompts, whose tokens belong to these rows and positions."""
        self._rows, self._positions, self._next_layer = rows, positions, 0

    def finish_prompts(self, shared: list[int]) -> None:
        """Give each row the first `shared[row]` tokens, which were read for the row before it."""
        for layer in self._layers:
            for states in layer:
                for row in range(1, len(shared)):
                    states[row, :, : shared[row]] = states[row - 1, :, : shared[row]]

    def begin_step(self, positions: Tensor) -> None:
        """Start a step that adds one token to each row, at these positions."""
        self.begin_pass(torch.arange(len(positions), device=positions.device), positions)
        columns = torch.arange(int(positions.max()) + 1, device=positions.device)
        self._visible = (columns <= positions[:, None])[:, None, None]

    def keep(self, rows: list[int]) -> None:
        """Drop all but these rows, one layer at a time so that the batch is never held twice."""
        for index, (keys, values) in enumerate(self._layers):
            self._layers[index] = keys[rows], values[rows]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Compute the next layer's attention, with the shapes that `TreeAttention` uses."""
        if self._next_layer == len(self._layers):
            self._layers.append(self._new_layer(key, value))
        keys, values = self._layers[self._next_layer]
        self._next_layer += 1
        keys[self._rows, :, self._positions] = key.transpose(0, 1)
        values[self._rows, :, self._positions] = value.transpose(0, 1)
        if self._visible is None:
            return self._tree(query, key, value, scale)
        # The query heads that share a key head are stacked, so that each key is read once.
        stacked = torch.unflatten(query.transpose(0, 1), 1, (len(key), -1))
        end = self._visible.shape[-1]
        mixed = torch.nn.functional.scaled_dot_product_attention(
            stacked, keys[:, :, :end], values[:, :, :end], self._visible, scale=scale
        )
        return mixed.flatten(1, 2)

    def _new_layer(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return room for the next layer. Its first row starts with what the tree has read."""
        keys, values = (
            states.new_zeros(self._row_count, len(states), self._width, states.shape[-1])
            for states in (key, value)
        )
        if known := int(self._positions[0]):
            known_keys, known_values = self._tree.path(self._next_layer)
            keys[0, :, :known] = known_keys[:, :known]
            values[0, :, :known] = known_values[:, :known]
        return keys, values
