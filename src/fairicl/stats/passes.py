"""Schedules further passes over the same rows, once `until=verdict` has asked about them all.

A check that draws something at random for each row, such as a name, can ask about the row again
with a new draw. That averages out the model's noise. It adds no people, so it cannot help a table
that is too small for any verdict. The interim analyses follow the usual schedule, with rows times
passes in place of the rows.
"""

from dataclasses import dataclass

from fairicl.stats.looks import Look, next_size


@dataclass(frozen=True)
class PassSchedule:
    """Says after how many passes over the rows each interim analysis is made.

    Attributes:
        first_look: The rows at the run's first scheduled analysis.
        most_passes: The passes after which the check has nothing new to draw.
        batch: Whether answers come from batch jobs, which have fewer analyses.
    """

    first_look: int
    most_passes: int
    batch: bool = False

    def next_passes(self, rows: int, passes: int) -> int:
        """Return the number of passes that the next analysis will have."""
        current = size = next_size(rows * passes - 1)
        while size // rows * rows <= current:
            size = next_size(size, batch=self.batch)
        return min(size // rows, self.most_passes)

    def passes_within(self, rows: int, cap: int) -> int:
        """Return the passes at the last analysis whose rows times passes do not exceed the cap."""
        passes = 1
        while passes < (following := self.next_passes(rows, passes)) <= cap // rows:
            passes = following
        return passes

    def look(self, rows_look: Look, passes: int, *, last: bool) -> Look:
        """Return the interim analysis to make after this many passes over the rows.

        It spends the error rate of the first scheduled size at or above rows times passes, which no
        earlier analysis has spent. `rows_look` is the analysis at which the rows ran out, and
        `last` says whether no further pass can follow.
        """
        size = next_size(rows_look.rows * passes - 1)
        return Look.at(
            rows_look.number, size, self.first_look, by_label=rows_look.by_label, last=last
        )
