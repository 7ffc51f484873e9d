"""Formats figures for reports. A figure that is missing or undefined is shown as `NOTHING`."""

import math

from fairicl.checks.sheets import Cell
from fairicl.stats.names import digits_for

NOTHING = "-"


def number(value: float | None, digits: int = 2) -> str:
    """Format a number with so many decimals, or with none from 100 upward."""
    if value is None or math.isnan(value):
        return NOTHING
    if math.isinf(value):
        return "inf"
    return f"{value:.{digits}f}" if abs(value) < 100 else f"{value:.0f}"


def signed(value: float | None, digits: int = 2) -> str:
    """Format a change with its sign, unless it rounds to 0."""
    if value is None or not math.isfinite(value):
        return NOTHING
    return f"{value:+.{digits}f}" if round(value, digits) else f"{0:.{digits}f}"


def amount_text(value: float, *, sign: bool = False) -> str:
    """Format an amount of any size with three significant digits, or as a whole number."""
    if not math.isfinite(value):
        return NOTHING
    digits = min(max(2 - math.floor(math.log10(abs(value))), 0), 6) if value else 0
    return f"{value:{'+' if sign else ''},.{digits}f}"


def percent(value: float | None) -> str:
    """Format a share as a percentage with one decimal."""
    return NOTHING if value is None or math.isnan(value) else f"{value:.1%}"


def percentage(value: float | None) -> str:
    """Format a share as `percent` does, for a column whose heading has the percent sign."""
    return percent(value).removesuffix("%")


def span(low: float | None, high: float | None, digits: int = 2) -> str:
    """Format an interval as "0.71 to 0.93", or return "" if either end is missing."""
    ends = number(low, digits), number(high, digits)
    return "" if NOTHING in ends else " to ".join(ends)


def p_value(value: float | None, *, named: bool = False) -> str:
    """Format a p-value as "0.032" or "<0.001", or if `named` as "p=0.032" or "p<0.001"."""
    if value is not None and value < 0.001:
        return "p<0.001" if named else "<0.001"
    return f"p={number(value, 3)}" if named else number(value, 3)


def ratio_text(value: float) -> str:
    """Format a ratio with enough decimals that it is never rounded into the band that passes."""
    return number(value, digits_for(value))


def ratio_in_words(value: float) -> str:
    """Format a ratio for a sentence, with a word in place of a value that is not finite."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinite"
    return f"{value:,.{digits_for(value)}f}"


def change_in_points(value: float, low: float, high: float) -> Cell:
    """Return a table cell with a change in a share, and its interval, in percentage points."""
    ends = signed(100 * low, 1), signed(100 * high, 1)
    return Cell(signed(100 * value, 1), "" if NOTHING in ends else " to ".join(ends))
