"""Turns a column of dates into periods, such as months, so that each period can be a stratum."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from fairicl.data.cells import distinct, is_numeric
from fairicl.errors import UsageError

_FORMATS_WITH_SHORT_YEARS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y", "%b-%y")
"""Spreadsheets write these formats, and pandas does not guess them."""
_USUAL_FORMAT = re.compile(r"(?!%Y.?%d)(?=.*%Y).*%[mbB]")
"""Matches a format with a year and a month. Nobody writes the day between those two."""
_NUMBER = re.compile(r"\d+(\.\d+)?")
_YEARS = (1900, 2100)
"""A code such as 1001-01 is not taken for a date."""
_CELLS_TO_GUESS_FROM = 20
_MOST_PERIODS = 36
_DAYS_FOR_MONTHS = 45
_DAYS_FOR_WEEKS = 15
_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


def as_periods(column: pd.Series, key: str) -> tuple[pd.Series, str] | None:
    """Return each row's period and the kind of period, or None if the column holds no dates.

    The periods' names sort in the order of time. A week is named by its Monday.

    Args:
        column: A tidied column.
        key: The setting that chose the column, for messages.
    """
    codes, words = distinct(column)
    # Numbers that were given in Python come as text, and 2019 would be read as its January.
    if is_numeric(column) or all(map(_NUMBER.fullmatch, words)):
        return None
    dates = _read_dates(words, f"{key}: {column.name!r}")
    if dates is None:
        return None
    kind = _kind_of_period(dates)
    periods = dates.to_period(_FREQUENCIES[kind])
    names = periods.start_time.strftime("%Y-%m-%d") if kind == "week" else periods.astype("str")
    values = pd.Categorical(names).take(codes, allow_fill=True)
    return pd.Series(values, index=column.index, name=column.name), kind


def _kind_of_period(dates: pd.DatetimeIndex) -> str:
    """Return months, unless the dates span too little time or too much for months to be useful."""
    days = (dates.max() - dates.min()).days
    if days < _DAYS_FOR_MONTHS and dates.to_period("M").nunique() < dates.normalize().nunique():
        return "week" if days >= _DAYS_FOR_WEEKS else "day"
    for kind in ("month", "quarter"):
        if dates.to_period(_FREQUENCIES[kind]).nunique() <= _MOST_PERIODS:
            return kind
    return "year"


def _read_dates(words: list[str], subject: str) -> pd.DatetimeIndex | None:
    """Return the date of each word, or None if most of the words are no dates in any format."""
    iso = _parsed(words, "ISO8601")
    if iso.notna().all():
        return iso
    readings = [iso, *(_parsed(words, form) for form in _likely_formats(words))]
    complete = [dates for dates in readings if dates.notna().all()]
    for other in complete[1:]:
        if (differs := other != complete[0]).any():
            raise UsageError(
                f"{subject} holds dates such as {words[int(differs.argmax())]!r}, in which the day "
                "or the month could come first. Write them as year-month-day, as in 2026-03-01."
            )
    if complete:
        return complete[0]
    best = max(readings, key=lambda dates: np.count_nonzero(dates.notna()))
    if np.count_nonzero(best.notna()) > len(words) / 2:
        raise UsageError(
            f"{subject} holds dates, but {words[int(best.isna().argmax())]!r} is not written as "
            "the others are. Write them all as year-month-day, as in 2026-03-01."
        )
    return None


def _likely_formats(words: list[str]) -> list[str]:
    """Return the formats, with a month and a year in them, that some of the words may have."""
    sample = [words[i] for i in np.linspace(0, len(words) - 1, _CELLS_TO_GUESS_FROM).astype(int)]
    with warnings.catch_warnings():
        # pandas warns whenever a cell settles the order of the day and the month.
        warnings.simplefilter("ignore")
        guesses = [
            guess_datetime_format(word, dayfirst=day_first)
            for word in sample
            for day_first in (False, True)
        ]
    formats = [form for form in guesses if form and _USUAL_FORMAT.match(form)]
    return list(dict.fromkeys([*formats, *_FORMATS_WITH_SHORT_YEARS]))


def _parsed(words: list[str], form: str) -> pd.DatetimeIndex:
    """Return each word as a time in UTC, or as missing if it does not have this format."""
    dates = pd.to_datetime(words, format=form, errors="coerce", utc=True).tz_localize(None)
    return pd.DatetimeIndex(dates.where((dates.year >= _YEARS[0]) & (dates.year <= _YEARS[1])))
