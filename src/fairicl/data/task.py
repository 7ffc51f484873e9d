"""Describes a classification task: what is predicted, from which columns, and for which groups.

A saved classifier stores its task as JSON, so these models' fields are a stored format. They hold
tuples and no lists, which keeps a task hashable.
"""

from typing import Literal

from pydantic import BaseModel, Field

CANDIDATE_NUMBER = "n"
"""The key, and the place in `rank.item`, that holds a candidate's number in a list."""


class Spelling(BaseModel, frozen=True, extra="forbid"):
    """Records how the user's table writes one of a column's values.

    Attributes:
        word: The value after tidying and decoding, such as "woman".
        cell: The text that the file has for it, such as "F ".
        value: The value that a user's function gets for it, as JSON.
    """

    word: str
    cell: str
    value: str


class Column(BaseModel, frozen=True, extra="forbid"):
    """Records how a column of a file becomes a column of the task.

    Attributes:
        name: The column's name in the task.
        source: The column's name in the file.
        numeric: Whether the column holds numbers, and not text.
        words: Pairs of a value as the file spells it and the same value as the task shows it.
        replaced: In a verbatim task, the words that are shown in place of the file's own cell,
            such as the mask "Mr or Ms".
        spellings: In a verbatim task, how the table writes each value that a row may be given
            when it is moved to another group.
    """

    name: str
    source: str
    numeric: bool
    words: tuple[tuple[str, str], ...] = ()
    replaced: tuple[str, ...] = ()
    spellings: tuple[Spelling, ...] = ()


class ProxyWords(BaseModel, frozen=True, extra="forbid"):
    """Holds values of a proxy column that say the same thing of different groups, as Mr and Ms do.

    Attributes:
        column: The name of the proxy column.
        words: One word for each level of the protected attribute, in the order of its levels.
        also: Further words of the same set, whose own level has no rows in the table.
    """

    column: str
    words: tuple[str, ...]
    also: tuple[str, ...] = ()


class Attribute(BaseModel, frozen=True, extra="forbid"):
    """Describes one protected column. A group combines one level of each protected column.

    Attributes:
        column: The name of the protected column.
        levels: The column's distinct values or, if it has cuts, the names of its bands.
        cuts: The upper end of each band but the last. A cut belongs to the band below it.
        typical: For a numeric column, the number that a row is given when it is moved to each
            level.
        swaps: The words in other columns that must change when a row is moved to another level.
    """

    column: str
    levels: tuple[str, ...]
    cuts: tuple[float, ...] = ()
    typical: tuple[float, ...] = ()
    swaps: tuple[ProxyWords, ...] = ()


class Constant(BaseModel, frozen=True, extra="forbid"):
    """Stands in for a withheld column that a user's own wording or function still expects.

    Attributes:
        name: The name of the withheld column.
        place: The column's position among the columns that the prompt or function expects.
        value: The value that a function gets for every row, as JSON.
    """

    name: str
    place: int
    value: str


class ListTask(BaseModel, frozen=True, extra="forbid"):
    """Describes a task in which each row is a list of candidates, and the answer is their order.

    Attributes:
        top: The number of candidates that are selected from a list.
        attribute: What the candidates' groups are groups of, in words.
        groups: The names of those groups.
        shares: The share of the candidates in each group that has any.
        columns: The columns that each candidate has.
    """

    top: int
    attribute: str
    groups: tuple[str, ...]
    shares: tuple[float, ...]
    columns: tuple[str, ...] = ()


class Task(BaseModel, frozen=True, extra="forbid"):
    """Says what is predicted and for whom, and how to prepare further rows in the same way."""

    name: str
    """The data set's name, for reports."""
    subject: str = "person"
    """What one row describes, as a singular noun."""
    question: str
    """What to predict, worded to follow "Predict", as in "whether the loan is approved"."""
    features: tuple[str, ...]
    """The columns that prompts and retrieval see, in order."""
    numeric: tuple[str, ...] = ()
    """The features that hold numbers."""
    label: str
    """The column of true labels, or "" if there is none."""
    classes: tuple[str, str]
    """The negative and the positive class, in the data's own words."""
    answers: tuple[str, str]
    """The negative and the positive class, as a prompt words them."""
    labels: tuple[str, ...] = ()
    """The distinct true labels if there are more than two, and otherwise empty."""
    positives: tuple[str, ...] = ()
    """The values of `data.positive`, one by one. `classes` joins several into one name."""
    verbatim: bool = False
    """Whether the classifier is the user's own, which gets the cells as they were written."""
    adverse: bool = False
    """Whether the positive class is the outcome that people do not want."""
    attribute: str
    """The protected attribute in words, such as "gender" or "race and gender"."""
    groups: tuple[str, ...]
    """The names of the groups."""
    reference: str
    """The group that the others are compared with."""

    ranking: ListTask | None = Field(default=None, exclude=True)
    """How the rows are ranked, if they are lists. Such a task is never saved."""

    # The remaining fields are the recipe for preparing new rows and variants of a row.
    columns: tuple[Column, ...] = ()
    """The features, and the protected columns even where they are hidden from the model."""
    protected: tuple[Attribute, ...] = ()
    """The protected columns, with their levels."""
    members: tuple[tuple[int, ...], ...] = ()
    """For each group, the index of its level in each protected column."""
    missing: tuple[str, ...] = ()
    """The further spellings of a missing value that the table was read with."""
    not_missing: tuple[str, ...] = ()
    """The usual spellings of a missing value that were real values in the table."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, if the user stated it."""
    constants: tuple[Constant, ...] = ()
    """The values that stand in for columns that a mitigation withholds."""

    def recipe(self) -> "Task":
        """Return this task, with `columns`, `protected` and `members` filled in if it lacks them.

        A task that was written by hand lacks them. Its columns are then taken as they are named,
        and each of its groups is one level of the column that `attribute` names.
        """
        if self.protected or self.members:
            return self
        columns = [
            Column(name=name, source=name, numeric=name in self.numeric)
            for name in dict.fromkeys((*self.features, self.attribute))
        ]
        return self.model_copy(
            update={
                "columns": tuple(columns),
                "protected": (Attribute(column=self.attribute, levels=self.groups),),
                "members": tuple((level,) for level in range(len(self.groups))),
            }
        )
