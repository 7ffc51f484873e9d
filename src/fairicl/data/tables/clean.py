"""From raw columns to a tidy table, by the same steps for every format."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairicl.data.tables import long_text, missing
from fairicl.data.tables.guesses import GuessedText, Guesses, non_ascii_word
from fairicl.data.tables.layout import TextOrNumbers, data_rows, is_layout
from fairicl.data.tables.numbers import (
    Numbers,
    ambiguity,
    as_numbers,
    choose_style,
    matches,
    stray_words,
)
from fairicl.data.tables.raw import TEXT, RawTable, cell_text
from fairicl.data.tables.source import MAX_CELL_LENGTH, TableSource, few_quoted, quoted
from fairicl.data.tables.text_column import TextColumn, tidy_text
from fairicl.words import Remark, counted, listed


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    """float64 where a column is numeric, else categories of tidy text; NaN where missing."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    written: pd.DataFrame | None = None
    """If asked for: the same rows and columns, with each cell as the file has it.

    Text is untouched. Numbers that were stored as numbers are float64: `cell_text` words them.
    """
    missing_spellings: dict[str, dict[str, int]] = field(default_factory=dict)
    """By column, how many cells of each spelling were read as missing. Empty ones do not count."""
    origin: str = ""
    """For messages: the file's name and, if it is text, its encoding: `loans.csv (utf-8)`."""
    sha256: str = ""
    """Of the file's bytes, before any unpacking."""
    guesses: Guesses = field(default_factory=Guesses)
    """The columns whose decimal mark or encoding was guessed."""

    def read_note(self, detail: str = "") -> Remark:
        size = f"{counted(len(self.frame))}{detail}"
        return Remark(f"Read {size} from {self.origin}.", formal=f"Read {size} from the file.")


def clean(
    raw: RawTable, source: TableSource, *, trim: bool, written: bool = False, verbatim: bool = False
) -> Table:
    """`trim` drops the rows and columns that belong to a file's layout and not to its data."""
    long = long_text.take_out(raw, source) if verbatim else {}
    header = tidy_text(pa.array(map(cell_text, raw.names), pa.string())).to_pylist()
    if any(len(name) > MAX_CELL_LENGTH for name in header):
        raise source.too_long("the header")
    names = _distinct_names(header, raw, source)
    spellings: dict[str, Counter[str]] = {name: Counter() for name in names.values()}
    columns = {
        place: _without_missing(name, raw.columns[place], spellings[name], source)
        for place, name in names.items()
    }
    keep = data_rows([header[p] for p in names], list(columns.values()), source) if trim else None
    if keep is not None and not keep.all():
        columns = {
            p: c.rows(keep) if isinstance(c, TextColumn) else c[keep] for p, c in columns.items()
        }
    gone = dict.fromkeys(word for counts in spellings.values() for word in counts)
    numbers = {
        place: found
        for place, column in columns.items()
        if isinstance(column, TextColumn) and (found := _numbers(names[place], column, source))
    }
    table = [found for _, found in numbers.values()]
    frame: dict[str, pd.Categorical | NDArray[np.float64]] = {}
    cells: dict[str, pa.ChunkedArray] = {}
    for place, name in names.items():
        column = columns[place]
        if place in numbers:
            words, parsed = numbers[place]
            known = place in raw.pointed and "point" in parsed.styles
            if style := "point" if known else choose_style(parsed, table, source):
                column = _converted(words, parsed, style, source)
        if isinstance(column, TextColumn):
            values: pd.Categorical | NDArray[np.float64] = _text(name, column, source)
        else:
            values = _finite(name, column, source)
        if not (trim and is_layout(header[place], values, source)):
            frame[name], cells[name] = values, raw.columns[place]
    if trim and not frame:
        raise source.empty()
    if gone:
        source.notes.append(Remark(f"Read as missing: {few_quoted(gone)}."))
    tidy = pd.DataFrame(frame, copy=False)
    untouched = _written(cells, keep) if written or verbatim else None
    for place, texts in long.items():
        if untouched is not None and (name := names.get(place, "")) in frame:
            kept = texts if keep is None else texts[keep]
            tidy[name] = long_text.put_back(tidy[name], kept)
            untouched[name] = pd.Series(kept, dtype=object)
    ambiguous = {
        parsed.name: ambiguity(parsed, words.spread(parsed.values("comma"), np.nan), source)
        for words, parsed in numbers.values()
        if parsed.name in source.guessed_decimals
    }
    shown = untouched if verbatim and untouched is not None else tidy
    return Table(
        tidy,
        tuple(source.notes),
        tuple(source.warnings),
        untouched,
        {name: dict(spellings[name]) for name in frame if spellings[name]},
        f"{source.name} ({source.encoding})" if source.encoding else source.name,
        source.sha256,
        Guesses(ambiguous, _guessed_text(shown, source)),
    )


def _guessed_text(frame: pd.DataFrame, source: TableSource) -> dict[str, GuessedText]:
    """A word of each column whose name or cells depend on an encoding that was guessed."""
    if not source.guessed_encoding:
        return {}
    guesses = {}
    for name, column in frame.items():
        texts = (text for text in (*column.unique().tolist(), name) if isinstance(text, str))
        if word := next(filter(None, map(non_ascii_word, texts)), None):
            guesses[str(name)] = GuessedText(
                f"{source.name} is not Unicode, and its encoding can only be guessed. Read as "
                f"{source.encoding}, column {quoted(str(name))} holds {quoted(word)}",
                f"If that is spelt right, set {source.override('encoding', source.encoding)}. "
                "Otherwise set the right encoding, such as cp1252, gbk or shift_jis, or save the "
                "file as UTF-8.",
            )
    return guesses


