"""Turns raw columns into a tidy table, by the same steps for every format."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.tables import long_text, missing
from fairicl.data.tables.guesses import GuessedText, Guesses, non_ascii_word
from fairicl.data.tables.layout import TextOrNumbers, data_rows, is_layout_column
from fairicl.data.tables.numbers import (
    NumberWords,
    as_numbers,
    choose_decimal_mark,
    describe_ambiguity,
    matches,
    stray_words,
)
from fairicl.data.tables.raw import TEXT, RawTable, cell_text
from fairicl.data.tables.source import MAX_CELL_LENGTH, TableSource, few_quoted, quoted
from fairicl.data.tables.text_column import TextColumn, tidy_text
from fairicl.notices import Notice, codes
from fairicl.words import counted, listed

_TidyColumn = pd.Categorical | NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Table:
    """Holds a tidy table, and all that was skipped, merged or guessed in reading it."""

    frame: pd.DataFrame
    """A numeric column is float64, and any other holds categories of tidy text. NaN is missing."""
    notes: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()
    written: pd.DataFrame | None = None
    """The same rows and columns with each cell as the file has it, if the caller asked for them.

    Text is untouched. Numbers that were stored as numbers are float64, and `cell_text` spells them.
    """
    missing_spellings: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each column, how many cells of each spelling were read as missing, empty cells aside."""
    origin: str = ""
    """The file's name and, if it is text, its encoding, as in `loans.csv (utf-8)`."""
    sha256: str = ""
    """The hash of the file's bytes, before any unpacking."""
    guesses: Guesses = field(default_factory=Guesses)
    """The columns whose decimal mark or encoding was guessed."""

    def read_note(self, detail: str = "") -> Notice:
        """Return the note "Read 100 rows". `detail` follows the count, as " and 5 columns" does."""
        return Notice(
            "table_read",
            f"Read {counted(len(self.frame))}{detail}.",
            private=f"The file is {self.origin}.",
        )


class _NumericText(NamedTuple):
    """Holds a column of text in which every word is a number."""

    column: TextColumn
    numbers: NumberWords

    def values(self, decimal_mark: str) -> NDArray[np.float64]:
        """Return each row's number under a decimal "point" or "comma"."""
        return self.column.per_row(self.numbers.values(decimal_mark), np.nan)


def clean(
    raw: RawTable, source: TableSource, *, trim: bool, written: bool = False, verbatim: bool = False
) -> Table:
    """Name the columns, find their missing values, and turn each into numbers or categories.

    Args:
        raw: The columns as a format's reader gives them.
        source: The options, and the place where notes and warnings are collected.
        trim: Whether to drop the rows and columns that belong to a file's layout.
        written: Whether to keep each cell untouched as well, in `Table.written`.
        verbatim: Like `written`, and long texts also stay untidied in `Table.frame`.
    """
    long_texts = long_text.take_out(raw, source) if verbatim else {}
    header = tidy_text(pa.array(map(cell_text, raw.names), pa.string())).to_pylist()
    if any(len(name) > MAX_CELL_LENGTH for name in header):
        raise source.too_long_error("the header")
    positions = {name: at for at, name in _distinct_names(header, raw, source).items()}

    spellings: dict[str, Counter[str]] = {name: Counter() for name in positions}
    columns = {
        name: _without_missing(name, raw.columns[position], spellings[name], source)
        for name, position in positions.items()
    }
    keep = None
    if trim:
        keep = data_rows([header[at] for at in positions.values()], list(columns.values()), source)
        if keep.all():
            keep = None
        else:
            columns = {name: _select_rows(column, keep) for name, column in columns.items()}

    numeric = {
        name: numeric_text
        for name, column in columns.items()
        if isinstance(column, TextColumn) and (numeric_text := _as_numeric(name, column, source))
    }
    tidy_columns: dict[str, _TidyColumn] = {}
    for name, position in positions.items():
        column = columns[name]
        if name in numeric:
            numbers = _to_numbers(name, numeric, position in raw.decimal_point_columns, source)
            column = column if numbers is None else numbers
        values: _TidyColumn
        if isinstance(column, TextColumn):
            values = _to_categories(name, column, source)
        else:
            values = _without_missing_numbers(name, column, source)
        if not (trim and is_layout_column(header[position], values, source)):
            tidy_columns[name] = values
    if trim and not tidy_columns:
        raise source.empty_error()
    if missing_words := dict.fromkeys(word for counts in spellings.values() for word in counts):
        fact = f"Read as missing: {few_quoted(missing_words)}."
        source.notes.append(Notice("read_as_missing", fact))

    frame, untouched = pd.DataFrame(tidy_columns, copy=False), None
    if written or verbatim:
        untouched = _as_written({name: raw.columns[positions[name]] for name in tidy_columns}, keep)
        for name in tidy_columns:
            if (texts := long_texts.get(positions[name])) is not None:
                texts = texts if keep is None else texts[keep]
                frame[name] = long_text.put_back(frame[name], texts)
                untouched[name] = pd.Series(texts, dtype=object)
    ambiguous_numbers = {
        name: describe_ambiguity(numeric_text.numbers, numeric_text.values("comma"), source)
        for name, numeric_text in numeric.items()
        if name in source.guessed_decimals
    }
    guessed_text = _guessed_text(untouched if verbatim and untouched is not None else frame, source)
    return Table(
        frame,
        notes=tuple(source.notes),
        warnings=tuple(source.warnings),
        written=untouched,
        missing_spellings={name: dict(spellings[name]) for name in tidy_columns if spellings[name]},
        origin=f"{source.name} ({source.encoding})" if source.encoding else source.name,
        sha256=source.sha256,
        guesses=Guesses(ambiguous_numbers, guessed_text),
    )


