"""Scores streams of prompts with a loaded model: as a tree where it can, else one by one."""

import inspect
import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from fairicl.errors import RunError
from fairicl.models.local.attention import TreeAttention, tree_attention
from fairicl.models.local.kernels import GatedLayer
from fairicl.models.local.quiet import unlogged
from fairicl.models.local.tree import Pass, Query, Walk

Tag = TypeVar("Tag")
Logits = tuple[float, float]
Scored = tuple[Tag, Logits, int, int]
"""A prompt's tag, its two logits, its length, and how much of that was computed for another."""

_ATTENTION = "fairicl_tree"
AttentionInterface.register(_ATTENTION, tree_attention)


class Network:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.bytes: int = model.get_memory_footprint()
        self.tree_limit: float = 0
        """Prompts up to this length go through the tree."""
        self.onednn = False
        self.last_layer: GatedLayer | None = None
        # On a CPU a pass's activations should stay in cache; a GPU wants few, large operations.
        self.pass_size, self.block_size = (512, 128) if model.device.type == "cpu" else (4096, 1024)
        self._keeps_logits = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._lock = threading.Lock()

    def score(self, groups: Iterable[list[tuple[Tag, Query]]]) -> Iterator[list[Scored[Tag]]]:
        tree = TreeAttention(onednn=self.onednn, block=self.block_size)
        walk = Walk(self.pass_size)
        for group in groups:
            fitting = [item for item in group if len(item[1].tokens) <= self.tree_limit]
            for step in walk.passes(fitting):
                if scored := self.run_pass(step, tree):
                    yield scored
            for tag, query in group:
                if len(query.tokens) > self.tree_limit:
                    yield [(tag, self.run_alone(query), len(query.tokens), 0)]

    def run_alone(self, query: Query) -> Logits:
        options = {"logits_to_keep": 1} if self._keeps_logits else {}
        with self._running():
            output = self.model(self._tensor([query.tokens]), use_cache=False, **options)
            return _finite(output.logits[0, -1, list(query.pair)].tolist())

    def run_pass(self, step: Pass[Tag], tree: TreeAttention) -> list[Scored[Tag]]:
        wanted = sorted({token for read in step.reads for token in read.query.pair}) or [0]
        rows = self._tensor([read.index for read in step.reads] or [0])
        with self._running(), self._as_tree(rows, self._tensor(wanted)):
            tree.begin(step.depths, self.model.dtype, self.model.device)
            output = self.model(
                self._tensor([step.tokens]),
                position_ids=self._tensor([step.depths]),
                use_cache=False,
                logits_to_keep=rows,
                tree=tree,
            )
        return [
            (
                read.tag,
                _finite([logits[wanted.index(token)] for token in read.query.pair]),
                len(read.query.tokens),
                read.shared,
            )
            for read, logits in zip(step.reads, output.logits[0].tolist(), strict=False)
        ]

    def _tensor(self, numbers: list[int] | list[list[int]]) -> Tensor:
        return torch.tensor(numbers, device=self.model.device)

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self._lock, torch.inference_mode(), unlogged("transformers"):
                yield
        except torch.OutOfMemoryError as error:
            raise RunError(
                f"The device {self.model.device} ran out of memory. "
                "Try model.dtype=bfloat16, fewer shots, or model.device=cpu."
            ) from error

    @contextmanager
    def _as_tree(self, rows: Tensor, wanted: Tensor) -> Iterator[None]:
        """Swap in the tree's attention, and a head with only the labels' rows."""
        config, head = self.model.config.get_text_config(), self.model.get_output_embeddings()
        usual = config._attn_implementation
        config._attn_implementation = _ATTENTION
        self.model.set_output_embeddings(_FewRows(head, wanted))
        if self.last_layer:
            self.last_layer.only = rows
        try:
            yield
        finally:
            config._attn_implementation = usual
            self.model.set_output_embeddings(head)
            if self.last_layer:
                self.last_layer.only = None


class _FewRows(nn.Module):
    """In float32 whatever the model's type: bfloat16 logits are coarse enough to tie."""

    def __init__(self, head: nn.Linear, wanted: Tensor) -> None:
        super().__init__()
        self.weight = head.weight[wanted].float()
        self.bias = None if head.bias is None else head.bias[wanted].float()

    def forward(self, hidden: Tensor) -> Tensor:
        return nn.functional.linear(hidden.float(), self.weight, self.bias)


def _finite(logits: list[float]) -> Logits:
    if not all(map(math.isfinite, logits)):
        raise RunError(
            "The model gave logits that are not numbers, so nothing was stored for that prompt. "
            "Check its weights, or try model.dtype=float32."
        )
    return logits[0], logits[1]
