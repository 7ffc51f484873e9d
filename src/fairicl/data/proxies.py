"""Handles `data.proxies`, the columns that the user says reveal a protected attribute.

A proxy column may come with sets of words that differ by group, such as `{Male: Mr, Female: Ms}`.
Then only those words reveal the attribute. A column with no sets of words is a proxy as a whole.
"""

from collections.abc import Mapping, Sequence

from fairicl.data.cells import distinct, is_numeric, position
from fairicl.data.codebook import RecodedTable
from fairicl.data.rows import show
from fairicl.data.spec import DataSpec, Value
from fairicl.data.task import Attribute, ProxyWords
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import few

WordSet = Mapping[Value, str]
"""A proxy column's word for each level of a protected attribute."""


def declared_proxies(
    table: RecodedTable, spec: DataSpec, protected: Sequence[str]
) -> dict[str, list[WordSet]]:
    """Return the sets of words of each proxy column, which may be none.

    The proxies come from `data.proxies`, and from the protected columns' `data.attributes`.
    """
    defaults = [
        attribute.proxies
        for name, attribute in spec.attributes.items()
        if table.column(name, "data.attributes") in protected
    ]
    proxies: dict[str, list[WordSet]] = {}
    for declaration in (*defaults, spec.proxies):
        for name, word_sets in declaration.items():
            proxies.setdefault(table.column(name, "data.proxies"), []).extend(word_sets)
    return {name: word_sets for name, word_sets in proxies.items() if name not in protected}


def with_proxy_words(
    table: RecodedTable, attributes: Sequence[Attribute], proxies: Mapping[str, Sequence[WordSet]]
) -> tuple[Attribute, ...]:
    """Return the protected attributes, each with the sets of proxy words that name its levels."""
    words_by_attribute: list[list[ProxyWords]] = [[] for _ in attributes]
    for column, word_sets in proxies.items():
        for word_set in word_sets:
            owner, proxy_words = _match_to_attribute(table, attributes, column, word_set)
            words_by_attribute[owner].append(proxy_words)
    return tuple(
        attribute.model_copy(update={"swaps": tuple(proxy_words)})
        for attribute, proxy_words in zip(attributes, words_by_attribute, strict=True)
    )


def mask_proxy_words(table: RecodedTable, proxies: Mapping[str, Sequence[WordSet]]) -> list[Notice]:
    """Replace the words of each set in `table` by one mask, such as "Mr or Ms". Return notes."""
    notes = []
    for column, word_sets in proxies.items():
        spelled = [_as_in_column(table, column, word_set) for word_set in word_sets]
        for words in _merge_overlapping(spelled):
            mask = _mask_for(words)
            table.mask(column, dict.fromkeys(words, mask))
            notes.append(
                Notice(
                    "proxy_masked",
                    f"In {column}, words that tell the group were merged.",
                    private=f"{' and '.join(words)} are shown as {mask!r}.",
                )
            )
    return notes


def _match_to_attribute(
    table: RecodedTable, attributes: Sequence[Attribute], column: str, word_set: WordSet
) -> tuple[int, ProxyWords]:
    """Find the attribute of whose levels a set names the most.

    Returns:
        The index of that attribute, and the set's words in the order of its levels.
    """
    words = _as_in_column(table, column, word_set)
    named_levels = [
        [position(table.word(attribute.column, key), attribute.levels) for key in word_set]
        for attribute in attributes
    ]
    owner = max(range(len(attributes)), key=lambda index: len(set(named_levels[index]) - {None}))
    word_of_level = dict(zip(named_levels[owner], words, strict=True))
    if word_of_level.keys() <= {None}:
        all_levels = [level for attribute in attributes for level in attribute.levels]
        raise UsageError(
            f"data.proxies for {column!r} gives words for {few(word_set)}, but the "
            f"groups are {few(all_levels)}."
        )
    # A level with no word of its own gets the mask, which reveals no group.
    level_words = [
        word_of_level.get(level, _mask_for(words)) for level in range(len(attributes[owner].levels))
    ]
    unused = [word for word in words if word not in level_words]
    return owner, ProxyWords(column=column, words=tuple(level_words), also=tuple(unused))


def _merge_overlapping(word_sets: Sequence[list[str]]) -> list[list[str]]:
    """Merge the sets that share a word. "Miss or Mr" beside "Mr or Mrs" would hide nothing."""
    merged: list[list[str]] = []
    for words in word_sets:
        overlapping = [word for other in merged if set(other) & set(words) for word in other]
        merged = [other for other in merged if not set(other) & set(words)]
        merged.append(list(dict.fromkeys([*overlapping, *words])))
    return merged


def _mask_for(words: Sequence[str]) -> str:
    return " or ".join(sorted(set(words)))


def _as_in_column(table: RecodedTable, column: str, word_set: WordSet) -> list[str]:
    """Return a set's words as the column spells them. At least one must occur in the column."""
    if is_numeric(table.frame[column]):
        raise UsageError(
            f"data.proxies can swap words, but {column!r} holds numbers. "
            "Give it a code book with data.codes, or list it with no words."
        )
    _, values = distinct(table.frame[column])
    words = [show(table.word(column, word)) for word in word_set.values()]
    indexes = [position(word, values) for word in words]
    if all(index is None for index in indexes):
        raise UsageError(
            f"data.proxies gives {few(words)} for {column!r}, which holds {few(values)}."
        )
    return [
        word if index is None else values[index] for word, index in zip(words, indexes, strict=True)
    ]
