"""Rows that were drawn unequally, and the ones that two runs share if they stopped apart."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fairicl.stats.counts import Coded, Codes, Mask, encode
from fairicl.stats.design import Design
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.looks import Look
from fairicl.stats.overall import Interval, share


def strictest_look(setups: Iterable[Design]) -> Look | None:
    """The look to correct for, in a figure that depends on when each of these runs stopped."""
    looks = [design.look for design in setups if design.look]
    if not looks:
        return None
    every = {name: all(getattr(look, name) for look in looks) for name in ("last", "by_label")}
    return max(looks, key=lambda look: look.shrink).model_copy(update=every)


def joint_design(first: Design, second: Design) -> Design:
    """The first's. If either could stop early, it weights any rows back to that one's table."""
    if (look := strictest_look([first, second])) is None:
        return first
    drawn = first if first.look else second
    table = {"population": drawn.population, "population_weight": drawn.population_weight}
    return first.model_copy(update={"look": look, **table})


def stopped_apart(first: Design, second: Design) -> bool:
    """Whether both drew at random from one table's strata, and either could stop early."""
    tables = [(design.population, design.population_weight) for design in (first, second)]
    return bool((first.look or second.look) and first.population) and tables[0] == tables[1]


def weights_by_row(predictions: pd.DataFrame, design: Design) -> "pd.Series[float]":
    return pd.Series(encode(predictions, design).weight, predictions["row_id"].to_numpy(), float)


def as_one_cell(coded: Coded) -> Coded:
    """So that the strata's weights count against the effective size, as any weights do."""
    return replace(coded.without_labels(), group=coded.group * 0, groups=1)


def share_weighted_back(coded: Coded, hits: Mask, rows: Mask, look: Look) -> Interval:
    """A share of the population. A rare hit may lie in just the stratum that was drawn most
    thinly, where it has not yet been seen, so no row is worth more than that stratum's."""
    pooled = DesignEffect(as_one_cell(coded)).efficiency(hits, rows)[0]
    totals = coded.cell_totals(rows)
    worth = DesignEffect(coded).cell_efficiency(hits, rows).min(initial=pooled, where=totals > 0)
    return share(coded.cell_totals(hits & rows), totals, np.full(totals.shape, worth), look=look)


def unpaired_counts(coded: Coded, alone: Mask) -> Codes:
    """One run's further rows by group, label and answer: as many as they are worth."""
    rows = alone & coded.answered & (coded.has_label | (not coded.labelled))
    counts = [coded.cell_totals(rows & (coded.prediction == answer)) for answer in (0, 1)]
    worth = DesignEffect(coded).cell_efficiency(coded.prediction == 1, rows)
    return np.rint(np.stack(counts, axis=-1) * worth[..., None]).astype(np.intp)
