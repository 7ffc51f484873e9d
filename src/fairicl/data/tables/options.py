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
    """The character between cells, or its name: `comma`, `semicolon`, `tab`, `pipe` or `space`. If
    it is not set, it is worked out from the file."""
    encoding: str | None = None
    """The file's encoding, as the name of a Python codec such as `cp1250`, `gbk` or `shift_jis`. If
    it is not set, the file is read as Unicode or else as Windows-1252."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, which decides whether `1,234` is a fraction or over a thousand. It is
    needed only if the file does not show which is meant."""
    header_row: NonNegativeInt | None = None
    """The line that names the columns, counted from 1. Use 0 if no line does. If it is not set, it
    is worked out from the file."""
    sheet: str | int | None = None
    """The sheet of a workbook to read, by its name or by its number from 1."""
    missing: tuple[str, ...] = ()
    """Further spellings of a missing value, besides the usual ones such as `NA` and `?`."""
    not_missing: tuple[str, ...] = ()
    """Usual spellings of a missing value that are real values in this table, such as `NA` for
    Namibia."""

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