def _distinct_names(header: list[str], raw: RawTable, source: TableSource) -> dict[int, str]:
    """Return a unique name for each column, by position. Identical copies are left out."""
    names = {
        position: name or _unused_name(f"column {position + 1}", header)
        for position, name in enumerate(header)
    }
    for name in [name for name, count in Counter(header).items() if name and count > 1]:
        first, *others = [position for position in names if header[position] == name]
        if all(raw.same_cells(first, position) for position in others):
            fact = f"Read {quoted(name)} once: its copies are identical."
            source.notes.append(Notice("identical_columns_skipped", fact))
            for position in others:
                del names[position]
            continue
        # `find_column` knows this form, and explains it to whoever asks for the plain name.
        renamed = {at: _unused_name(f"{name} column {at + 1}", header) for at in (first, *others)}
        names |= renamed
        source.notes.append(
            Notice(
                "repeated_columns_renamed",
                f"The header repeats {quoted(name)}, so those columns are called "
                f"{listed(map(quoted, renamed.values()))}.",
            )
        )
    return names


def _unused_name(name: str, taken: list[str]) -> str:
    return _unused_name(name + "_", taken) if name in taken else name


def _without_missing(
    name: str, raw_column: pa.ChunkedArray, spellings: Counter[str], source: TableSource
) -> TextOrNumbers:
    """Tidy a column's words, and drop those that mean "missing". `spellings` counts them."""
    if pa.types.is_floating(raw_column.type):
        return np.asarray(raw_column, dtype=np.float64)
    column = TextColumn.from_arrow(raw_column)
    if (pc.max(pc.utf8_length(column.words)).as_py() or 0) > MAX_CELL_LENGTH:
        raise source.too_long_error(f"column {quoted(name)}")
    counts = column.counts()
    absent = missing.are_missing(column.words, source.options)
    for word, count in zip(column.words.filter(absent).to_pylist(), counts[absent], strict=True):
        if word and count:
            spellings[word] += int(count)
    column = column.select_words((counts > 0) & ~absent)
    if "NA" in spellings and len(column.words) > 1 and matches(column.words, "^[A-Z]{2}$").all():
        setting = source.override_adding("not_missing", "NA")
        source.warnings.append(
            Notice(
                "na_may_be_a_code",
                f"Read 'NA' as missing in column {quoted(name)}.",
                fix=f"If it is a code like the others, set {setting}.",
            )
        )
    return column


def _select_rows(column: TextOrNumbers, keep: NDArray[np.bool_]) -> TextOrNumbers:
    return column.select_rows(keep) if isinstance(column, TextColumn) else column[keep]


def _as_numeric(name: str, column: TextColumn, source: TableSource) -> _NumericText | None:
    """Return the column without words such as "unknown", if all its other words are numbers."""
    absent = missing.is_one_of(column.words, missing.AMONG_NUMBERS + missing.INFINITE)
    absent &= ~missing.is_one_of(column.words, source.options.not_missing)
    if len(absent) and absent.all():
        return None
    present = column.select_words(~absent)
    numbers = as_numbers(name, present.words)
    if numbers is None:
        return None
    if absent.any():
        _note_missing_numbers(name, column.words.filter(absent).to_pylist(), source)
    return _NumericText(present, numbers)


