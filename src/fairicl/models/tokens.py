"""Estimates token counts without a tokenizer, from counts of words, digits and punctuation.

The weights are the smallest that never fell short of real tokenizers on a sample of our prompts. A
budget or a window is safer with a count that is too high. docs/models.md gives the errors.
"""

import math
import string
from typing import NamedTuple

from fairicl.messages import Request


class Weights(NamedTuple):
    """Holds the number of tokens to count for each feature of a text.

    Attributes:
        word: A run of ASCII letters.
        letter: Each ASCII letter.
        number: A run of digits.
        gap: A space before a digit, which is a token of its own.
        digit: Each digit.
        mark: Each punctuation mark or line break.
        other: Each byte of a character outside ASCII.
        message: Each message of a prompt, for the tokens that frame it.
    """

    word: float
    letter: float
    number: float
    gap: float
    digit: float
    mark: float
    other: float
    message: int


GROUPED_DIGITS = Weights(1.0, 0.027, 0.75, 1.5, 0.2, 0.965, 0.4, 4)
"""The weights for OpenAI's vocabularies, which take up to three digits at a time."""
SINGLE_DIGITS = Weights(0.96, 0.028, 0.0, 1.07, 1.0, 1.0, 0.4, 5)
"""The weights for large vocabularies that take one digit at a time, as Gemini's does."""
SMALL_VOCABULARY = Weights(0.425, 0.186, 0.0, 0.55, 1.0, 1.3, 0.7, 6)
"""The weights for Llama 2, which splits more words. They are cautious, for unknown models."""


def _byte_class(byte: int) -> int:
    """Return a byte's class: "a" letter, "0" digit, "u" not ASCII, " " space or "." other."""
    character = chr(byte)
    if character in string.ascii_letters:
        return ord("a")
    if character in string.digits:
        return ord("0")
    if byte > 127:
        return ord("u")
    return ord(" " if character == " " else ".")


_BYTE_CLASSES = bytes(map(_byte_class, range(256)))
_LETTERS_ONLY = bytes(byte if byte == ord("a") else ord(" ") for byte in _BYTE_CLASSES)
_DIGITS_ONLY = bytes(byte if byte == ord("0") else ord(" ") for byte in _BYTE_CLASSES)


def _count_features(text: str) -> tuple[int, ...]:
    """Count the features of a text, in the order of the fields of `Weights`."""
    data = b" " + text.encode("utf-8", "replace")
    classes = data.translate(_BYTE_CLASSES)
    return (
        data.translate(_LETTERS_ONLY).count(b" a"),
        classes.count(b"a"),
        data.translate(_DIGITS_ONLY).count(b" 0"),
        classes.count(b" 0"),
        classes.count(b"0"),
        classes.count(b"."),
        0 if data.isascii() else classes.count(b"u"),
    )


def in_text(text: str, weights: Weights) -> int:
    """Estimate the number of tokens in a text."""
    counts = _count_features(text)
    return math.ceil(sum([count * weight for count, weight in zip(counts, weights, strict=False)]))


def in_request(request: Request, weights: Weights) -> int:
    """Estimate the number of tokens in a prompt, including those that frame its messages."""
    text = " ".join([message.content for message in request.messages])
    return in_text(text, weights) + weights.message * (len(request.messages) + 1)
