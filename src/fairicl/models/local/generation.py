"""Greedy generation: in batches that share their prompts' prefixes, else one by one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache, GenerationConfig, StoppingCriteriaList

from fairicl.models.local.network import Network, Scorer, check_finite
from fairicl.models.local.tree import Tag, shared_length

Ended = Callable[[list[int]], bool]
"""Whether these new tokens end the model's turn."""

# A batch's keys and values are all held at once, so its size is bounded in tokens too.
_BATCH_ROWS, _BATCH_TOKENS = 16, 16_384
_PROBE = ([11, 12, 13, 14, 15, 16], [11, 12, 23], [41, 42])


class Generated(NamedTuple, Generic[Tag]):
    tag: Tag
    prompt: list[int]
    new: list[int]
    shared: int
    """How much of the prompt was computed for another."""


class CausalRunner(Scorer):
    def generate(
        self, prompts: Sequence[tuple[Tag, list[int]]], limit: int, ended: Ended
    ) -> Iterator[list[Generated[Tag]]]:
        return generate(self._network, prompts, limit, ended)


def generate(
    network: Network, prompts: Sequence[tuple[Tag, list[int]]], limit: int, ended: Ended
) -> Iterator[list[Generated[Tag]]]:
    """Yields replies as they finish, each of at most `limit` tokens."""
    prefix = _Prefix(network)
    batch: list[tuple[Tag, list[int]]] = []
    for tag, prompt in sorted(prompts, key=lambda item: item[1]):
        if len(prompt) + limit > network.tree_limit or not _batches_agree(network):
            yield [Generated(tag, prompt, _alone(network, prompt, limit, ended), 0)]
            continue
        width = max(map(len, [prompt, *(tokens for _, tokens in batch)])) + limit
        if batch and len(batch) >= min(_BATCH_ROWS, _BATCH_TOKENS // width):
            yield from _together(network, prefix, batch, limit, ended)
            batch = []
        batch.append((tag, prompt))
    if batch:
        yield from _together(network, prefix, batch, limit, ended)


class _Prefix:
    """Keeps the last prompt's keys and values, so that the next reads only what differs."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._tokens: list[int] = []
        self.cache: Any = DynamicCache()

    def read(self, prompt: list[int]) -> tuple[Tensor, int]:
        """The logits after the prompt, and how many of its tokens were already read."""
        shared = min(shared_length(self._tokens, prompt), len(prompt) - 1)
        self.cache.crop(shared - len(self._tokens))
        self._tokens = prompt
        size = self._network.pass_size
        for start in range(shared, len(prompt), size):
            tokens = self._network.tensor([prompt[start : start + size]])
            output = self._network.model(tokens, cache=self.cache, use_cache=True, logits_to_keep=1)
        return output.logits[0, -1], shared


def _together(
    network: Network,
    prefix: _Prefix,
    batch: Sequence[tuple[Tag, list[int]]],
    limit: int,
    ended: Ended,
) -> Iterator[list[Generated[Tag]]]:
    with network.running():
        rows, logits, past = _read(prefix, batch)
        lengths = network.tensor([len(row.prompt) for row in rows])
        # Shorter prompts are padded on the left.
        mask = torch.arange(past.get_seq_length(), 0, -1, device=lengths.device) <= lengths[:, None]
    while True:
        check_finite(logits.amax(-1).tolist())
        for row, token in zip(rows, logits.argmax(-1).tolist(), strict=True):
            row.new.append(token)
        going = [at for at, row in enumerate(rows) if len(row.new) < limit and not ended(row.new)]
        if len(going) < len(rows):
            yield [row for at, row in enumerate(rows) if at not in going]
        if not going:
            return
        with network.running():
            if len(going) < len(rows):
                past.batch_select_indices(network.tensor(going))
                rows, mask = [rows[at] for at in going], mask[going]
            mask = torch.nn.functional.pad(mask, (0, 1), value=True)
            logits = network.model(
                network.tensor([row.new[-1:] for row in rows]),
                attention_mask=mask,
                position_ids=mask.sum(-1, keepdim=True) - 1,
                cache=past,
                use_cache=True,
            ).logits[:, -1]


def _read(
    prefix: _Prefix, batch: Sequence[tuple[Tag, list[int]]]
) -> tuple[list[Generated[Tag]], Tensor, Any]:
    """The batch's rows, the logits of their first new tokens, and one cache for them all."""
    width = max(len(prompt) for _, prompt in batch)
    rows, logits = [], []
    layers: list[list[Tensor]] = []
    for at, (tag, prompt) in enumerate(batch):
        found, shared = prefix.read(prompt)
        rows.append(Generated(tag, prompt, [], shared))
        logits.append(found)
        own = [(layer.keys[0], layer.values[0]) for layer in prefix.cache.layers]
        layers = layers or [
            [part.new_zeros(len(batch), len(part), width, part.shape[-1]) for part in pair]
            for pair in own
        ]
        for wholes, pair in zip(layers, own, strict=True):
            for whole, part in zip(wholes, pair, strict=True):
                whole[at, :, width - len(prompt) :] = part
    past: Any = DynamicCache()
    for index in range(len(layers)):
        past.update(*layers.pop(0), index)
    return rows, torch.stack(logits), past


def finite_scores(tokens: Tensor, scores: Tensor) -> Tensor:
    check_finite(scores.amax(-1).tolist())
    return scores


def _alone(network: Network, prompt: list[int], limit: int, ended: Ended) -> list[int]:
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
    """Caches differ between architectures, so each model is tried against its plain self."""
    if network.batches is None:
        expected = [_alone(network, prompt, 3, lambda new: False) for prompt in _PROBE]
        batch = list(enumerate(_PROBE))
        try:
            (rows,) = _together(network, _Prefix(network), batch, 3, lambda new: False)
            network.batches = [row.new for row in rows] == expected
        except Exception:
            network.batches = False
    return network.batches
