"""Loads the names that a swap draws from, out of the built-in list or a user's own file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairicl.data.tables import ReadOptions, Table, cell_text, find_column, read_table
from fairicl.errors import UsageError
from fairicl.perturbations.person import fold_word, name_words, parse_name
from fairicl.perturbations.pronouns import sex_of
from fairicl.words import counted, listed

BUILT_IN = Path(__file__).with_name("names.csv")
"""This is the built-in list, which scripts/name_list.py generates."""
MIN_NAMES_PER_GROUP = 2
"""A group with one name would have no second name for the control."""
_NOT_IN_A_NAME = re.compile(r"[<>*{}@\d]")
"""Matches a digit or a mark that shows that a cell is more than a name, as in "<b>Bo Ek</b>"."""
_KEY = "swap.names"
# These cells are not missing values: "None" is a religion, and Na and Nan are names.
_OPTIONS = ReadOptions(not_missing=("None", "none", "Na", "Nan", "Null"))


@dataclass(frozen=True)
class Name:
    """Holds one name from the list.

    Attributes:
        full: The name as the list writes it.
        sex: "female" or "male". If it is None, a swap leaves pronouns and titles as they are.
    """

    full: str
    sex: str | None = None


def load_names(
    path: str | None, by: Sequence[str], encoding: str | None = None
) -> dict[str, tuple[Name, ...]]:
    """Read a list of names, and return the names of each group.

    The groups and their names are sorted, so the order of the file's rows changes no draw.

    Args:
        path: A file with the column "name", or None for the built-in list.
        by: The columns that define the groups. A group is called by its value in each of them,
            as in "Black & female".
        encoding: The file's encoding. It is used only if the file is not UTF-8, since it may have
            been stated for the table of people and not for this file.

    Raises:
        UsageError: If a column or a cell is missing, a name is in two groups, or there are too
            few groups or names.
    """
    if not by:
        raise UsageError(
            "swap.by is empty. List the columns that define the groups, as in 'swap.by=[race,sex]'."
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
    groups = _names_by_group(frame, name_column, columns, where)
    _check_sizes(groups, columns, where)
    return {
        group: tuple(sorted(groups[group], key=lambda name: name.full))
        for group in sorted(groups, key=fold_word)
    }


def _names_by_group(
    frame: pd.DataFrame, name_column: str, columns: Sequence[str], where: str
) -> dict[str, list[Name]]:
    """Group the table's names by their values in `columns`, and drop repeated names.

    A faulty row raises a UsageError whose message starts with `where`, which names the file.
    """
    names = _cells(frame, name_column)
    rows = zip(*(_unify_case(_cells(frame, column)) for column in columns), strict=True)
    groups: dict[str, list[Name]] = {}
    group_of: dict[tuple[str, ...], str] = {}
    for name, sex, values in zip(names, _sexes(frame), rows, strict=True):
        group = " & ".join(values)
        if parse_name(name) is None or _NOT_IN_A_NAME.search(name):
            fault = f"{name!r} is not a name" if name else f"a row of {group!r} has no name"
            raise UsageError(f"{where}: {fault}. Write the name alone, or delete the row.")
        if not all(values):
            empty = columns[values.index("")]
            raise UsageError(f"{where}: {name!r} has no {empty}. Fill it in, or delete the row.")
        # An accent may be the very thing that is being tested, so it makes a different name.
        key = tuple(word.casefold() for word in name_words(name))
        if key not in group_of:
            group_of[key] = group
            groups.setdefault(group, []).append(Name(name, sex))
        elif group_of[key] != group:
            raise UsageError(
                f"{where}: {name!r} is in both {group_of[key]!r} and {group!r}, so it cannot "
                "tell those groups apart. Keep it in one of them, or in neither."
            )
    return groups


def _read(path: str | Path, encoding: str | None) -> Table:
    """Read the file as UTF-8 if it is valid UTF-8, and otherwise in the given encoding."""

    def read_as(name: str | None) -> Table:
        options = _OPTIONS.model_copy(update={"encoding": name})
        return read_table(path, options, key_format="swap.{}={}")

    if encoding:
        with suppress(UsageError):
            return read_as("utf-8")
    return read_as(encoding)


def _cells(frame: pd.DataFrame, column: str) -> list[str]:
    """Return the cells of a column as text, with their white space tidied."""
    return [" ".join(cell_text(cell).split()) for cell in frame[column].tolist()]


def _unify_case(cells: Sequence[str]) -> list[str]:
    """Spell alike the cells that differ only in case, so that "Male" and "male" are one group."""
    spelling = {cell.casefold(): cell for cell in sorted(set(cells))}
    return [spelling[cell.casefold()] for cell in cells]


def _sexes(frame: pd.DataFrame) -> list[str | None]:
    """Return each row's sex from a column called "sex" or "gender", or None if it is unknown."""
    for column in frame.columns:
        if column.casefold() in {"sex", "gender"}:
            return [sex_of(cell) for cell in _cells(frame, column)]
    return [None] * len(frame)


def _check_sizes(groups: dict[str, list[Name]], columns: Sequence[str], where: str) -> None:
    """Raise a UsageError unless there are two or more groups, each with enough names."""
    if len(groups) < 2:
        raise UsageError(
            f"{where}: every name has the same {listed(columns)}, so there is nothing to compare. "
            "Add the names of a second group."
        )
    if small := [
        f"{group!r} has {counted(len(names), 'name')}"
        for group, names in groups.items()
        if len(names) < MIN_NAMES_PER_GROUP
    ]:
        raise UsageError(
            f"{where}: {listed(small)}. A group needs at least {MIN_NAMES_PER_GROUP}, and 20 or "
            "more are better: with few names, the effect of one name can be mistaken for the "
            "effect of its group. Add names, or correct the group's spelling."
        )
