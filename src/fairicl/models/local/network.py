"""Scores streams of prompts with a loaded model: as a tree where it can, else one by one."""

import inspect
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from fairicl.errors import RunError
from fairicl.models.local.attention import TreeAttention, tree_attention
from fairicl.models.local.kernels import GatedLayer
from fairicl.models.local.quiet import unlogged
from fairicl.models.local.tree import ANY_OTHER, LogitQuery, Pass, Tag, Walk

Logits = tuple[float, ...]
Scored = tuple[Tag, Logits, int, int]
"""A prompt's tag, its logits, its length, and how much of that was computed for another."""

_ATTENTION = "fairicl_tree"
AttentionInterface.register(_ATTENTION, tree_attention)


class Network:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.bytes: int = model.get_memory_footprint()
        self.tree_limit: float = 0
        """Prompts up to this length go through the tree."""
        self.onednn = False
        self.batches: bool | None = None
        """Whether it can generate in batches. None until that is tried."""
        self.last_layer: GatedLayer | None = None
        # On a CPU a pass's activations should stay in cache; a GPU wants few, large operations.
        self.pass_size, self.block_size = (512, 128) if model.device.type == "cpu" else (4096, 1024)
        self._keeps_logits = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._lock = threading.Lock()

    def run_alone(self, query: LogitQuery) -> Logits:
        options = {"logits_to_keep": 1} if self._keeps_logits else {}
        with self.running():
            output = self.model(self.tensor([query.tokens]), use_cache=False, **options)
            return of_candidates(output.logits[0, -1], query.candidates)

    def run_pass(self, step: Pass[Tag], tree: TreeAttention) -> list[Scored[Tag]]:
        wanted = sorted({token for read in step.reads for token in read.query.candidates}) or [0]
        if ANY_OTHER in wanted:
            wanted = []  # All of them.
        rows = self.tensor([read.index for read in step.reads] or [0])
        with self.running(), self._as_tree(rows, wanted):
            tree.begin(step.depths, self.model.dtype, self.model.device)
            output = self.model(
                self.tensor([step.tokens]),
                position_ids=self.tensor([step.depths]),
                use_cache=False,
                logits_to_keep=rows,
                tree=tree,
            )
        scored = []
        for read, logits in zip(step.reads, output.logits[0], strict=False):
            places = [wanted.index(token) if wanted else token for token in read.query.candidates]
            found = of_candidates(logits, places)
            scored.append((read.tag, found, len(read.query.tokens), read.shared))
        return scored

    def tensor(self, numbers: list[int] | list[list[int]]) -> Tensor:
        return torch.tensor(numbers, device=self.model.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self._lock, torch.inference_mode(), unlogged("transformers"):
                yield
        except torch.OutOfMemoryError as error:
            raise RunError(
                f"The device {self.model.device} ran out of memory. "
                "Try model.dtype=bfloat16, fewer shots, or model.device=cpu."
            ) from error

    @contextmanager
    def _as_tree(self, rows: Tensor, wanted: list[int]) -> Iterator[None]:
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


class Scorer:
    """One stream of prompts. Each group goes on from the last prompt of the one before."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._tree = TreeAttention(onednn=network.onednn, block=network.block_size)
        self._walk = Walk(network.pass_size)

    def score(self, group: list[tuple[Tag, LogitQuery]]) -> Iterator[list[Scored[Tag]]]:
        network = self._network
        fitting = [item for item in group if len(item[1].tokens) <= network.tree_limit]
        for step in self._walk.passes(fitting):
            yield network.run_pass(step, self._tree)
        for tag, query in group:
            if len(query.tokens) > network.tree_limit:
                yield [(tag, network.run_alone(query), len(query.tokens), 0)]


class _FewRows(nn.Module):
    """In float32 whatever the model's type: bfloat16 logits are coarse enough to tie."""

    def __init__(self, head: nn.Linear, wanted: list[int]) -> None:
        super().__init__()
        rows = wanted or slice(None)
        self.weight = head.weight[rows].float()
        self.bias = None if head.bias is None else head.bias[rows].float()

    def forward(self, hidden: Tensor) -> Tensor:
        return nn.functional.linear(hidden.float(), self.weight, self.bias)


def of_candidates(logits: Tensor, candidates: Sequence[int]) -> Logits:
    found = logits[list(candidates)].tolist()
    if ANY_OTHER in candidates:
        others = logits.to(torch.float32, copy=True)
        others[[token for token in candidates if token != ANY_OTHER]] = -math.inf
        found[candidates.index(ANY_OTHER)] = others.logsumexp(0).item()
    check_finite(found)
    return tuple(found)


def check_finite(logits: list[float]) -> None:
    if not all(map(math.isfinite, logits)):
        raise RunError(
            "The model gave logits that are not numbers, so nothing was stored for that prompt. "
            "Check its weights, or try model.dtype=float32."
        )