def _to_numbers(
    name: str, numeric: dict[str, _NumericText], has_decimal_point: bool, source: TableSource
) -> NDArray[np.float64] | None:
    """Convert one of the numeric columns. Return None if the stated decimal mark makes it text."""
    numbers = numeric[name].numbers
    decimal_mark: str | None = "point"
    if not (has_decimal_point and "point" in numbers.decimal_marks):
        all_numbers = [other.numbers for other in numeric.values()]
        decimal_mark = choose_decimal_mark(numbers, all_numbers, source)
    if decimal_mark is None:
        return None
    if numbers.unit:
        fact = f"Read {quoted(name)} as numbers, without {numbers.unit!r}."
        source.notes.append(Notice("unit_removed", fact))
    if decimal_mark == "comma" and "decimal_comma" not in codes(source.notes):
        source.notes.append(Notice("decimal_comma", "Read numbers with a decimal comma."))
    return numeric[name].values(decimal_mark)


def _without_missing_numbers(
    name: str, values: NDArray[np.float64], source: TableSource
) -> NDArray[np.float64]:
    """Turn infinities, and the numbers that the user says mean "missing", into NaN."""
    infinite = np.isinf(values)
    if infinite.any():
        _note_missing_numbers(name, ["inf"], source)
    absent = infinite | np.isin(values, missing.missing_numbers(source.options))
    return np.where(absent, np.nan, values)


def _note_missing_numbers(name: str, words: list[str], source: TableSource) -> None:
    fact = f"Read as missing among the numbers of {quoted(name)}: {few_quoted(words)}."
    source.notes.append(Notice("read_as_missing_among_numbers", fact))


def _to_categories(name: str, column: TextColumn, source: TableSource) -> pd.Categorical:
    """Convert a column of text, and report spellings that were merged or that look like slips."""
    strays = np.flatnonzero(stray_words(column.words, column.counts()))
    if len(strays):
        row = int(np.argmax(column.codes == strays[0])) + 1
        examples = few_quoted(column.words.take(strays[:3]).to_pylist())
        source.warnings.append(
            Notice(
                "words_among_numbers",
                f"Column {quoted(name)} was read as text, because a few of its cells hold words.",
                private=f"It holds {examples} (row {row:,}).",
                fix="Write a number there or, if the word stands for no value, set "
                f"{source.override_adding('missing', 'WORD')}.",
            )
        )
    values, merged = column.categories()
    if merged:
        source.notes.append(
            Notice(
                "spellings_merged",
                f"In {quoted(name)}, merged spellings that differ only in case or punctuation.",
                private=f"One of them is {quoted(merged[0])}.",
            )
        )
    return values


def _guessed_text(frame: pd.DataFrame, source: TableSource) -> dict[str, GuessedText]:
    """Describe each column whose name or cells depend on an encoding that was guessed."""
    if not source.guessed_encoding:
        return {}
    guesses = {}
    for name, column in frame.items():
        texts = (text for text in (*column.unique().tolist(), name) if isinstance(text, str))
        if word := next(filter(None, map(non_ascii_word, texts)), None):
            guesses[str(name)] = GuessedText(
                problem=f"{source.name} is not Unicode, and its encoding can only be guessed. Read "
                f"as {source.encoding}, column {quoted(str(name))} holds {quoted(word)}",
                fix=f"If that is spelt right, set {source.override('encoding', source.encoding)}. "
                "Otherwise set the right encoding, such as cp1250, gbk or shift_jis, or save the "
                "file as UTF-8.",
            )
    return guesses


def _as_written(
    columns: dict[str, pa.ChunkedArray], keep: NDArray[np.bool_] | None
) -> pd.DataFrame:
    """Return the raw columns as a frame, with the rows in `keep` or, if that is None, all rows."""
    table = pa.table({name: _plain_if_varied(column) for name, column in columns.items()})
    if keep is not None:
        table = table.filter(keep)
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _plain_if_varied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Store mostly distinct texts as strings. As categories they take several times the memory."""
    if column.type != TEXT:
        return column
    distinct = sum(len(chunk.dictionary) for chunk in column.chunks)
    return column.cast(pa.large_string()) if distinct > len(column) / 2 else column
