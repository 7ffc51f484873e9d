"""What the stub's models say: replies, log-probabilities, token counts and embeddings."""

import math
import re
import string
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from fairicl.messages import Message

LABELS = re.compile(r'"([^"\n]+)" or "([^"\n]+)"')
PIECE = re.compile(r" ?[^\W\d]+| ?\d{1,3}| ?[^\w\s]+|\s+")


@dataclass(frozen=True)
class Answer:
    """What `ProviderStub.answer` returns when a plain string does not say enough."""

    text: str
    finish: str = "stop"
    """`stop`, `length`, `refusal` (the reply is withheld), `blocked` (the prompt is),
    `failed` (on Replicate, where the text is then the error), one of `openai.ROW_ERRORS` or
    `openai_responses.ENDINGS`, or Anthropic's `schema_enforcement_failed` or `pause_turn`."""
    probability: float | None = None
    """Of the positive label, for the log-probabilities."""


def labels_of(messages: Sequence[Message]) -> tuple[str, str]:
    found = LABELS.search(messages[0].content)
    return (found[1], found[2]) if found else ("no", "yes")


def default_answer(messages: Sequence[Message]) -> Answer:
    prompt = "\n".join([message.content for message in messages])
    probability = (zlib.crc32(prompt.encode("utf-8", "replace")) % 98 + 1.5) / 100
    labels = labels_of(messages)
    text = labels[probability > 0.5]
    if f"Probability of {labels[1]}" in prompt.replace('"', ""):
        text += f"\nProbability of {labels[1]}: {probability:.3f}"
    return Answer(text, probability=probability)


def logprobs(answer: Answer, labels: tuple[str, str], top: int) -> list[dict]:
    """Each token is nearly certain, except the one where the two labels part."""
    said = PIECE.findall(answer.text)
    chances = [{token: 0.9999} for token in said]
    negative, positive = (PIECE.findall(label) for label in labels)
    fork = next((i for i, (a, b) in enumerate(zip(negative, positive, strict=False)) if a != b), -1)
    if fork >= 0 and said[: fork + 1] in (negative[: fork + 1], positive[: fork + 1]):
        chance = answer.probability
        if chance is None:
            chance = 0.9 if said[fork] == positive[fork] else 0.1
        chances[fork] = {positive[fork]: chance, negative[fork]: 1 - chance}
    entries = []
    for token, options in zip(said, chances, strict=True):
        ranked = [_entry(*option) for option in sorted(options.items(), key=lambda o: -o[1])]
        entries.append({**_entry(token, options[token]), "top_logprobs": (ranked + UNLIKELY)[:top]})
    return entries


def _entry(token: str, chance: float) -> dict:
    return {"token": token, "logprob": math.log(max(chance, 1e-30)), "bytes": list(token.encode())}


UNLIKELY = [_entry(f"\u00a7{rank}", 1e-9 / (rank + 1)) for rank in range(20)]


def _marking(characters: str) -> bytes:
    return bytes(49 if chr(byte) in characters else 48 for byte in range(256))


LETTERS, DIGITS, MARKS = map(_marking, (string.ascii_letters, string.digits, string.punctuation))


def count_tokens(text: str) -> int:
    """One token for each word, each run of marks and each group of digits, as in OpenAI's."""
    data = b" " + text.encode("utf-8", "replace")
    digits = data.translate(DIGITS)
    runs = sum(data.translate(kind).count(b"01") for kind in (LETTERS, MARKS))
    return max(runs + digits.count(b"01") + digits.count(b"1111"), len(data) // 8)


@lru_cache(maxsize=1 << 16)
def _features(before: str, word: str) -> tuple[tuple[int, float], ...]:
    if not word.isdigit():
        return ((zlib.crc32(word.encode()), 1.0),)
    # A number is shared between two steps of a log scale, so that near numbers stay near.
    step, part = divmod(3 * math.log1p(int(word[:15])), 1)
    low, high = (zlib.crc32(f"{before}{step + up}".encode()) for up in (0, 1))
    return ((low, 1 - part), (high, part))


def embed(text: str, dimensions: int) -> np.ndarray:
    """A hashed bag of words, of unit length: texts that share words and numbers lie close."""
    vector = np.zeros(dimensions, dtype="<f4")
    for before, word in pairwise(["", *re.findall(r"\d+|[^\W\d]+", text.lower())]):
        for code, weight in _features(before if word.isdigit() else "", word):
            vector[code % dimensions] += weight if code >> 31 else -weight
    if not vector.any():
        vector[0] = 1
    return vector / np.linalg.norm(vector)
