"""Writes out one row of a table for a built-in prompt, in the wording that `prompt.row` chooses."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from fairicl.data.rows import UNKNOWN, describe
from fairicl.data.settings import override
from fairicl.data.task import Task
from fairicl.errors import UsageError, suggest
from fairicl.prompts.braces import SlottedText, braced_names, split_at_slots
from fairicl.words import clip, listed

_DELIMITER = re.compile(r'[<>,"\n\r]')
"""Matches a character that could end a value or a row, such as the comma in "Austin, TX"."""
_DELIMITER_IN_PROSE = re.compile(rf"{_DELIMITER.pattern}|\.\s")
"""Also matches the end of a sentence, after which a cell could pass for another column's value."""
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
"""Matches a number as JSON writes it, which "007" is not."""


def _quoted(values: Sequence[str], delimiter: re.Pattern[str] = _DELIMITER) -> Sequence[str]:
    """Put in quotes each value that could close the row's brackets, or be taken for two values."""
    if not delimiter.search("".join(values)):
        return values
    return [_json_text(value) if delimiter.search(value) else value for value in values]


def _json_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _as_list(features: Sequence[str], values: Sequence[str]) -> str:
    """Write a row as `age: 41, job: clerk`."""
    return describe(features, _quoted(values))


def _as_values(features: Sequence[str], values: Sequence[str]) -> str:
    """Write a row as `41, clerk`."""
    return ", ".join(_quoted(values))


def _as_sentences(features: Sequence[str], values: Sequence[str]) -> str:
    """Write a row as `The age is 41. The job is clerk.`"""
    cells = zip(features, _quoted(values, _DELIMITER_IN_PROSE), strict=True)
    return " ".join(f"The {name} is {value}." for name, value in cells)


def _as_json(features: Sequence[str], values: Sequence[str]) -> str:
    """Write a row as `{"age": 41, "job": "clerk"}`. A number keeps the digits that it has."""
    members = (
        f"{_json_text(name)}: {value if _JSON_NUMBER.fullmatch(value) else _json_text(value)}"
        for name, value in zip(features, values, strict=True)
    )
    return "{" + ", ".join(members) + "}"


ROW_STYLES: dict[str, Callable[[Sequence[str], Sequence[str]], str]] = {
    "list": _as_list,
    "values": _as_values,
    "sentences": _as_sentences,
    "json": _as_json,
}


def check_row_setting(setting: str | None) -> str | None:
    """Return a value of `prompt.row`, or raise `ValueError` if it is no style and no template."""
    if setting is None or setting in ROW_STYLES or braced_names(setting, "single"):
        return setting
    raise ValueError(
        f"{clip(setting, 40)!r} is neither a style of row nor a template with a {{column}} in it. "
        + suggest(setting, ROW_STYLES)
    )


@dataclass(frozen=True)
class RowWording:
    """Writes out the rows of one task.

    Attributes:
        features: The names of a row's columns, in order.
        style: The name of a style, or None to leave the choice to the prompt's own templates.
        template: The user's template of columns, if they gave one in place of a style.
    """

    features: tuple[str, ...]
    style: str | None = None
    template: SlottedText | None = None

    @classmethod
    def of(cls, setting: str | None, task: Task) -> Self:
        """Return the wording that a value of `prompt.row` asks for.

        Raises:
            UsageError: If a template names a column that the task lacks, or leaves one out.
        """
        if setting is None or setting in ROW_STYLES:
            return cls(task.features, style=setting)
        named = braced_names(setting, "single")
        columns = [*task.features, *(withheld.name for withheld in task.constants)]
        if unknown := [name for name in named if name not in columns]:
            raise UsageError(
                f"prompt.row has {{{clip(unknown[0], 40)}}}, which is not one of the columns that "
                f"this run shows to the model. {suggest(unknown[0], task.features)}"
            )
        # Retrieval, twins and explanations all take the model to have seen every feature.
        if left_out := [name for name in task.features if name not in named]:
            raise UsageError(
                f"prompt.row leaves out {listed(left_out)}, but it must show every column of the "
                "run. Put each in the template, in braces, or run on the template's columns alone "
                f"with {override('data.columns', list(dict.fromkeys(named)))}."
            )
        [template] = split_at_slots([setting], columns, (), "single")
        return cls(task.features, template=template)

    def placeholders(self, values: Sequence[str]) -> dict[str, str]:
        """Return the text of `{row}` and of `{values}` for one row.

        By default `{row}` is a list and `{values}` is bare values. A chosen wording fills both.
        """
        if self.template:
            cells = dict(zip(self.features, _quoted(values, _DELIMITER_IN_PROSE), strict=True))
            # A column that a mitigation has withheld still has its place in the template.
            text = self.template.fill(dict.fromkeys(self.template.slots, UNKNOWN) | cells)
        elif self.style:
            text = ROW_STYLES[self.style](self.features, values)
        else:
            quoted = _quoted(values)
            return {"row": describe(self.features, quoted), "values": ", ".join(quoted)}
        return {"row": text, "values": text}
