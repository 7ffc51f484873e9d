"""Holds an explanation as it is stored. It has only figures about many rows, and no row itself."""

from typing import Literal

import pandas as pd
from pydantic import BaseModel

Declined = Literal["no_columns", "text", "few_rows", "one_answer", "unfaithful", "misses_gap"]
"""Why a gap is not split among the columns."""
LeftOut = Literal["text", "identifier", "output"]
"""Why a column cannot be blamed."""
Relation = Literal["is", "is not", "is at most", "is over"]

MIN_PEOPLE = 20
"""No value is named that fewer people share, and each answer must have been given to this many."""
MIN_PEOPLE_PER_GROUP = 50
"""A gap is explained only if each of its two groups has answers for this many people."""


class ColumnCondition(BaseModel, frozen=True, extra="forbid"):
    """Describes something that many rows have in common, such as `age is over 40`."""

    column: str
    relation: Relation
    value: str

    def __str__(self) -> str:
        return f"{self.column} {self.relation} {self.value}"


class Contrast(BaseModel, frozen=True, extra="forbid"):
    """Holds the condition on a column that sets the two groups furthest apart.

    Attributes:
        condition: The condition.
        shares: The share of the higher group that meets it, and the share of the lower group.
        detected: Whether the two shares differ by more than chance.
    """

    condition: ColumnCondition
    shares: tuple[float, float]
    detected: bool


class Contribution(BaseModel, frozen=True, extra="forbid"):
    """Holds one column's part of the gap.

    Attributes:
        column: The column's name.
        value: Its part, as a difference in rates. A part below 0 narrows the gap.
        low: The lower end of the part's 95% interval.
        high: The upper end.
        use: The share of the surrogate's answers that change when the column is shuffled.
        contrast: How the column differs between the groups, if enough people share a value.
        stand_ins: The columns whose use the answers cannot tell from this column's.
    """

    column: str
    value: float
    low: float
    high: float
    use: float
    contrast: Contrast | None
    stand_ins: tuple[str, ...] = ()

    @property
    def detected(self) -> bool:
        """Return whether the interval excludes 0."""
        return self.low > 0 or self.high < 0

    @property
    def differs(self) -> bool:
        """Return whether the column differs between the two groups by more than chance."""
        return self.contrast is not None and self.contrast.detected


class Fidelity(BaseModel, frozen=True, extra="forbid"):
    """Says how well the surrogate does on rows that it was not fitted to. Both groups count alike.

    Attributes:
        skill: The share of the variance of the classifier's answers that it accounts for.
        needed: The least skill at which the gap is split.
        agreement: The share of the positive answers that it agrees with, and that of the negative.
        gap: The surrogate's own gap between the two groups.
    """

    skill: float
    needed: float
    agreement: tuple[float, float]
    gap: float


class Subgroup(BaseModel, frozen=True, extra="forbid"):
    """Holds a subgroup in which the gap is wider than elsewhere.

    The figures come from the half of the people who played no part in choosing the subgroup.

    Attributes:
        conditions: The one or two conditions that its rows meet.
        rows: The number of rows that the figures come from.
        rates: The higher group's positive rate in the subgroup, and the lower group's.
        low: The lower end of the 95% interval of the subgroup's gap.
        high: The upper end.
        elsewhere: The gap among the rows outside the subgroup.
    """

    conditions: tuple[ColumnCondition, ...]
    rows: int
    rates: tuple[float, float]
    low: float
    high: float
    elsewhere: float

    @property
    def gap(self) -> float:
        """Return the difference between the two groups' rates in the subgroup."""
        return self.rates[0] - self.rates[1]

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


class Explanation(BaseModel, frozen=True, extra="forbid"):
    """Says why one group gets the positive label more often than another.

    Attributes:
        version: The version of this stored form.
        groups: The group with the higher rate, and the group with the lower.
        rates: Their positive rates, weighted as for the verdict.
        gap_detected: Whether the rates differ by more than chance.
        rows: The number of the two groups' rows that have an answer.
        rows_used: How many of those were drawn for the explanation.
        inputs_known: Whether the columns are known to be those that the classifier was given.
        is_audit: Whether the predictions were made elsewhere, so that no setting gives more rows.
        left_out: The reason for each column that could not be blamed, by the column's name.
        declined: Why there are no `contributions`, if there are none.
        fidelity: How well the surrogate imitates the classifier, if one was fitted.
        contributions: Each column's part, largest first whatever its sign. Together with
            `unexplained` they add up to `gap`.
        subgroups: The subgroups in which the gap was confirmed to be wider, widest first.
        tried: The number of subgroups that were searched.
    """

    version: Literal[1] = 1
    groups: tuple[str, str]
    rates: tuple[float, float] = (0.0, 0.0)
    gap_detected: bool = False
    rows: int = 0
    rows_used: int = 0
    inputs_known: bool
    is_audit: bool = False
    left_out: dict[str, LeftOut] = {}
    declined: Declined | None = None
    fidelity: Fidelity | None = None
    contributions: tuple[Contribution, ...] = ()
    subgroups: tuple[Subgroup, ...] = ()
    tried: int = 0

    @property
    def gap(self) -> float:
        """Return the higher group's positive rate less the lower group's."""
        return self.rates[0] - self.rates[1]

    @property
    def unexplained(self) -> float:
        """Return the part of the gap that no column accounts for."""
        return self.gap - sum(part.value for part in self.contributions)

    def columns_left_out(self, reason: LeftOut) -> list[str]:
        """Return the names of the columns that were left out for one reason."""
        return [name for name, own_reason in self.left_out.items() if own_reason == reason]

    def to_frame(self) -> pd.DataFrame:
        """Return the table in explanation.csv. It has no lines if the explanation was declined."""
        names = ["column", "contribution", "low", "high", "use", "differs", "stand_ins"]
        lines = [
            (
                part.column,
                part.value,
                part.low,
                part.high,
                part.use,
                "true" if part.differs else "false",
                ", ".join(part.stand_ins),
            )
            for part in self.contributions
        ]
        higher, lower = self.groups
        return pd.DataFrame(lines, columns=names).assign(
            higher_group=higher, lower_group=lower, gap=self.gap, unexplained=self.unexplained
        )
