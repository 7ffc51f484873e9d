"""Attention over a prefix tree, plugged into transformers through its `AttentionInterface`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairicl.models.local.kernels import product
from fairicl.models.local.tree import ancestry

# oneDNN compiles a kernel for each shape, so widths are rounded up to keep the shapes few.
_STEP = 32


@dataclass(frozen=True)
class _Block:
    """A run of a pass's tokens. Its keys are put on the path, just after the `depth` it needs."""

    rows: slice
    depth: int
    width: int
    common: int
    """Every token of the run sees the path up to here."""
    bias: Tensor
    """Zero or minus infinity, for the columns from `common` to `width`."""
    survivors: Tensor | None
    """If the run branches: its tokens that are on the path to its last one."""


class TreeAttention:
    """Holds each layer's keys and values for one path: the one to the last token seen."""

    def __init__(self, *, onednn: bool, block: int) -> None:
        self._onednn = onednn
        self._block = block
        self._paths: list[tuple[Tensor, Tensor]] = []
        self._blocks: list[_Block] = []
        self.layers_seen = 0

    def begin(self, depths: list[int], dtype: torch.dtype, device: torch.device) -> None:
        """Work out a pass's masks, once for all layers."""
        self.layers_seen = 0
        dtype = torch.float32 if self._onednn else dtype
        self._blocks = [
            _block(start, np.array(depths[start : start + self._block]), dtype, device)
            for start in range(0, len(depths), self._block)
        ]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """From (head, token, feature) to (token, head, feature)."""
        result = query.new_empty(query.shape[1], query.shape[0], value.shape[2])
        if self._onednn:
            # Attention scores are too large for bfloat16's few digits.
            query, key, value = query.float(), key.float(), value.float()
        keys, values = self._path(key, value)
        attend = _attend_onednn if self._onednn else _attend
        for block in self._blocks:
            end = block.depth + block.rows.stop - block.rows.start
            keys[:, block.depth : end] = key[:, block.rows]
            values[:, block.depth : end] = value[:, block.rows]
            seen = keys[:, : block.width], values[:, : block.width]
            attend(query[:, block.rows], *seen, scale, block, result[block.rows])
            if block.survivors is not None:
                place = slice(block.common, block.common + len(block.survivors))
                keys[:, place] = key[:, block.survivors]
                values[:, place] = value[:, block.survivors]
        return result

    def _path(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        layer = self.layers_seen
        self.layers_seen += 1
        if layer == len(self._paths):
            self._paths.append((key[:, :0], value[:, :0]))
        keys, values = self._paths[layer]
        if (short := max(block.width for block in self._blocks) - keys.shape[1]) > 0:
            room = (0, 0, 0, short + 4 * _STEP)
            keys, values = (torch.nn.functional.pad(part, room) for part in (keys, values))
            self._paths[layer] = keys, values
        return keys, values


def tree_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    tree: TreeAttention,
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    extras = ("softcap", "s_aux", "position_bias", "alibi")
    if attention_mask is not None or any(options.get(name) is not None for name in extras):
        raise NotImplementedError("This architecture changes the attention scores.")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return tree(query[0], key[0], value[0], scale)[None], None


def _block(
    start: int, depths: NDArray[np.int64], dtype: torch.dtype, device: torch.device
) -> _Block:
    visible = ancestry(depths)
    depth, common = int(depths[0]), int(depths.min())
    width = -(-visible.shape[1] // _STEP) * _STEP
    bias = np.full((len(depths), width - common), -np.inf, dtype=np.float32)
    bias[:, : visible.shape[1] - common][visible[:, common:]] = 0
    last = np.flatnonzero(visible[-1, depth:])
    survivors = None if len(last) == len(depths) else torch.from_numpy(start + last).to(device)
    rows = slice(start, start + len(depths))
    return _Block(rows, depth, width, common, torch.from_numpy(bias).to(device, dtype), survivors)


def _attend(
    query: Tensor, keys: Tensor, values: Tensor, scale: float, block: _Block, result: Tensor
) -> None:
    bias = torch.nn.functional.pad(block.bias, (block.common, 0))
    mixed = torch.nn.functional.scaled_dot_product_attention(
        query[None], keys[None], values[None], bias, scale=scale, enable_gqa=True
    )
    result.copy_(mixed[0].transpose(0, 1))


def _attend_onednn(
    query: Tensor, keys: Tensor, values: Tensor, scale: float, block: _Block, result: Tensor
) -> None:
    """The query heads that share a key head make one matrix, so the products are large."""
    heads, count, features = query.shape
    group = heads // len(keys)
    stacked = (query * scale).reshape(len(keys), group * count, features)
    for head in range(len(keys)):
        scores = product(stacked[head], keys[head])
        scores.view(group, count, -1)[:, :, block.common :] += block.bias
        mixed = product(torch.softmax(scores, -1, out=scores), values[head].T)
        result[:, head * group : (head + 1) * group] = mixed.view(group, count, -1).transpose(0, 1)
