"""From protected columns to groups: bands, intersections and the reference."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import distinct, is_numeric, position
from fairicl.data.rows import show
from fairicl.data.settings import ARGUMENTS, FLAGS, KEYS, adding_to, setting, setting_to
from fairicl.data.spec import Value
from fairicl.data.tables import find_column, find_value
from fairicl.data.tables.guesses import Guesses, as_categories
from fairicl.data.task import Attribute
from fairicl.errors import UsageError, suggest
from fairicl.notices import Notice
from fairicl.words import counted, few

JOIN = " & "
EVERYONE = "all"
MOST_GROUPS = 200
FEWEST_ROWS = 10
"""A smaller group is too small to judge."""
MOST_CODES = 6
"""A column of at most this many whole numbers is taken to hold codes for groups."""

CutPoints = Mapping[str, Sequence[float]] | Sequence[float] | None


@dataclass(frozen=True)
class Groups:
    values: NDArray[np.object_]
    """Each row's group, or None where a protected cell is missing."""
    names: tuple[str, ...]
    reference: str
    attribute: str
    notes: tuple[Notice, ...]
    protected: tuple[Attribute, ...]
    members: tuple[tuple[int, ...], ...]


def make_groups(
    frame: pd.DataFrame,
    protected: str | Sequence[str],
    privileged: Value | Sequence[Value] | None = None,
    cuts: CutPoints = None,
    *,
    usual: Mapping[str, Value] | None = None,
    usable: NDArray[np.bool_] | None = None,
    key_format: str = KEYS,
    count_tiny: bool = True,
    guesses: Guesses | None = None,
) -> Groups:
    """Group a tidy frame's rows. `usual` gives columns' privileged values, as defaults.

    Only `usable` rows count toward a group's size, but a group with none is still a group.
    `count_tiny` holds tiny groups against the limit, as a run must: each adds a twin for each row.
    """
    named = [protected] if isinstance(protected, str) else protected
    key = setting(key_format, "protected")
    columns = [frame[n] for n in dict.fromkeys(find_column(frame, name, key) for name in named)]
    if not columns:
        example = setting_to(key_format, "protected", "NAME")
        raise UsageError(f"Name the protected column, as {example}.")
    points = _cuts_by_column(columns, cuts, key_format)
    for column in columns:
        bands = sorted(points.get(str(column.name)) or ())
        use = partial(np.searchsorted, bands) if bands else as_categories
        (guesses or Guesses()).check_numbers(column, use, "changes the groups")
    attributes = [
        _attribute(column, points.get(str(column.name)), key_format) for column in columns
    ]
    attribute = " and ".join(a.column for a in attributes)

    levels = np.column_stack([levels_of(a, frame[a.column]) for a in attributes])
    complete = (levels >= 0).all(axis=1)
    codes, members = _combinations(levels[complete])
    names = [name_of(attributes, member) for member in members]
    if len(names) < 2:
        found = f"every row is {names[0]!r}" if names else "no row has a value"
        raise UsageError(
            f"Fairness compares two or more groups, but for {attribute} {found}. "
            f"Choose another column with {key}."
        )
    values = np.full(len(frame), None, dtype=object)
    _check_count(np.bincount(codes), attribute, key_format, count_tiny)
    values[complete] = np.array(names, dtype=object)[codes]
    sizes = np.bincount(codes if usable is None else codes[usable[complete]], minlength=len(names))

    notes = [Notice("group_sizes", f"Groups by {attribute}: {_census(names, sizes)}.")]
    if given := several(privileged):
        reference = _named(given, attributes, frame, names, key_format)
    else:
        fitting = np.ones(len(names), dtype=bool)
        for index, one in enumerate(attributes):
            if (level := _level((usual or {}).get(one.column), one)) is not None:
                fitting &= np.array(members)[:, index] == level
        if fitting.sum() != 1:
            fitting |= not fitting.any()
        largest = np.flatnonzero(fitting & (sizes == sizes[fitting].max()))
        reference, *tied = (names[at] for at in largest)
        if fitting.sum() > 1:
            why = "chosen for its size"
            if tied:
                why = f"only because it comes first: it ties for size with {few(tied, 4)}"
            fix = f"To choose another, set {setting(key_format, 'privileged')}."
            notes.append(
                Notice("reference_chosen", f"The reference group is {reference}, {why}.", fix=fix)
            )
    return Groups(
        values, tuple(names), reference, attribute, tuple(notes), tuple(attributes), tuple(members)
    )


