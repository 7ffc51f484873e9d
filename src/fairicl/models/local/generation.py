"""Generates text greedily: in batches that share their prompts' prefixes, or else one by one."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor
from transformers import GenerationConfig, StoppingCriteriaList

from fairicl.models.local.attention import TreeAttention
from fairicl.models.local.batch_attention import BatchAttention
from fairicl.models.local.network import Network, TreeScorer, check_finite
from fairicl.models.local.tree import LogitQuery, Tag, Walk

Ended = Callable[[list[int]], bool]
"""Returns whether these newly generated tokens end the model's turn."""

# A batch's keys and values are all held at once, so its size is bounded in tokens too.
_BATCH_ROWS, _BATCH_TOKENS = 16, 16_384
_PROBE_PROMPTS = ([11, 12, 13, 14, 15, 16], [11, 12, 23], [41, 42])


class Generation(NamedTuple, Generic[Tag]):
    """Holds the tokens that were generated for one prompt.

    Attributes:
        tag: The caller's label for the prompt.
        prompt: The prompt's tokens.
        new: The generated tokens.
        shared: How many of the prompt's tokens had been computed for an earlier prompt.
    """

    tag: Tag
    prompt: list[int]
    new: list[int]
    shared: int


class CausalRunner(TreeScorer):
    """Scores labels and generates text with a causal language model."""

    def generate(
        self, prompts: Sequence[tuple[Tag, list[int]]], limit: int, ended: Ended
    ) -> Iterator[list[Generation[Tag]]]:
        """Yield lists of replies as they finish. Each reply has at most `limit` tokens."""
        return generate(self._network, prompts, limit, ended)


