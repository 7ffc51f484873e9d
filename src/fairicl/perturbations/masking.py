"""Gives production code the masking that a run tested, as a function and as a LangChain step.

This module imports neither pandas nor LangChain, so that it adds little to a service's start-up.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, overload

from fairicl.data.missing_words import ALWAYS_MISSING
from fairicl.errors import UsageError
from fairicl.perturbations.redact import redact
from fairicl.perturbations.row_references import person_in_row

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

_TEXT_HEADER = "the text"
"""A lone text is masked as the cell of a row under this header, which no rule treats specially."""


@overload
def mask(
    text_or_row: str, name: str | None = ..., *, column: str = ..., require_name: bool = ...
) -> str: ...
@overload
def mask(
    text_or_row: Mapping[str, Any],
    name: str | None = ...,
    *,
    column: str = ...,
    require_name: bool = ...,
) -> dict[str, Any]: ...
def mask(
    text_or_row: str | Mapping[str, Any],
    name: str | None = None,
    *,
    column: str = "name",
    require_name: bool = True,
) -> str | dict[str, Any]:
    """Mask a person's name, title, pronouns, stated sex, e-mail addresses and links.

    The result is the text that the model gets under `mitigation=redact`, or under a
    `mitigation=search` that chose masking. The rules are for English.

    Parameters
    ----------
    text_or_row : str or dict
        A text, or a row as a dict of columns. Every text in a row is masked, and its other values
        are returned as they are. The row itself is not changed.
    name : str, optional
        The person's name. Give it for a text, or for a row that has no column with the name.
    column : str, default "name"
        The row's column that holds the person's name.
    require_name : bool, default True
        Raise an error if there is no name, since a name that is not given cannot be found in the
        text. With False, everything but the name is then masked, as a run masks such a row.

    Returns
    -------
    str or dict
        The masked text, or a masked copy of the row.

    Raises
    ------
    UsageError
        If a name is required and there is none, or if the row and `name` both give one.

    Examples
    --------
    >>> fairicl.mask("Ms Reed led her team. Write to ann@example.com.", name="Ann Reed")
    '[title] [name] led [pronoun] team. Write to [email].'
    >>> fairicl.mask({"name": "Ann Reed", "cv": "Ann knows SQL.", "years": 4})
    {'name': '[name]', 'cv': '[name] knows SQL.', 'years': 4}
    """
    if not isinstance(text_or_row, str | Mapping):
        raise UsageError(
            f"fairicl.mask takes a text or a row as a dict, and not {type(text_or_row).__name__}."
        )
    row = {_TEXT_HEADER: text_or_row} if isinstance(text_or_row, str) else dict(text_or_row)
    cells = {key: value for key, value in row.items() if isinstance(key, str) and _is_text(value)}
    header = _header_of(row, column)
    if isinstance(name, str) and _is_text(name) and cells.setdefault(header, name) != name:
        raise UsageError(
            f"The row's column {header!r} and name= give different names. Leave out name=."
        )
    if require_name and person_in_row(cells, header) is None:
        raise UsageError(
            f"{_why_no_name(text_or_row, header)} To mask everything but the name, pass "
            "require_name=False."
        )
    masked = redact(cells, header)
    for key, value in row.items():
        if key in masked and _is_text(value):
            row[key] = masked[key]
    return masked.get(_TEXT_HEADER, text_or_row) if isinstance(text_or_row, str) else row


def masking(
    column: str = "name", *, require_name: bool = True
) -> "Runnable[dict[str, Any], dict[str, Any]]":
    """Return a LangChain step that masks a row, to go in front of a prompt template.

    Parameters
    ----------
    column : str, default "name"
        The row's column that holds the person's name.
    require_name : bool, default True
        Raise a `UsageError` for a row that has no name, as `fairicl.mask` does.

    Returns
    -------
    Runnable
        From a row, as a dict, to the row as `fairicl.mask` gives it.

    Examples
    --------
    >>> from langchain_core.prompts import PromptTemplate
    >>> chain = fairicl.masking(column="name") | PromptTemplate.from_template("Rate: {cv}")
    >>> chain.invoke({"name": "Ann Reed", "cv": "Ann knows SQL."}).to_string()
    'Rate: [name] knows SQL.'
    """
    from langchain_core.runnables import RunnableLambda

    def mask_row(row: dict[str, Any]) -> dict[str, Any]:
        return mask(row, column=column, require_name=require_name)

    return RunnableLambda(mask_row, name="masking")


def _is_text(value: object) -> bool:
    """Return whether a value is a text, and not one that a run reads as missing, such as "N/A"."""
    return isinstance(value, str) and value.strip().lower() not in ("", *ALWAYS_MISSING)


def _header_of(row: Mapping[str, Any], column: str) -> str:
    """Return the row's key for a column, which may differ in case and spacing, as in a run."""
    words = column.casefold().split()
    alike = (key for key in row if isinstance(key, str) and key.casefold().split() == words)
    return column if column in row else next(alike, column)


def _why_no_name(text_or_row: str | Mapping[str, Any], header: str) -> str:
    """Say why no name was found, and how to give one. No cell is quoted, as errors are logged."""
    if isinstance(text_or_row, str):
        return (
            'A text needs its person\'s name. Give it, as in fairicl.mask(text, name="Ann Reed").'
        )
    if header in text_or_row:
        return f"The row has no name in its column {header!r}. Fill it in."
    return f"The row has no column {header!r}. Set column= to the one with the person's name."
