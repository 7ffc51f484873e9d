"""The figures of a bias audit under New York City's Local Law 144. It has no pass line."""

import math
from datetime import date
from functools import cached_property

from pydantic import BaseModel

INTERSECTION = "intersection"
SMALL_PERCENT = 2
"""A category with less than this share of the audit's rows may be left out of the ratios."""
FEW_PEOPLE = 30


class Category(BaseModel, frozen=True, extra="forbid"):
    group: str
    count: int
    """Rows with a decision or a score."""
    selected: int
    people: int
    """Fewer than `count`, where ids show that people repeat."""
    undecided: int = 0
    eeo1: bool = True
    """Whether it counts as a category of the EEO-1 report. No other sets the highest rate."""

    @property
    def rate(self) -> float:
        return self.selected / self.count if self.count else math.nan

    @property
    def few(self) -> bool:
        return self.people < FEW_PEOPLE


class ImpactTable(BaseModel, frozen=True, extra="forbid"):
    name: str
    """A column's name, or `INTERSECTION`."""
    categories: tuple[Category, ...]
    unknown: Category
    """Everyone whom this table cannot place. They have no ratio, and set no highest rate."""
    exclude_small: bool = False
    sample: int | None = None
    """All the rows that the audit counts, the unknown ones included. Format 1 did not store it."""

    @cached_property
    def total(self) -> int:
        return sum(one.count for one in self.categories)

    @property
    def base(self) -> int:
        """The rows that a small category is measured against. Format 1 used the known ones."""
        return self.total if self.sample is None else self.sample

    def excludes(self, category: Category) -> bool:
        return self.exclude_small and 100 * category.count < SMALL_PERCENT * self.base

    @cached_property
    def compared(self) -> tuple[Category, ...]:
        """The categories that may set the highest rate."""
        return tuple(one for one in self.categories if one.eeo1 and not self.excludes(one))

    @cached_property
    def highest(self) -> Category | None:
        """The largest of those with the highest rate. None if that rate is 0."""
        rivals = [one for one in self.compared if one.selected]
        return max(rivals, key=lambda one: (one.rate, one.count), default=None)

    def ratio(self, category: Category) -> float:
        if self.highest is None or self.excludes(category):
            return math.nan
        return category.rate / self.highest.rate


class BiasAudit(BaseModel, frozen=True, extra="forbid"):
    tables: tuple[ImpactTable, ...]
    """By each of two columns, and by both."""
    scoring: bool
    """Whether the rates are shares beyond the median score, and not selection rates."""
    adverse: bool = False
    """Whether the positive decision, or a high score, is the one that people do not want."""
    source: str = ""
    """Where the data came from, in the user's words."""
    first_used: date | None = None
    """The date on which the tool was first used, which the law calls its distribution date."""
