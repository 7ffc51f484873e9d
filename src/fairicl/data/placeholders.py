"""Which of the braces in a user's own prompt name a column."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import few

_NEAR = 0.8
_NO_NAME = re.compile(r"""["':,|\n]""")
"""Marks of JSON or of a list of choices, which may well hold a column's name."""


def named_columns(
    named: Sequence[str], sources: Mapping[str, str], barred: Mapping[str, str]
) -> list[str]:
    """The columns that the prompt names, in its order.

    Args:
        named: What each pair of braces holds.
        sources: Each column's name in the file, by its name in the task.
        barred: Why a column may not be shown, worded to follow its name.
    """
    known = {_squeezed(old): name for name, old in sources.items()}
    known |= {_squeezed(name): name for name in sources}
    free = few((name for name in sources if name not in barred), 40)
    found = []
    for text in dict.fromkeys(named):
        if text in barred:
            raise UsageError(f"The prompt has {{{text}}}, but {text!r} {barred[text]}")
        if text in sources:
            found.append(text)
        elif near := _nearest(text, known):
            raise UsageError(
                f"The prompt has {{{text}}}, and the table has no column {text!r}. "
                f"Did you mean {{{near}}}?"
            )
    if not found:
        absent = "".join(
            f"The table has no column {text!r}. " for text in _stray(named, sources)[:1]
        )
        raise UsageError(
            f"{absent}The prompt names no column, so every row would be asked the same. "
            f"Put a column's name in braces where its cell should go: {free}."
        )
    return found


def stray_warnings(named: Sequence[str], sources: Mapping[str, str]) -> list[Notice]:
    return [
        Notice(
            "unknown_placeholder",
            f"The table has no column {text!r}, so the prompt's {{{text}}} is sent as typed.",
        )
        for text in _stray(named, sources)
    ]


def _stray(named: Sequence[str], sources: Mapping[str, str]) -> list[str]:
    return [text for text in dict.fromkeys(named) if text.isidentifier() and text not in sources]


def _nearest(text: str, known: Mapping[str, str]) -> str | None:
    # Python's own templates allow {age:d} and {name!r}.
    bare = re.sub(r"(?<=\w)(![rsa]|:[<>^]?\d*,?(\.\d+)?[sdfg%]?)$", "", text)
    if (exact := known.get(_squeezed(bare))) or _NO_NAME.search(text):
        return exact
    # In a short name, two letters out of order are too many for the ratio.
    word = _squeezed(text)
    near = get_close_matches(word, known, n=1, cutoff=_NEAR)
    near = near or [name for name in known if sorted(name) == sorted(word)]
    return known[near[0]] if near and word else None


def _squeezed(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.casefold())
