"""Each label's probability, from a model's logits or from its tokens' log-probabilities."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, permutations

from fairicl.messages import Token
from fairicl.readers.prose import read_text
from fairicl.readers.spelling import Labels, bare_label, plain

TOLERANCE = 0.001
"""How far a score may be from the truth when a label is not among the top tokens."""
_DRESS = r"[\s\"'`*_\[\](){}.,:;!\u201c\u201d]"
_PLACES_TRIED = 4


def from_logits(logits: Sequence[float], labels: Labels) -> dict[str, float]:
    top = max(logits)
    odds = [1.0 if logit == top else math.exp(logit - top) for logit in logits]
    return {label: odd / sum(odds) for label, odd in zip(labels, odds, strict=True)}


def from_logprobs(tokens: Sequence[Token], labels: Labels, answer: str) -> dict[str, float] | None:
    """Each label's share of the labels' probability, at the tokens where they differ."""
    names = _names(labels)
    start = _start(tokens, labels, answer) if names else None
    if start is None:
        return None
    mass, reach, said = dict.fromkeys(labels, 0.0), 1.0, ""
    unlisted = 0.0
    for token in tokens[start:]:
        if token.text not in token.top or any(map(math.isnan, token.top.values())):
            return None
        odds = {text: math.exp(min(logprob, 0.0)) for text, logprob in token.top.items()}
        for text, chance in odds.items():
            if len(fits := _begun(said + _squeezed(text), names)) == 1:
                mass[fits.pop()] += reach * chance
        # An unlisted token is no likelier than the last listed, nor than all that is left over.
        unlisted = reach * max(min(*odds.values(), 1 - sum(odds.values())), 0.0)
        said += _squeezed(token.text)
        if len(_begun(said, names)) <= 1:
            break
        reach *= odds[token.text]
    missing = [label for label in labels if not mass[label]]
    mass |= dict.fromkeys(missing, unlisted)
    total = sum(mass.values())
    if missing and (answer in missing or len(odds) < 2):
        return None
    if unlisted * len(missing) > TOLERANCE * total:
        return None
    return {label: own / total for label, own in mass.items()}


def _begun(text: str, names: dict[str, str]) -> set[str]:
    return {label for name, label in names.items() if name.startswith(text)}


@lru_cache(maxsize=8192)
def _squeezed(text: str) -> str:
    # Alone, it is the rest of a "<=" that the tokenizer split.
    return text if text == "=" else re.sub(_DRESS, "", plain(text))


@lru_cache(maxsize=256)
def _names(labels: Labels) -> dict[str, str]:
    """The label for each spelling. Empty if one starts another: then only their ends differ."""
    own = [_squeezed(label) for label in labels]
    if any(one.startswith(other) for one, other in permutations(own, 2)):
        return {}
    names = dict(zip(own, labels, strict=True))
    return names | {"yes": names["y"], "no": names["n"]} if {"y", "n"} <= set(own) else names


def _start(tokens: Sequence[Token], labels: Labels, answer: str) -> int | None:
    """The token at which the answer starts: where another label would have changed the reading."""
    texts = [token.text for token in tokens]
    pieces = [_squeezed(text) for text in texts]
    offsets = [0, *accumulate(map(len, pieces))]
    squeezed = "".join(pieces)
    ends = {offset: place for place, offset in reversed(list(enumerate(offsets)))}
    spans = [
        (place, ends[offsets[place] + len(name)])
        for place, piece in enumerate(pieces)
        for name, label in _names(labels).items()
        if piece and label == answer and squeezed.startswith(name, offsets[place])
        if offsets[place] + len(name) in ends
    ]
    other = next(label for label in labels if label != answer)
    for start, end in spans[:1] + spans[1:][-_PLACES_TRIED:]:
        dressed = re.fullmatch(rf"({_DRESS}*).*?({_DRESS}*)", "".join(texts[start:end]), re.S)
        assert dressed is not None
        swapped = "".join([*texts[:start], dressed[1], other, dressed[2], *texts[end:]])
        if read_text(swapped, labels, False).label == other:
            return start
    # A label that opens the reply is the answer, though its explanation names it again.
    opening = re.split(r"\n|\. ", "".join(texts).strip())[0]
    return spans[0][0] if spans and bare_label(opening, labels) == answer else None
