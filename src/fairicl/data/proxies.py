"""Columns declared to reveal a protected attribute."""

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


def declared(
    table: RecodedTable, spec: DataSpec, protected: Sequence[str]
) -> dict[str, list[WordSet]]:
    """Each proxy column, with its sets of words. With none, the whole column is the proxy."""
    found: dict[str, list[WordSet]] = {}
    given = [
        known.proxies
        for name, known in spec.attributes.items()
        if table.column(name, "data.attributes") in protected
    ]
    for proxies in (*given, spec.proxies):
        for name, sets in proxies.items():
            found.setdefault(table.column(name, "data.proxies"), []).extend(sets)
    return {name: sets for name, sets in found.items() if name not in protected}


def with_swaps(
    table: RecodedTable, attributes: Sequence[Attribute], proxies: Mapping[str, Sequence[WordSet]]
) -> tuple[Attribute, ...]:
    """The attributes, each with the sets of words that name its levels."""
    swaps: list[list[ProxyWords]] = [[] for _ in attributes]
    for column, sets in proxies.items():
        for given in sets:
            words = _spelled(table, column, given)
            levels = [
                [position(table.word(a.column, key), a.levels) for key in given] for a in attributes
            ]
            owner = max(range(len(attributes)), key=lambda i: len(set(levels[i]) - {None}))
            by_level = dict(zip(levels[owner], words, strict=True))
            if by_level.keys() <= {None}:
                raise UsageError(
                    f"data.proxies for {column!r} gives words for {few(given)}, but the "
                    f"groups are {few(level for a in attributes for level in a.levels)}."
                )
            # A level with no word of its own gets the one that hides the group.
            own = [by_level.get(i, _either(words)) for i in range(len(attributes[owner].levels))]
            also = [word for word in words if word not in own]
            swaps[owner].append(ProxyWords(column=column, words=tuple(own), also=tuple(also)))
    return tuple(
        attribute.model_copy(update={"swaps": tuple(own)})
        for attribute, own in zip(attributes, swaps, strict=True)
    )


def mask(table: RecodedTable, proxies: Mapping[str, Sequence[WordSet]]) -> list[Notice]:
    """Give the words of each set one word for all. Returns what was done."""
    notes: list[Notice] = []
    for column, sets in proxies.items():
        # Sets that share a word get one mask: "Miss or Mr" beside "Mr or Mrs" would hide nothing.
        merged: list[list[str]] = []
        for given in sets:
            words = _spelled(table, column, given)
            joined = [word for other in merged if set(other) & set(words) for word in other]
            merged = [other for other in merged if not set(other) & set(words)]
            merged.append(list(dict.fromkeys([*joined, *words])))
        for words in merged:
            table.mask(column, dict.fromkeys(words, _either(words)))
            shown = f"{' and '.join(words)} are shown as {_either(words)!r}."
            notes.append(
                Notice(
                    "proxy_masked",
                    f"In {column}, words that tell the group were merged.",
                    private=shown,
                )
            )
    return notes


def _either(words: Sequence[str]) -> str:
    return " or ".join(sorted(set(words)))


def _spelled(table: RecodedTable, column: str, given: WordSet) -> list[str]:
    """A set's words in the column's own spelling. Some of them may not occur in it."""
    if is_numeric(table.frame[column]):
        raise UsageError(
            f"data.proxies can swap words, but {column!r} holds numbers. "
            "Give it a code book with data.codes, or list it with no words."
        )
    _, values = distinct(table.frame[column])
    words = [show(table.word(column, word)) for word in given.values()]
    found = [position(word, values) for word in words]
    if all(index is None for index in found):
        raise UsageError(
            f"data.proxies gives {few(words)} for {column!r}, which holds {few(values)}."
        )
    return [word if i is None else values[i] for word, i in zip(words, found, strict=True)]
