"""When a run that may stop early looks at its answers, and the error rate that each look spends.

A look's share of the error rate depends on its rows alone, never on the cap, so a higher cap
continues the same sequence. docs/statistics.md has the method.
"""

import math
from functools import lru_cache
from itertools import count
from typing import Self

from pydantic import BaseModel, Field

SIZES = (100, 125, 150, 200, 250, 300, 400, 500, 600, 800)
"""Rows at each look, and then ten times as many, and so on."""
BATCH_SIZES = (150, 500)
"""Some of the same looks, for batch jobs that may each take a day."""
FIRST_ROWS_PER_GROUP = 50
"""What each group adds to the first look."""

PATIENCE = 1000
"""The rows after which an undefined ratio, or a doubt about the answers, is taken to be lasting."""

LEAST_SHRINK = 12.0
PEAK = 7.0
"""The error rate is spent fastest at this many times the first look's rows."""
CUT_SHORT = 4.0
"""A look between the scheduled ones spends this much less, so that any number of them is safe."""
MANY = 1.15
"""Further into the tails, the errors of successive looks overlap less than Bonferroni needs."""


class Look(BaseModel, frozen=True, extra="forbid"):
    """One look of a sequential design, whose rows were drawn by stratum and not in proportion."""

    number: int = Field(ge=1)
    rows: int
    shrink: float = Field(ge=1)
    """The error rate of 5% is divided by this, so that all the looks together stay within it."""
    by_label: bool = True
    """Whether the strata are the cells of group and label, and not just the groups."""
    last: bool = False
    """Whether no cap could add a look, as the data has no more rows that would help."""

    @classmethod
    def at(cls, number: int, rows: int, first: int, *, by_label: bool, last: bool = False) -> Self:
        """`first` is the size of the first scheduled look."""
        late = math.sqrt(rows / (PEAK * first))
        shrink = LEAST_SHRINK * (late + 1 / late) / 2
        if rows < first or next_size(rows - 1) != rows:
            shrink *= CUT_SHORT
        if last:
            # It takes the share of all the looks that will now never be made.
            shrink = min(shrink, math.pi / 2 / math.atan(1 / late))
        return cls(number=number, rows=rows, shrink=round(shrink, 4), by_label=by_label, last=last)


def family(comparisons: float, look: Look | None) -> float:
    """What the error rate is divided by, for one of several comparisons at this look."""
    return comparisons if look is None else look.shrink * math.pow(comparisons, MANY)


@lru_cache
def next_size(rows: int, *, batch: bool = False) -> int:
    """The size of the first scheduled look that has more than these rows."""
    sizes = BATCH_SIZES if batch else SIZES
    every = (size * int(10**power) for power in count() for size in sizes)
    return next(size for size in every if size > max(rows, 150 * batch))
