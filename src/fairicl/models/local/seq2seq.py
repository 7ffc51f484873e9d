"""Encoder-decoder models, such as Flan-T5: the encoder reads the prompt, the decoder the answer.

Both stay in one list of tokens, so labels fork as they do for any model. The encoder sees in both
directions, so prompts cannot share a prefix, and are read in padded batches.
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
from fairicl.models.local.generation import Ended, Generated, finite_scores
from fairicl.models.local.network import Network, Scored, of_candidates
from fairicl.models.local.template import PLAIN, Turns
from fairicl.models.local.tree import LogitQuery, Tag

_DECODER_START = -2
"""Follows the encoder's tokens, and stands for the token that the decoder starts from."""
_BATCH_ROWS, _BATCH_TOKENS = 16, 2048


def _split(tokens: list[int]) -> tuple[list[int], list[int]]:
    at = tokens.index(_DECODER_START)
    return tokens[:at], tokens[at + 1 :]


class Seq2SeqEncoder(Encoder):
    def sequences(self, tokens: list[int]) -> list[int]:
        source, target = _split(tokens)
        return [len(source), 1 + len(target)]

    def unknown(self, request: Request) -> set[str]:
        texts = (*(message.content for message in request.messages), *request.labels)
        return {one for one in set().union(*texts) if _lacks(self._tokenizer, one)}

    def text(self, request: Request, prompt: list[int], new: list[int]) -> str:
        return super().text(request, _split(prompt)[1], new)

    @cached_property
    def _end_mark(self) -> str:
        return ""

    def _tokens(self, turns: Turns, answer: str, *, ended: bool = True) -> list[int]:
        text = self._apply(
            turns, chat_template=PLAIN, bos_token="", add_generation_prompt=True, tokenize=False
        )
        words, end = self._tokenizer, self._tokenizer.eos_token_id
        source = words(self._as_text(text), verbose=False).input_ids
        target = words(text_target=self._as_text(answer), verbose=False).input_ids
        target = [token for token in target if token != end]
        return [*source, _DECODER_START, *target, *[end] * ended]

    def _as_text(self, text: str) -> str:
        """T5 finds </s> in a cell even with `split_special_tokens`, so a space breaks it up."""
        return self._special.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    @cached_property
    def _special(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self._tokenizer.all_special_tokens)))


@cache
def _lacks(tokenizer: Any, character: str) -> bool:
    return tokenizer.unk_token_id in tokenizer.encode(character, add_special_tokens=False)


class Seq2SeqRunner:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._start: int = network.model.config.decoder_start_token_id

    def score(self, group: list[tuple[Tag, LogitQuery]]) -> Iterator[list[Scored[Tag]]]:
        model = self._network.model
        for batch in _batches([query.tokens for _, query in group]):
            items = [group[at] for at in batch]
            sources, targets = self._sides([query.tokens for _, query in items])
            # The forks of one prompt share its encoding.
            distinct = [list(source) for source in dict.fromkeys(map(tuple, sources))]
            rows = [distinct.index(source) for source in sources]
            with self._network.running():
                tokens, mask = self._padded(distinct)
                read = model.get_encoder()(input_ids=tokens, attention_mask=mask)[0]
                logits = model(
                    encoder_outputs=(read[rows],),
                    attention_mask=mask[rows],
                    decoder_input_ids=self._padded(targets)[0],
                    use_cache=False,
                ).logits
            yield [
                (tag, of_candidates(found[len(target) - 1], query.candidates), len(query.tokens), 0)
                for (tag, query), target, found in zip(items, targets, logits, strict=True)
            ]

    def generate(
        self, prompts: Sequence[tuple[Tag, list[int]]], limit: int, ended: Ended
    ) -> Iterator[list[Generated[Tag]]]:
        for batch in _batches([prompt for _, prompt in prompts], even_targets=True):
            written = self._write([prompts[at][1] for at in batch], limit, ended)
            yield [Generated(*prompts[at], new, 0) for at, new in zip(batch, written, strict=True)]

    def _write(self, prompts: list[list[int]], limit: int, ended: Ended) -> list[list[int]]:
        network = self._network
        sources, targets = self._sides(prompts)
        begun = len(targets[0])

        def stop(tokens: Tensor, scores: Tensor, **_: Any) -> Tensor:
            return torch.tensor([*map(ended, tokens[:, begun:].tolist())], device=tokens.device)

        with network.running():
            # As for any model, the checkpoint's own settings are no part of an answer's key.
            network.model.generation_config = GenerationConfig(
                do_sample=False, max_new_tokens=limit, decoder_start_token_id=self._start
            )
            tokens, mask = self._padded(sources)
            output = network.model.generate(
                tokens,
                attention_mask=mask,
                decoder_input_ids=network.tensor(targets),
                logits_processor=[finite_scores],
                stopping_criteria=StoppingCriteriaList([stop]),
            )
        # A row that has ended is written on until the whole batch has.
        return [
            next((new[:size] for size in range(1, len(new)) if ended(new[:size])), new)
            for new in output[:, begun:].tolist()
        ]

    def _sides(self, prompts: list[list[int]]) -> tuple[list[list[int]], list[list[int]]]:
        pairs = [_split(prompt) for prompt in prompts]
        return [source for source, _ in pairs], [[self._start, *target] for _, target in pairs]

    def _padded(self, rows: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Tokens padded on the right, where no position moves, and their mask."""
        width = max(map(len, rows))
        tokens = [row + [self._start] * (width - len(row)) for row in rows]
        mask = [[1] * len(row) + [0] * (width - len(row)) for row in rows]
        return self._network.tensor(tokens), self._network.tensor(mask)


def _batches(prompts: list[list[int]], *, even_targets: bool = False) -> Iterator[list[int]]:
    """Positions of prompts of like length. Generation cannot pad what the decoder starts with."""
    order = sorted(
        (len(target) * even_targets, len(source), source, at)
        for at, (source, target) in enumerate(map(_split, prompts))
    )
    batch: list[int] = []
    last = 0
    for begun, width, _, at in order:
        if batch and (begun != last or len(batch) >= min(_BATCH_ROWS, _BATCH_TOKENS // width)):
            yield batch
            batch = []
        batch.append(at)
        last = begun
    if batch:
        yield batch
