"""Schedules the interim analyses of a run that may stop early, and shares out the error rate.

An interim analysis, or *look*, is one assessment of all the answers so far. A look's share of the
error rate depends on its rows alone and never on the cap, so a higher cap continues the same
sequence of looks. docs/statistics.md has the method.
"""

import math
from functools import lru_cache
from itertools import count
from typing import Self

from pydantic import BaseModel, Field

SIZES = (100, 125, 150, 200, 250, 300, 400, 500, 600, 800)
"""The rows at each scheduled look. The schedule goes on with ten times these sizes, and so on."""
BATCH_SIZES = (150, 500)
"""The sizes that are kept for batch jobs, each of which may take a day. The first look is 500."""
FIRST_ROWS_PER_GROUP = 50
"""The rows that each group adds to the first look."""
PATIENCE = 1000
"""After this many rows, an undefined ratio or a fault in the answers is taken to be lasting."""

_MIN_SHRINK = 12.0
"""Every look but the last spends at most the error rate divided by this."""
_PEAK_GROWTH = 7.0
"""The error rate is spent fastest at this many times the rows of the first look."""
_UNSCHEDULED_SHRINK = 4.0
"""A look between the scheduled ones spends this many times less, so any number of them is safe."""
_COMPARISON_EXPONENT = 1.15
"""Makes Bonferroni's correction stricter, as looks' errors overlap less further into the tails."""


class Look(BaseModel, frozen=True, extra="forbid"):
    """Describes one interim analysis, whose rows were drawn by stratum and not in proportion.

    Attributes:
        number: The number of its round, from 1.
        rows: The rows that have been asked about so far.
        shrink: The error rate of 5% is divided by this, so that all the looks together stay
            within 5%.
        by_label: Whether there is a stratum for each group and label, or only for each group.
        last: Whether no cap could add a look, because the data has no more rows that would help.
    """

    number: int = Field(ge=1)
    rows: int
    shrink: float = Field(ge=1)
    by_label: bool = True
    last: bool = False

    @classmethod
    def at(cls, number: int, rows: int, first: int, *, by_label: bool, last: bool = False) -> Self:
        """Return the look at this many rows, in a run whose first scheduled look has `first`."""
        lateness = math.sqrt(rows / (_PEAK_GROWTH * first))
        shrink = _MIN_SHRINK * (lateness + 1 / lateness) / 2
        is_scheduled = rows >= first and next_size(rows - 1) == rows
        if not is_scheduled:
            shrink *= _UNSCHEDULED_SHRINK
        if last:
            # The last look takes the share of all the looks that will now never be made.
            shrink = min(shrink, math.pi / 2 / math.atan(1 / lateness))
        return cls(number=number, rows=rows, shrink=round(shrink, 4), by_label=by_label, last=last)


def family(comparisons: float, look: Look | None) -> float:
    """Return the size of a family of tests, which the error rate of each test is divided by.

    It allows for the number of comparisons and, if there is a look, for the run's other looks.
    """
    if look is None:
        return comparisons
    return look.shrink * math.pow(comparisons, _COMPARISON_EXPONENT)


@lru_cache
def next_size(rows: int, *, batch: bool = False) -> int:
    """Return the size of the first scheduled look that has more than this many rows."""
    sizes = BATCH_SIZES if batch else SIZES
    exceeded = max(rows, BATCH_SIZES[0] if batch else 0)
    schedule = (size * int(10**power) for power in count() for size in sizes)
    return next(size for size in schedule if size > exceeded)
