"""A text column, cleaned by its distinct words and not by its cells."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_INVISIBLE = r"\x1b\[[0-9;]*m|[\x{200b}\x{2060}\x{feff}\x{ad}\x{200e}\x{200f}]"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SPACE = r"[\s\p{Z}\p{Cc}]"
_UNTIDY = r'^ | $|  |[^ -~]|^="'
_BLOCK_BYTES = 4_000_000


def tidy_text(words: pa.Array) -> pa.Array:
    """One space between words, none around them, and one way to write each accent."""
    return _in_blocks(_tidy, words)


def _in_blocks(change: Callable[[pa.Array], pa.Array], words: pa.Array) -> pa.Array:
    """Each step copies the text, so long texts go through a few megabytes at a time."""
    step = max(len(words) * _BLOCK_BYTES // max(words.nbytes, 1), 1)
    if step >= len(words):
        return change(words)
    return pa.concat_arrays([change(words[n : n + step]) for n in range(0, len(words), step)])


def _tidy(words: pa.Array) -> pa.Array:
    untidy = pc.match_substring_regex(words, _UNTIDY)
    if not pc.any(untidy).as_py():
        return words
    some = pc.replace_substring_regex(words.filter(untidy), _INVISIBLE, "")
    some = pc.utf8_trim(pc.replace_substring_regex(some, f"{_SPACE}+", " "), " ")
    # Exports guard a code's leading zeros from Excel as ="007".
    some = pc.replace_substring_regex(some, r'^="(\d+)"$', r"\1")
    if not pc.all(pc.string_is_ascii(some)).as_py():
        plain = (word.translate(_FULL_WIDTH) for word in some.to_pylist())
        some = pa.array([unicodedata.normalize("NFC", word) for word in plain])
    return pc.replace_with_mask(words, untidy, some)


def _folded(words: pa.Array) -> pa.Array:
    """What spellings of one word share: they differ in case, typography or a last full stop."""
    words = pc.utf8_lower(words)
    for pattern, plain in (("[\u2018\u2019]", "'"), ("[\u2013\u2014]", "-"), (r"(\pL)\.$", r"\1")):
        if pc.any(pc.match_substring_regex(words, pattern)).as_py():
            words = pc.replace_substring_regex(words, pattern, plain)
    return words


@dataclass(frozen=True)
class TextColumn:
    words: pa.Array
    codes: NDArray[np.int32]
    """For each row, its place in `words`, or -1 where it has none."""

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "TextColumn":
        whole = column.unify_dictionaries().combine_chunks()
        codes = np.asarray(whole.indices.fill_null(-1), dtype=np.int32)
        return cls(tidy_text(whole.dictionary.fill_null("")), codes)

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:]

    def spread(self, values: NDArray[np.generic], absent: object) -> np.ndarray:
        """From a value for each word to a value for each row."""
        return np.append(values, np.array([absent], dtype=values.dtype))[self.codes]

    def keeping(self, keep: NDArray[np.bool_]) -> "TextColumn":
        if keep.all():
            return self
        places = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
        return TextColumn(self.words.filter(keep), self.spread(places, -1))

    def rows(self, keep: NDArray[np.bool_]) -> "TextColumn":
        kept = TextColumn(self.words, self.codes[keep])
        return kept.keeping(kept.counts() > 0)

    def categories(self) -> tuple[pd.Categorical, list[str]]:
        """Each word in its commonest spelling, sorted; and the spellings that gave way."""
        if not len(self.words):
            return pd.Categorical.from_codes(self.codes, pd.Index([], dtype="str")), []
        exact = self.words.dictionary_encode()
        spellings, spelling = exact.dictionary, np.asarray(exact.indices)
        word = np.asarray(_in_blocks(_folded, spellings).dictionary_encode().indices)
        uses = np.bincount(spelling, self.counts())
        rank = np.asarray(pc.rank(spellings, tiebreaker="first"), dtype=np.int64)
        shouted = np.asarray(pc.utf8_is_upper(spellings)) & (
            np.asarray(pc.utf8_length(spellings)) > 2
        )
        order = np.lexsort((rank, shouted, -uses, word))
        winners = order[np.diff(word[order], prepend=-1) > 0]
        by_rank = np.argsort(rank[winners])
        places = np.argsort(by_rank).astype(np.int32)
        names = pd.Index(spellings.take(winners[by_rank]).to_pandas(), dtype="str")
        merged = np.ones(len(spellings), dtype=bool)
        merged[winners] = False
        column = pd.Categorical.from_codes(self.spread(places[word[spelling]], -1), names)
        return column, spellings.filter(merged)[:3].to_pylist()
