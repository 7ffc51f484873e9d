"""Find the slots in a user's own prompt, which may be written as `{cv}` or as `{{cv}}`.

Template languages disagree about doubled braces. In Jinja, Mustache and MLflow they make a slot,
while in Python's and LangChain's templates they stand for one literal brace.
"""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from fairicl.errors import UsageError
from fairicl.words import clip

DoubledBraces = Literal["single", "keep"] | None
"""How to send doubled braces beside `{column}` slots. With None, `{{column}}` is a slot."""

_NAME = r"[^{}\r\n]+"
_SINGLE = re.compile(rf"\{{({_NAME})\}}")
_DOUBLED = re.compile(rf"\{{\{{\{{({_NAME})\}}\}}\}}|\{{\{{({_NAME})\}}\}}")
_DOUBLED_OR_SINGLE = re.compile(f"{_DOUBLED.pattern}|{_SINGLE.pattern}")
_ESCAPE_OR_SINGLE = re.compile(rf"\{{\{{|\}}\}}|{_SINGLE.pattern}")
_NOT_JSON = re.compile(r"""\{\{(?!\s*["'}]).*?(?:\}\}|$)""", re.MULTILINE)


def braced_names(text: str, doubled: DoubledBraces) -> list[str]:
    """Return what each pair of braces holds, whether or not it names a column."""
    return [name for match in _pattern(doubled).finditer(text) if (name := _name(match))]


def cut_at_slots(
    texts: Sequence[str], columns: Collection[str], ours: Collection[str], doubled: DoubledBraces
) -> list[list[str]]:
    """Cut each text into pieces: what to send at the even places, and slots' names between.

    Args:
        texts: The messages of one prompt, which are all in one template language.
        columns: The names that a row's cells fill.
        ours: The names that fairicl fills, such as `rule`. These may be in either kind of braces.
        doubled: The user's `prompt.doubled_braces`.
    """
    cut = [_cut(text, {*columns, *ours}, doubled) for text in texts]
    if doubled == "keep":
        return cut
    if doubled is None:
        _check_unambiguous(texts, [piece for pieces in cut for piece in pieces[::2]], columns)
        if not any("{{" in piece for pieces in cut for piece in pieces[::2]):
            return cut
    for pieces in cut:
        pieces[::2] = [piece.replace("{{", "{").replace("}}", "}") for piece in pieces[::2]]
    return cut


def _pattern(doubled: DoubledBraces) -> re.Pattern[str]:
    return {None: _DOUBLED_OR_SINGLE, "single": _ESCAPE_OR_SINGLE, "keep": _SINGLE}[doubled]


def _name(match: re.Match[str]) -> str:
    """The text inside the braces, or "" for an escaped brace. `{{ cv }}` may have spaces."""
    inside = match[match.lastindex] if match.lastindex else ""
    return inside.strip() if match[0].startswith("{{") else inside


def _cut(text: str, names: Collection[str], doubled: DoubledBraces) -> list[str]:
    pieces, start = [], 0
    for match in _pattern(doubled).finditer(text):
        if (name := _name(match)) in names:
            pieces += [text[start : match.start()], name]
            start = match.end()
    return [*pieces, text[start:]]


def _check_unambiguous(
    texts: Sequence[str], literal: Sequence[str], columns: Collection[str]
) -> None:
    """Allow doubled braces only as slots, or around JSON in a prompt that doubles every brace."""
    whole = "\n".join(texts)
    if "{{" not in whole:
        return
    slots = [match[0] for match in _DOUBLED_OR_SINGLE.finditer(whole) if _name(match) in columns]
    if single := next((slot for slot in slots if not slot.startswith("{{")), None):
        raise UsageError(
            f"The prompt has the slot {single} and also doubled braces, in {_excerpt(whole)}, "
            "which template languages read differently. To send each doubled brace as one, as "
            "Python and LangChain do, add prompt.doubled_braces=single. To send them as they are, "
            "add prompt.doubled_braces=keep. If they make a slot, write every slot the same way."
        )
    rest = "\n".join(literal)
    if unfilled := _NOT_JSON.search(rest):
        raise UsageError(
            f"The prompt has {clip(unfilled[0], 40)}, which is not the name of a column, so it "
            "cannot be filled. Write a column's name alone in the braces. To send the text "
            "itself, give it single braces."
        )
    if "{{" in rest and re.search("[{}]", rest.replace("{{", "").replace("}}", "")):
        raise UsageError(
            f"The prompt has both single braces and doubled ones that are no slot, in "
            f"{_excerpt(rest)}. Write those with single braces, as the model is to see them."
        )


def _excerpt(text: str) -> str:
    return clip(text[text.index("{{") :].partition("\n")[0], 40)
