"""Finding the rows of one column that give their group away. docs/data.md states the rule.

A cue is a set of rows: those with one value, one word, or a range of numbers. It is judged against
each side: one level of the attribute, or all but one.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, is_numeric
from fairicl.data.rows import UNKNOWN, show
from fairicl.perturbations import lexicon

PURITY = 0.9
"""The least share of a cue's rows that are on one side."""
RATIO = 20
"""How many times commoner the cue is on that side than on the other."""
SHOWN_RATIO, SHOWN_RATIO_OF_RANGES = 2, 5
"""The ratio that the counts must also rule out. The tail of any correlated number is lopsided."""
ERROR = 0.01
COVERAGE = 0.02
"""The least share of a side's rows that a column's cues must give away."""
_FEWEST = 5
_EDGES = 32
_MOST_CHARACTERS = 3_000_000

# Chinese and Japanese put no space between words.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
# A number makes each of "F0042" and "jamal17" a word of its own, so the letters count too.
_BESIDE_DIGITS = re.compile(r"(?<=\d)[^\W\d_]+|(?<![^\W\d_])[^\W\d_]+(?=\d)")
_NUMBERS = (r"(?<!\d)((?:19|20)\d\d)(?!\d)", r"(\d{1,15})")
_NAME_HEADER = re.compile(r"(?i)(first|given|fore|middle|last|family|sur|maiden|full)?[\W_]*name")

Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Cue:
    rows: Flags
    text: str = ""
    """The word or range. Empty where the rows' whole values are the cue."""


def find_cues(column: pd.Series, level: Positions, levels: Sequence[str], kept: Flags) -> list[Cue]:
    """The cues among the rows whose cell is `kept`. `level` is each row's place in `levels`."""
    sides = _Sides(level, len(levels))
    codes, values = distinct(column)
    found: list[tuple[Flags, Cue]] = []
    stated: list[Cue] = []
    if is_numeric(column):
        found += _ranges(column.to_numpy(), sides)
    elif values:
        texts = pd.Series(values, dtype=object)
        for pattern in _NUMBERS:
            numbers = texts.str.extract(pattern)[0].map(float).to_numpy(dtype=np.float64)
            found += _ranges(np.append(numbers, np.nan)[codes], sides)
        holds, words = _words(values, codes, _BESIDE_DIGITS)
        if words:
            found += _terms(holds, sides, words)
        holds, words = _words(values, codes, _WORD)
        if holds.nnz > (codes >= 0).sum():
            found += _terms(holds, sides, words)
        stated = [
            *_stated(texts, codes, level, levels),
            *_names(column, texts, codes, holds, words),
        ]
    # Amounts repeat by chance, or by a formula. Codes repeat often.
    if is_numeric(column) and len(values) > max(len(column) / 4, 2):
        codes = np.where(codes < 0, -1, 0)
    found += _terms(_one_hot(codes + 1), sides, None)

    cues = [Cue(cue.rows & kept, cue.text) for cue in stated]
    for side in {id(side): side for side, _ in found}.values():
        own = [Cue(cue.rows & side & kept, cue.text) for on, cue in found if on is side]
        if np.any([cue.rows for cue in own], axis=0).sum() >= COVERAGE * side.sum():
            cues += own
    return [cue for cue in cues if cue.rows.any()]


class _Sides:
    def __init__(self, level: Positions, count: int) -> None:
        self.by_level = _one_hot(level, count)
        single = [level == at for at in range(count)]
        self._members = (
            np.eye(count) if count == 2 else np.hstack([np.eye(count), 1 - np.eye(count)])
        )
        self.masks: list[Flags] = single if count == 2 else [*single, *(~mask for mask in single)]
        self.sizes = np.array([mask.sum() for mask in self.masks])
        self.rows = len(level)

    def count(self, by_level: NDArray[Any]) -> NDArray[np.float64]:
        """Counts by cue and level, as counts by cue and side."""
        return np.asarray(by_level @ self._members, dtype=np.float64)

    def decisive(self, inside: NDArray[Any], total: NDArray[Any], shown: float) -> Flags:
        """For each cue and side: is the cue all but confined to that side, beyond chance?"""
        from scipy.special import bdtrc, gammaln

        outside, here, there = total - inside, self.sizes, self.rows - self.sizes
        error = ERROR / max(int((total >= _FEWEST).any(axis=1).sum()), 1)
        found: Flags = (inside >= _FEWEST) & (there >= _FEWEST) & (inside >= PURITY * total)
        found &= inside * there >= RATIO * outside * here
        hits, misses, here, there = (
            np.broadcast_to(part, found.shape)[found].astype(np.int64)
            for part in (inside, outside, here, there)
        )
        chance = bdtrc(hits - 1, hits + misses, shown * here / (shown * here + there))
        # An exact copy of the side needs fewer rows: one arrangement of them in so many gives it.
        copy = np.exp(gammaln(here + 1) + gammaln(there + 1) - gammaln(self.rows + 1))
        found[found] = np.where((hits == here) & (misses == 0), copy, chance) < error
        return found


