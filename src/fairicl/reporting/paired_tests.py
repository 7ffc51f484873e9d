"""Words the paired tests of two runs, as table cells and as the notes under a table."""

import math
from collections.abc import Iterable, Iterator

from fairicl.checks.formats import NOTHING, change_in_points, p_value, signed
from fairicl.checks.sheets import Cell
from fairicl.results.paired import Comparison
from fairicl.results.result import Result
from fairicl.stats.design import Design
from fairicl.stats.names import Basis

TEST_COLUMNS = ("Change", "p", "Accuracy, points")
"""The names of the columns that `paired_cells` fills, after its first."""


def accuracy_change(test: Comparison) -> Cell:
    """Return a cell with the change in accuracy and its interval, in percentage points."""
    return change_in_points(test.accuracy_change, test.accuracy_low, test.accuracy_high)


def paired_cells(
    test: Comparison | None, before: Result | None, after: Result | None, basis: Basis = "sample"
) -> list[Cell]:
    """Return cells for the figures before and after, their change, its p-value and the accuracy."""
    if test is None or before is None or after is None:
        return [Cell(NOTHING)] * (1 + len(TEST_COLUMNS))
    figures = []
    for name in test.metrics:
        old, new = before.finding_for(name), after.finding_for(name)
        title = after.measures[name].short_title + test.scope
        if test.figures:
            figures.append(f"{title} {' → '.join(test.figures)}")
        elif new:
            old_figure = old.tested_figure(name, basis) if old else NOTHING
            figures.append(f"{title} {old_figure} → {new.tested_figure(name, basis)}")
    interval = f"{signed(test.low)} to {signed(test.high)}" if test.tested else ""
    return [
        Cell("\n".join(figures) or NOTHING),
        Cell(signed(test.change), interval),
        Cell(p_value(test.p_adjusted)),
        accuracy_change(test),
    ]


def paired_notes(tests: Iterable[tuple[Comparison, Design]]) -> Iterator[str]:
    """Yield how runs that could stop early were paired, and what an undetected change needs."""
    tested = [(test, design) for test, design in tests if test.tested]
    if any(test.look for test, _ in tested):
        note = "Runs that could stop early are paired on the rows that both reached"
        if any(test.unpaired for test, _ in tested):
            note += ", and a row that only one run reached counts toward that run's own ratios"
        yield f"{note}. The tests allow for stopping early, and are weighted to the population."
    if undetected := [pair for pair in tested if pair[0].outcome == "no detectable change"]:
        test, design = min(undetected, key=lambda pair: pair[0].rows_needed or math.inf)
        yield f"A change that was not detected may still exist. {_rows_to_detect(test, design)}"


def _rows_to_detect(test: Comparison, design: Design) -> str:
    """Say how many paired rows could detect a change as large as the one that was observed."""
    rows = test.rows_needed
    if rows is None:
        return (
            "The observed change is too small to detect, but more rows would narrow its interval."
        )
    words = f"About {rows:,} paired rows would be needed to detect the largest observed change."
    if design.population:
        table_rows = sum(map(sum, design.population.values()))
        if rows > table_rows:
            words += f" The table has only {table_rows:,}."
    return words
