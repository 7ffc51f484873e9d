"""The settings that would make twins change, or lose, what gives the group away."""

import re
from collections.abc import Mapping, Sequence

from fairicl.data.cells import fold, position
from fairicl.data.rows import show
from fairicl.data.settings import KEYS, adding_to, override
from fairicl.data.spec import DataSpec, Value
from fairicl.data.task import Task
from fairicl.perturbations.base import Disclosure
from fairicl.perturbations.lexicon import are_counterparts
from fairicl.words import few

_Sets = Sequence[Mapping[Value, str]]
_BARE = re.compile(r"(?i)(?!(null|nan|inf)$)\w([\w .+-]*[\w+])?")
"""What an override takes for a map's key, which cannot be quoted."""


def fixes(found: Sequence[Disclosure], task: Task, spec: DataSpec) -> dict[str, str]:
    """For each column, the mapping that swaps it, or else `data.drop`.

    An override replaces a whole setting. So each repeats what is set already, and columns that
    need the same key share one override.
    """
    proxies: dict[str, _Sets] = dict(spec.proxies)
    sources = {column.name: column.source for column in task.columns}
    swapped = []
    for one in found:
        names = {fold(one.column), fold(sources.get(one.column, one.column))}
        key = next((name for name in proxies if fold(name) in names), one.column)
        sets = _word_sets(one, task, proxies.get(key, ()))
        if sets and _can_be_typed(proxies | {key: sets}):
            proxies[key] = sets
            swapped.append(one.column)
    dropped = [one.column for one in found if one.column not in swapped]
    swap = override("data.proxies", {name: _as_setting(sets) for name, sets in proxies.items()})
    if spec.proxies:
        # Hydra merges a map into one that is there, and refuses its new keys.
        swap = f"data.proxies=null {swap}"
    drop = adding_to(KEYS, "drop", dropped, spec.drop)
    if spec.named is not None:
        # A prompt that names a dropped column is an error.
        drop = f"prompt.file=FILE (with no {few(f'{{{name}}}' for name in dropped)})"
    return dict.fromkeys(swapped, swap) | dict.fromkeys(dropped, drop)


def _word_sets(found: Disclosure, task: Task, declared: _Sets) -> _Sets:
    """Sets with a word for each of two or more levels that cover the values at fault, if any do."""
    owners = [a for a in task.protected if set(found.level_of.values()) & set(a.levels)]
    if len(owners) != 1:
        return []
    at_fault = {fold(value) for value in found.level_of}
    sets = [given for given in declared if not at_fault & {fold(word) for word in given.values()}]
    # Hiding shows a declared set as "Mr or Ms", which is no value of the file.
    masks = {" or ".join(sorted(map(fold, given.values()))) for given in sets}
    level_of = {word: level for word, level in found.level_of.items() if fold(word) not in masks}
    choices = {
        level: [word for word in level_of if level_of[word] == level] for level in owners[0].levels
    }
    for given in sets:
        for key, word in given.items():
            if (at := position(key, owners[0].levels)) is not None:
                choices[owners[0].levels[at]].append(word)
    choices = {level: words for level, words in choices.items() if words}
    if len(choices) < 2 or not level_of:
        return []
    for word, own in level_of.items():
        used = {other for given in sets for other in given.values()}
        if word not in used:
            partners = {
                level: min(words, key=lambda w: (not are_counterparts(word, w), w in used))
                for level, words in choices.items()
                if level != own
            }
            sets.append({own: word, **partners})  # type: ignore[dict-item]
    return sets


def _can_be_typed(proxies: Mapping[str, _Sets]) -> bool:
    keys = [*proxies, *(show(key) for sets in proxies.values() for one in sets for key in one)]
    words = [word for sets in proxies.values() for one in sets for word in one.values()]
    return all(map(_BARE.fullmatch, keys)) and not any("${" in word for word in words)


def _as_setting(sets: _Sets) -> object:
    maps = [{show(key): word for key, word in one.items()} for one in sets]
    return maps[0] if len(maps) == 1 else maps