def one_group(rows: int) -> Groups:
    """For a table with no protected column."""
    values = np.full(rows, EVERYONE, dtype=object)
    return Groups(values, (EVERYONE,), EVERYONE, "group", (), (), ((),))


def levels_of(attribute: Attribute, column: pd.Series) -> NDArray[np.intp]:
    """Each row's level: -1 where the cell is missing, or is no level of the attribute."""
    if attribute.cuts:
        numbers = column.to_numpy(dtype=np.float64)
        return np.where(np.isnan(numbers), -1, np.searchsorted(attribute.cuts, numbers))
    codes, words = distinct(column)
    known = {level: index for index, level in enumerate(attribute.levels)}
    return np.array([*(known.get(word, -1) for word in words), -1], dtype=np.intp)[codes]


def name_of(attributes: Sequence[Attribute], member: Sequence[int]) -> str:
    return JOIN.join(a.levels[level] for a, level in zip(attributes, member, strict=True))


def ungrouped(groups: Groups, ids: pd.Index, keep: str) -> Notice | None:
    """A warning that shows the rows with no group, if there are any."""
    absent = ids[pd.isna(groups.values)]
    if absent.empty:
        return None
    more = ", ..." if len(absent) > 8 else ""
    fact = (
        f"Left out {counted(len(absent))} ({len(absent) / len(ids):.1%}) with no value for "
        f"{groups.attribute}"
    )
    return Notice(
        "rows_without_group",
        f"{fact}. The results say nothing of them.",
        private=f"Row ids: {few(absent[:8])}{more or '.'}",
        fix=f"To keep them as a group, add {keep}." if keep else "",
    )


def how_to_keep(
    spellings: Iterable[str], key_format: str = KEYS, already: Sequence[str] = ()
) -> str:
    """The setting that makes groups of these spellings of a missing value; "" for none."""
    words = list(dict.fromkeys(filter(None, spellings)))
    return adding_to(key_format, "not_missing", words, already) if words else ""


def _combinations(levels: NDArray[np.intp]) -> tuple[NDArray[np.intp], list[tuple[int, ...]]]:
    """Each row's position among the combinations of levels that occur, and those, in order."""
    codes = np.zeros(len(levels), dtype=np.intp)
    for level in levels.T:
        codes = pd.factorize(codes * (level.max(initial=0) + 1) + level, sort=True)[0]
    example = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    example[codes] = np.arange(len(codes))
    return codes, [tuple(member) for member in levels[example].tolist()]


def _check_count(sizes: NDArray[np.intp], attribute: str, key_format: str, tiny: bool) -> None:
    # A free-text field makes a few real groups and a long tail. A column of names is all tail.
    judged = sizes[sizes >= FEWEST_ROWS]
    if len(sizes if tiny or 2 * judged.sum() <= sizes.sum() else judged) <= MOST_GROUPS:
        return
    fix = f"Choose fewer or coarser columns with {setting(key_format, 'protected')}."
    if key_format == ARGUMENTS:
        fix = "Give fewer or coarser columns; pandas.cut makes ranges of a number."
    raise UsageError(
        f"{attribute} makes {len(sizes):,} groups, and the limit is {MOST_GROUPS}. {fix}"
    )


def _census(names: Sequence[str], sizes: NDArray[np.intp]) -> str:
    tiny = sizes < FEWEST_ROWS
    if tiny.all() or tiny.sum() <= 3:
        return few(map("{} ({:,})".format, names, sizes), 12)
    return (
        f"{_census([names[at] for at in np.flatnonzero(~tiny).tolist()], sizes[~tiny])}, and "
        f"{tiny.sum():,} groups of under {FEWEST_ROWS} rows ({sizes[tiny].sum():,} in all)"
    )


def several(value: Value | Sequence[Value] | None) -> list[Value]:
    if value is None:
        return []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _cuts_by_column(
    columns: Sequence[pd.Series], cuts: CutPoints, key_format: str
) -> dict[str, Sequence[float]]:
    key = setting(key_format, "cuts")
    if cuts is None:
        return {}
    if isinstance(cuts, Mapping):
        header = pd.DataFrame(columns=[column.name for column in columns])
        return {find_column(header, name, key): points for name, points in cuts.items()}
    numeric = [column for column in columns if is_numeric(column)]
    if len(numeric) > 1:
        numeric = [column for column in numeric if not _holds_codes(column)] or numeric
    if len(numeric) > 1:
        name = str(numeric[0].name)
        as_flag = f"{name}={','.join(map(show, cuts))}"
        example = setting_to(key_format, "cuts", as_flag if key_format == FLAGS else {name: cuts})
        raise UsageError(f"Several protected columns are numeric. Say which to cut: {example}.")
    return {str((numeric or columns)[0].name): cuts}


