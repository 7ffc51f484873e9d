"""Defines the settings that say how to read a file, where the file does not show it."""

from typing import Literal

from pydantic import BaseModel, NonNegativeInt, field_validator

from fairicl.data.rows import show

# Marks have names because a shell and Hydra each give `,` `;` and `|` meanings of their own.
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
SEPARATOR_NAMES = {mark: name for name, mark in SEPARATORS.items()}


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    """Says how to read a table. A setting that is None is worked out from the file."""

    separator: str | None = None
    """The character between cells. It may be given by its name in `SEPARATORS`."""
    encoding: str | None = None
    """A Python codec. Without one, a file is read as Unicode or as Windows-1252."""
    decimal: Literal["point", "comma"] | None = None
    header_row: NonNegativeInt | None = None
    """The line that names the columns, counted from 1, or 0 if no line does."""
    sheet: str | int | None = None
    """A workbook's sheet, by its name or by its number from 1."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value."""
    not_missing: tuple[str, ...] = ()
    """Usual spellings of a missing value that are real values in this table."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        mark = {**SEPARATORS, "\\t": "\t", "spaces": " "}.get(value.lower(), value)
        if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
            raise ValueError(f"give one character, or one of: {', '.join(SEPARATORS)}")
        return mark

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("give an encoding such as utf-8, utf-16 or cp1252") from None
        return value

    @field_validator("decimal", mode="before")
    @classmethod
    def _decimal_mark_by_name(cls, value: object) -> object:
        names = {".": "point", "dot": "point", ",": "comma"}
        return names.get(value, value) if isinstance(value, str) else value

    @field_validator("missing", "not_missing", mode="before")
    @classmethod
    def _as_texts(cls, value: object) -> tuple[str, ...]:
        if value is None:
            return ()
        return tuple(map(show, value if isinstance(value, list | tuple) else [value]))
