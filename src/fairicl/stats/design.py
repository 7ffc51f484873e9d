"""What the predictions alone cannot say: the labels' order, the groups and the sampling design."""

from typing import Self

from pydantic import BaseModel, model_validator

from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.looks import Look
from fairicl.stats.names import JUDGED_BY, Basis, check_name


class Ungrouped(BaseModel, frozen=True, extra="forbid"):
    """Rows that were left out for having no group."""

    rows: int
    of: int
    """All the table's rows, these included."""
    fix: str = ""
    """The setting that would keep them as a group, if there is one."""
    weight_share: float = 0.0

    @property
    def share(self) -> float:
        """Of the rows or of their weight: the larger."""
        return max(self.rows / self.of, self.weight_share)


class Design(BaseModel, frozen=True, extra="forbid"):
    classes: tuple[str, str]
    """The negative and the positive label."""
    labels: tuple[str, ...] = ()
    """All the answers, where `classes` puts several together."""
    cutoff: float | None = None
    """Where the answer is a number: the least that is positive."""
    groups: tuple[str, ...]
    reference: str
    attribute: str = "group"
    adverse: bool = False
    """Whether the positive label is the one that people do not want."""
    criterion: str = "generic"
    balanced: bool = False
    """Whether the design fixed the size of each group x label cell."""
    population: dict[str, tuple[int, int]] | None = None
    """Each group's negative and positive rows in the test rows' table. None: these are all."""
    population_weight: dict[str, tuple[float, float]] | None = None
    """The sampling weights of those rows, summed, if they have any."""
    population_people: dict[str, tuple[int, int]] | None = None
    """The people whom those rows are about, if they have ids. One may have rows of both labels."""
    shares_pool: bool = False
    """Whether demonstrations come from that table too, so that a larger test set leaves fewer."""
    ungrouped: Ungrouped | None = None
    blockers: tuple[Notice, ...] = ()
    """Any of these turns a pass into inconclusive, and closes a gate. A fail stays a fail."""
    folds: int | None = None
    """Under cross-validation: how many fits made the predictions, each from the others' rows."""
    look: Look | None = None
    """Set if rows were asked in rounds. Every figure is then weighted back to `population`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_name(self.criterion, JUDGED_BY, "criterion")
        check_name(self.reference, self.groups, "reference group")
        if len(set(self.groups)) < len(self.groups):
            raise UsageError(f"Fairness compares two or more distinct groups, not {self.groups}.")
        if self.classes[0] == self.classes[1] or "" in self.classes:
            raise UsageError(f"The two labels must be distinct words, not {self.classes}.")
        return self

    @property
    def has_groups(self) -> bool:
        """Not so for a swap on a table with no protected column: its rows are one group."""
        return len(self.groups) > 1

    @property
    def compared(self) -> tuple[str, ...]:
        return tuple(group for group in self.groups if group != self.reference)

    @property
    def basis(self) -> Basis:
        """Nobody deploys on a balanced test set, or one drawn where the doubt was."""
        return "population" if (self.balanced or self.look) and self.population else "sample"

    @property
    def pooling_key(self) -> str:
        """Equal for runs that can be pooled."""
        when = {"number", "rows", "shrink", "last"}
        return self.model_dump_json(exclude={"blockers": True, "look": when})
