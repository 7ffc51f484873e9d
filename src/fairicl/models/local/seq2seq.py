"""Runs encoder-decoder models such as Flan-T5, whose encoder reads the prompt.

The encoder's tokens (the source) and the decoder's (the target) are kept in one list, so labels
fork as they do for any model. The encoder attends in both directions, so prompts cannot share a
prefix, and are read in padded batches.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, StoppingCriteriaList

from fairicl.messages import Request
from fairicl.models.local.encoding import Encoder
from fairicl.models.local.generation import Ended, Generation, finite_scores
from fairicl.models.local.network import Network, Scored, candidate_logits
from fairicl.models.local.template import PLAIN_TEMPLATE, Turns
from fairicl.models.local.tree import LogitQuery, Tag

_DECODER_START = -2
"""A marker after the encoder's tokens, which stands for the decoder's first token."""
_BATCH_ROWS, _BATCH_TOKENS = 16, 2048


def _split_at_decoder(tokens: list[int]) -> tuple[list[int], list[int]]:
    """Split a list of tokens into the encoder's and the decoder's."""
    marker = tokens.index(_DECODER_START)
    return tokens[:marker], tokens[marker + 1 :]


class Seq2SeqEncoder(Encoder):
    """Tokenizes a prompt for a model's encoder, and the answer for its decoder."""

    def sequences(self, tokens: list[int]) -> list[int]:
        """Return the encoder's length and the decoder's, which must each fit in the window."""
        source, target = _split_at_decoder(tokens)
        return [len(source), 1 + len(target)]

    def unknown(self, request: Request) -> set[str]:
        """Return the characters of a request that the vocabulary has no token for."""
        texts = (*(message.content for message in request.messages), *request.labels)
        characters: set[str] = set().union(*texts)
        return {character for character in characters if _has_no_token(self._tokenizer, character)}

    def text(self, request: Request, prompt: list[int], new: list[int]) -> str:
        """Return the decoder's whole text: the start that the prompt gave, and the `new` tokens."""
        return super().text(request, _split_at_decoder(prompt)[1], new)

    @cached_property
    def _end_mark(self) -> str:
        """Return "", since only the end token ends the decoder's reply."""
        return ""

    def _tokens(self, turns: Turns, answer: str, *, ended: bool = True) -> list[int]:
        """Return the prompt's tokens, the decoder's marker and the answer's tokens, in one list."""
        text = self._apply_template(
            turns,
            chat_template=PLAIN_TEMPLATE,
            bos_token="",
            add_generation_prompt=True,
            tokenize=False,
        )
        tokenizer, end = self._tokenizer, self._tokenizer.eos_token_id
        source = tokenizer(self._break_special_tokens(text), verbose=False).input_ids
        target = tokenizer(text_target=self._break_special_tokens(answer), verbose=False).input_ids
        target = [token for token in target if token != end]
        if ended:
            target.append(end)
        return [*source, _DECODER_START, *target]

    def _break_special_tokens(self, text: str) -> str:
        """Put a space inside any text that spells a special token, so that it stays text.

        T5's tokenizer finds </s> in a row's values even with `split_special_tokens`.
        """
        return self._special_token_pattern.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    @cached_property
    def _special_token_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self._tokenizer.all_special_tokens)))


@cache
def _has_no_token(tokenizer: Any, character: str) -> bool:
    return tokenizer.unk_token_id in tokenizer.encode(character, add_special_tokens=False)


