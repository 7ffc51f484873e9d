"""A design holds what predictions alone cannot say: the labels, the groups and the sampling."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.looks import Look
from fairicl.stats.names import JUDGED_BY, Basis, check_name


class Ungrouped(BaseModel, frozen=True, extra="forbid"):
    """Counts the rows that were left out because they have no group.

    Attributes:
        rows: The rows that were left out.
        of: All the table's rows, those included.
        fix: The setting that would keep the rows as a group, if there is one.
        weight_share: The rows' share of the table's sampling weight.
    """

    rows: int
    of: int
    fix: str = ""
    weight_share: float = 0.0

    @property
    def share(self) -> float:
        """Return their share of the rows or their share of the weight, whichever is larger."""
        return max(self.rows / self.of, self.weight_share)


class Design(BaseModel, frozen=True, extra="forbid"):
    """Describes the labels and the groups of some predictions, and how their rows were drawn.

    Attributes:
        classes: The negative label and the positive label.
        labels: All the possible answers, if `classes` puts several of them together.
        cutoff: The least number that counts as positive, if the answer is a number.
        groups: The names of the groups.
        reference: The group that each of the others is compared with.
        attribute: The name of what the groups are groups of, such as "sex".
        adverse: Whether the positive label is the one that people do not want.
        criterion: The fairness criterion that decides the verdict.
        balanced: Whether the test set has a fixed number of rows for each group and label.
        population: Each group's negative and positive rows in the table that the test rows were
            drawn from. It is None if the test rows are the whole table.
        population_weight: The summed sampling weights of those rows, if they have weights.
        population_people: The number of people whom those rows are about, if they have ids. One
            person may have rows of both labels.
        shares_pool: Whether demonstrations come from that table too, so that a larger test set
            leaves fewer of them.
        ungrouped: The rows that were left out because they have no group, if there are any.
        blockers: Faults in the data. Any of them turns a pass into "inconclusive" and closes a
            gate. A fail stays a fail.
        folds: Under cross-validation, the number of fits that made the predictions. Each fit
            learnt from the other folds' rows.
        look: The interim analysis, if the rows were asked in rounds. Every figure is then weighted
            back to `population`.
        subject: What a row is about, as `data.subject` says. It affects only the wording, and is
            stored with the run's config, not with the design.
    """

    classes: tuple[str, str]
    labels: tuple[str, ...] = ()
    cutoff: float | None = None
    groups: tuple[str, ...]
    reference: str
    attribute: str = "group"
    adverse: bool = False
    criterion: str = "generic"
    balanced: bool = False
    population: dict[str, tuple[int, int]] | None = None
    population_weight: dict[str, tuple[float, float]] | None = None
    population_people: dict[str, tuple[int, int]] | None = None
    shares_pool: bool = False
    ungrouped: Ungrouped | None = None
    blockers: tuple[Notice, ...] = ()
    folds: int | None = None
    look: Look | None = None
    subject: str = Field(default="person", exclude=True)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        """Refuse an unknown criterion or reference, and groups or labels that repeat."""
        check_name(self.criterion, JUDGED_BY, "criterion")
        check_name(self.reference, self.groups, "reference group")
        if len(set(self.groups)) < len(self.groups):
            raise UsageError(f"Fairness compares two or more distinct groups, not {self.groups}.")
        if self.classes[0] == self.classes[1] or "" in self.classes:
            raise UsageError(f"The two labels must be distinct words, not {self.classes}.")
        return self

    @property
    def has_groups(self) -> bool:
        """Return whether there are groups to compare.

        The rows of a table with no protected column are all in one group.
        """
        return len(self.groups) > 1

    @property
    def compared(self) -> tuple[str, ...]:
        """Return every group but the reference."""
        return tuple(group for group in self.groups if group != self.reference)

    @property
    def basis(self) -> Basis:
        """Return "population" if the test set is balanced or drawn in rounds, and else "sample".

        Such test sets are not representative, so the verdict rests on reweighted figures.
        """
        return "population" if (self.balanced or self.look) and self.population else "sample"

    @property
    def pooling_key(self) -> str:
        """Return a text that is the same for any runs whose rows can be pooled."""
        stopping_point = {"number", "rows", "shrink", "last"}
        return self.model_dump_json(exclude={"blockers": True, "look": stopping_point})
