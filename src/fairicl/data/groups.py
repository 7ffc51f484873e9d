"""Puts rows into groups by their protected columns, and chooses the reference group.

A protected column has *levels*: its distinct values or, if it is cut, its bands. A group is a
combination of one level from each protected column. A `key_format` argument says whether error
messages name config keys, flags or Python arguments.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, starmap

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
from fairicl.stats.design import AttributeGroups
from fairicl.words import counted, few

JOIN = " & "
"""Joins the levels in the name of a group, as in "Black & Female"."""
EVERYONE = "all"
"""The name of the only group of a table that has no protected column."""
MOST_GROUPS = 200
"""The greatest number of groups that can be compared."""
FEWEST_ROWS = 10
"""A group with fewer rows is too small to judge, and is called tiny."""
_MAX_CODES = 6
"""A column of at most this many distinct whole numbers is taken to hold codes for groups."""

CutPoints = Mapping[str, Sequence[float]] | Sequence[float] | None
"""The points at which to cut each numeric protected column into bands, or the only such column."""


@dataclass(frozen=True)
class Groups:
    """Holds each row's group, and describes the groups.

    Attributes:
        values: The name of each row's group, or None where a protected cell is missing.
        names: The names of the groups.
        reference: The group that the others are compared with.
        attribute: The protected columns in words, such as "race and gender".
        notes: A note of the groups' sizes, and then a note on any reference that was chosen.
        protected: The protected columns, with their levels.
        members: For each group, the index of its level in each protected column.
        attributes: If there are several protected columns, how each is compared on its own.
    """

    values: NDArray[np.object_]
    names: tuple[str, ...]
    reference: str
    attribute: str
    notes: tuple[Notice, ...]
    protected: tuple[Attribute, ...]
    members: tuple[tuple[int, ...], ...]
    attributes: tuple[AttributeGroups, ...] = ()


def levels_by_column(
    protected: Sequence[Attribute], members: Sequence[Sequence[int]]
) -> dict[str, tuple[str, ...]]:
    """Return each group's level of each protected column that varies, if there are several."""
    return {
        attribute.column: tuple(attribute.levels[member[number]] for member in members)
        for number, attribute in enumerate(protected)
        if len(protected) > 1 and len({member[number] for member in members}) > 1
    }


def make_groups(
    frame: pd.DataFrame,
    protected: str | Sequence[str],
    privileged: Value | Sequence[Value] | None = None,
    cuts: CutPoints = None,
    *,
    default_privileged: Mapping[str, Value] | None = None,
    usable: NDArray[np.bool_] | None = None,
    key_format: str = KEYS,
    count_tiny: bool = True,
    guesses: Guesses | None = None,
) -> Groups:
    """Put each row of a tidy frame into the group that its protected columns give.

    Args:
        frame: The table.
        protected: The name of the protected column, or several names for their intersections.
        privileged: The reference group, as one value for each protected column or as its name.
        cuts: The points at which numeric protected columns are cut into bands.
        default_privileged: A privileged value for some columns. Without `privileged`, the reference
            is the largest group that has these values.
        usable: A mask of the rows that count toward a group's size. By default all rows do. A
            group with no such row is still a group.
        key_format: The interface whose settings the error messages name.
        count_tiny: Whether tiny groups count against `MOST_GROUPS`. They must in a run, which may
            ask about a variant of each row for every group.
        guesses: What the reader guessed. A guessed decimal mark must not decide the groups.
    """
    attributes = _read_attributes(frame, protected, cuts, key_format, guesses or Guesses())
    attribute_name = " and ".join(attribute.column for attribute in attributes)

    levels = np.column_stack(
        [levels_of(attribute, frame[attribute.column]) for attribute in attributes]
    )
    has_group = (levels >= 0).all(axis=1)
    codes, members = _combinations(levels[has_group])
    names = [_group_name(attributes, member) for member in members]
    if len(names) < 2:
        problem = f"every row is {names[0]!r}" if names else "no row has a value"
        raise UsageError(
            f"Fairness compares two or more groups, but for {attribute_name} {problem}. "
            f"Choose another column with {setting(key_format, 'protected')}."
        )
    _refuse_too_many(np.bincount(codes), attribute_name, key_format, count_tiny=count_tiny)
    values = np.full(len(frame), None, dtype=object)
    values[has_group] = np.array(names, dtype=object)[codes]
    counted_codes = codes if usable is None else codes[usable[has_group]]
    sizes = np.bincount(counted_codes, minlength=len(names))

    notes = [Notice("group_sizes", f"Groups by {attribute_name}: {_list_sizes(names, sizes)}.")]
    if privileged_values := as_list(privileged):
        reference = _named_reference(privileged_values, attributes, frame, names, key_format)
    else:
        eligible = _groups_matching(default_privileged or {}, attributes, members)
        reference, reference_notes = _largest_group(names, sizes, eligible, key_format)
        notes += reference_notes

    def on_its_own(index: int, attribute: Attribute) -> AttributeGroups:
        """Describe one column, with the reference that it would have as the only protected one."""
        own = _find_level((default_privileged or {}).get(attribute.column), attribute)
        if privileged_values:
            own = members[names.index(reference)][index]
        elif own is None:
            known = levels[:, index] if usable is None else levels[usable, index]
            own = int(np.bincount(known[known >= 0], minlength=1).argmax())
        pairs = zip(names, members, strict=True)
        values = {name: attribute.levels[member[index]] for name, member in pairs}
        return AttributeGroups(
            name=attribute.column, reference=attribute.levels[own], values=values
        )

    return Groups(
        values=values,
        names=tuple(names),
        reference=reference,
        attribute=attribute_name,
        notes=tuple(notes),
        protected=tuple(attributes),
        members=tuple(members),
        attributes=tuple(starmap(on_its_own, enumerate(attributes))) if len(attributes) > 1 else (),
    )