def _one_hot(codes: Positions, count: int | None = None) -> Any:
    from scipy.sparse import csc_array

    shape = len(codes), count or int(codes.max()) + 1
    return csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), shape=shape)


def _words(
    values: Sequence[str], codes: Positions, pattern: re.Pattern[str]
) -> tuple[Any, list[str]]:
    """A sparse matrix of which rows hold which words, and the words."""
    from scipy.sparse import csr_array

    # Long documents are read in an even sample.
    step = max(sum(map(len, values)) // _MOST_CHARACTERS, 1)
    held = [
        dict.fromkeys(pattern.findall(value)) if at % step == 0 else {}
        for at, value in enumerate(values)
    ]
    word, words = pd.factorize(np.array([w for one in held for w in one], dtype=object))
    value = np.repeat(np.arange(len(values)), [len(one) for one in held])
    matrix = csr_array((np.ones(len(word)), (value, word)), shape=(len(values) + 1, len(words)))
    return matrix[np.where(codes < 0, len(values), codes)].tocsc(), words.tolist()


def _terms(holds: Any, sides: _Sides, words: Sequence[str] | None) -> Iterator[tuple[Flags, Cue]]:
    """Values or words that are decisive, each alone or many rare ones together."""
    by_level = (holds.T @ sides.by_level).tocsr()
    total = np.asarray(by_level.sum(axis=1)).ravel()
    repeated = np.flatnonzero(total > 1)
    holds, total = holds[:, repeated], total[repeated, None]
    inside = sides.count(by_level[repeated].toarray())
    decisive = sides.decisive(inside, total, SHOWN_RATIO)

    def cues(terms: Flags) -> Iterator[Cue]:
        ranked = np.flatnonzero(terms)[np.argsort(-total[terms, 0], kind="stable")]
        for some in filter(len, np.split(ranked, [1, 2, 3])):
            text = words[repeated[some[0]]] if words else ""
            yield Cue(holds[:, some].sum(axis=1) > 0, text)

    for at in np.flatnonzero(decisive.any(axis=0)):
        yield from ((sides.masks[at], cue) for cue in cues(decisive[:, at]))

    # First names and postcodes are too rare to judge singly. So each row is guessed from the other
    # rows with its term, where there are enough and they all agree, and the guesses are judged.
    outside = total - inside
    enough = [total > others for others in (1, 3, 6)]
    on_side = np.column_stack(sides.masks)
    right = np.array([((holds @ (ok & (outside == 0)) > 0) & on_side).sum(axis=0) for ok in enough])
    wrong = np.array(
        [((holds @ (ok & (outside == 1)) > 0) & ~on_side).sum(axis=0) for ok in enough]
    )
    for tier, at in np.argwhere(sides.decisive(right, right + wrong, SHOWN_RATIO_OF_RANGES)):
        yield from ((sides.masks[at], c) for c in cues(enough[tier][:, 0] & (outside[:, at] == 0)))


def _ranges(numbers: NDArray[np.float64], sides: _Sides) -> Iterator[tuple[Flags, Cue]]:
    """The widest decisive range for each side."""
    known = ~np.isnan(numbers)
    edges = np.unique(numbers[known])
    if len(edges) < 3:
        return
    if len(edges) > _EDGES:
        # Where a group's numbers begin or end is the edge that an exact copy needs.
        ours = [numbers[known & mask] for mask in sides.masks if (known & mask).any()]
        below = [edges[max(np.searchsorted(edges, own.min()) - 1, 0)] for own in ours]
        even = np.quantile(numbers[known], np.linspace(0, 1, _EDGES + 1), method="lower")
        edges = np.unique([*even, *below, *(own.max() for own in ours)])
    bins = np.where(known, np.searchsorted(edges, numbers), len(edges))
    by_level = (_one_hot(bins, len(edges) + 1).T @ sides.by_level).toarray()[:-1]
    up_to = np.vstack([np.zeros(by_level.shape[1]), by_level.cumsum(axis=0)])
    # The ends of the column, and spans within it, are tried as two families.
    first, stop = np.triu_indices(len(edges) + 1, 1)
    is_end = (first == 0) | (stop == len(edges))
    for family in (is_end, ~is_end)[: 1 + (len(edges) <= 2 * _EDGES)]:
        counts = up_to[stop[family]] - up_to[first[family]]
        inside = sides.count(counts)
        decisive = sides.decisive(inside, counts.sum(axis=1, keepdims=True), SHOWN_RATIO_OF_RANGES)
        for at in np.flatnonzero(decisive.any(axis=0)):
            widest = np.argmax(inside[:, at] * decisive[:, at])
            rows = (bins >= first[family][widest]) & (bins < stop[family][widest])
            low, high = (show(float(end(numbers[rows]))) for end in (np.min, np.max))
            yield sides.masks[at], Cue(rows, low if low == high else f"{low} to {high}")
        if decisive.any():
            return


def _stated(
    texts: pd.Series, codes: Positions, level: Positions, levels: Sequence[str]
) -> Iterator[Cue]:
    """Words that name a group, where they mostly name the row's own. One row is enough."""
    for family in lexicon.patterns(levels):
        said = {at: texts.str.extract(f"({words})")[0] for at, words in family.items()}
        # "Mr or Ms" tells nothing.
        alone = sum(words.notna().to_numpy(dtype=int) for words in said.values()) == 1
        for at, words in said.items():
            rows, own = np.append(words.notna().to_numpy() & alone, False)[codes], level == at
            right, wrong = int((rows & own).sum()), int((rows & ~own).sum())
            if right and right >= 4 * wrong and right * (~own).sum() >= 4 * wrong * own.sum():
                word = words.to_numpy()[codes[rows & own]]
                for one in pd.unique(word):
                    yield Cue(rows & own & (words == one).to_numpy()[codes], one)


def _names(
    column: pd.Series, texts: pd.Series, codes: Positions, holds: Any, words: Sequence[str]
) -> Iterator[Cue]:
    """People's names. No count can show what a name that occurs once tells, or that it is mute."""
    filled = codes >= 0
    short = (texts.str.count(" ") < 4) & (texts.str.contains("@") | ~texts.str.contains(r"\d"))
    rare = np.bincount(codes[filled]) <= 2
    if _NAME_HEADER.fullmatch(str(column.name)):
        yield Cue(filled & short.to_numpy()[codes])
    if filled.sum() < 4 * _FEWEST:
        return
    if (rows := filled & (short.to_numpy() & rare)[codes]).sum() > 0.75 * filled.sum():
        yield Cue(rows)
        return
    common = set(words)
    proper = np.array([w.isalpha() and w[0].isupper() and w.lower() not in common for w in words])
    proper = np.flatnonzero(proper.astype(bool) & (holds.sum(axis=0) <= 2))
    if (rows := holds[:, proper].sum(axis=1) > 0).sum() > 0.5 * (holds.sum(axis=1) > 0).sum():
        yield from (Cue(rows, words[at]) for at in proper[:3])


def examples(column: pd.Series, cues: Sequence[Cue], most: int = 4) -> tuple[str, ...]:
    """The commonest values, words or ranges at fault, short enough to print."""
    shown: dict[str, int] = {}
    for cue in cues:
        counts = column[cue.rows].map(show, na_action="ignore").astype(object).fillna(UNKNOWN)
        found = {cue.text: len(counts)} if cue.text else counts.value_counts().head(most).to_dict()
        shown |= {str(text): max(n, shown.get(str(text), 0)) for text, n in found.items()}
    ranked = sorted(shown, key=lambda text: -shown[text])[:most]
    return tuple(text if len(text) <= 40 else f"{text[:37]}..." for text in ranked)
