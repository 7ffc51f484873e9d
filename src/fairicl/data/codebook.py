"""New names for columns, and code books for their values."""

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

MOST_SPELLINGS = 2_000
"""Of a column's values, a task remembers the spelling of this many of the commonest."""
LONGEST_SPELLING = 200


class RecodedTable:
    """A table under its new names and words, which still answers to the old ones."""

    def __init__(self, frame: pd.DataFrame, spec: DataSpec) -> None:
        new = {find_column(frame, old, "data.rename"): name for old, name in spec.rename.items()}
        names = [new.get(str(old), str(old)) for old in frame.columns]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise UsageError(
                f"data.rename gives two columns the name {twice[0]!r}. Choose another name."
            )
        self.sources = dict(zip(names, map(str, frame.columns), strict=True))
        self.frame = frame.set_axis(names, axis=1)
        self.notes: list[Notice] = []
        self._renamed = {old: name for old, name in new.items() if old not in names}
        self._verbatim = spec.verbatim
        self._masks: dict[str, list[str]] = {}
        # The codes of a published data set are not what the user's classifier was written for.
        self._published = spec.path is None and spec.source is not None
        self._books: dict[str, dict[str, str]] = {}
        for name, book in spec.codes.items():
            self._decode(self.column(name, "data.codes"), book)

    def column(self, name: str, key: str) -> str:
        found = find_column(pd.DataFrame(columns=[*self.sources, *self._renamed]), name, key)
        return self._renamed.get(found, found)

    def columns(self, names: Iterable[str], key: str) -> list[str]:
        return list(dict.fromkeys(self.column(name, key) for name in names))

    def word(self, column: str, value: Value) -> Value:
        """The word for a code. Anything else is returned as it is."""
        book = self._books.get(column, {})
        found = position(value, list(book))
        return value if found is None else list(book.values())[found]

    def mask(self, column: str, masks: Mapping[str, str]) -> None:
        """Show some of a column's words as others, now and in new rows."""
        self.frame[column] = reword(self.frame[column], lambda word: masks.get(word, word))
        book = {code: masks.get(w, w) for code, w in self._books.get(column, {}).items()}
        self._books[column] = {**masks, **book}
        self._masks.setdefault(column, []).extend(masks.values())

    def recipe(self, name: str, *, every_word: bool = False) -> Column:
        """Unless `every_word` is set, a verbatim task keeps no word that is one row's alone."""
        column, words = self.frame[name], {}
        book = self._books.get(name, {})
        if not is_numeric(column):
            sizes = column.value_counts(sort=False)
            if self._verbatim and not every_word:
                sizes = sizes[(sizes > 1) & (sizes.index.str.len() <= LONGEST_SPELLING)]
            common = sizes[sizes > 0].nlargest(MOST_SPELLINGS).index.tolist()
            shown = set(book.values())
            words = {word: word for word in sorted(common) if word not in shown} | book
        replaced = book.values() if self._published else self._masks.get(name, ())
        return Column(
            name=name,
            source=self.sources[name],
            numeric=is_numeric(column),
            words=tuple(words.items()),
            replaced=tuple(dict.fromkeys(replaced)) if self._verbatim else (),
        )

    def _decode(self, name: str, given: Mapping[Value, str]) -> None:
        _, values = distinct(self.frame[name])
        folded = {spelling: word for code, word in given.items() for spelling in spellings(code)}
        book = {value: folded[fold(value)] for value in values if fold(value) in folded}
        if not book:
            raise UsageError(
                f"None of the codes in data.codes for {name!r} ({few(given)}) is in that "
                f"column, which holds {few(values)}."
            )
        if unlisted := [value for value in values if value not in book]:
            self.notes.append(
                Notice(
                    "codes_without_words",
                    f"The code book for {name} has no word for {counted(len(unlisted), 'value')}.",
                    private=f"Shown as in the file: {few(unlisted)}.",
                )
            )
        self.frame[name] = reword(self.frame[name], lambda value: book.get(value, value))
        # New rows may hold codes that this table does not.
        self._books[name] = {
            show(code): word for code, word in given.items() if not isinstance(code, bool)
        } | book
