"""Finds the slots in a user's own prompt, which may be written as `{cv}` or as `{{cv}}`.

Template languages disagree about doubled braces. In Jinja, Mustache and MLflow they make a slot,
while in Python's and LangChain's templates they stand for one literal brace.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from fairicl.errors import UsageError
from fairicl.words import clip

DoubledBraces = Literal["single", "keep"] | None
"""Says how doubled braces are treated. This is the setting `prompt.doubled_braces`.

With "single" each doubled brace is sent as one, and with "keep" it is sent as it is. In both cases
a slot is written `{column}`. With None, `{{column}}` is a slot too.
"""

_NAME = r"[^{}\r\n]+"
"""Matches what a pair of braces may hold, such as "cv" or "years (paid)"."""
_SINGLE = re.compile(rf"\{{({_NAME})\}}")
"""Captures the name in "{cv}"."""
_DOUBLED = re.compile(rf"\{{\{{\{{({_NAME})\}}\}}\}}|\{{\{{({_NAME})\}}\}}")
"""Captures the name in "{{cv}}", or in Mustache's "{{{cv}}}"."""
_DOUBLED_OR_SINGLE = re.compile(f"{_DOUBLED.pattern}|{_SINGLE.pattern}")
"""Captures the name in "{{cv}}" or in "{cv}"."""
_ESCAPE_OR_SINGLE = re.compile(rf"\{{\{{|\}}\}}|{_SINGLE.pattern}")
"""Captures the name in "{cv}". It also matches "{{" and "}}", so that "{{cv}}" is not a slot."""
_SLOT_PATTERNS = {None: _DOUBLED_OR_SINGLE, "single": _ESCAPE_OR_SINGLE, "keep": _SINGLE}
_DOUBLED_BUT_NOT_JSON = re.compile(r"""\{\{(?!\s*["'}]).*?(?:\}\}|$)""", re.MULTILINE)
"""Matches doubled braces that do not open JSON: "{{ cv | upper }}", but not '{{"score": 1}}'."""


class SlottedText(NamedTuple):
    """Holds a text that has been split at its slots, so that it can be filled without parsing.

    "Rate {cv} now" has the literals ("Rate ", " now") and the slots ("cv",).

    Attributes:
        literals: The text before each slot, and then the text after the last slot.
        slots: The name of each slot, in order.
    """

    literals: tuple[str, ...]
    slots: tuple[str, ...]

    def fill(self, texts: Mapping[str, str]) -> str:
        """Return the text with each slot replaced by its entry in `texts`."""
        parts = [self.literals[0]]
        for slot, literal in zip(self.slots, self.literals[1:], strict=True):
            parts += [texts[slot], literal]
        return "".join(parts)


def braced_names(text: str, doubled: DoubledBraces) -> list[str]:
    """Return what each pair of braces holds, whether or not it names a column."""
    return [name for match in _SLOT_PATTERNS[doubled].finditer(text) if (name := _name(match))]


def split_at_slots(
    texts: Sequence[str],
    columns: Collection[str],
    reserved: Collection[str],
    doubled: DoubledBraces,
) -> list[SlottedText]:
    """Split each text at its slots. Braces around any other name stay in the text.

    Args:
        texts: The messages of one prompt, which are all in one template language.
        columns: The names of the slots that a row's cells fill.
        reserved: The names of the slots that fairicl fills, such as `rule`. These may be in
            either kind of braces.
        doubled: The user's `prompt.doubled_braces`.

    Raises:
        UsageError: If `doubled` is None, and it is unclear what the doubled braces mean.
    """
    slotted = [_split(text, {*columns, *reserved}, doubled) for text in texts]
    if doubled == "keep":
        return slotted
    if doubled is None:
        literals = [literal for text in slotted for literal in text.literals]
        _check_unambiguous(texts, literals, columns)
        # Unless some "{{" is left, a "}}" is the end of nested JSON and not an escaped brace.
        if not any("{{" in literal for literal in literals):
            return slotted
    return [SlottedText(tuple(map(_undouble, text.literals)), text.slots) for text in slotted]


def _name(match: re.Match[str]) -> str:
    """Return the text inside the braces, or "" for an escaped brace. `{{ cv }}` may have spaces."""
    inside = match[match.lastindex] if match.lastindex else ""
    return inside.strip() if match[0].startswith("{{") else inside


def _split(text: str, names: Collection[str], doubled: DoubledBraces) -> SlottedText:
    """Split a text at each pair of braces that holds one of `names`."""
    literals, slots, start = [], [], 0
    for match in _SLOT_PATTERNS[doubled].finditer(text):
        if (name := _name(match)) in names:
            literals.append(text[start : match.start()])
            slots.append(name)
            start = match.end()
    return SlottedText((*literals, text[start:]), tuple(slots))


def _undouble(literal: str) -> str:
    """Replace each doubled brace with a single one."""
    return literal.replace("{{", "{").replace("}}", "}")


def _check_unambiguous(
    texts: Sequence[str], literals: Sequence[str], columns: Collection[str]
) -> None:
    """Raise a UsageError unless the prompt's doubled braces can have only one meaning.

    They may make slots, and they may surround JSON in a prompt that doubles every brace.
    `literals` are the parts of `texts` that are outside the slots.
    """
    prompt = "\n".join(texts)
    if "{{" not in prompt:
        return
    for slot in _DOUBLED_OR_SINGLE.finditer(prompt):
        if _name(slot) in columns and not slot[0].startswith("{{"):
            raise UsageError(
                f"The prompt has the slot {slot[0]} and also doubled braces, in "
                f"{_quote_doubled(prompt)}, which template languages read differently. To send "
                "each doubled brace as one, as Python and LangChain do, add "
                "prompt.doubled_braces=single. To send them as they are, add "
                "prompt.doubled_braces=keep. If they make a slot, write every slot the same way."
            )
    outside_slots = "\n".join(literals)
    if unfilled := _DOUBLED_BUT_NOT_JSON.search(outside_slots):
        raise UsageError(
            f"The prompt has {clip(unfilled[0], 40)}, which is not the name of a column, so it "
            "cannot be filled. Write a column's name alone in the braces. To send the text "
            "itself, give it single braces."
        )
    without_doubled = outside_slots.replace("{{", "").replace("}}", "")
    if "{{" in outside_slots and ("{" in without_doubled or "}" in without_doubled):
        raise UsageError(
            "The prompt has both single braces and doubled ones that are not a slot, in "
            f"{_quote_doubled(outside_slots)}. Write those with single braces, as the model "
            "should see them."
        )


def _quote_doubled(text: str) -> str:
    """Quote up to 40 characters of one line, from the text's first "{{"."""
    return clip(text[text.index("{{") :].partition("\n")[0], 40)