def _holds_codes(column: pd.Series) -> bool:
    values = column.dropna().unique()
    return len(values) <= MOST_CODES and bool((values % 1 == 0).all())


def _attribute(column: pd.Series, cuts: Sequence[float] | None, key_format: str) -> Attribute:
    name = str(column.name)
    if cuts:
        return _banded(column, tuple(sorted(set(map(float, cuts)))), key_format)
    if not is_numeric(column):
        return Attribute(column=name, levels=tuple(sorted(distinct(column)[1])))
    if cuts is None and not _holds_codes(column):
        median = float(column.quantile(0.5, interpolation="lower"))
        middle = int(median) if median.is_integer() else median
        example = setting_to(key_format, "cuts", [middle])
        raise UsageError(
            f"{name!r} is a number, from {show(float(column.min()))} to "
            f"{show(float(column.max()))}, so it needs cut points to make groups. For example, "
            f"{example} compares {middle} or under with over {middle}."
        )
    numbers = sorted(column.dropna().unique().tolist())
    return Attribute(column=name, levels=tuple(map(show, numbers)), typical=tuple(numbers))


def _banded(column: pd.Series, cuts: tuple[float, ...], key_format: str) -> Attribute:
    name, key = str(column.name), setting(key_format, "cuts")
    if not is_numeric(column):
        raise UsageError(
            f"{key} needs a numeric column, but {name!r} holds {few(distinct(column)[1])}."
        )
    numbers = np.sort(column.dropna().to_numpy())
    whole = bool((numbers % 1 == 0).all()) and all(cut.is_integer() for cut in cuts)
    levels = [f"{show(cuts[0])} or under"]
    for low, high in pairwise(cuts):
        start = show(low + 1) if whole else f"over {show(low)}"
        levels.append(start if start == show(high) else f"{start} to {show(high)}")
    levels.append(f"over {show(cuts[-1])}")
    bands = np.split(numbers, np.searchsorted(numbers, cuts, side="right"))
    for level, band in zip(levels, bands, strict=True):
        if not len(band):
            raise UsageError(
                f"No row has {name} {level}: it runs from {show(float(column.min()))} to "
                f"{show(float(column.max()))}. Change {key} so that each band has rows."
            )
    typical = tuple(float(band[(len(band) - 1) // 2]) for band in bands)
    return Attribute(column=name, levels=tuple(levels), cuts=cuts, typical=typical)


def _level(value: Value | None, attribute: Attribute) -> int | None:
    """A level by its name or, for a band, by any number in it."""
    if value is None:
        return None
    found = position(value, attribute.levels)
    if found is None and attribute.cuts:
        with suppress(ValueError):
            return int(np.searchsorted(attribute.cuts, float(value)))
    return found


def _named(
    given: Sequence[Value],
    attributes: Sequence[Attribute],
    frame: pd.DataFrame,
    names: Sequence[str],
    key_format: str,
) -> str:
    key = setting(key_format, "privileged")
    if len(given) == 1 and len(attributes) > 1:
        if (found := position(given[0], names)) is not None:
            return names[found]
        given = [part.strip() for part in str(given[0]).replace("&", ",").split(",")]
    if len(given) != len(attributes):
        raise UsageError(
            f"{key} takes one value for each protected column, in their order "
            f"({few(a.column for a in attributes)}). The groups are {few(names)}."
        )
    member = []
    for value, attribute in zip(given, attributes, strict=True):
        level = _level(value, attribute)
        if level is None and attribute.cuts:
            raise UsageError(
                f"{key}: {attribute.column} has no band {value!r}. "
                f"{suggest(str(value), attribute.levels)} A number in the band also names it."
            )
        if level is None:
            level = attribute.levels.index(find_value(frame[attribute.column], value, key))
        member.append(level)
    if (name := name_of(attributes, member)) not in names:
        raise UsageError(f"{key}: no row is {name!r}. {suggest(name, names)}")
    return name
