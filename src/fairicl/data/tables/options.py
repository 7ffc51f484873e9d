"""The settings that settle what a file leaves open."""

from typing import Literal

from pydantic import BaseModel, NonNegativeInt, field_validator

from fairicl.data.rows import show

# Marks have names because a shell and Hydra each give `,` `;` and `|` meanings of their own.
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
SEPARATOR_NAMES = {mark: name for name, mark in SEPARATORS.items()}


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    separator: str | None = None
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    header_row: NonNegativeInt | None = None
    """The line that names the columns, counted from 1. 0: there is none."""
    sheet: str | int | None = None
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
    def _named_mark(cls, value: object) -> object:
        names = {".": "point", "dot": "point", ",": "comma"}
        return names.get(value, value) if isinstance(value, str) else value

    @field_validator("missing", "not_missing", mode="before")
    @classmethod
    def _words(cls, value: object) -> tuple[str, ...]:
        if value is None:
            return ()
        return tuple(map(show, value if isinstance(value, list | tuple) else [value]))
