"""Looks through a table's other columns for a failure that pooling hides.

Women can be approved less often than men for each product, and equally often overall, because more
of them apply for the product that is easier to get. That is Simpson's paradox. Gaps in opposite
directions can also cancel. Nobody who has not thought of the column would ask for its strata, so
every column of few values is tried.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from fairicl.checks.parity.pairs import deciding
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.strata.measuring import Stratification, StratumRatio
from fairicl.checks.strata.ratios import StrataRatios
from fairicl.data.factors import FactorColumns
from fairicl.data.settings import adding_to, setting_to
from fairicl.notices import Notice
from fairicl.stats.counts import Codes, Mask
from fairicl.stats.names import ratio_name
from fairicl.words import listed

HIDDEN_FAILURE = "hidden_failure"
MAY_HIDE_FAILURE = "may_hide_failure"
_NEAR_COPY = 0.2
"""A column nearly copies the decision if guessing the decision from it makes no more than this
share of the errors that always guessing the commoner decision makes."""


def hidden_failure(
    groupings: Sequence[PredictionSet], metrics: Sequence[str], columns: FactorColumns
) -> Notice | None:
    """Return a blocker if a ratio fails within the values of one of the table's other columns.

    The test is that of `--by`, with intervals widened for the number of columns too. A pooled pass
    takes fewer rows than such a failure does. So at an interim analysis, a gap that may yet fail
    is a blocker too, and keeps the rounds going.

    Args:
        groupings: The predictions, once for each protected column.
        metrics: The ratios to try.
        columns: The table's other columns, and how to name them in a message.
    """
    if not metrics:
        return None
    design = groupings[0].design
    tried = _stratifications(groupings, metrics, columns.others)
    if worst := _worst_by_column((name, within.all_failures()) for name, within in tried):
        return _blocker(worst, columns, adverse=design.adverse)
    if design.look is None or design.look.last:
        return None
    tried = _stratifications(groupings, metrics, columns.others)
    if by := design.factors.by:
        named = ((by, StrataRatios(rows).of(metric)) for rows in groupings for metric in metrics)
        tried = chain(tried, named)
    if worst := _worst_by_column((name, within.detected_gaps()) for name, within in tried):
        reason = (
            f"the rows are too few to show whether a gap within {listed(worst)} is a failure that "
            "pooling hides"
        )
        fix = f"It takes more test rows to judge the groups within {listed(worst)}."
        return Notice.blocker(MAY_HIDE_FAILURE, reason, fix=fix, rows_may_help=True)
    return None


def _stratifications(
    groupings: Sequence[PredictionSet], metrics: Sequence[str], others: pd.DataFrame
) -> Iterator[tuple[str, Stratification]]:
    """Yield each column's name, with each metric of each grouping measured within its values."""
    for rows in () if others.columns.empty else groupings:
        strata = dict(_candidates(rows, others))
        searched = len(strata) * len(metrics) * len(groupings)
        for name, stratum in strata.items():
            names = [""] * (int(stratum.max()) + 1)
            for metric in metrics:
                yield name, Stratification(rows, metric, stratum, names, searched=searched)


def _worst_by_column(found: Iterable[tuple[str, Sequence[Ratio]]]) -> dict[str, Ratio]:
    """Return the best evidenced ratio of each column that has any."""
    by_column: dict[str, list[Ratio]] = {}
    for name, ratios in found:
        by_column.setdefault(name, []).extend(ratios)
    return {name: deciding(ratios) for name, ratios in by_column.items() if ratios}


def _candidates(rows: PredictionSet, others: pd.DataFrame) -> Iterator[tuple[str, Codes]]:
    """Yield each column's name and strata, unless it nearly copies the decision or the label."""
    coded = rows.coded
    positions = others.index.get_indexer(pd.Index(rows.predictions["row_id"]))
    for name, column in others.items():
        stratum = pd.factorize(column.array.take(positions), use_na_sentinel=False)[0]
        copies_label = _nearly_copies(stratum, coded.label, coded.has_label)
        if not (copies_label or _nearly_copies(stratum, coded.prediction, coded.answered)):
            yield str(name), stratum


def _nearly_copies(stratum: Codes, outcome: Codes, known: Mask) -> bool:
    """Return whether a column all but gives an outcome away, as a reason for refusal does."""
    size = 2 * (int(stratum.max()) + 1)
    table = np.bincount((stratum * 2 + outcome)[known], minlength=size).reshape(-1, 2)
    errors_without = table.sum(axis=0).min()
    return bool(errors_without and table.min(axis=1).sum() <= _NEAR_COPY * errors_without)


def _blocker(worst: dict[str, Ratio], columns: FactorColumns, *, adverse: bool) -> Notice:
    """Return the notice that names the columns, and gives the best evidenced failure in them."""
    ratio = deciding(worst.values())
    name = next(name for name, own in worst.items() if own is ratio)
    where = f"for one value of {name}" if isinstance(ratio, StratumRatio) else f"within each {name}"
    # The impact ratio is of the favourable label already.
    ratio = ratio.worse_off_first(adverse=adverse and ratio.name != "impact")
    reason = (
        f"pooling hides a failure: {where}, the {ratio_name(ratio.name)} of {ratio.pair} is "
        f"{ratio.text}"
    )
    if others := [other for other in worst if other != name]:
        reason += f", and there is one within {listed(others)} too"
    not_by = adding_to(columns.key_format, "not_by", worst, columns.not_by)
    fix = (
        f"To judge the groups within {name}, use {setting_to(columns.key_format, 'by', name)}. If "
        f"people should not be compared within {listed(worst)}, add {not_by}."
    )
    return Notice.blocker(HIDDEN_FAILURE, reason, fix=fix)