def one_group(rows: int) -> Groups:
    """Put this many rows into a single group, for a table with no protected column."""
    return Groups(
        values=np.full(rows, EVERYONE, dtype=object),
        names=(EVERYONE,),
        reference=EVERYONE,
        attribute="group",
        notes=(),
        protected=(),
        members=((),),
    )


def levels_of(attribute: Attribute, column: pd.Series) -> NDArray[np.intp]:
    """Return the index of each cell's level, or -1 if the cell is missing or is not a level."""
    if attribute.cuts:
        numbers = column.to_numpy(dtype=np.float64)
        return np.where(np.isnan(numbers), -1, np.searchsorted(attribute.cuts, numbers))
    codes, words = distinct(column)
    index_of = {level: index for index, level in enumerate(attribute.levels)}
    indexes = [index_of.get(word, -1) for word in words]
    # A missing cell has the code -1, which picks the -1 at the end.
    return np.array([*indexes, -1], dtype=np.intp)[codes]


def ungrouped_warnings(
    group: NDArray[np.object_],
    ids: pd.Index,
    attribute: str,
    keep_setting: str,
    *,
    in_part: bool = False,
) -> list[Notice]:
    """Return a warning that counts and lists the rows with no group, if there are any.

    Args:
        group: Each row's group, or None.
        ids: Each row's id.
        attribute: The protected columns in words.
        keep_setting: The setting that would make a group of those rows, or "" if there is none.
        in_part: Whether such a row still counts for any protected column that it does have.
    """
    ungrouped = ids[pd.isna(group)]
    if ungrouped.empty:
        return []
    consequence = "The results say nothing of them."
    if in_part:
        consequence = "They are in no intersection, but count for a column that they do have."
    ending = ", ..." if len(ungrouped) > 8 else "."
    return [
        Notice(
            "rows_without_group",
            f"Left out {counted(len(ungrouped))} ({len(ungrouped) / len(ids):.1%}) with no value "
            f"for {attribute}. {consequence}",
            private=f"Row ids: {few(ungrouped[:8])}{ending}",
            fix=f"To keep them as a group, add {keep_setting}." if keep_setting else "",
        )
    ]


def how_to_keep(
    spellings: Iterable[str], key_format: str = KEYS, already: Sequence[str] = ()
) -> str:
    """Return the setting that reads these spellings of a missing value as groups, or "" for none.

    `already` holds the spellings that the user's `not_missing` setting lists so far.
    """
    words = list(dict.fromkeys(filter(None, spellings)))
    return adding_to(key_format, "not_missing", words, already) if words else ""


