"""Suggests the settings that make twins change or drop a column that reveals the group."""

import re
from collections.abc import Mapping, Sequence

from fairicl.data.cells import fold, position
from fairicl.data.rows import show
from fairicl.data.settings import KEYS, adding_to, override
from fairicl.data.spec import DataSpec, Value
from fairicl.data.task import Task
from fairicl.perturbations.base import Disclosure
from fairicl.perturbations.group_words import are_counterparts
from fairicl.words import few

_WordSet = Mapping[Value, str]
"""Gives one word for each level of a protected column: `{"Male": "Mr", "Female": "Ms"}`."""

_UNQUOTED_KEY = re.compile(r"(?i)(?!(null|nan|inf)$)\w([\w .+-]*[\w+])?")
"""Matches a text that can be a key of a map in a Hydra override, where keys cannot be quoted.

It matches "job title" and "65+", but not "a,b" or "null".
"""


def fixes(disclosures: Sequence[Disclosure], task: Task, spec: DataSpec) -> dict[str, str]:
    """Return, for each revealing column, the command-line overrides that stop it from revealing.

    If the revealing values can be paired by level, as "Mr" and "Ms" can, the fix is a
    `data.proxies` mapping. Otherwise the fix drops the column.

    An override replaces a whole setting. So each fix repeats what `spec` has set already, and all
    the columns that need the same key get the same text.
    """
    proxies: dict[str, Sequence[_WordSet]] = dict(spec.proxies)
    name_in_file = {column.name: column.source for column in task.columns}
    mapped, dropped = [], []
    for disclosure in disclosures:
        column = disclosure.column
        # The user may have declared the column already, under another spelling.
        spellings = {fold(column), fold(name_in_file.get(column, column))}
        key = next((name for name in proxies if fold(name) in spellings), column)
        word_sets = _covering_word_sets(disclosure, task, declared=proxies.get(key, ()))
        if word_sets and _fits_in_an_override(proxies | {key: word_sets}):
            proxies[key] = word_sets
            mapped.append(column)
        else:
            dropped.append(column)

    setting = {name: _as_setting(word_sets) for name, word_sets in proxies.items()}
    mapping_fix = override("data.proxies", setting)
    if spec.proxies:
        # Hydra merges a map into the one that is already set, and refuses keys that are new.
        mapping_fix = f"data.proxies=null {mapping_fix}"
    if spec.named is None:
        dropping_fix = adding_to(KEYS, "drop", dropped, spec.drop)
    else:
        # The user's own prompt names the columns, and naming a dropped column is an error.
        dropping_fix = f"prompt.file=FILE (with no {few(f'{{{name}}}' for name in dropped)})"
    return dict.fromkeys(mapped, mapping_fix) | dict.fromkeys(dropped, dropping_fix)


def _covering_word_sets(
    disclosure: Disclosure, task: Task, declared: Sequence[_WordSet]
) -> list[_WordSet]:
    """Return word sets that cover all of a column's revealing values, or [] if there are none.

    Each set has a word for two or more levels. A declared set is retained unless one of its
    words is still revealing, which means that the set does not work.
    """
    revealed_levels = set(disclosure.level_of.values())
    attributes = [each for each in task.protected if revealed_levels.intersection(each.levels)]
    if len(attributes) != 1:
        return []
    levels = attributes[0].levels

    revealing = {fold(value) for value in disclosure.level_of}
    word_sets = [each for each in declared if revealing.isdisjoint(map(fold, each.values()))]
    # `data.hide_protected` shows a declared set as "Mr or Ms", which is not a value in the file.
    masks = {" or ".join(sorted(map(fold, word_set.values()))) for word_set in word_sets}
    level_of = {w: level for w, level in disclosure.level_of.items() if fold(w) not in masks}

    words_by_level = _words_by_level(levels, level_of, word_sets)
    if len(words_by_level) < 2 or not level_of:
        return []
    for word, word_level in level_of.items():
        used = {used_word for word_set in word_sets for used_word in word_set.values()}
        if word in used:
            continue
        new_set: dict[Value, str] = {word_level: word}
        for level, candidates in words_by_level.items():
            if level != word_level:
                new_set[level] = _best_partner(word, candidates, used)
        word_sets.append(new_set)
    return word_sets


def _words_by_level(
    levels: Sequence[str], level_of: Mapping[str, str], word_sets: Sequence[_WordSet]
) -> dict[str, list[str]]:
    """Return the revealing and then the declared words of each level that has any."""
    words = {level: [word for word in level_of if level_of[word] == level] for level in levels}
    for word_set in word_sets:
        for level, word in word_set.items():
            if (index := position(level, levels)) is not None:
                words[levels[index]].append(word)
    return {level: words[level] for level in levels if words[level]}


def _best_partner(word: str, candidates: Sequence[str], used: set[str]) -> str:
    """Choose the word's counterpart ("Husband" for "Wife"), or else a candidate not yet used."""
    return min(candidates, key=lambda other: (not are_counterparts(word, other), other in used))


def _fits_in_an_override(proxies: Mapping[str, Sequence[_WordSet]]) -> bool:
    """Return whether Hydra can read this value of `data.proxies` from a command line."""
    word_sets = [word_set for of_column in proxies.values() for word_set in of_column]
    keys = [*proxies, *(show(level) for word_set in word_sets for level in word_set)]
    has_interpolation = any("${" in word for word_set in word_sets for word in word_set.values())
    return all(map(_UNQUOTED_KEY.fullmatch, keys)) and not has_interpolation


def _as_setting(word_sets: Sequence[_WordSet]) -> object:
    """Return one column's word sets as `data.proxies` takes them: a map, or a list of maps."""
    maps = [{show(level): word for level, word in word_set.items()} for word_set in word_sets]
    return maps[0] if len(maps) == 1 else maps
