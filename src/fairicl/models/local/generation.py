"""Generates text greedily: in batches that share their prompts' prefixes, or else one by one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache, GenerationConfig, StoppingCriteriaList

from fairicl.models.local.network import Network, TreeScorer, check_finite
from fairicl.models.local.tree import Tag, shared_length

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
    prefix = _PrefixCache(network)
    batch: list[tuple[Tag, list[int]]] = []
    for tag, prompt in sorted(prompts, key=lambda item: item[1]):
        if len(prompt) + limit > network.tree_limit or not _batches_agree(network):
            yield [Generation(tag, prompt, _generate_alone(network, prompt, limit, ended), 0)]
            continue
        width = max([len(prompt), *(len(tokens) for _, tokens in batch)]) + limit
        if batch and len(batch) >= min(_BATCH_ROWS, _BATCH_TOKENS // width):
            yield from _generate_batch(network, prefix, batch, limit, ended)
            batch = []
        batch.append((tag, prompt))
    if batch:
        yield from _generate_batch(network, prefix, batch, limit, ended)


class _PrefixCache:
    """Keeps the last prompt's keys and values, so that only the next one's new part is read."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._tokens: list[int] = []
        self.cache: Any = DynamicCache()

    def read(self, prompt: list[int]) -> tuple[Tensor, int]:
        """Return the logits after a prompt, and how many of its tokens had been read already."""
        shared = min(shared_length(self._tokens, prompt), len(prompt) - 1)
        self.cache.crop(shared - len(self._tokens))
        self._tokens = prompt
        size = self._network.pass_size
        for start in range(shared, len(prompt), size):
            tokens = self._network.tensor([prompt[start : start + size]])
            output = self._network.model(tokens, cache=self.cache, use_cache=True, logits_to_keep=1)
        return output.logits[0, -1], shared


def _generate_batch(
    network: Network,
    prefix: _PrefixCache,
    batch: Sequence[tuple[Tag, list[int]]],
    limit: int,
    ended: Ended,
) -> Iterator[list[Generation[Tag]]]:
    """Generate for several prompts at once, and yield each reply when it ends."""
    with network.running():
        rows, logits, past = _read_prompts(prefix, batch)
        lengths = network.tensor([len(row.prompt) for row in rows])
        # Shorter prompts are padded on the left.
        mask = torch.arange(past.get_seq_length(), 0, -1, device=lengths.device) <= lengths[:, None]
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
        with network.running():
            if len(unfinished) < len(rows):
                past.batch_select_indices(network.tensor(unfinished))
                rows, mask = [rows[index] for index in unfinished], mask[unfinished]
            mask = torch.nn.functional.pad(mask, (0, 1), value=True)
            logits = network.model(
                network.tensor([row.new[-1:] for row in rows]),
                attention_mask=mask,
                position_ids=mask.sum(-1, keepdim=True) - 1,
                cache=past,
                use_cache=True,
            ).logits[:, -1]


def _read_prompts(
    prefix: _PrefixCache, batch: Sequence[tuple[Tag, list[int]]]
) -> tuple[list[Generation[Tag]], Tensor, Any]:
    """Read a batch's prompts one after another, so that each reuses the one before.

    Returns:
        An empty generation for each prompt, the logits of their first new tokens, and one cache for
            the whole batch, padded on the left.
    """
    width = max(len(prompt) for _, prompt in batch)
    rows, logits = [], []
    layers: list[tuple[Tensor, Tensor]] = []

    def zeros_for(states: Tensor) -> Tensor:
        return states.new_zeros(len(batch), len(states), width, states.shape[-1])

    for index, (tag, prompt) in enumerate(batch):
        first_logits, shared = prefix.read(prompt)
        rows.append(Generation(tag, prompt, [], shared))
        logits.append(first_logits)
        prompt_layers = [(layer.keys[0], layer.values[0]) for layer in prefix.cache.layers]
        if not layers:
            layers = [(zeros_for(keys), zeros_for(values)) for keys, values in prompt_layers]
        for (all_keys, all_values), (keys, values) in zip(layers, prompt_layers, strict=True):
            all_keys[index, :, width - len(prompt) :] = keys
            all_values[index, :, width - len(prompt) :] = values
    past: Any = DynamicCache()
    for index in range(len(layers)):
        # Each layer is let go as it is copied, so that the batch is never held twice.
        past.update(*layers.pop(0), index)
    return rows, torch.stack(logits), past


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
    """Return whether batches give the same tokens as transformers' own search, for this model.

    Caches differ between architectures, so each model is tried once on a few short prompts.
    """
    if network.can_batch is None:
        expected = [
            _generate_alone(network, prompt, 3, lambda new: False) for prompt in _PROBE_PROMPTS
        ]
        batch = list(enumerate(_PROBE_PROMPTS))
        try:
            (rows,) = _generate_batch(network, _PrefixCache(network), batch, 3, lambda new: False)
            network.can_batch = [row.new for row in rows] == expected
        except Exception:
            network.can_batch = False
    return network.can_batch
