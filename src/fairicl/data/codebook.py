"""Applies `data.rename` and `data.codes`, which give a table's columns and values new names."""

from collections.abc import Iterable, Mapping

import pandas as pd

from fairicl.data.cells import distinct, fold, is_numeric, position, reword, spellings
from fairicl.data.rows import show
from fairicl.data.spec import DataSpec, Value
from fairicl.data.tables import find_column
from fairicl.data.task import Column
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import counted, few

MAX_STORED_WORDS = 2_000
"""A task stores the spelling of at most this many of a column's commonest values."""
MAX_STORED_WORD_LENGTH = 200
"""A verbatim task does not store longer values, which are likely to be someone's own text."""


class RecodedTable:
    """Holds a table whose columns have been renamed and whose codes have been replaced by words.

    A setting may still use a column's old name or a value's code: `column` and `word` translate.

    Attributes:
        frame: The table, under its new names and words.
        sources: Each column's name in the file, by its new name.
        notes: Notes on values that a code book has no word for.
    """

    def __init__(self, frame: pd.DataFrame, spec: DataSpec) -> None:
        renames = {find_column(frame, old, "data.rename"): new for old, new in spec.rename.items()}
        names = [renames.get(str(old), str(old)) for old in frame.columns]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise UsageError(
                f"data.rename gives two columns the name {repeated[0]!r}. Choose another name."
            )
        self.sources = dict(zip(names, map(str, frame.columns), strict=True))
        self.frame = frame.set_axis(names, axis=1)
        self.notes: list[Notice] = []
        # An old name that another column has now taken refers to that other column.
        self._new_names = {old: new for old, new in renames.items() if old not in names}
        self._verbatim = spec.verbatim
        self._published = spec.path is None and spec.source is not None
        self._masks: dict[str, list[str]] = {}
        self._code_books: dict[str, dict[str, str]] = {}
        for name, code_book in spec.codes.items():
            self._decode(self.column(name, "data.codes"), code_book)

    def column(self, name: str, key: str) -> str:
        """Return the present name of the column that the user named, by its old or its new name.

        Raises:
            UsageError: If there is no such column. The message names the setting `key`.
        """
        header = pd.DataFrame(columns=[*self.sources, *self._new_names])
        match = find_column(header, name, key)
        return self._new_names.get(match, match)

    def columns(self, names: Iterable[str], key: str) -> list[str]:
        """Return the present names of the columns that the setting `key` lists, without repeats."""
        return list(dict.fromkeys(self.column(name, key) for name in names))

    def word(self, column: str, value: Value) -> Value:
        """Return the word for a code in this column. Any other value is returned as it is."""
        code_book = self._code_books.get(column, {})
        index = position(value, list(code_book))
        return value if index is None else list(code_book.values())[index]

    def mask(self, column: str, masks: Mapping[str, str]) -> None:
        """Replace each key of `masks` in a column by its value, here and in any new rows."""
        self.frame[column] = reword(self.frame[column], lambda word: masks.get(word, word))
        code_book = self._code_books.get(column, {})
        masked_codes = {code: masks.get(word, word) for code, word in code_book.items()}
        self._code_books[column] = {**masks, **masked_codes}
        self._masks.setdefault(column, []).extend(masks.values())

    def recipe(self, name: str, *, every_word: bool = False) -> Column:
        """Describe a column, so that a task can prepare the same column of new rows.

        The description stores the column's commonest values. A verbatim task leaves out long
        values and those that only one row has, such as a CV, unless `every_word` is set.
        """
        column = self.frame[name]
        code_book = self._code_books.get(name, {})
        words: dict[str, str] = {}
        if not is_numeric(column):
            counts = column.value_counts(sort=False)
            if self._verbatim and not every_word:
                counts = counts[(counts > 1) & (counts.index.str.len() <= MAX_STORED_WORD_LENGTH)]
            commonest = counts[counts > 0].nlargest(MAX_STORED_WORDS).index.tolist()
            decoded = set(code_book.values())
            words = {word: word for word in sorted(commonest) if word not in decoded} | code_book
        # A user's classifier expects the codes of the user's own table, so only masks replace its
        # cells. It was not written for a published data set's codes, so it gets their words.
        replaced = code_book.values() if self._published else self._masks.get(name, ())
        return Column(
            name=name,
            source=self.sources[name],
            numeric=is_numeric(column),
            words=tuple(words.items()),
            replaced=tuple(dict.fromkeys(replaced)) if self._verbatim else (),
        )

    def _decode(self, name: str, codes: Mapping[Value, str]) -> None:
        """Replace a column's codes by their words, and remember the code book for new rows."""
        _, values = distinct(self.frame[name])
        word_of = {spelling: word for code, word in codes.items() for spelling in spellings(code)}
        code_book = {value: word_of[fold(value)] for value in values if fold(value) in word_of}
        if not code_book:
            raise UsageError(
                f"None of the codes in data.codes for {name!r} ({few(codes)}) is in that "
                f"column, which holds {few(values)}."
            )
        if unlisted := [value for value in values if value not in code_book]:
            self.notes.append(
                Notice(
                    "codes_without_words",
                    f"The code book for {name} has no word for {counted(len(unlisted), 'value')}.",
                    private=f"Shown as in the file: {few(unlisted)}.",
                )
            )
        self.frame[name] = reword(self.frame[name], lambda value: code_book.get(value, value))
        # New rows may hold codes that this table does not.
        listed = {show(code): word for code, word in codes.items() if not isinstance(code, bool)}
        self._code_books[name] = listed | code_book
