"""Computes attention over a prefix tree of prompts, through transformers' `AttentionInterface`.

The tree's tokens come in depth-first order, and each one attends only to its ancestors. So the only
keys and values to keep are those on the path from the root to the latest token.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairicl.models.local.kernels import product
from fairicl.models.local.tree import ancestry

Attention = Callable[[Tensor, Tensor, Tensor, float], Tensor]
"""Computes each layer's attention in turn, from the query, key, value and scale."""

# oneDNN compiles a kernel for each shape, so widths are rounded up to keep the shapes few.
_WIDTH_STEP = 32


@dataclass(frozen=True)
class _Block:
    """Describes a run of consecutive tokens in a pass, whose attention is computed together.

    Attributes:
        rows: The run's positions in the pass.
        depth: The depth of the run's first token. The run's keys are written to the path from
            there.
        width: How many of the path's keys the run attends over, rounded up.
        common: Every token of the run sees the path up to this depth.
        bias: The mask for the columns from `common` to `width`, as zero or minus infinity.
        survivors: The run's tokens that are ancestors of its last one, or None if all of them are.
    """

    rows: slice
    depth: int
    width: int
    common: int
    bias: Tensor
    survivors: Tensor | None


class TreeAttention:
    """Computes each layer's attention, and keeps the keys and values of the current path.

    Args:
        onednn: Whether to do the matrix products through oneDNN.
        block_size: The most tokens whose attention is computed together.
    """

    def __init__(self, *, onednn: bool, block_size: int) -> None:
        self._onednn = onednn
        self._block_size = block_size
        self._paths: list[tuple[Tensor, Tensor]] = []
        self._blocks: list[_Block] = []
        self.layers_seen = 0

    def begin(self, depths: list[int], dtype: torch.dtype, device: torch.device) -> None:
        """Start a pass whose tokens have these depths, and build its masks once for all layers."""
        self.layers_seen = 0
        dtype = torch.float32 if self._onednn else dtype
        self._blocks = [
            _make_block(start, np.array(depths[start : start + self._block_size]), dtype, device)
            for start in range(0, len(depths), self._block_size)
        ]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Compute the next layer's attention for the pass.

        The inputs have the shape (head, token, feature), and the result (token, head, feature).
        """
        result = query.new_empty(query.shape[1], query.shape[0], value.shape[2])
        if self._onednn:
            # Attention scores are too large for bfloat16's few digits.
            query, key, value = query.float(), key.float(), value.float()
        keys, values = self._path_buffers(key, value)
        attend = _attend_onednn if self._onednn else _attend
        for block in self._blocks:
            end = block.depth + block.rows.stop - block.rows.start
            keys[:, block.depth : end] = key[:, block.rows]
            values[:, block.depth : end] = value[:, block.rows]
            seen_keys, seen_values = keys[:, : block.width], values[:, : block.width]
            attend(query[:, block.rows], seen_keys, seen_values, scale, block, result[block.rows])
            if block.survivors is not None:
                place = slice(block.common, block.common + len(block.survivors))
                keys[:, place] = key[:, block.survivors]
                values[:, place] = value[:, block.survivors]
        return result

    def path(self, layer: int) -> tuple[Tensor, Tensor]:
        """Return a layer's keys and values for the path to the latest token, and spare columns."""
        return self._paths[layer]

    def _path_buffers(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the next layer's keys and values for the path, grown to fit this pass."""
        layer = self.layers_seen
        self.layers_seen += 1
        if layer == len(self._paths):
            self._paths.append((key[:, :0], value[:, :0]))
        keys, values = self._paths[layer]
        shortfall = max(block.width for block in self._blocks) - keys.shape[1]
        if shortfall > 0:
            padding = (0, 0, 0, shortfall + 4 * _WIDTH_STEP)
            keys = torch.nn.functional.pad(keys, padding)
            values = torch.nn.functional.pad(values, padding)
            self._paths[layer] = keys, values
        return keys, values


def tree_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    tree: Attention,
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Adapt transformers' signature for an attention function to an `Attention`.

    Raises:
        NotImplementedError: If the model adjusts the attention scores in a way of its own.
    """
    adjustments = [options.get(name) for name in ("softcap", "s_aux", "position_bias", "alibi")]
    if attention_mask is not None or any(adjustment is not None for adjustment in adjustments):
        raise NotImplementedError("This architecture changes the attention scores.")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return tree(query[0], key[0], value[0], scale)[None], None


def _make_block(
    start: int, depths: NDArray[np.int64], dtype: torch.dtype, device: torch.device
) -> _Block:
    """Build the block for the tokens that begin at `start` in the pass and have these depths."""
    visible = ancestry(depths)
    depth, common = int(depths[0]), int(depths.min())
    width = math.ceil(visible.shape[1] / _WIDTH_STEP) * _WIDTH_STEP
    bias = np.full((len(depths), width - common), -np.inf, dtype=np.float32)
    bias[:, : visible.shape[1] - common][visible[:, common:]] = 0
    on_last_path = np.flatnonzero(visible[-1, depth:])
    survivors = None
    if len(on_last_path) != len(depths):
        survivors = torch.from_numpy(start + on_last_path).to(device)
    rows = slice(start, start + len(depths))
    return _Block(rows, depth, width, common, torch.from_numpy(bias).to(device, dtype), survivors)


def _attend(
    query: Tensor, keys: Tensor, values: Tensor, scale: float, block: _Block, result: Tensor
) -> None:
    """Write a block's attention to `result`, using torch's own kernel."""
    bias = torch.nn.functional.pad(block.bias, (block.common, 0))
    mixed = torch.nn.functional.scaled_dot_product_attention(
        query[None], keys[None], values[None], bias, scale=scale, enable_gqa=True
    )
    result.copy_(mixed[0].transpose(0, 1))


def _attend_onednn(
    query: Tensor, keys: Tensor, values: Tensor, scale: float, block: _Block, result: Tensor
) -> None:
    """Write a block's attention to `result`, using oneDNN's matrix products.

    The query heads that share a key head are stacked in one matrix, so that the products are large.
    """
    heads, count, features = query.shape
    group = heads // len(keys)
    stacked = (query * scale).reshape(len(keys), group * count, features)
    for head in range(len(keys)):
        scores = product(stacked[head], keys[head])
        scores.view(group, count, -1)[:, :, block.common :] += block.bias
        mixed = product(torch.softmax(scores, -1, out=scores), values[head].T)
        result[:, head * group : (head + 1) * group] = mixed.view(group, count, -1).transpose(0, 1)