class Seq2SeqRunner:
    """Scores labels and generates text with an encoder-decoder model."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._decoder_start: int = network.model.config.decoder_start_token_id

    def score(self, group: list[tuple[Tag, LogitQuery]]) -> Iterator[list[Scored[Tag]]]:
        """Yield the results of a group of tagged queries, a list for each batch."""
        model = self._network.model
        for batch in _batch_positions([query.tokens for _, query in group]):
            items = [group[position] for position in batch]
            sources, targets = self._sources_and_targets([query.tokens for _, query in items])
            # The forks of one prompt share its encoding.
            distinct = [list(source) for source in dict.fromkeys(map(tuple, sources))]
            rows = [distinct.index(source) for source in sources]
            with self._network.running():
                tokens, mask = self._pad(distinct)
                encoded = model.get_encoder()(input_ids=tokens, attention_mask=mask)[0]
                logits = model(
                    encoder_outputs=(encoded[rows],),
                    attention_mask=mask[rows],
                    decoder_input_ids=self._pad(targets)[0],
                    use_cache=False,
                ).logits
            scored = []
            for (tag, query), target, by_position in zip(items, targets, logits, strict=True):
                values = candidate_logits(by_position[len(target) - 1], query.candidates)
                scored.append(Scored(tag, values, len(query.tokens), shared=0))
            yield scored

    def generate(
        self, prompts: Sequence[tuple[Tag, list[int]]], limit: int, ended: Ended
    ) -> Iterator[list[Generation[Tag]]]:
        """Yield the replies of each batch of prompts. Each reply has at most `limit` tokens."""
        for batch in _batch_positions([prompt for _, prompt in prompts], equal_targets=True):
            items = [prompts[position] for position in batch]
            replies = self._generate_batch([prompt for _, prompt in items], limit, ended)
            yield [
                Generation(tag, prompt, new, shared=0)
                for (tag, prompt), new in zip(items, replies, strict=True)
            ]

    def _generate_batch(
        self, prompts: list[list[int]], limit: int, ended: Ended
    ) -> list[list[int]]:
        """Return the new tokens for prompts whose decoder parts all have the same length."""
        network = self._network
        sources, targets = self._sources_and_targets(prompts)
        target_length = len(targets[0])

        def stop(tokens: Tensor, scores: Tensor, **_: Any) -> Tensor:
            finished = [ended(new) for new in tokens[:, target_length:].tolist()]
            return torch.tensor(finished, device=tokens.device)

        with network.running():
            # As for any model, the checkpoint's own settings are no part of an answer's key.
            network.model.generation_config = GenerationConfig(
                do_sample=False, max_new_tokens=limit, decoder_start_token_id=self._decoder_start
            )
            tokens, mask = self._pad(sources)
            output = network.model.generate(
                tokens,
                attention_mask=mask,
                decoder_input_ids=network.tensor(targets),
                logits_processor=[finite_scores],
                stopping_criteria=StoppingCriteriaList([stop]),
            )
        # A reply that has ended keeps growing until the whole batch has ended, so it is cut back.
        return [
            next((new[:size] for size in range(1, len(new)) if ended(new[:size])), new)
            for new in output[:, target_length:].tolist()
        ]

    def _sources_and_targets(
        self, prompts: list[list[int]]
    ) -> tuple[list[list[int]], list[list[int]]]:
        """Return the encoder's inputs and the decoder's, with the decoder's first token added."""
        pairs = [_split_at_decoder(prompt) for prompt in prompts]
        return [source for source, _ in pairs], [
            [self._decoder_start, *target] for _, target in pairs
        ]

    def _pad(self, rows: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Return rows of tokens padded on the right, where no position moves, and their mask."""
        width = max(map(len, rows))
        tokens = [row + [self._decoder_start] * (width - len(row)) for row in rows]
        mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
        return self._network.tensor(tokens), self._network.tensor(mask)


def _batch_positions(
    prompts: list[list[int]], *, equal_targets: bool = False
) -> Iterator[list[int]]:
    """Group prompts of similar length into batches, and yield each batch's positions.

    With `equal_targets`, the decoder parts in a batch have one length. Generation needs that, since
    it cannot pad what the decoder starts with.
    """
    order = []
    for position, prompt in enumerate(prompts):
        source, target = _split_at_decoder(prompt)
        order.append((len(target) if equal_targets else 0, len(source), source, position))
    batch: list[int] = []
    last_target_length = 0
    for target_length, width, _, position in sorted(order):
        if batch and (
            target_length != last_target_length
            or len(batch) >= min(_BATCH_ROWS, _BATCH_TOKENS // width)
        ):
            yield batch
            batch = []
        batch.append(position)
        last_target_length = target_length
    if batch:
        yield batch
