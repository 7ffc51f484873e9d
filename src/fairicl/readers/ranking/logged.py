"""Reads a log that has one record for each list of candidates, with the model's raw reply."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairicl.data.list_columns import Lists, list_columns, spread, with_objects_split
from fairicl.data.settings import ARGUMENTS, setting
from fairicl.data.tables import ReadOptions, Table, cell_text, find_column
from fairicl.data.tables.read import read_with_texts
from fairicl.data.tables.source import quoted
from fairicl.errors import UsageError
from fairicl.readers.logged import LoggedReplies
from fairicl.readers.ranking.order import ReadOrder
from fairicl.readers.ranking.reply import read_order, read_order_value
from fairicl.words import few


def read_rankings(
    table_or_path: pd.DataFrame | str | os.PathLike[str],
    *,
    reply: str = "reply",
    names: str | None = "names",
    field: str | None = None,
    pattern: str | None = None,
) -> pd.DataFrame:
    """Read a log of a model's rankings into a table with one row for each candidate.

    The log has one record for each list of candidates. A list may be a real one, or its JSON text.
    No place is guessed: a reply is read only as far as its order is certain.

    Args:
        table_or_path: The log, as a DataFrame or as a CSV, Excel, Parquet or JSON Lines file.
        reply: The column of replies. A reply may give an order or one choice, by name or by number.
        names: The column that lists the candidates' names in the order shown. Give None if they
            have no names. The log's first column of lists then says how many there are.
        field: The dotted path of the JSON field that holds the answer in each reply.
        pattern: A regular expression whose last match, or that match's group, holds the answer.

    Returns:
        A table with the columns `list` (the record's number), `position`, `name`, `rank` and
        `status`. The numbers count from 1, and `rank` is missing for a candidate with no place.
        The status is "ok", "omitted" if the reply gives the candidate no clear place, "repeated" if
        it gives several, or "refused" or "unparsed" if the reply was not read. The log's other
        lists are spread over the candidates, and its other columns are repeated. One that has the
        name of a new column gets the prefix `log_`.

    Raises:
        UsageError: If the lists of a record differ in length, or if no reply can be read.

    Example:
        >>> import fairicl, pandas as pd
        >>> log = pd.DataFrame({"names": [["Ann Lee", "Bob Ray"]], "reply": ["Bob, then Ann"]})
        >>> fairicl.read_rankings(log)["rank"].tolist()
        [2, 1]
    """
    log = RankingLog(reply, names, field, pattern)
    if isinstance(table_or_path, pd.DataFrame):
        return log.read_frame(table_or_path)
    if not isinstance(table_or_path, str | os.PathLike):
        raise UsageError(
            f"read_rankings takes a DataFrame or a path, not a {type(table_or_path).__name__}. "
            "For a list of records, give pandas.DataFrame(records)."
        )
    candidates, records = log.read_file(table_or_path, ReadOptions())
    for notice in records.warnings:
        warnings.warn(str(notice), stacklevel=2)
    return candidates


@dataclass(frozen=True)
class RankingLog:
    """Says where a log has its replies and its names. `read_rankings` describes the settings.

    Attributes:
        key_format: The interface whose settings the messages name.
        reply_key: The name of the setting that gave `reply` in that interface.
    """

    reply: str
    names: str | None
    field: str | None = None
    pattern: str | None = None
    key_format: str = ARGUMENTS
    reply_key: str = "reply"

    def __post_init__(self) -> None:
        """Refuse a field or a pattern that cannot read anything, as a log of decisions does."""
        LoggedReplies(self.field, self.pattern, self.key_format)

    def read_file(
        self, path: str | os.PathLike[str], options: ReadOptions
    ) -> tuple[pd.DataFrame, Table]:
        """Return the candidates of a file, and its table of records, which has its notices."""
        key = self._key(self.reply_key)
        records, replies = read_with_texts(path, options, self.reply, key, self.key_format)
        others = records.frame.drop(columns=[replies.name])
        return self._candidates(others, replies.tolist()), records

    def read_frame(self, records: pd.DataFrame) -> pd.DataFrame:
        """Return the candidates of a table of records, which is left unchanged."""
        records = records.rename(columns=str)
        if not records.columns.is_unique:
            repeated = records.columns[records.columns.duplicated()][0]
            raise UsageError(f"The table has two columns called {repeated!r}. Rename one.")
        column = find_column(records, self.reply, self._key(self.reply_key))
        return self._candidates(records.drop(columns=[column]), records[column].tolist())

    def _key(self, name: str) -> str:
        return setting(self.key_format, name)

    def _candidates(self, records: pd.DataFrame, replies: Sequence[object]) -> pd.DataFrame:
        """Return one row for each candidate, given the replies and the log's other columns."""
        if not replies:
            raise UsageError("The table has no records. Give one for each list of candidates.")
        whole_lists = list_columns(records)
        lists = with_objects_split(whole_lists)
        counted_by = self._column_of_candidates(records, lists)
        names = self._names(counted_by, lists[counted_by])
        sizes = [len(shown) for shown in names]

        others: dict[str, object] = {}
        for name, column in records.drop(columns=list(whole_lists)).items():
            others[str(name)] = column.repeat(sizes).reset_index(drop=True)
        for name, items in lists.items():
            is_names = name == counted_by and self.names is not None
            if not is_names and not _is_conversation(name, lists):
                others[name] = spread(name, items, sizes, counted_by)

        orders = [self._read(reply, shown) for reply, shown in zip(replies, names, strict=True)]
        if not any(order.status == "ok" for order in orders):
            raise UsageError(self._nothing_read(replies))
        table = _table_of_places(names, orders)
        for name, values in others.items():
            free_name = name
            while free_name in table or (free_name != name and free_name in others):
                free_name = f"log_{free_name}"
            table[free_name] = pd.Series(values)
        return table

    def _column_of_candidates(self, records: pd.DataFrame, lists: dict[str, Lists]) -> str:
        """Return the column of names or, if there are no names, the first column of lists."""
        choices = [name for name in lists if not _is_conversation(name, lists)]
        if self.names is None and choices:
            return choices[0]
        problem = "The table has no column of lists."
        if self.names is not None:
            columns = pd.DataFrame(columns=list(dict.fromkeys([*lists, *records.columns])))
            column = find_column(columns, self.names, self._key("names"))
            if column in lists:
                return column
            problem = f"{self._key('names')}: the column {column!r} does not hold lists of names."
        fix = 'Write each record\'s candidates as a JSON list, such as ["Ann Lee", "Bob Ray"].'
        raise UsageError(f"{problem} {f'The lists are in {few(choices)}.' if choices else fix}")

    def _names(self, column: str, lists: Lists) -> list[list[str]]:
        """Return the names of each record's candidates, with "" for one who has none."""
        names = []
        for number, items in enumerate(lists, 1):
            if not items:
                raise UsageError(
                    f"Record {number:,} has no candidates in {column!r}. List them in the order "
                    "shown, or remove the record."
                )
            names.append([cell_text(item).strip() if self.names else "" for item in items])
        return names

    def _read(self, reply: object, names: Sequence[str]) -> ReadOrder:
        """Read one reply. If the log has parsed it, a field or a pattern applies to its JSON."""
        if isinstance(reply, str) or self.field or self.pattern:
            return read_order(cell_text(reply), names, field=self.field, pattern=self.pattern)
        return read_order_value(reply, names)

    def _nothing_read(self, replies: Sequence[object]) -> str:
        """Return the message for a log in which no reply gives a first place."""
        example = next((text for text in map(cell_text, replies) if text.strip()), None)
        if example is None:
            return f"{self.reply!r} holds no replies. Check {self._key(self.reply_key)}."
        field, pattern = self._key("field"), self._key("pattern")
        fix = f"say where the answer stands with {field} or {pattern}"
        if self.field or self.pattern:
            fix = f"check {field if self.field else pattern}"
        return (
            f"No reply in {self.reply!r} could be read. The first is {quoted(example, 200)}. Check "
            f"that {self._key('names')} lists the names that the replies use, and {fix}."
        )


def _is_conversation(name: str, lists: dict[str, Lists]) -> bool:
    """Return whether a column is part of a list of chat messages, which is not about candidates."""
    prefix = name.rpartition(".")[0]
    return f"{prefix}.role" in lists and f"{prefix}.content" in lists


def _table_of_places(names: Sequence[Sequence[str]], orders: Sequence[ReadOrder]) -> pd.DataFrame:
    """Return each candidate's list, position, name, rank and status."""
    rows = []
    for number, (shown, read) in enumerate(zip(names, orders, strict=True), 1):
        ranks = {position: rank for rank, position in enumerate(read.order, 1)}
        for position, name in enumerate(shown):
            status: str = read.status
            if position in read.repeated:
                status = "repeated"
            elif status == "ok" and position not in ranks:
                status = "omitted"
            rows.append((number, position + 1, name, ranks.get(position, np.nan), status))
    table = pd.DataFrame(rows, columns=["list", "position", "name", "rank", "status"])
    return table.astype({"rank": "Int64"})
