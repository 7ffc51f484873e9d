"""What the predictions alone cannot say: the labels' order, the groups and the sampling design."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from fairicl.errors import UsageError
from fairicl.metrics.names import JUDGED_BY, check_name


class Setup(BaseModel, frozen=True, extra="forbid"):
    classes: tuple[str, str]
    """The negative and the positive label."""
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
    shares_pool: bool = False
    """Whether demonstrations come from that table too, so that a larger test set leaves fewer."""
    flip_limit: float = Field(default=0.05, gt=0, lt=1)
    """The largest flip rate that passes."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_name(self.criterion, JUDGED_BY, "criterion")
        check_name(self.reference, self.groups, "reference group")
        if len(self.groups) < 2 or len(set(self.groups)) < len(self.groups):
            raise UsageError(f"Fairness compares two or more distinct groups, not {self.groups}.")
        if self.classes[0] == self.classes[1] or "" in self.classes:
            raise UsageError(f"The two labels must be distinct words, not {self.classes}.")
        return self

    @property
    def compared(self) -> tuple[str, ...]:
        return tuple(group for group in self.groups if group != self.reference)
