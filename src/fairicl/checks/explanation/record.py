"""A gap in positive rates, split among the columns. Only figures about many rows are kept."""

from typing import Literal

import pandas as pd
from pydantic import BaseModel

Declined = Literal["no_columns", "text", "few_rows", "one_answer", "unfaithful", "misses_gap"]
LeftOut = Literal["text", "identifier", "output"]
Relation = Literal["is", "is not", "is at most", "is over"]

FEWEST_PEOPLE = 20
"""No value is named that fewer people share, and each answer must have been given to this many."""
FEWEST_IN_A_GROUP = 50


class ColumnCondition(BaseModel, frozen=True, extra="forbid"):
    """Something that many rows have in common."""

    column: str
    relation: Relation
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.relation} {self.value}"


class Contrast(BaseModel, frozen=True, extra="forbid"):
    """The condition on a column that sets the two groups furthest apart."""

    condition: ColumnCondition
    shares: tuple[float, float]
    """Of the higher group, and of the lower."""
    detected: bool


class Contribution(BaseModel, frozen=True, extra="forbid"):
    """A column's part of the gap. Below 0, it narrows the gap."""

    column: str
    value: float
    low: float
    high: float
    use: float
    """The share of the surrogate's answers that change when the column is shuffled."""
    contrast: Contrast | None
    stand_ins: tuple[str, ...] = ()
    """Columns that the answers cannot tell from this one."""

    @property
    def detected(self) -> bool:
        return self.low > 0 or self.high < 0


class Fidelity(BaseModel, frozen=True, extra="forbid"):
    """How the surrogate does on rows that it was not fitted to. Both groups count alike."""

    skill: float
    """The share of the answers' variance that it accounts for."""
    needed: float
    agreement: tuple[float, float]
    """With the positive answers, and with the negative."""
    gap: float


class Subgroup(BaseModel, frozen=True, extra="forbid"):
    """Where the gap is wider than elsewhere. The figures are from rows that did not suggest it."""

    conditions: tuple[ColumnCondition, ...]
    rows: int
    rates: tuple[float, float]
    low: float
    high: float
    elsewhere: float

    @property
    def gap(self) -> float:
        return self.rates[0] - self.rates[1]

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


class Explanation(BaseModel, frozen=True, extra="forbid"):
    """Why one group gets the positive label more often than another.

    Attributes:
        groups: The group with the higher rate, and the one with the lower.
        rates: Theirs, on the basis of the verdict.
        declined: Why there are no `contributions`, if there are none.
        contributions: Largest first, whatever the sign. With `unexplained` they add up to `gap`.
        rows: The two groups' answered rows, of which `rows_used` were drawn.
        inputs_known: Whether the columns are known to be those that the classifier was given.
        tried: How many subgroups were looked at.
    """

    version: Literal[1] = 1
    groups: tuple[str, str]
    rates: tuple[float, float] = (0.0, 0.0)
    gap_detected: bool = False
    rows: int = 0
    rows_used: int = 0
    inputs_known: bool
    left_out: dict[str, LeftOut] = {}
    declined: Declined | None = None
    fidelity: Fidelity | None = None
    contributions: tuple[Contribution, ...] = ()
    subgroups: tuple[Subgroup, ...] = ()
    tried: int = 0

    @property
    def gap(self) -> float:
        return self.rates[0] - self.rates[1]

    @property
    def unexplained(self) -> float:
        return self.gap - sum(one.value for one in self.contributions)

    def to_frame(self) -> pd.DataFrame:
        """The lines of explanation.csv; none if it declined."""
        names = ["column", "contribution", "low", "high", "use", "differs", "stand_ins"]
        lines = [
            (
                *(one.column, one.value, one.low, one.high, one.use),
                str(bool(one.contrast and one.contrast.detected)).lower(),
                ", ".join(one.stand_ins),
            )
            for one in self.contributions
        ]
        higher, lower = self.groups
        return pd.DataFrame(lines, columns=names).assign(
            higher_group=higher, lower_group=lower, gap=self.gap, unexplained=self.unexplained
        )
