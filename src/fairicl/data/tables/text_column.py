"""Cleans a column of text by its distinct words, which is far quicker than cell by cell."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_INVISIBLE = r"\x1b\[[0-9;]*m|[\x{200b}\x{2060}\x{feff}\x{ad}\x{200e}\x{200f}]"
_FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SPACE = r"[\s\p{Z}\p{Cc}]"
_MAY_BE_UNTIDY = r'^ | $|  |[^ -~]|^="'
_BLOCK_BYTES = 4_000_000


@dataclass(frozen=True)
class TextColumn:
    """Holds a column as its words and each row's code. A "word" is the whole text of a cell."""

    words: pa.Array
    codes: NDArray[np.int32]
    """For each row, the position of its word in `words`, or -1 if its value is missing."""

    @classmethod
    def from_arrow(cls, column: pa.ChunkedArray) -> "TextColumn":
        """Convert a dictionary-encoded column, and tidy its words."""
        combined = column.unify_dictionaries().combine_chunks()
        codes = np.asarray(combined.indices.fill_null(-1), dtype=np.int32)
        return cls(tidy_text(combined.dictionary.fill_null("")), codes)

    def counts(self) -> NDArray[np.intp]:
        """Return the number of rows that hold each word."""
        return np.bincount(self.codes + 1, minlength=len(self.words) + 1)[1:]

    def per_row(self, per_word: NDArray[np.generic], if_missing: object) -> np.ndarray:
        """Turn a value for each word into a value for each row."""
        return np.append(per_word, np.array([if_missing], dtype=per_word.dtype))[self.codes]

    def select_words(self, keep: NDArray[np.bool_]) -> "TextColumn":
        """Keep the words in a mask. The rows that hold any other word become missing."""
        if keep.all():
            return self
        new_codes = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
        return TextColumn(self.words.filter(keep), self.per_row(new_codes, -1))

    def select_rows(self, keep: NDArray[np.bool_]) -> "TextColumn":
        """Keep the rows in a mask, and the words that those rows hold."""
        selected = TextColumn(self.words, self.codes[keep])
        return selected.select_words(selected.counts() > 0)

    def categories(self) -> tuple[pd.Categorical, list[str]]:
        """Return the column as sorted categories, and up to three spellings that were merged away.

        Spellings that differ only in case or punctuation are one category, which takes the
        commonest of them as its name.
        """
        if not len(self.words):
            return pd.Categorical.from_codes(self.codes, pd.Index([], dtype="str")), []
        # Tidying may have made some words equal.
        encoded = self.words.dictionary_encode()
        spellings, spelling_of_word = encoded.dictionary, np.asarray(encoded.indices)
        category_of_spelling = np.asarray(_in_blocks(_fold, spellings).dictionary_encode().indices)
        uses = np.bincount(spelling_of_word, self.counts())
        rank = np.asarray(pc.rank(spellings, tiebreaker="first"), dtype=np.int64)
        is_long = np.asarray(pc.utf8_length(spellings)) > 2
        in_capitals = np.asarray(pc.utf8_is_upper(spellings)) & is_long
        # Of spellings that are equally common, one in capitals loses, and then the later one.
        order = np.lexsort((rank, in_capitals, -uses, category_of_spelling))
        chosen = order[np.diff(category_of_spelling[order], prepend=-1) > 0]
        alphabetical = np.argsort(rank[chosen])
        names = pd.Index(spellings.take(chosen[alphabetical]).to_pandas(), dtype="str")
        code_of_category = np.argsort(alphabetical).astype(np.int32)
        codes = self.per_row(code_of_category[category_of_spelling[spelling_of_word]], -1)
        merged = np.ones(len(spellings), dtype=bool)
        merged[chosen] = False
        return pd.Categorical.from_codes(codes, names), spellings.filter(merged)[:3].to_pylist()


def tidy_text(words: pa.Array) -> pa.Array:
    """Give each text single spaces inside, none around it, and one way to write each accent."""
    return _in_blocks(_tidy_block, words)


def _in_blocks(change: Callable[[pa.Array], pa.Array], words: pa.Array) -> pa.Array:
    """Apply `change` to a few megabytes at a time, since each of its steps copies the text."""
    step = max(len(words) * _BLOCK_BYTES // max(words.nbytes, 1), 1)
    if step >= len(words):
        return change(words)
    return pa.concat_arrays([change(words[n : n + step]) for n in range(0, len(words), step)])


def _tidy_block(words: pa.Array) -> pa.Array:
    untidy = pc.match_substring_regex(words, _MAY_BE_UNTIDY)
    if not pc.any(untidy).as_py():
        return words
    tidied = pc.replace_substring_regex(words.filter(untidy), _INVISIBLE, "")
    tidied = pc.utf8_trim(pc.replace_substring_regex(tidied, f"{_SPACE}+", " "), " ")
    # Exports guard a code's leading zeros from Excel as ="007".
    tidied = pc.replace_substring_regex(tidied, r'^="(\d+)"$', r"\1")
    if not pc.all(pc.string_is_ascii(tidied)).as_py():
        narrowed = (word.translate(_FULL_WIDTH_TO_ASCII) for word in tidied.to_pylist())
        tidied = pa.array([unicodedata.normalize("NFC", word) for word in narrowed])
    return pc.replace_with_mask(words, untidy, tidied)


def _fold(words: pa.Array) -> pa.Array:
    """Remove what spellings of one word differ in: case, typography and a last full stop."""
    words = pc.utf8_lower(words)
    for pattern, plain in (("[\u2018\u2019]", "'"), ("[\u2013\u2014]", "-"), (r"(\pL)\.$", r"\1")):
        if pc.any(pc.match_substring_regex(words, pattern)).as_py():
            words = pc.replace_substring_regex(words, pattern, plain)
    return words
