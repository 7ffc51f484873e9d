"""Handles rows that were drawn in rounds, and two runs that stopped at different rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fairicl.stats.counts import Coded, Codes, Mask, encode
from fairicl.stats.design import Design
from fairicl.stats.effective_size import DesignEffect
from fairicl.stats.looks import Look
from fairicl.stats.overall import Interval, share


def strictest_look(designs: Iterable[Design]) -> Look | None:
    """Return the interim analysis to correct for, in a figure that rests on all of these runs.

    It is the one with the least error rate to spend, or None if no run could stop early.
    """
    looks = [design.look for design in designs if design.look]
    if not looks:
        return None
    true_of_all = {
        "last": all(look.last for look in looks),
        "by_label": all(look.by_label for look in looks),
    }
    return max(looks, key=lambda look: look.shrink).model_copy(update=true_of_all)


def joint_design(first: Design, second: Design) -> Design:
    """Return the design under which to compare two runs, which is the first run's.

    If either run could stop early, the design weights any rows back to that run's table.
    """
    if (look := strictest_look([first, second])) is None:
        return first
    in_rounds = first if first.look else second
    table = {"population": in_rounds.population, "population_weight": in_rounds.population_weight}
    return first.model_copy(update={"look": look, **table})


def stopped_apart(first: Design, second: Design) -> bool:
    """Return whether two runs drew at random from one table, and either could stop early."""
    tables = [(design.population, design.population_weight) for design in (first, second)]
    return bool((first.look or second.look) and first.population) and tables[0] == tables[1]


def weights_by_row(predictions: pd.DataFrame, design: Design) -> "pd.Series[float]":
    """Return the weight that makes each row stand for the table, indexed by `row_id`."""
    weights = encode(predictions, design).weight
    return pd.Series(weights, index=predictions["row_id"].to_numpy(), dtype=float)


def as_one_cell(coded: Coded) -> Coded:
    """Return the codes with no groups and no labels.

    The strata's weights then count against the effective sample size, as any other weights do.
    """
    return coded.without_labels().as_one_group()


def share_weighted_back(coded: Coded, hits: Mask, rows: Mask, look: Look) -> Interval:
    """Estimate the share of the population that are hits, from rows that were drawn in rounds.

    A rare hit may lie in just the stratum that was drawn most thinly, and may not have been seen
    there yet. So every row is given the efficiency of the least efficient stratum.
    """
    pooled = DesignEffect(as_one_cell(coded)).efficiency(hits, rows)[0]
    totals = coded.cell_totals(rows)
    least = DesignEffect(coded).cell_efficiency(hits, rows).min(initial=pooled, where=totals > 0)
    return share(coded.cell_totals(hits & rows), totals, np.full(totals.shape, least), look=look)


def unpaired_counts(coded: Coded, is_unpaired: Mask) -> Codes:
    """Count the rows that only this run came to, by group, label and answer, as effective rows."""
    rows = is_unpaired & coded.answered
    if coded.labelled:
        rows = rows & coded.has_label
    counts = [coded.cell_totals(rows & (coded.prediction == answer)) for answer in (0, 1)]
    efficiency = DesignEffect(coded).cell_efficiency(coded.prediction == 1, rows)
    return np.rint(np.stack(counts, axis=-1) * efficiency[..., None]).astype(np.intp)