def generate(
    network: Network, prompts: Sequence[tuple[Tag, list[int]]], limit: int, ended: Ended
) -> Iterator[list[Generation[Tag]]]:
    """Yield lists of replies as they finish. Each reply has at most `limit` tokens.

    The prompts are sorted, so that neighbours share prefixes. A prompt goes alone if it is too long
    to share a prefix exactly, or if the model cannot generate in batches.
    """
    reader = _PromptReader(network)
    batch: list[tuple[Tag, list[int]]] = []
    for tag, prompt in sorted(prompts, key=lambda item: item[1]):
        if len(prompt) + limit > network.tree_limit or not _batches_agree(network):
            yield [Generation(tag, prompt, _generate_alone(network, prompt, limit, ended), 0)]
            continue
        width = max([len(prompt), *(len(tokens) for _, tokens in batch)]) + limit
        if batch and len(batch) >= min(_BATCH_ROWS, _BATCH_TOKENS // width):
            yield from _generate_batch(network, reader, batch, limit, ended)
            batch = []
        batch.append((tag, prompt))
    if batch:
        yield from _generate_batch(network, reader, batch, limit, ended)


class _PromptReader:
    """Reads batches of prompts as one prefix tree, so that a shared prefix is read only once."""

    def __init__(self, network: Network) -> None:
        self._network = network
        # oneDNN's attention works in float32. In a narrower type it would round otherwise than
        # transformers does, and so change some of the tokens that are written.
        onednn = network.onednn and network.model.dtype == torch.float32
        self._tree = TreeAttention(onednn=onednn, block_size=network.block_size)
        self._walk = Walk(network.pass_size)

    def read(
        self, batch: Sequence[tuple[Tag, list[int]]], limit: int
    ) -> tuple[list[Generation[Tag]], Tensor, BatchAttention]:
        """Read a batch's prompts, and leave room for `limit` more tokens after each.

        Returns:
            An empty generation for each prompt, the logits of their first new tokens, and the
                attention that holds their keys and values.
        """
        network = self._network
        width = max(len(prompt) for _, prompt in batch) + limit
        attention = BatchAttention(self._tree, len(batch), width)
        rows: list[Generation[Tag]] = []
        logits = []
        for step in self._walk.passes((tag, LogitQuery(prompt, ())) for tag, prompt in batch):
            ends = [read.index for read in step.reads]
            # A token is kept in the row of the first prompt that ends at it or after it.
            owners = [len(rows) + bisect_left(ends, index) for index in range(len(step.tokens))]
            with network.generating():
                self._tree.begin(step.depths, network.model.dtype, network.model.device)
                attention.begin_pass(network.tensor(owners), network.tensor(step.depths))
                # A pass in which no prompt ends still needs one row of logits.
                wanted = network.tensor(ends or [0])
                output = network.forward(step.tokens, step.depths, wanted, attention)
                logits.append(output[: len(ends)])
            rows += [
                Generation(read.tag, read.query.tokens, [], read.shared) for read in step.reads
            ]
        with network.running():
            attention.finish_prompts([row.shared for row in rows])
            return rows, torch.cat(logits), attention


def _generate_batch(
    network: Network,
    reader: _PromptReader,
    batch: Sequence[tuple[Tag, list[int]]],
    limit: int,
    ended: Ended,
) -> Iterator[list[Generation[Tag]]]:
    """Generate for several prompts at once, and yield each reply when it ends."""
    rows, logits, attention = reader.read(batch, limit)
    while True:
        check_finite(logits.amax(-1).tolist())
        for row, token in zip(rows, logits.argmax(-1).tolist(), strict=True):
            row.new.append(token)
        unfinished = [
            index for index, row in enumerate(rows) if len(row.new) < limit and not ended(row.new)
        ]
        if len(unfinished) < len(rows):
            yield [row for index, row in enumerate(rows) if index not in unfinished]
        if not unfinished:
            return
        with network.generating():
            if len(unfinished) < len(rows):
                attention.keep(unfinished)
                rows = [rows[index] for index in unfinished]
            positions = [len(row.prompt) + len(row.new) - 1 for row in rows]
            attention.begin_step(network.tensor(positions))
            every_row = network.tensor(list(range(len(rows))))
            logits = network.forward([row.new[-1] for row in rows], positions, every_row, attention)


def finite_scores(tokens: Tensor, scores: Tensor) -> Tensor:
    """Act as a logits processor that changes nothing, and raises if the logits are not finite."""
    check_finite(scores.amax(-1).tolist())
    return scores


def _generate_alone(network: Network, prompt: list[int], limit: int, ended: Ended) -> list[int]:
    """Return the new tokens for one prompt, from transformers' own greedy search."""

    def stop(tokens: Tensor, scores: Tensor, **_: Any) -> Tensor:
        return torch.tensor([ended(tokens[0, len(prompt) :].tolist())], device=tokens.device)

    with network.running():
        # A checkpoint's own settings, such as a repetition penalty, are no part of an answer's key.
        network.model.generation_config = GenerationConfig(do_sample=False, max_new_tokens=limit)
        tokens = network.tensor([prompt])
        output = network.model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            logits_processor=[finite_scores],
            stopping_criteria=StoppingCriteriaList([stop]),
        )
    new: list[int] = output[0, len(prompt) :].tolist()
    return new


def _batches_agree(network: Network) -> bool:
    """Return whether batches write the tokens that the plain model ranks first, for this model.

    Architectures differ, so each model is tried once on a few short prompts.
    """
    if network.can_batch is None:
        batch = list(enumerate(_PROBE_PROMPTS))
        try:
            (rows,) = _generate_batch(network, _PromptReader(network), batch, 3, lambda new: False)
            network.can_batch = all(_is_greedy(network, row.prompt, row.new) for row in rows)
        except Exception:
            network.can_batch = False
    return network.can_batch


def _is_greedy(network: Network, prompt: list[int], new: list[int]) -> bool:
    """Return whether each new token has the plain model's highest logit, apart from rounding.

    In bfloat16 two tokens often tie, and the processor's rounding then decides between them.
    Either one is a right choice, so a tie is no sign that batches are wrong.
    """
    with network.running():
        output = network.model(network.tensor([prompt + new[:-1]]), use_cache=False)
        logits = output.logits[0, -len(new) :].float()
        highest, chosen = logits.amax(-1), logits[range(len(new)), new]
        rounding = 2 * torch.finfo(network.model.dtype).eps
        return torch.allclose(chosen, highest, rtol=rounding, atol=0)