def _written(cells: dict[str, pa.ChunkedArray], keep: NDArray[np.bool_] | None) -> pd.DataFrame:
    table = pa.table({name: _unpacked_if_varied(column) for name, column in cells.items()})
    if keep is not None and not keep.all():
        table = table.filter(keep)
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _unpacked_if_varied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As categories, texts that are all different would take several times the memory."""
    text = column.type == TEXT
    varied = text and sum(len(chunk.dictionary) for chunk in column.chunks) > len(column) / 2
    return column.cast(pa.large_string()) if varied else column


def _distinct_names(header: list[str], raw: RawTable, source: TableSource) -> dict[int, str]:
    """Each column's name, by its place. Of identical copies, only the first is kept."""
    names = {
        place: name or _unused(f"column {place + 1}", header) for place, name in enumerate(header)
    }
    for name in [name for name, count in Counter(header).items() if name and count > 1]:
        first, *others = [place for place in names if header[place] == name]
        if all(raw.same_cells(first, place) for place in others):
            source.notes.append(f"Read {quoted(name)} once: its copies are identical.")
            names = {place: kept for place, kept in names.items() if place not in others}
            continue
        # `find_column` knows this form, and explains it to whoever asks for the plain name.
        copies = {p: _unused(f"{name} column {p + 1}", header) for p in (first, *others)}
        names |= copies
        source.notes.append(
            f"The header repeats {quoted(name)}, so those columns are called "
            f"{listed(map(quoted, copies.values()))}."
        )
    return names


def _unused(name: str, names: list[str]) -> str:
    return _unused(name + "_", names) if name in names else name


def _without_missing(
    name: str, column: pa.ChunkedArray, spellings: Counter[str], source: TableSource
) -> TextOrNumbers:
    if pa.types.is_floating(column.type):
        return np.asarray(column, dtype=np.float64)
    found = TextColumn.of(column)
    if (pc.max(pc.utf8_length(found.words)).as_py() or 0) > MAX_CELL_LENGTH:
        raise source.too_long(f"column {quoted(name)}")
    counts = found.counts()
    absent = missing.are_missing(found.words, source.options)
    for word, count in zip(found.words.filter(absent).to_pylist(), counts[absent], strict=True):
        if word and count:
            spellings[word] += int(count)
    found = found.keeping((counts > 0) & ~absent)
    if "NA" in spellings and len(found.words) > 1 and matches(found.words, "^[A-Z]{2}$").all():
        fix = f"If it is a code like the others, set {source.adding('not_missing', 'NA')}."
        source.warnings.append(Remark(f"Read 'NA' as missing in column {quoted(name)}.", fix))
    return found


def _numbers(
    name: str, column: TextColumn, source: TableSource
) -> tuple[TextColumn, Numbers] | None:
    absent = missing.among(column.words, missing.AMONG_NUMBERS + missing.INFINITE)
    absent &= ~missing.among(column.words, source.options.not_missing)
    if len(absent) and absent.all():
        return None
    kept = column.keeping(~absent)
    found = as_numbers(name, kept.words)
    if found and absent.any():
        gone = few_quoted(column.words.filter(absent).to_pylist())
        source.notes.append(Remark(f"Read as missing among the numbers of {quoted(name)}: {gone}."))
    return (kept, found) if found else None


def _converted(
    column: TextColumn, found: Numbers, style: str, source: TableSource
) -> NDArray[np.float64]:
    if found.unit:
        source.notes.append(f"Read {quoted(found.name)} as numbers, without {found.unit!r}.")
    if style == "comma" and (note := "Read numbers with a decimal comma.") not in source.notes:
        source.notes.append(note)
    return column.spread(found.values(style), np.nan)


def _finite(name: str, values: NDArray[np.float64], source: TableSource) -> NDArray[np.float64]:
    infinite = np.isinf(values)
    if infinite.any():
        source.notes.append(Remark(f"Read as missing among the numbers of {quoted(name)}: 'inf'."))
    absent = infinite | np.isin(values, missing.missing_numbers(source.options))
    return np.where(absent, np.nan, values)


def _text(name: str, column: TextColumn, source: TableSource) -> pd.Categorical:
    _warn_of_strays(name, column, source)
    values, merged = column.categories()
    if merged:
        fact = f"In {quoted(name)}, merged spellings that differ only in case or punctuation"
        source.notes.append(Remark(f"{fact}, such as {quoted(merged[0])}.", formal=f"{fact}."))
    return values


def _warn_of_strays(name: str, column: TextColumn, source: TableSource) -> None:
    strays = np.flatnonzero(stray_words(column.words, column.counts()))
    if len(strays):
        row = int(np.argmax(column.codes == strays[0])) + 1
        source.warnings.append(
            Remark(
                f"Column {quoted(name)} is read as text because of "
                f"{few_quoted(column.words.take(strays[:3]).to_pylist())} (row {row:,}).",
                "Write a number there or, if it stands for no value, set "
                f"{source.adding('missing', 'WORD')}.",
                formal=f"Column {quoted(name)} was read as text, for a few cells of words.",
            )
        )
