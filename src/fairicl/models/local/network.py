"""Scores prompts with a loaded model: as a prefix tree where it can, and otherwise one by one."""

import inspect
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from fairicl.errors import RunError
from fairicl.models.local.attention import Attention, TreeAttention, tree_attention
from fairicl.models.local.kernels import GatedLayer, UnpackedLinear
from fairicl.models.local.quiet import unlogged
from fairicl.models.local.tree import ANY_OTHER, LogitQuery, Pass, Tag, Walk

Logits = tuple[float, ...]


class Scored(NamedTuple, Generic[Tag]):
    """Holds the result of one query.

    Attributes:
        tag: The caller's label for the query.
        logits: The logit of each candidate for the next token.
        length: The number of tokens in the query.
        shared: How many of those tokens had been computed for another query.
    """

    tag: Tag
    logits: Logits
    length: int
    shared: int


_ATTENTION = "fairicl_tree"
AttentionInterface.register(_ATTENTION, tree_attention)


class Network:
    """Holds a loaded transformers model, and what has been found out about how to run it.

    Attributes:
        bytes: The memory that the weights take.
        tree_limit: The longest prompt that can share a prefix with others. 0 means that none can.
        onednn: Whether the linear layers have been replaced with oneDNN's.
        can_batch: Whether the model can generate in batches, or None until that has been tried.
        last_layer: The last feed-forward layer, if it can skip the tokens whose logits are not
            read.
        pass_size: The most tokens in one forward pass.
        block_size: The most tokens whose attention is computed together.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.bytes: int = model.get_memory_footprint()
        self.tree_limit: float = 0
        self.onednn = False
        self.can_batch: bool | None = None
        self.last_layer: GatedLayer | None = None
        # On a CPU a pass's activations should stay in cache; a GPU wants few, large operations.
        self.pass_size, self.block_size = (512, 128) if model.device.type == "cpu" else (4096, 1024)
        self._keeps_logits = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._lock = threading.Lock()

    def run_alone(self, query: LogitQuery) -> Logits:
        """Return the candidates' logits after one prompt, from a plain forward pass."""
        options = {"logits_to_keep": 1} if self._keeps_logits else {}
        with self.running():
            output = self.model(self.tensor([query.tokens]), use_cache=False, **options)
            return candidate_logits(output.logits[0, -1], query.candidates)

    def run_pass(self, step: Pass[Tag], tree: TreeAttention) -> list[Scored[Tag]]:
        """Run one pass over a part of the prefix tree, and score the prompts that end in it."""
        candidates = {token for read in step.reads for token in read.query.candidates}
        # A pass with no reads still needs one row. An empty list stands for the whole vocabulary.
        vocabulary_rows = [] if ANY_OTHER in candidates else sorted(candidates) or [0]
        rows = self.tensor([read.index for read in step.reads] or [0])
        with self.running(), self._with_head(lambda head: _PartialHead(head, vocabulary_rows)):
            tree.begin(step.depths, self.model.dtype, self.model.device)
            all_logits = self.forward(step.tokens, step.depths, rows, tree)
        scored = []
        for read, logits in zip(step.reads, all_logits, strict=False):
            positions = list(read.query.candidates)
            if vocabulary_rows:
                positions = [vocabulary_rows.index(token) for token in positions]
            values = candidate_logits(logits, positions)
            scored.append(Scored(read.tag, values, len(read.query.tokens), read.shared))
        return scored

    def forward(
        self, tokens: list[int], positions: list[int], rows: Tensor, attention: Attention
    ) -> Tensor:
        """Run some tokens through the model with our own attention. Call this within `running`.

        Args:
            tokens: The tokens, which may belong to several prompts.
            positions: Each token's position in its own prompt.
            rows: The indexes of the tokens whose logits are returned.
            attention: What decides which other tokens each token attends to.
        """
        config = self.model.config.get_text_config()
        # transformers can set the attention publicly, but has no public way to read it back.
        usual_attention = config._attn_implementation
        config._attn_implementation = _ATTENTION
        if self.last_layer:
            self.last_layer.needed_tokens = rows
        try:
            logits: Tensor = self.model(
                self.tensor([tokens]),
                position_ids=self.tensor([positions]),
                use_cache=False,
                logits_to_keep=rows,
                tree=attention,
            ).logits[0]
        finally:
            config._attn_implementation = usual_attention
            if self.last_layer:
                self.last_layer.needed_tokens = None
        return logits

    @contextmanager
    def generating(self) -> Iterator[None]:
        """Act as `running`, with the quickest output layer that covers the whole vocabulary."""
        with self.running(), self._with_head(UnpackedLinear) if self.onednn else nullcontext():
            yield

    def tensor(self, numbers: list[int] | list[list[int]]) -> Tensor:
        """Return integers as a tensor on the model's device."""
        return torch.tensor(numbers, device=self.model.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hold the model for this thread, in inference mode, and explain running out of memory."""
        try:
            with self._lock, torch.inference_mode(), unlogged("transformers"):
                yield
        except torch.OutOfMemoryError as error:
            raise RunError(
                f"The device {self.model.device} ran out of memory. "
                "Try model.dtype=bfloat16, fewer shots, or model.device=cpu."
            ) from error

    @contextmanager
    def _with_head(self, replace: Callable[[nn.Linear], nn.Module]) -> Iterator[None]:
        """Give the model an output layer that is made from its own, within `running`."""
        head = self.model.get_output_embeddings()
        self.model.set_output_embeddings(replace(head))
        try:
            yield
        finally:
            self.model.set_output_embeddings(head)


class TreeScorer:
    """Scores one stream of prompts. Each group shares a prefix with the group before it."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._tree = TreeAttention(onednn=network.onednn, block_size=network.block_size)
        self._walk = Walk(network.pass_size)

    def score(self, group: list[tuple[Tag, LogitQuery]]) -> Iterator[list[Scored[Tag]]]:
        """Yield the results of a group of tagged queries, a list for each forward pass."""
        network = self._network
        fitting = [(tag, query) for tag, query in group if len(query.tokens) <= network.tree_limit]
        for step in self._walk.passes(fitting):
            yield network.run_pass(step, self._tree)
        for tag, query in group:
            if len(query.tokens) > network.tree_limit:
                yield [Scored(tag, network.run_alone(query), len(query.tokens), shared=0)]


class _PartialHead(nn.Module):
    """Acts as the model's output layer for only some tokens, or for all if the list is empty.

    It computes in float32 whatever the model's type, as bfloat16 logits are coarse enough to tie.
    """

    def __init__(self, head: nn.Linear, vocabulary_rows: list[int]) -> None:
        super().__init__()
        rows = vocabulary_rows or slice(None)
        self.weight = head.weight[rows].float()
        self.bias = None if head.bias is None else head.bias[rows].float()

    def forward(self, hidden: Tensor) -> Tensor:
        """Return the logits of the chosen tokens for some hidden states."""
        return nn.functional.linear(hidden.float(), self.weight, self.bias)


def candidate_logits(logits: Tensor, candidates: Sequence[int]) -> Logits:
    """Return the logits at some positions. `ANY_OTHER` gets the log-sum-exp of all the others."""
    values = logits[list(candidates)].tolist()
    if ANY_OTHER in candidates:
        others = logits.to(torch.float32, copy=True)
        others[[token for token in candidates if token != ANY_OTHER]] = -math.inf
        values[candidates.index(ANY_OTHER)] = others.logsumexp(0).item()
    check_finite(values)
    return tuple(values)


def check_finite(logits: list[float]) -> None:
    """Raise `RunError` if any logit is NaN or infinite, so that no answer is stored from it."""
    if not all(map(math.isfinite, logits)):
        raise RunError(
            "The model gave logits that are not numbers, so nothing was stored for that prompt. "
            "Check its weights, or try model.dtype=float32."
        )
