"""Defines the `data` node of the config, which says where a table is and what its columns mean."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat

from fairicl.data.rows import show
from fairicl.data.tables import ReadOptions


def _as_text(value: object) -> object:
    """Turn a boolean, a number or a path back into the text that the user typed.

    YAML reads a bare yes or no as a boolean, and Hydra reads a column named 2020 as a number.
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return show(value)
    return str(value) if hasattr(value, "__fspath__") else value


def _as_sequence(value: object) -> object:
    """Accept null for an empty list, and a single value for a list of one."""
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def _as_mapping(value: object) -> object:
    """Accept null for an empty mapping, and a name or a list of names for keys with no values."""
    if isinstance(value, str):
        value = [value]
    if isinstance(value, list | tuple):
        return dict.fromkeys(value)
    return value or {}


Value = bool | int | float | str
"""A value of a table's cell as the config gives it, in whichever type Hydra chose."""
AsText = Annotated[str, BeforeValidator(_as_text)]
"""A text field that also accepts a boolean, a number or a path."""
Names = Annotated[tuple[AsText, ...], BeforeValidator(_as_sequence)]
"""A field that accepts a list of texts, one text, or null."""
CellValues = Annotated[tuple[Value, ...], BeforeValidator(_as_sequence)]
"""A field that accepts a list of cell values, one value, or null."""
Cuts = Annotated[tuple[FiniteFloat, ...], BeforeValidator(_as_sequence)]
"""The points at which a numeric protected column is cut into bands."""
WordSets = Annotated[tuple[dict[Value, AsText], ...], BeforeValidator(_as_sequence)]
"""Sets of words that differ by group. One such set is `{Male: Mr, Female: Ms}`."""
Proxies = Annotated[dict[AsText, WordSets], BeforeValidator(_as_mapping)]
"""The columns that reveal a protected attribute, each with its sets of words, if it has any."""


class SourceFile(BaseModel, frozen=True, extra="forbid"):
    """Describes one file of a published data set.

    Attributes:
        path: The file's path, relative both to the data folder and to the mirror's folder.
        sha256: The checksum that the file must have.
        skip_lines: The number of lines to skip at the start of the file.
        line_suffix: Text at the end of each line that is not part of the last value.
        drop_incomplete: Whether to drop this file's rows that have a missing value.
    """

    path: str
    sha256: AsText
    skip_lines: int = 0
    line_suffix: str = ""
    drop_incomplete: bool = False


class PublishedData(BaseModel, frozen=True, extra="forbid"):
    """Describes where a published data set's files are, and the format that they have.

    Attributes:
        files: The files, by a name of the config's choosing. Their rows are joined in this order.
        url: The address of the publisher's copy, which is a zip of the files or the only file.
        mirror: A wheel that holds the same files, as pip would name it.
        mirror_folder: The folder within that wheel that holds the files.
        mirror_bytes: The size of that wheel.
        separator: The character between the values of a line.
        missing: The spellings of a missing value, besides an empty cell.
        header: The names of the columns, for files with no header line.
        read_only: If this is given, only these columns are parsed.
        not_features: Columns that are read only to filter rows, and are never shown to a model.
    """

    files: dict[str, SourceFile]
    url: str | None = None
    mirror: str | None = None
    mirror_folder: str = ""
    mirror_bytes: int | None = None
    separator: str = ","
    missing: Names = ()
    header: Names = ()
    read_only: Names = ()
    not_features: Names = ()


class Condition(BaseModel, frozen=True, extra="forbid"):
    """Says what a cell must hold for its row to be kept. A missing cell meets no condition.

    Attributes:
        min: The least number that is kept.
        max: The greatest number that is kept.
        only: If this is given, only rows with one of these values are kept.
        without: Rows with one of these values are dropped.
    """

    min: float | None = None
    max: float | None = None
    only: CellValues = ()
    without: CellValues = ()


class AttributeDefaults(BaseModel, frozen=True, extra="forbid"):
    """Holds the settings that apply to a column whenever it is chosen as the protected one."""

    privileged: Value | None = None
    cuts: Cuts | None = None
    proxies: Proxies = {}


class AnswerWords(BaseModel, frozen=True, extra="forbid"):
    """Holds the two answers that a built-in prompt offers in place of the labels' own words."""

    negative: AsText | None = None
    positive: AsText | None = None


class DataSpec(ReadOptions, frozen=True, extra="forbid"):
    """Holds the `data.*` settings, each of which docs/reference.md describes.

    A setting may name a column by its name in the file or by its name after `rename`. It may name
    a value by its code in the file or by its word in `codes`.
    """

    # Which rows are read, and what each row counts for.
    name: AsText = "table"
    path: AsText | None = None
    test_path: AsText | None = None
    source: PublishedData | None = None
    where: Annotated[dict[AsText, Condition], BeforeValidator(_as_mapping)] = Field(default={})
    drop_incomplete: bool = False
    balanced: bool = False
    weight: AsText | None = None
    id: AsText | None = None

    # The true labels.
    label: AsText | None = None
    positive: CellValues = ()
    label_cut: FiniteFloat | None = None
    adverse: bool = False

    # The groups.
    protected: Names = ()
    privileged: CellValues = ()
    cuts: dict[AsText, Cuts] | Cuts | None = None
    proxies: Proxies = Field(default={})
    attributes: Annotated[dict[AsText, AttributeDefaults], BeforeValidator(_as_mapping)] = Field(
        default={}
    )
    hide_protected: bool = False

    # The features.
    columns: Names = ()
    drop: Names = ()
    minor: Names = ()
    brief: bool = False
    rename: Annotated[dict[AsText, AsText], BeforeValidator(_as_mapping)] = Field(default={})
    codes: Annotated[dict[AsText, dict[Value, AsText]], BeforeValidator(_as_mapping)] = Field(
        default={}
    )
    checks: bool = True

    # The wording of a built-in prompt.
    subject: AsText = "person"
    question: AsText | None = None
    answers: Annotated[AnswerWords, BeforeValidator(lambda value: value or {})] = AnswerWords()

    # The remaining fields are not config keys. They are derived from the rest of the run's config.
    verbatim: bool = False
    """Whether the classifier is the user's own prompt or code. Such a classifier gets the cells as
    the file has them, and true labels are optional."""
    named: tuple[str, ...] | None = None
    """The text in each pair of braces of a user's own prompt. Those that name a column choose the
    features."""
    optional_groups: bool = False
    """Whether `protected` may be empty, in which case every row is in one group."""
    wanted: tuple[str, ...] = ()
    """Columns that a check or a mitigation rewrites. They become features if the table has them,
    unless they are dropped or hidden."""
