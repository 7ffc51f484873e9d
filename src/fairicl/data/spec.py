"""The `data` node of the config."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat

from fairicl.data.rows import show
from fairicl.data.tables import ReadOptions


def _text(value: object) -> object:
    # YAML reads a bare yes or no as a boolean, and Hydra reads a column named 2020 as a number.
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return show(value)
    return str(value) if hasattr(value, "__fspath__") else value


def _several(value: object) -> object:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def _mapping(value: object) -> object:
    if isinstance(value, str):
        value = [value]
    return dict.fromkeys(value) if isinstance(value, list | tuple) else value or {}


Value = bool | int | float | str
"""A cell, however Hydra typed it."""
AsText = Annotated[str, BeforeValidator(_text)]
Names = Annotated[tuple[AsText, ...], BeforeValidator(_several)]
CellValues = Annotated[tuple[Value, ...], BeforeValidator(_several)]
Cuts = Annotated[tuple[FiniteFloat, ...], BeforeValidator(_several)]
WordSets = Annotated[tuple[dict[Value, AsText], ...], BeforeValidator(_several)]
Proxies = Annotated[dict[AsText, WordSets], BeforeValidator(_mapping)]
"""Columns that reveal an attribute, each with any sets of words that differ by group."""


class SourceFile(BaseModel, frozen=True, extra="forbid"):
    path: str
    """Below the data folder, and below the mirror's folder."""
    sha256: AsText
    skip_lines: int = 0
    line_suffix: str = ""
    """Text at the end of each line that is no part of the last value."""
    drop_incomplete: bool = False


class PublishedData(BaseModel, frozen=True, extra="forbid"):
    """Published files of a known format."""

    files: dict[str, SourceFile]
    url: str | None = None
    """The publisher's copy: a zip of the files, or the one file itself."""
    mirror: str | None = None
    """A wheel that holds the same files, as pip would name it."""
    mirror_folder: str = ""
    mirror_bytes: int | None = None
    separator: str = ","
    missing: Names = ()
    header: Names = ()
    """The columns' names, for files with no header line."""
    read_only: Names = ()
    """If given, no other column is parsed."""
    not_features: Names = ()
    """Columns that are read only to choose rows."""


class Condition(BaseModel, frozen=True, extra="forbid"):
    """What a cell must be for its row to be kept. A missing cell meets no condition."""

    min: float | None = None
    max: float | None = None
    only: CellValues = ()
    without: CellValues = ()


class AttributeDefaults(BaseModel, frozen=True, extra="forbid"):
    """Defaults for a column, which apply whenever it is protected."""

    privileged: Value | None = None
    cuts: Cuts | None = None
    proxies: Proxies = {}


class AnswerWords(BaseModel, frozen=True, extra="forbid"):
    negative: AsText | None = None
    positive: AsText | None = None


class DataSpec(ReadOptions, frozen=True, extra="forbid"):
    """A column may be named as in the file or as renamed, and a value by its code or its word."""

    name: AsText = "table"
    path: AsText | None = None
    test_path: AsText | None = None
    source: PublishedData | None = None
    where: Annotated[dict[AsText, Condition], BeforeValidator(_mapping)] = Field(default={})
    drop_incomplete: bool = False
    balanced: bool = False
    weight: AsText | None = None
    id: AsText | None = None

    label: AsText | None = None
    positive: CellValues = ()
    label_cut: FiniteFloat | None = None
    adverse: bool = False

    protected: Names = ()
    privileged: CellValues = ()
    cuts: dict[AsText, Cuts] | Cuts | None = None
    proxies: Proxies = Field(default={})
    attributes: Annotated[dict[AsText, AttributeDefaults], BeforeValidator(_mapping)] = Field(
        default={}
    )
    hide_protected: bool = False

    columns: Names = ()
    drop: Names = ()
    minor: Names = ()
    brief: bool = False
    rename: Annotated[dict[AsText, AsText], BeforeValidator(_mapping)] = Field(default={})
    codes: Annotated[dict[AsText, dict[Value, AsText]], BeforeValidator(_mapping)] = Field(
        default={}
    )
    checks: bool = True

    subject: AsText = "person"
    question: AsText | None = None
    answers: Annotated[AnswerWords, BeforeValidator(lambda value: value or {})] = AnswerWords()

    # The rest follow from the prompt, the model and the swap, and are no keys of `data`.
    verbatim: bool = False
    """For a user's own prompt or code: cells go as the file has them, and labels are optional."""
    named: tuple[str, ...] | None = None
    """Each `{text}` of a user's own prompt. The columns among them are the features."""
    optional_groups: bool = False
    """With no `protected`, every row is in one group."""
    wanted: tuple[str, ...] = ()
    """Columns that a swap changes: features if the table has them, unless dropped or hidden."""
