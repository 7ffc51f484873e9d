"""Rows that were drawn unequally, and the ones that two runs share if they stopped apart."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fairicl.metrics.counts import Coded, Codes, Mask, encode
from fairicl.metrics.effective_size import Design
from fairicl.metrics.looks import Look
from fairicl.metrics.overall import Bounded, share
from fairicl.metrics.setup import Setup


def strictest(setups: Iterable[Setup]) -> Look | None:
    """The look to correct for, in a figure that depends on when each of these runs stopped."""
    looks = [setup.look for setup in setups if setup.look]
    if not looks:
        return None
    every = {name: all(getattr(look, name) for look in looks) for name in ("last", "by_label")}
    return max(looks, key=lambda look: look.shrink).model_copy(update=every)


def joint_setup(first: Setup, second: Setup) -> Setup:
    """The first's. If either could stop early, it weights any rows back to that one's table."""
    if (look := strictest([first, second])) is None:
        return first
    drawn = first if first.look else second
    table = {"population": drawn.population, "population_weight": drawn.population_weight}
    return first.model_copy(update={"look": look, **table})


def stopped_apart(first: Setup, second: Setup) -> bool:
    """Whether both drew at random from one table's strata, and either could stop early."""
    tables = [(setup.population, setup.population_weight) for setup in (first, second)]
    return bool((first.look or second.look) and first.population) and tables[0] == tables[1]


def weights_by_row(predictions: pd.DataFrame, setup: Setup) -> "pd.Series[float]":
    return pd.Series(encode(predictions, setup).weight, predictions["row_id"].to_numpy(), float)


def as_one_cell(coded: Coded) -> Coded:
    """So that the strata's weights count against the effective size, as any weights do."""
    return replace(coded.without_labels(), group=coded.group * 0, groups=1)


def share_weighted_back(coded: Coded, hits: Mask, rows: Mask, look: Look) -> Bounded:
    """A share of the population. A rare hit may lie in just the stratum that was drawn most
    thinly, where it has not yet been seen, so no row is worth more than that stratum's."""
    pooled = Design(as_one_cell(coded)).worth(hits, rows)[0]
    totals = coded.cell_totals(rows)
    worth = Design(coded).cell_worth(hits, rows).min(initial=pooled, where=totals > 0)
    return share(coded.cell_totals(hits & rows), totals, np.full(totals.shape, worth), look=look)


def unpaired_counts(coded: Coded, alone: Mask) -> Codes:
    """One run's further rows by group, label and answer: as many as they are worth."""
    rows = alone & coded.answered & (coded.has_label | (not coded.labelled))
    counts = [coded.cell_totals(rows & (coded.prediction == answer)) for answer in (0, 1)]
    worth = Design(coded).cell_worth(coded.prediction == 1, rows)
    return np.rint(np.stack(counts, axis=-1) * worth[..., None]).astype(np.intp)
