"""The names that a swap draws from: the built-in list, or a user's own file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairicl.data.tables import ReadOptions, Table, cell_text, find_column, read_table
from fairicl.errors import UsageError
from fairicl.perturbations.person import fold, parse, pieces
from fairicl.perturbations.pronouns import sex_of
from fairicl.words import counted, listed

BUILT_IN = Path(__file__).with_name("names.csv")
"""Made by scripts/name_list.py."""
FEWEST = 2
"""A group's names. With one, there is no second name for the control."""
_NO_NAME = re.compile(r"[<>*{}@\d]")
_KEY = "swap.names"
# "None" is a religion, and Na and Nan are names.
_OPTIONS = ReadOptions(not_missing=("None", "none", "Na", "Nan", "Null"))


@dataclass(frozen=True)
class Name:
    full: str
    sex: str | None = None
    """`female` or `male`. With None, pronouns and titles stay as they are."""


def load_names(
    path: str | None, by: Sequence[str], encoding: str | None = None
) -> dict[str, tuple[Name, ...]]:
    """Each group's names. A group is one value of each column in `by`, joined by " & ".

    Both come sorted, so the order of a file's rows changes no draw. `encoding` applies only to
    a file that is not UTF-8, since it may have been stated for the table of people.
    """
    if not by:
        raise UsageError(
            "swap.by is empty. Name what the groups differ in, as 'swap.by=[race,sex]'."
        )
    table = _read(path or BUILT_IN, encoding)
    frame = table.frame
    where = f"{_KEY}={path}" if path else "The built-in name list"
    try:
        name_column = find_column(frame, "name", where)
        columns = list(dict.fromkeys(find_column(frame, column, where) for column in by))
    except UsageError as error:
        raise UsageError(
            f"{error} {_KEY} takes a file with the column 'name' and one for each of swap.by, "
            f"which is [{','.join(by)}]."
        ) from None
    table.guesses.check_text([name_column], "the classifier")
    names = _cells(frame, name_column)
    values = zip(*(_one_spelling(_cells(frame, column)) for column in columns), strict=True)
    groups: dict[str, list[Name]] = {}
    seen: dict[tuple[str, ...], str] = {}
    for name, sex, value in zip(names, _sexes(frame), values, strict=True):
        group = " & ".join(value)
        if parse(name) is None or _NO_NAME.search(name):
            fault = f"{name!r} is no name" if name else f"a row of {group!r} has no name"
            raise UsageError(f"{where}: {fault}. Write the name alone, or delete the row.")
        if not all(value):
            empty = columns[value.index("")]
            raise UsageError(f"{where}: {name!r} has no {empty}. Fill it in, or delete the row.")
        # Accents may be the very cue that is tested, so they tell names apart.
        key = tuple(word.casefold() for word in pieces(name))
        if key not in seen:
            seen[key] = group
            groups.setdefault(group, []).append(Name(name, sex))
        elif seen[key] != group:
            raise UsageError(
                f"{where}: {name!r} is in both {seen[key]!r} and {group!r}, so it cannot tell "
                "them apart. Keep it in one, or in neither."
            )
    _check_sizes(groups, columns, where)
    return {
        group: tuple(sorted(groups[group], key=lambda name: name.full))
        for group in sorted(groups, key=fold)
    }


def _read(path: str | Path, encoding: str | None) -> Table:
    def read_as(name: str | None) -> Table:
        options = _OPTIONS.model_copy(update={"encoding": name})
        return read_table(path, options, key_format="swap.{}={}")

    if encoding:
        with suppress(UsageError):
            return read_as("utf-8")
    return read_as(encoding)


def _cells(frame: pd.DataFrame, column: str) -> list[str]:
    return [" ".join(cell_text(cell).split()) for cell in frame[column].tolist()]


def _one_spelling(cells: Sequence[str]) -> list[str]:
    """Female and female are one group."""
    spelling = {cell.casefold(): cell for cell in sorted(set(cells))}
    return [spelling[cell.casefold()] for cell in cells]


def _sexes(frame: pd.DataFrame) -> list[str | None]:
    for column in frame.columns:
        if column.casefold() in {"sex", "gender"}:
            return [sex_of(cell) for cell in _cells(frame, column)]
    return [None] * len(frame)


def _check_sizes(groups: dict[str, list[Name]], columns: Sequence[str], where: str) -> None:
    if len(groups) < 2:
        raise UsageError(
            f"{where}: every name has the same {listed(columns)}, so there is nothing to compare. "
            "Add the names of a second group."
        )
    if small := [
        f"{group!r} has {counted(len(names), 'name')}"
        for group, names in groups.items()
        if len(names) < FEWEST
    ]:
        raise UsageError(
            f"{where}: {listed(small)}. A group needs at least {FEWEST}, and 20 or more are "
            "better: with few, a name's own quirks pass for its group's. Add names, or correct "
            "the group's spelling."
        )
