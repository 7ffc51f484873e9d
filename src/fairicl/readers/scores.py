"""Computes each label's probability, from a model's logits or its tokens' log-probabilities.

Tokens and labels are compared in a compact spelling, which is in lower case and has no spaces,
quotes or punctuation. So the token ' "Not' is a start of the label "not approved".
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, permutations

from fairicl.messages import Token
from fairicl.readers.prose import read_text
from fairicl.readers.spelling import Labels, bare_label
from fairicl.readers.tokenizer import normalize

MAX_SCORE_ERROR = 0.001
"""If a label is not among the top tokens, a score is given only if it is certain to within this."""
_MAX_LATER_MENTIONS_TRIED = 4

_DECORATION = r"[\s\"'`*_\[\](){}.,:;!\u201c\u201d]"
"""Matches one character that the compact spelling drops, such as a space, a quote or a dot."""
_DECORATED_TEXT = re.compile(rf"(?P<before>{_DECORATION}*).*?(?P<after>{_DECORATION}*)", re.S)
"""Captures the decoration at each end of a text, such as the " **" and the "**." of " **Yes**."."""
_SENTENCE_END = re.compile(r"\n|\. ")
"""Matches the end of a line or a sentence, such as the ". " of "Yes. She is"."""


def probabilities_from_logits(logits: Sequence[float], labels: Labels) -> dict[str, float]:
    """Return each label's probability, which is the softmax of the labels' logits."""
    highest = max(logits)
    # The highest logit is not subtracted from itself, because it may be infinite.
    weights = [1.0 if logit == highest else math.exp(logit - highest) for logit in logits]
    return {label: weight / sum(weights) for label, weight in zip(labels, weights, strict=True)}


def probabilities_from_logprobs(
    tokens: Sequence[Token], labels: Labels, answer: str
) -> dict[str, float] | None:
    """Return each label's share of the labels' total probability, or None if it cannot be known.

    The reply's tokens are followed from the start of the answer until only one label fits. At each
    step, a top token that fits just one label adds its probability to that label.

    Args:
        tokens: The reply's tokens, each with the log-probabilities of the top tokens in its place.
        labels: The allowed answers.
        answer: The label that the reply's text gives.
    """
    label_of = _compact_spellings(labels)
    start = _answer_start(tokens, labels, answer) if label_of else None
    if start is None:
        return None

    mass = dict.fromkeys(labels, 0.0)
    prefix, prefix_probability = "", 1.0
    unlisted_bound = 0.0
    for token in tokens[start:]:
        if token.text not in token.top or any(map(math.isnan, token.top.values())):
            return None
        top = {text: math.exp(min(logprob, 0.0)) for text, logprob in token.top.items()}
        for text, probability in top.items():
            fitting = _labels_starting_with(prefix + _compact(text), label_of)
            if len(fitting) == 1:
                mass[fitting.pop()] += prefix_probability * probability
        # An unlisted token is no likelier than the last listed one, or than all that is left over.
        left_over = 1 - sum(top.values())
        unlisted_bound = prefix_probability * max(min(*top.values(), left_over), 0.0)
        prefix += _compact(token.text)
        if len(_labels_starting_with(prefix, label_of)) <= 1:
            break
        prefix_probability *= top[token.text]

    # A label that no top token fits gets the most that an unlisted token could have.
    unlisted = [label for label in labels if not mass[label]]
    mass |= dict.fromkeys(unlisted, unlisted_bound)
    total = sum(mass.values())
    if unlisted and (answer in unlisted or len(top) < 2):
        return None
    if unlisted_bound * len(unlisted) > MAX_SCORE_ERROR * total:
        return None
    return {label: mass[label] / total for label in mass}


@lru_cache(maxsize=8192)
def _compact(text: str) -> str:
    """Return a token or a label in the compact spelling: "notapproved" for "Not approved."."""
    # A lone "=" is the rest of a "<=" that the model's tokenizer split, and must not be dropped.
    return text if text == "=" else re.sub(_DECORATION, "", normalize(text))


@lru_cache(maxsize=256)
def _compact_spellings(labels: Labels) -> dict[str, str]:
    """Return the label for each compact spelling. "yes" and "no" also spell the labels Y and N.

    The result is empty if one spelling starts another, as "hire" starts "hirelater". Such labels
    differ only in where they end, which the top tokens do not show.
    """
    compact = [_compact(label) for label in labels]
    if any(longer.startswith(shorter) for longer, shorter in permutations(compact, 2)):
        return {}
    label_of = dict(zip(compact, labels, strict=True))
    if "y" in label_of and "n" in label_of:
        label_of |= {"yes": label_of["y"], "no": label_of["n"]}
    return label_of


def _labels_starting_with(prefix: str, label_of: dict[str, str]) -> set[str]:
    """Return the labels that have a compact spelling in `label_of` that starts with `prefix`."""
    return {label for spelling, label in label_of.items() if spelling.startswith(prefix)}


def _answer_start(tokens: Sequence[Token], labels: Labels, answer: str) -> int | None:
    """Return the position of the token at which the reply gives its answer, or None.

    A reply may name its label several times. The mention that is the answer is the one where
    another label would have changed the reading. The first and the last few mentions are tried.
    """
    texts = [token.text for token in tokens]
    spans = _spans_that_spell(answer, texts, labels)
    other_label = next(label for label in labels if label != answer)
    for start, end in spans[:1] + spans[1:][-_MAX_LATER_MENTIONS_TRIED:]:
        decoration = _DECORATED_TEXT.fullmatch("".join(texts[start:end]))
        assert decoration is not None
        replacement = decoration["before"] + other_label + decoration["after"]
        altered = "".join([*texts[:start], replacement, *texts[end:]])
        if read_text(altered, labels, cut_off=False).label == other_label:
            return start
    # A label that opens the reply is the answer, even if the explanation names it again.
    first_sentence = _SENTENCE_END.split("".join(texts).strip())[0]
    return spans[0][0] if spans and bare_label(first_sentence, labels) == answer else None


def _spans_that_spell(answer: str, texts: Sequence[str], labels: Labels) -> list[tuple[int, int]]:
    """Return the start and the end of each run of whole tokens that spells the answer."""
    compact_tokens = [_compact(text) for text in texts]
    compact_reply = "".join(compact_tokens)
    offsets = [0, *accumulate(map(len, compact_tokens))]
    first_token_at: dict[int, int] = {}
    for position, offset in enumerate(offsets):
        first_token_at.setdefault(offset, position)

    spellings = [text for text, label in _compact_spellings(labels).items() if label == answer]
    spans = []
    for position, token in enumerate(compact_tokens):
        for spelling in spellings:
            start, end = offsets[position], offsets[position] + len(spelling)
            if token and compact_reply.startswith(spelling, start) and end in first_token_at:
                spans.append((position, first_token_at[end]))
    return spans
