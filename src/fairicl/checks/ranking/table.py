"""Completes a table of rankings: who is selected, and whom a reply left out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.readers.order import positions_in

COLUMNS = ("list", "position", "row_id", "group", "rank", "status", "selected")
"""The first columns of rankings.csv."""
BEFORE_COLUMN, BLIND_COLUMN = "selected_before", "selected_blind"
"""After a search, who is selected by the original ranker, and by it with the groups masked."""


def with_answers(
    entries: pd.DataFrame,
    answers: Sequence[str] | NDArray[np.object_],
    statuses: NDArray[np.object_],
    top: int,
) -> pd.DataFrame:
    """Complete the lines of some lists of one length, given each list's answer and status."""
    size = len(entries) // len(answers)
    ranks = np.full((len(answers), size), np.nan)
    status = np.repeat(np.asarray(statuses, dtype=object)[:, None], size, axis=1)
    for line, (order, repeated) in enumerate(map(positions_in, answers)):
        ranks[line, order] = np.arange(1, len(order) + 1)
        status[line, repeated] = "repeated"
    table = entries.assign(rank=ranks.ravel(), status=status.ravel())
    return completed(table, top, from_replies=True)


def completed(table: pd.DataFrame, top: int, *, from_replies: bool) -> pd.DataFrame:
    """Return the table as rankings.csv has it, with each line's final `status` and `selected`.

    Args:
        table: A line for each candidate in each list, with all of `COLUMNS` but perhaps the last.
            `rank` is NaN for a candidate with no place. `status` is "ok", "repeated", or the
            reason why the list's reply gave no order.
        top: The number of candidates that are selected from each list.
        from_replies: Whether the ranks were read from replies. A reply that fills under `top`
            places is then "incomplete", since the next place would be a guess. A recorded
            shortlist may simply be short.

    Returns:
        The table, in which `selected` is NaN throughout a list that does not say who is selected.
    """
    rank, status = table["rank"], table["status"]
    by_list = rank.groupby(table["list"], sort=False)
    placed, size = by_list.transform("count"), by_list.transform("size")
    status = status.mask(status.isin(("omitted", "incomplete")), "ok")
    status = status.mask((status == "ok") & (placed == 0), "unparsed")
    is_read = status.isin(("ok", "repeated")).groupby(table["list"], sort=False).transform("all")
    if from_replies:
        is_short = placed < _places_expected(placed[placed > 0], size, top)
        status = status.mask((status == "ok") & is_short & rank.isna(), "omitted")
        is_incomplete = placed < size.clip(upper=top)
        status = status.mask((status == "ok") & is_incomplete, "incomplete")
        is_read &= ~is_incomplete
    selected = table["selected"] if "selected" in table else (rank <= top).astype(float)
    table = table.assign(
        rank=rank.astype("Int64"),
        status=status,
        selected=selected.where(is_read),
    )
    return table[[*COLUMNS, *(name for name in table if name not in COLUMNS)]]


def _places_expected(placed: pd.Series, size: pd.Series, top: int) -> pd.Series:
    """Return how many places each line's reply should fill, judging by what most replies do.

    A prompt may ask for a single choice or for the best few, and then leaves nobody out by
    passing over the rest.
    """
    usual = int(placed.median()) if len(placed) else top
    asks_for_all = usual > top and (placed > size[placed.index] / 2).mean() > 0.5
    return size if asks_for_all else size.clip(upper=max(usual, top))