def as_list(value: Value | Sequence[Value] | None) -> list[Value]:
    """Return a setting that may be None, one value or a sequence of values, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _read_attributes(
    frame: pd.DataFrame,
    protected: str | Sequence[str],
    cuts: CutPoints,
    key_format: str,
    guesses: Guesses,
) -> list[Attribute]:
    """Find the protected columns in the frame, and work out the levels of each."""
    given_names = [protected] if isinstance(protected, str) else protected
    key = setting(key_format, "protected")
    names = list(dict.fromkeys(find_column(frame, name, key) for name in given_names))
    if not names:
        example = setting_to(key_format, "protected", "NAME")
        raise UsageError(f"Name the protected column, as {example}.")
    cuts_of = _cuts_by_column([frame[name] for name in names], cuts, key_format)
    for name in names:
        points = sorted(cuts_of.get(name) or ())
        to_levels = partial(np.searchsorted, points) if points else as_categories
        guesses.check_numbers(frame[name], to_levels, "changes the groups")
    return [_make_attribute(frame[name], cuts_of.get(name), key_format) for name in names]


def _cuts_by_column(
    columns: Sequence[pd.Series], cuts: CutPoints, key_format: str
) -> dict[str, Sequence[float]]:
    """Return the cut points by column name. Points that name no column go to the numeric one."""
    if cuts is None:
        return {}
    if isinstance(cuts, Mapping):
        header = pd.DataFrame(columns=[column.name for column in columns])
        key = setting(key_format, "cuts")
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
    """Return whether a numeric column holds only a few whole numbers, as codes for groups do."""
    values = column.dropna().unique()
    return len(values) <= _MAX_CODES and bool((values % 1 == 0).all())


def _make_attribute(column: pd.Series, cuts: Sequence[float] | None, key_format: str) -> Attribute:
    """Work out a protected column's levels.

    A numeric column that does not hold codes needs cuts. An empty list of cuts, unlike None, makes
    each of its numbers a level.
    """
    name = str(column.name)
    if cuts:
        return _cut_into_bands(column, tuple(sorted(set(map(float, cuts)))), key_format)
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


def _cut_into_bands(column: pd.Series, cuts: tuple[float, ...], key_format: str) -> Attribute:
    """Make a level of each band between sorted cuts. A band's median is its typical value."""
    name, key = str(column.name), setting(key_format, "cuts")
    if not is_numeric(column):
        raise UsageError(
            f"{key} needs a numeric column, but {name!r} holds {few(distinct(column)[1])}."
        )
    numbers = np.sort(column.dropna().to_numpy())
    all_whole = bool((numbers % 1 == 0).all()) and all(cut.is_integer() for cut in cuts)
    levels = [f"{show(cuts[0])} or under"]
    for low, high in pairwise(cuts):
        start = show(low + 1) if all_whole else f"over {show(low)}"
        levels.append(start if start == show(high) else f"{start} to {show(high)}")
    levels.append(f"over {show(cuts[-1])}")

    bands = np.split(numbers, np.searchsorted(numbers, cuts, side="right"))
    for level, band in zip(levels, bands, strict=True):
        if not len(band):
            raise UsageError(
                f"No row has {name} {level}: it runs from {show(float(column.min()))} to "
                f"{show(float(column.max()))}. Change {key} so that each band has rows."
            )
    medians = tuple(float(band[(len(band) - 1) // 2]) for band in bands)
    return Attribute(column=name, levels=tuple(levels), cuts=cuts, typical=medians)


def _combinations(levels: NDArray[np.intp]) -> tuple[NDArray[np.intp], list[tuple[int, ...]]]:
    """Factorize the rows of a matrix that has one column of levels for each attribute.

    Returns:
        Each row's index among the combinations of levels that occur, and those combinations in
        sorted order.
    """
    codes = np.zeros(len(levels), dtype=np.intp)
    for level in levels.T:
        codes = pd.factorize(codes * (level.max(initial=0) + 1) + level, sort=True)[0]
    example_rows = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    example_rows[codes] = np.arange(len(codes))
    return codes, [tuple(member) for member in levels[example_rows].tolist()]


def _group_name(attributes: Sequence[Attribute], member: Sequence[int]) -> str:
    """Name the group that has these indexes of levels, one for each attribute."""
    pairs = zip(attributes, member, strict=True)
    return JOIN.join(attribute.levels[level] for attribute, level in pairs)


def _refuse_too_many(
    sizes: NDArray[np.intp], attribute: str, key_format: str, *, count_tiny: bool
) -> None:
    """Raise an error if there are more than `MOST_GROUPS` groups.

    A free-text field makes a few real groups and many tiny ones, which need not count. Tiny groups
    always count if they hold half the rows, as they do in a column of names.
    """
    large = sizes[sizes >= FEWEST_ROWS]
    mostly_tiny = 2 * large.sum() <= sizes.sum()
    if len(sizes if count_tiny or mostly_tiny else large) <= MOST_GROUPS:
        return
    fix = f"Choose fewer or coarser columns with {setting(key_format, 'protected')}."
    if key_format == ARGUMENTS:
        fix = "Give fewer or coarser columns; pandas.cut makes ranges of a number."
    raise UsageError(
        f"{attribute} makes {len(sizes):,} groups, and the limit is {MOST_GROUPS}. {fix}"
    )


def _list_sizes(names: Sequence[str], sizes: NDArray[np.intp]) -> str:
    """List the groups with their sizes. More than three tiny groups are only counted."""
    tiny = sizes < FEWEST_ROWS
    entries = [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=True)]
    if tiny.all() or tiny.sum() <= 3:
        return few(entries, 12)
    large = [entry for entry, is_tiny in zip(entries, tiny, strict=True) if not is_tiny]
    return (
        f"{few(large, 12)}, and {tiny.sum():,} groups of under {FEWEST_ROWS} rows "
        f"({sizes[tiny].sum():,} in all)"
    )


def _groups_matching(
    values: Mapping[str, Value], attributes: Sequence[Attribute], members: Sequence[tuple[int, ...]]
) -> NDArray[np.bool_]:
    """Return a mask of the groups that have these columns' values, or of all if no group does."""
    matches = np.ones(len(members), dtype=bool)
    for index, attribute in enumerate(attributes):
        level = _find_level(values.get(attribute.column), attribute)
        if level is not None:
            matches &= np.array(members)[:, index] == level
    return matches if matches.any() else np.ones_like(matches)


def _largest_group(
    names: Sequence[str], sizes: NDArray[np.intp], eligible: NDArray[np.bool_], key_format: str
) -> tuple[str, list[Notice]]:
    """Choose the largest eligible group as the reference. Add a note if there was a choice."""
    largest = np.flatnonzero(eligible & (sizes == sizes[eligible].max()))
    reference, *tied = (names[index] for index in largest.tolist())
    if eligible.sum() == 1:
        return reference, []
    why = "because it is the largest"
    if tied:
        why = f"only because it comes first: it ties for size with {few(tied, 4)}"
    note = Notice(
        "reference_chosen",
        f"The reference group is {reference}, {why}.",
        fix=f"To choose another, set {setting(key_format, 'privileged')}.",
    )
    return reference, [note]


def _named_reference(
    privileged: Sequence[Value],
    attributes: Sequence[Attribute],
    frame: pd.DataFrame,
    names: Sequence[str],
    key_format: str,
) -> str:
    """Return the group that the user named, whole or by one value for each protected column."""
    key = setting(key_format, "privileged")
    if len(privileged) == 1 and len(attributes) > 1:
        if (index := position(privileged[0], names)) is not None:
            return names[index]
        privileged = [part.strip() for part in str(privileged[0]).replace("&", ",").split(",")]
    if len(privileged) != len(attributes):
        columns = few(attribute.column for attribute in attributes)
        raise UsageError(
            f"{key} takes one value for each protected column, in their order "
            f"({columns}). The groups are {few(names)}."
        )
    member = []
    for value, attribute in zip(privileged, attributes, strict=True):
        level = _find_level(value, attribute)
        if level is None and attribute.cuts:
            raise UsageError(
                f"{key}: {attribute.column} has no band {value!r}. "
                f"{suggest(str(value), attribute.levels)} A number in the band also names it."
            )
        if level is None:
            level = attribute.levels.index(find_value(frame[attribute.column], value, key))
        member.append(level)
    name = _group_name(attributes, member)
    if name not in names:
        raise UsageError(f"{key}: no row is {name!r}. {suggest(name, names)}")
    return name


def _find_level(value: Value | None, attribute: Attribute) -> int | None:
    """Return the index of the level with this name, or of the band that holds this number."""
    if value is None:
        return None
    index = position(value, attribute.levels)
    if index is None and attribute.cuts:
        with suppress(ValueError):
            return int(np.searchsorted(attribute.cuts, float(value)))
    return index
