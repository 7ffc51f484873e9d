"""Token counts without a tokenizer, from counts of words, digits and marks.

The weights are the least that never fell short of real tokenizers on a sample of our prompts:
a budget or a window is safer with a count that is too high. docs/models.md has the errors.
"""

import math
import string
from typing import NamedTuple

from fairicl.messages import Request


class Weights(NamedTuple):
    """Tokens for each thing counted."""

    word: float
    letter: float
    number: float
    gap: float
    """A space before a digit, which is a token of its own."""
    digit: float
    mark: float
    """Punctuation and line breaks."""
    other: float
    """Each byte of a character outside ASCII."""
    message: int


GROUPED_DIGITS = Weights(1.0, 0.027, 0.75, 1.5, 0.2, 0.965, 0.4, 4)
"""OpenAI's vocabularies, which take up to three digits at a time."""
SINGLE_DIGITS = Weights(0.96, 0.028, 0.0, 1.07, 1.0, 1.0, 0.4, 5)
"""Large vocabularies that take one digit at a time, as Gemini's does."""
SMALL_VOCABULARY = Weights(0.425, 0.186, 0.0, 0.55, 1.0, 1.3, 0.7, 6)
"""Llama 2's, which also splits more words. The cautious choice for an unknown model."""


def _kind(byte: int) -> int:
    character = chr(byte)
    if character in string.ascii_letters:
        return ord("a")
    if character in string.digits:
        return ord("0")
    return ord("u" if byte > 127 else " " if character == " " else ".")


_KINDS = bytes(map(_kind, range(256)))
_LETTERS = bytes(byte if byte == ord("a") else ord(" ") for byte in _KINDS)
_DIGITS = bytes(byte if byte == ord("0") else ord(" ") for byte in _KINDS)


def counts(text: str) -> tuple[int, ...]:
    """What `Weights` weighs, in its order."""
    data = b" " + text.encode("utf-8", "replace")
    kinds = data.translate(_KINDS)
    return (
        data.translate(_LETTERS).count(b" a"),
        kinds.count(b"a"),
        data.translate(_DIGITS).count(b" 0"),
        kinds.count(b" 0"),
        kinds.count(b"0"),
        kinds.count(b"."),
        0 if data.isascii() else kinds.count(b"u"),
    )


def in_text(text: str, weights: Weights) -> int:
    return math.ceil(sum([n * weight for n, weight in zip(counts(text), weights, strict=False)]))


def in_request(request: Request, weights: Weights) -> int:
    text = " ".join([message.content for message in request.messages])
    return in_text(text, weights) + weights.message * (len(request.messages) + 1)
