"""Dates give the same periods however they are spelled, or a message if they are ambiguous."""

import pandas as pd
import pytest

from fairicl.data.periods import as_periods
from fairicl.errors import UsageError


def periods(cells):
    found = as_periods(pd.Series(cells, dtype="category", name="when"), "--by")
    return found and (found[0].tolist(), found[1])


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%d/%m/%Y"),
        *("%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%d %B %Y", "%b %d, %Y"),
        "%m/%d/%Y %H:%M",
    ],
)
def test_any_usual_spelling_gives_the_same_months(spelling):
    dates = pd.date_range("2025-11-03 09:30", "2026-06-20", freq="5D")
    assert periods(dates.strftime(spelling)) == (dates.strftime("%Y-%m").tolist(), "month")


@pytest.mark.parametrize(
    ("start", "end", "step", "kind", "first"),
    [
        ("2026-03-04", "2026-03-10", "D", "day", "2026-03-04"),
        ("2026-03-04", "2026-03-31", "D", "week", "2026-03-02"),
        ("2026-03-01", "2026-04-01", "MS", "month", "2026-03"),
        ("2020-01-01", "2026-03-01", "MS", "quarter", "2020Q1"),
        ("2000-01-01", "2026-03-01", "MS", "year", "2000"),
    ],
)
def test_the_period_suits_the_span(start, end, step, kind, first):
    names, found = periods(pd.date_range(start, end, freq=step).strftime("%Y-%m-%d"))
    assert (found, names[0]) == (kind, first)
    assert names == sorted(names)


@pytest.mark.parametrize(
    "cells",
    [["card", "loan"], ["May", "June"], ["1001-01", "1002-03"], ["1-2", "3-4"], ["A1", "B2"]],
)
def test_other_words_are_no_dates(cells):
    assert periods(cells) is None


@pytest.mark.parametrize(
    ("cells", "named"),
    [(["03/04/2026", "05/04/2026"], "03/04/2026"), (["2026-03-01", "2026-04-01", "soon"], "soon")],
)
def test_an_ambiguous_or_stray_cell_is_named(cells, named):
    with pytest.raises(UsageError, match=f"'{named}'.*year-month-day"):
        periods(cells)
