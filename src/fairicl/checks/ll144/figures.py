"""Holds the figures of a bias audit under New York City's Local Law 144, which has no pass line.

These models are stored in ll144.json, so their field names are part of its format.
"""

import math
from datetime import date
from functools import cached_property

from pydantic import BaseModel

INTERSECTION = "intersection"
"""The name of the table that is split by both columns."""
SMALL_PERCENT = 2
"""A category with less than this share of the audit's rows may be left out of the ratios."""
FEW_PEOPLE = 30


class Category(BaseModel, frozen=True, extra="forbid"):
    """Holds the counts of one category, such as "Female" or "Female & Asian".

    Attributes:
        group: The category's name.
        count: Its rows that have a decision or a score.
        selected: Those of them that were selected, or that are beyond the median score.
        people: The people in those rows, who are fewer if ids show that people repeat.
        undecided: Its rows that have no decision or score, and are in no other count.
        eeo1: Whether it is a category of the EEO-1 report. No other may set the highest rate.
    """

    group: str
    count: int
    selected: int
    people: int
    undecided: int = 0
    eeo1: bool = True

    @property
    def rate(self) -> float:
        """Return the share of its rows that were selected, or NaN if it has none."""
        return self.selected / self.count if self.count else math.nan

    @property
    def has_few_people(self) -> bool:
        """Return whether it is so small that chance alone moves its ratio far."""
        return self.people < FEW_PEOPLE


class ImpactTable(BaseModel, frozen=True, extra="forbid"):
    """Holds the categories of one column, or of both together, and gives their impact ratios.

    Attributes:
        name: The column's name, or `INTERSECTION`.
        categories: The known categories.
        unknown: Everyone whom this table cannot place. They have no ratio, and set no highest rate.
        exclude_small: Whether categories under `SMALL_PERCENT` are left out of the ratios.
        sample: All the rows that the audit counts, unknown ones included. Format 1 lacks it.
    """

    name: str
    categories: tuple[Category, ...]
    unknown: Category
    exclude_small: bool = False
    sample: int | None = None

    @cached_property
    def known_rows(self) -> int:
        """Return the number of counted rows whose category is known."""
        return sum(category.count for category in self.categories)

    @property
    def all_rows(self) -> int:
        """Return the number of counted rows, whether or not their category is known."""
        return self.known_rows + self.unknown.count

    @property
    def base(self) -> int:
        """Return the rows that a small category is measured against. Format 1 took known ones."""
        return self.known_rows if self.sample is None else self.sample

    def excludes(self, category: Category) -> bool:
        """Return whether a category is left out of the ratios for being small."""
        return self.exclude_small and 100 * category.count < SMALL_PERCENT * self.base

    @cached_property
    def included(self) -> tuple[Category, ...]:
        """Return the categories that get an impact ratio."""
        return tuple(category for category in self.categories if not self.excludes(category))

    @cached_property
    def eligible(self) -> tuple[Category, ...]:
        """Return the categories that may set the highest rate, and whose rate is above 0."""
        return tuple(category for category in self.included if category.eeo1 and category.selected)

    @cached_property
    def highest(self) -> Category | None:
        """Return the eligible category with the highest rate, and of several such the largest."""
        return max(
            self.eligible, key=lambda category: (category.rate, category.count), default=None
        )

    def ratio(self, category: Category) -> float:
        """Return a category's rate over the highest rate, or NaN if it gets no impact ratio."""
        if self.highest is None or self.excludes(category):
            return math.nan
        return category.rate / self.highest.rate


class BiasAudit(BaseModel, frozen=True, extra="forbid"):
    """Holds an audit's three tables, and the facts that the law wants published with them.

    Attributes:
        tables: The tables by the first column, by the second, and by both.
        scoring: Whether the rates are shares beyond the median score, and not selection rates.
        adverse: Whether the positive decision, or a high score, is what people do not want.
        source: Where the data came from, in the user's words.
        first_used: When the tool was first used, which the law calls its distribution date.
    """

    tables: tuple[ImpactTable, ...]
    scoring: bool
    adverse: bool = False
    source: str = ""
    first_used: date | None = None

    @property
    def column_tables(self) -> tuple[ImpactTable, ...]:
        """Return the two tables that are each split by one column."""
        return self.tables[:2]

    @property
    def rate_name(self) -> str:
        """Return the law's word for the kind of rate: "Scoring" or "Selection"."""
        return "Scoring" if self.scoring else "Selection"
