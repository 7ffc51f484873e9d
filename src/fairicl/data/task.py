"""What is to be predicted, and for whom."""

from typing import Literal

from pydantic import BaseModel


class Spelling(BaseModel, frozen=True, extra="forbid"):
    """How a table writes one of the task's words."""

    word: str
    cell: str
    value: str
    """What a user's function gets, as JSON."""


class Column(BaseModel, frozen=True, extra="forbid"):
    """How a column of a file becomes a column of the task."""

    name: str
    source: str
    """Its name in the file."""
    numeric: bool
    words: tuple[tuple[str, str], ...] = ()
    """Each value as the file spells it, and as the task shows it."""
    replaced: tuple[str, ...] = ()
    """In a verbatim task, the words that are shown in place of the cell, such as masks."""
    spellings: tuple[Spelling, ...] = ()
    """In a verbatim task, for the words that a twin may be given."""


class ProxyWords(BaseModel, frozen=True, extra="forbid"):
    """Values of another column that say the same thing of different groups: Mr and Ms."""

    column: str
    words: tuple[str, ...]
    """One for each of the attribute's levels."""
    also: tuple[str, ...] = ()
    """Words of the set whose own level has no rows."""


class Attribute(BaseModel, frozen=True, extra="forbid"):
    """One protected column. A group is a level of each protected column."""

    column: str
    levels: tuple[str, ...]
    cuts: tuple[float, ...] = ()
    """Upper ends of the bands, each inside its band."""
    typical: tuple[float, ...] = ()
    """For a numeric column, the number that a twin is given for each level."""
    swaps: tuple[ProxyWords, ...] = ()


class Constant(BaseModel, frozen=True, extra="forbid"):
    """A withheld column that a user's own prompt or function still expects."""

    name: str
    place: int
    """Among the columns that it expects."""
    value: str
    """What a function gets for every row, as JSON."""


class Task(BaseModel, frozen=True, extra="forbid"):
    name: str
    subject: str = "person"
    """What one row describes, as a singular noun."""
    question: str
    """What to predict, worded to follow "Predict": "whether the loan is approved"."""
    features: tuple[str, ...]
    """The columns that prompts and retrieval see, in order."""
    numeric: tuple[str, ...] = ()
    label: str
    """The column of true labels, or "" if there is none."""
    classes: tuple[str, str]
    """The negative and the positive label, in the data's own words."""
    answers: tuple[str, str]
    """The same two, as a prompt words them."""
    labels: tuple[str, ...] = ()
    """The true labels' own words, where there are more than two."""
    positives: tuple[str, ...] = ()
    """The words of `data.positive`, where `classes` may not show them."""
    verbatim: bool = False
    """Whether the classifier is the user's own, which gets cells as they were written."""
    adverse: bool = False
    """Whether the positive label is the one that people do not want."""
    attribute: str
    """The protected attribute in words: "gender", "race and gender"."""
    groups: tuple[str, ...]
    reference: str

    # The recipe for twins and for new rows. Tuples throughout keep a task hashable.
    columns: tuple[Column, ...] = ()
    """The features, and the protected columns even where they are hidden."""
    protected: tuple[Attribute, ...] = ()
    members: tuple[tuple[int, ...], ...] = ()
    """For each group, its level of each protected column."""
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    decimal: Literal["point", "comma"] | None = None
    constants: tuple[Constant, ...] = ()

    def recipe(self) -> "Task":
        """This task, with a plain recipe if it was built without one."""
        if self.protected or self.members:
            return self
        names = dict.fromkeys((*self.features, self.attribute))
        return self.model_copy(
            update={
                "columns": tuple(
                    Column(name=name, source=name, numeric=name in self.numeric) for name in names
                ),
                "protected": (Attribute(column=self.attribute, levels=self.groups),),
                "members": tuple((level,) for level in range(len(self.groups))),
            }
        )
